package mcp

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

const (
	// maxTasks bounds one client's tasks. The oldest that has ended makes room for a new one.
	maxTasks = 64
	// taskTimeout bounds how long one runs.
	taskTimeout      = 24 * time.Hour
	taskPollInterval = 500
)

// legacyTask is a task of revision 2025-11-25: a call that runs on in the session, whatever
// the server makes of it. The client's lock guards it.
type legacyTask struct {
	id               string
	created, updated time.Time
	cancel           context.CancelCauseFunc
	// waiting counts its open questions; streams offers the stream of a tasks/result to send them on.
	waiting int
	streams chan sink

	done   chan struct{}
	status string
	result rawjson.Object
	err    error
}

func (t *legacyTask) state() rawjson.Object {
	status := t.status
	if status == "working" && t.waiting > 0 {
		status = "input_required"
	}
	state := rawjson.Object{
		rawjson.M("taskId", rawjson.String(t.id)),
		rawjson.M("status", rawjson.String(status)),
		rawjson.M("createdAt", rawjson.String(t.created.UTC().Format(time.RFC3339Nano))),
		rawjson.M("lastUpdatedAt", rawjson.String(t.updated.UTC().Format(time.RFC3339Nano))),
		rawjson.M("ttl", rawjson.Null),
		rawjson.M("pollInterval", rawjson.Int(taskPollInterval)),
	}
	if t.err != nil {
		return state.With("statusMessage", rawjson.String(t.err.Error()))
	}
	return state
}

func (t *legacyTask) related(object rawjson.Object) rawjson.Object {
	return withMeta(object, "io.modelcontextprotocol/related-task", rawjson.Obj(rawjson.M("taskId", rawjson.String(t.id))))
}

func (c *legacyClient) tasksByAge() []*legacyTask {
	return slices.SortedFunc(maps.Values(c.tasks), func(a, b *legacyTask) int { return a.created.Compare(b.created) })
}

func (c *legacyClient) startTask(t target, m *jsonrpc.Message) (rawjson.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.tasks) >= maxTasks {
		tasks := c.tasksByAge()
		ended := slices.IndexFunc(tasks, func(task *legacyTask) bool { return task.status != "working" })
		if ended < 0 {
			return nil, core.Errorf(core.TooManyCalls, "the client has %d tasks in progress", maxTasks)
		}
		delete(c.tasks, tasks[ended].id)
	}
	task := &legacyTask{id: rand.Text(), created: time.Now(), updated: time.Now(), status: "working", streams: make(chan sink), done: make(chan struct{})}
	var ctx context.Context
	ctx, task.cancel = context.WithCancelCause(c.life)
	err := c.spawn(func() {
		defer close(task.done)
		defer task.cancel(nil)
		ctx, cancel := context.WithTimeout(ctx, taskTimeout)
		defer cancel()
		notify := func(n *jsonrpc.Message) error {
			n.Params = task.related(n.Params)
			return c.sendIdle(n)
		}
		result, err := c.forward(ctx, t, m, notify, func(ctx context.Context, question rawjson.Value) (rawjson.Value, error) {
			return c.askForTask(ctx, task, question)
		})
		c.mu.Lock()
		defer c.mu.Unlock()
		if cancelledByClient(ctx) { // a cancellation that was accepted holds, even if the call had just ended
			result, err = nil, errClientCancelled
		}
		task.result, task.err, task.updated, task.status = result, err, time.Now(), "completed"
		switch {
		case core.Is(err, core.Cancelled):
			task.status = "cancelled"
		case err != nil || result.Get("isError").IsTrue():
			task.status = "failed"
		}
	})
	if err != nil {
		return nil, err
	}
	c.tasks[task.id] = task
	return rawjson.Object{rawjson.M("task", task.state().JSON())}, nil
}

// askForTask holds a question until the client, seeing input_required, calls tasks/result.
func (c *legacyClient) askForTask(ctx context.Context, task *legacyTask, question rawjson.Value) (rawjson.Value, error) {
	count := func(change int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		task.waiting += change
		task.updated = time.Now()
	}
	count(+1)
	defer count(-1)
	select {
	case out := <-task.streams:
		return c.ask(ctx, question.Object().With("params", task.related(question.Get("params").Object()).JSON()).JSON(), out)
	case <-ctx.Done():
		return nil, core.Ended(ctx)
	}
}

func (c *legacyClient) serveTask(ctx context.Context, m *jsonrpc.Message, out sink) (rawjson.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	task := c.tasks[m.Params.Get("taskId").Text()]
	switch {
	case m.Method == "tasks/list":
		var states []rawjson.Value
		for _, task := range c.tasksByAge() {
			states = append(states, task.state().JSON())
		}
		return rawjson.Object{rawjson.M("tasks", rawjson.Array(states...))}, nil
	case task == nil:
		return nil, core.Errorf(core.TaskNotFound, "the session has no such task")
	case m.Method == core.GetTask:
		return task.state(), nil
	case m.Method == core.CancelTask && task.status != "working":
		return nil, protocolError(core.CodeInvalidParams, "the task has ended already")
	case m.Method == core.CancelTask:
		task.cancel(errClientCancelled)
	}
	c.mu.Unlock()
	err := task.await(ctx, out)
	c.mu.Lock()
	switch {
	case err != nil:
		return nil, err
	case m.Method == core.CancelTask:
		return task.state(), nil
	}
	return task.related(task.result), task.err
}

func (t *legacyTask) await(ctx context.Context, out sink) error {
	for {
		select {
		case t.streams <- out:
		case <-t.done:
			return nil
		case <-ctx.Done():
			return core.Ended(ctx)
		}
	}
}
