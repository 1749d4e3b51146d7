// Package tasks seals task ids, so that a task belongs to its principal and can be
// found from any replica, checks the answers to a task's questions, and follows tasks.
package tasks

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/answer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/seal"
)

const (
	// idLifetime only has to outlast any task: the server decides how long it keeps one.
	idLifetime = 30 * 24 * time.Hour
	// maxFollowed bounds the tasks in one subscription.
	maxFollowed = 64
)

type handler struct {
	next   core.Handler
	sealer *seal.Sealer
}

// Wrap returns the handler for tasks. It stands above the router, since a task's id
// names its server.
func Wrap(next core.Handler, sealer *seal.Sealer) core.Handler { return &handler{next, sealer} }

func (k *handler) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	switch req.Method {
	case core.GetTask, core.CancelTask:
		return k.about(ctx, req)
	case core.UpdateTask:
		return k.update(ctx, req)
	case core.WatchTask:
		return k.watch(ctx, req, req.Name())
	case core.Listen:
		if ids := req.Params.Get("notifications").Get("taskIds"); ids.Stated() {
			return k.listen(ctx, req, ids)
		}
	}
	result, err := k.next.Handle(ctx, req)
	if err != nil || result.Type() != core.TaskCreated {
		return result, err
	}
	id := k.sealer.Seal(seal.Token{
		Kind: seal.Task, Principal: req.Caller.Principal, Held: result.Held, Expires: time.Now().Add(idLifetime),
		Payload: rawjson.Obj(
			rawjson.M("server", rawjson.String(req.Server)),
			rawjson.M("id", result.Body.Get("taskId")),
			rawjson.M("held", rawjson.Bool(result.Held))),
	})
	return core.Result{Body: result.Body.With("taskId", rawjson.String(id))}, nil
}

// about passes on a request about a task, under the id that the task has below.
func (k *handler) about(ctx context.Context, req *core.Request) (core.Result, error) {
	id := req.Params.Get("taskId")
	payload, _, err := k.sealer.Open(seal.Task, req.Caller.Principal, id.Text())
	if err != nil {
		return core.Result{}, core.Errorf(core.TaskNotFound, "the task id %v", err)
	}
	token := rawjson.Value(payload)
	if server := token.Get("server"); req.Server != "" && !server.Is(req.Server) {
		return core.Result{}, core.Errorf(core.TaskNotFound, "the task is on server %s, not on %q", server, req.Server)
	}
	req.Server, req.Merged, req.Held = token.Get("server").Text(), false, token.Get("held").IsTrue()
	req.Params = req.Params.With("taskId", token.Get("id"))
	if !req.Capabilities.Tasks { // whoever has a task's id asked for tasks
		req.Capabilities = req.Capabilities.WithTasks()
	}
	result, err := k.next.Handle(ctx, req)
	if req.Method == core.GetTask && core.RPCCode(err) == core.CodeInvalidParams {
		missing := *core.AsError(err)
		missing.Reason = core.TaskNotFound
		return result, &missing
	}
	if result.Body.Get("taskId") != nil {
		result.Body = result.Body.With("taskId", id)
	}
	return result, err
}

func (k *handler) update(ctx context.Context, req *core.Request) (core.Result, error) {
	state, err := k.about(ctx, req.Lookup(core.GetTask, rawjson.M("taskId", req.Params.Get("taskId"))))
	if err != nil {
		return core.Result{}, err
	}
	if req.Answers, err = answer.CheckAll(state.Body.Get("inputRequests").Object(), req); err != nil {
		return core.Result{}, err
	}
	if req.Answers == nil {
		req.Answers = rawjson.Object{}
	}
	return k.about(ctx, req)
}

// watch polls, since no revision obliges a server to announce a task's changes.
func (k *handler) watch(ctx context.Context, req *core.Request, id string) (core.Result, error) {
	var last rawjson.Value
	for {
		get := req.Lookup(core.GetTask, rawjson.M("taskId", rawjson.String(id)))
		state, err := k.about(ctx, get)
		if err != nil {
			return core.Result{}, err
		}
		task := state.Body.Without("resultType", "_meta")
		if now := task.JSON(); !bytes.Equal(now, last) && req.Notify != nil {
			last = now
			req.Notify(core.Notification{Server: get.Server, Method: core.NoteTask, Params: task})
		}
		if core.TaskEnded(task) {
			return core.Result{Body: task}, nil
		}
		if err := core.Sleep(ctx, core.PollInterval(task)); err != nil {
			return core.Result{}, err
		}
	}
}

// listen serves a subscription that names tasks: the server has the rest of it.
func (k *handler) listen(ctx context.Context, req *core.Request, ids rawjson.Value) (core.Result, error) {
	var known []string
	count := 0
	for id := range ids.Elements() {
		if count++; count > maxFollowed {
			return core.Result{}, core.Errorf(core.InvalidRequest, "one subscription can follow at most %d tasks", maxFollowed)
		}
		if _, owner, err := k.sealer.Open(seal.Task, req.Caller.Principal, id.Text()); err == nil && owner == "" {
			known = append(known, id.Text())
		}
	}
	withIDs := func(params rawjson.Object, ids rawjson.Value) rawjson.Object {
		return params.With("notifications", params.Get("notifications").Object().With("taskIds", ids).JSON())
	}
	group, ctx := errgroup.WithContext(ctx)
	rest := req.Clone()
	rest.Params = withIDs(req.Params, nil)
	rest.Notify = func(n core.Notification) {
		if n.Method != core.NoteAcknowledged {
			req.Notify(n)
			return
		}
		n.Params = withIDs(n.Params, rawjson.Strings(known))
		req.Notify(n)
		for _, id := range known {
			group.Go(func() error {
				_, _ = k.watch(ctx, req, id) // a task that is gone leaves the rest of the subscription
				return nil
			})
		}
	}
	group.Go(func() error {
		_, err := k.next.Handle(ctx, rest)
		return err
	})
	return core.Result{}, group.Wait()
}
