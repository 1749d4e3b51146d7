package hooks

import (
	"context"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// errorPart is the part for what a JSON-RPC error has besides its message.
const errorPart = "error"

// review shows a rule one part of what a server says in a call, other than its result. Part is the
// method of a notification or a question, or [errorPart]. It returns what the caller is to get.
type review func(ctx context.Context, part string, content rawjson.Value) (rawjson.Value, error)

// reviewed returns next with its notifications, questions and errors' data shown to a rule first.
// One that can change a result would otherwise be passed by.
func (l *Layer) reviewed(next core.Handler, show review) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (result core.Result, err error) {
		notify, ask := req.Notify, req.Ask
		req = req.Clone()
		if ask != nil {
			req.Ask = func(ctx context.Context, question rawjson.Value) (rawjson.Value, error) {
				return show.ask(ctx, ask, question)
			}
		}
		if notify == nil {
			result, err = next.Handle(ctx, req)
			return result, show.failure(ctx, err)
		}
		var failed error
		// A rule may take its time, and a sender of notifications cannot wait.
		result, err = core.Stream(ctx, l.queuing(next, notify), req, func(n core.Notification) error {
			n, withheld := show.notification(ctx, n)
			if withheld == nil {
				notify(n)
			} else if mcp.IsLongLived(req.Method) && core.Is(withheld, core.HookFailed) {
				failed = withheld // a later cursor would pass over an event that nobody has judged
			}
			return failed
		})
		if failed != nil {
			return core.Result{}, failed
		}
		return result, show.failure(ctx, err)
	})
}

// queuing counts a call's queue against its caller's share of the memory budget. A task's states go straight
// to notify, without the server's words: a call must have become a task before its next question comes.
func (l *Layer) queuing(next core.Handler, notify func(core.Notification)) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		req.Backlog.CountIn(l.services.Queues, req.Caller.Principal)
		queue := req.Notify
		req = req.Clone()
		req.Notify = func(n core.Notification) {
			if n.Method != mcp.NoteTask {
				queue(n)
				return
			}
			n.Params = n.Params.Without("statusMessage")
			notify(n)
		}
		return next.Handle(ctx, req)
	})
}

func (show review) notification(ctx context.Context, n core.Notification) (_ core.Notification, withheld error) {
	if n.Method == mcp.NoteProgress && len(n.Params.Without("progress", "total")) == 0 {
		return n, nil
	}
	params, err := show(ctx, n.Method, n.Params.JSON())
	n.Params = params.Object()
	return n, err
}

func (show review) ask(ctx context.Context, ask core.AskFunc, question rawjson.Value) (rawjson.Value, error) {
	if params := question.Get("params"); params.IsObject() {
		params, err := show(ctx, question.Get("method").Text(), params)
		if err != nil {
			return nil, err
		}
		question = question.Object().With("params", params).JSON()
	}
	return ask(ctx, question)
}

// failure returns err with as much of its JSON-RPC error as the rule lets through.
func (show review) failure(ctx context.Context, err error) error {
	e := core.AsError(err)
	if e == nil || e.RPC == nil || !e.RPC.Data.Stated() && e.RPC.Message == e.Message {
		return err
	}
	changed, rpc := *e, *e.RPC
	// If the rule withholds it, there is nothing.
	shown, _ := show(ctx, errorPart, rawjson.Obj(rawjson.M("message", rawjson.String(rpc.Message)), rawjson.M("data", rpc.Data)))
	rpc.Message, rpc.Data = shown.Get("message").Text(), shown.Get("data")
	changed.RPC = &rpc
	return &changed
}

// reviewBy returns the review of a call by one hook.
func (c *call) reviewBy(svc *service, index int, req *core.Request) review {
	call := describe(req)
	return func(ctx context.Context, part string, content rawjson.Value) (rawjson.Value, error) {
		response, err := after(ctx, svc, &pb.AfterCallRequest{
			Call: call, Part: part, Outcome: &pb.AfterCallRequest_ResultJson{ResultJson: string(content)},
		})
		switch {
		case err != nil:
		case response.GetDecision() == pb.HookDecision_HOOK_DECISION_DENY:
			return nil, c.denied(index, response.GetReason(), "what the server said")
		case response.GetOutcome() == nil:
			return content, nil
		default:
			var replaced rawjson.Value
			if replaced, err = checkObject([]byte(response.GetResultJson())); err == nil {
				return replaced, nil
			}
		}
		if err := c.failed(ctx, svc, index, err, "may have run, but what the server said is withheld"); err != nil {
			return nil, err
		}
		return content, nil
	}
}

// wordless are the notifications in which a server says nothing of its own.
var wordless = []string{
	mcp.NoteAcknowledged, mcp.NoteToolsChanged, mcp.NotePromptsChanged, mcp.NoteResourcesChanged, mcp.NoteResourceUpdated,
	mcp.NoteEventsChanged, mcp.NoteElicitationComplete, mcp.NoteTask,
}

// Streams returns the layer that keeps logs and unknown notifications out of the subscriptions to
// a server that a hook covers. They belong to no call, so no hook would see them.
func (s *Services) Streams(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if notify := req.Notify; notify != nil && (req.Method == mcp.WatchSession || req.Method == mcp.Listen) {
			server := req.Server
			req = req.Clone()
			req.Notify = func(n core.Notification) {
				if slices.Contains(wordless, n.Method) || !s.cover(server) {
					notify(n)
				}
			}
		}
		return next.Handle(ctx, req)
	})
}
