// Package tasks seals task ids, so that a task belongs to its principal and can be
// found from any replica, checks the answers to a task's questions, and follows tasks.
package tasks

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/answer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/seal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

const (
	// idLifetime only has to outlast any task: the server decides how long it keeps one.
	idLifetime = 30 * 24 * time.Hour
	// maxFollowed bounds the tasks in one subscription.
	maxFollowed = 64
)

type keeper struct {
	next   waist.Handler
	sealer *seal.Sealer
}

// Wrap returns the handler for tasks. It stands above the router, since a task's id
// names its server.
func Wrap(next waist.Handler, sealer *seal.Sealer) waist.Handler { return &keeper{next, sealer} }

func (k *keeper) Handle(ctx context.Context, req *waist.Request) (waist.Result, error) {
	switch req.Method {
	case waist.GetTask, waist.CancelTask:
		return k.about(ctx, req)
	case waist.UpdateTask:
		return k.update(ctx, req)
	case waist.WatchTask:
		return k.watch(ctx, req, req.Name())
	case waist.Listen:
		if ids := req.Params.Get("notifications").Get("taskIds"); ids.Stated() {
			return k.listen(ctx, req, ids)
		}
	}
	result, err := k.next.Handle(ctx, req)
	if err != nil || result.Type() != waist.TaskCreated {
		return result, err
	}
	id := k.sealer.Seal(seal.Token{
		Kind: seal.Task, Principal: req.Caller.Principal, Held: result.Held, Expires: time.Now().Add(idLifetime),
		Payload: rawjson.Obj(
			rawjson.M("server", rawjson.String(req.Server)),
			rawjson.M("id", result.Body.Get("taskId")),
			rawjson.M("held", rawjson.Bool(result.Held))),
	})
	return waist.Result{Body: result.Body.With("taskId", rawjson.String(id))}, nil
}

// about passes on a request about a task, under the id that the task has below.
func (k *keeper) about(ctx context.Context, req *waist.Request) (waist.Result, error) {
	id := req.Params.Get("taskId")
	payload, _, err := k.sealer.Open(seal.Task, req.Caller.Principal, id.Text())
	if err != nil {
		return waist.Result{}, waist.Errorf(waist.TaskNotFound, "the task id %v", err)
	}
	token := rawjson.Value(payload)
	if server := token.Get("server"); req.Server != "" && !server.Is(req.Server) {
		return waist.Result{}, waist.Errorf(waist.TaskNotFound, "the task is on server %s, not on %q", server, req.Server)
	}
	req.Server, req.Merged, req.Held = token.Get("server").Text(), false, token.Get("held").IsTrue()
	req.Params = req.Params.With("taskId", token.Get("id"))
	if !req.Capabilities.Tasks { // whoever has a task's id asked for tasks
		req.Capabilities = req.Capabilities.WithTasks()
	}
	result, err := k.next.Handle(ctx, req)
	if req.Method == waist.GetTask && waist.RPCCode(err) == waist.CodeInvalidParams {
		missing := *waist.AsError(err)
		missing.Reason = waist.TaskNotFound
		return result, &missing
	}
	if result.Body.Get("taskId") != nil {
		result.Body = result.Body.With("taskId", id)
	}
	return result, err
}

func (k *keeper) update(ctx context.Context, req *waist.Request) (waist.Result, error) {
	state, err := k.about(ctx, req.Lookup(waist.GetTask, rawjson.M("taskId", req.Params.Get("taskId"))))
	if err != nil {
		return waist.Result{}, err
	}
	if req.Answers, err = answer.CheckAll(state.Body.Get("inputRequests").Object(), req); err != nil {
		return waist.Result{}, err
	}
	if req.Answers == nil {
		req.Answers = rawjson.Object{}
	}
	return k.about(ctx, req)
}

// watch polls, since no revision obliges a server to announce a task's changes.
func (k *keeper) watch(ctx context.Context, req *waist.Request, id string) (waist.Result, error) {
	var last rawjson.Value
	for {
		get := req.Lookup(waist.GetTask, rawjson.M("taskId", rawjson.String(id)))
		state, err := k.about(ctx, get)
		if err != nil {
			return waist.Result{}, err
		}
		task := state.Body.Without("resultType", "_meta")
		if now := task.JSON(); !bytes.Equal(now, last) && req.Notify != nil {
			last = now
			req.Notify(waist.Notification{Server: get.Server, Method: waist.NoteTask, Params: task})
		}
		if waist.TaskEnded(task) {
			return waist.Result{Body: task}, nil
		}
		if err := waist.Sleep(ctx, waist.PollInterval(task)); err != nil {
			return waist.Result{}, err
		}
	}
}

// listen serves a subscription that names tasks: the server has the rest of it.
func (k *keeper) listen(ctx context.Context, req *waist.Request, ids rawjson.Value) (waist.Result, error) {
	var known []string
	count := 0
	for id := range ids.Elements() {
		if count++; count > maxFollowed {
			return waist.Result{}, waist.Errorf(waist.InvalidRequest, "one subscription can follow at most %d tasks", maxFollowed)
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
	rest.Notify = func(n waist.Notification) {
		if n.Method != waist.NoteAcknowledged {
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
	return waist.Result{}, group.Wait()
}
