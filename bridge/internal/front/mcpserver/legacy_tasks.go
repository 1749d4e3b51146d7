package mcpserver

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// defaultRetention is how long an ended task is kept, unless the client asks otherwise.
	defaultRetention = 5 * time.Minute
	// taskTimeout bounds how long one runs.
	taskTimeout      = 24 * time.Hour
	taskPollInterval = 500
)

// legacyTask shows a detached call as a task of revision 2025-11-25. The client's lock guards it.
type legacyTask struct {
	*call.Detached
	// asked is when a question was last opened or closed.
	created, asked time.Time
	// retention is how long it is kept after its end.
	retention time.Duration
	// waiting counts its open questions; streams offers the stream of a tasks/result to send them on.
	waiting int
	streams chan outlet
}

// state has a ttl that counts from the task's creation, and so grows while the task runs.
func (t *legacyTask) state() rawjson.Object {
	ended, result, err := t.Outcome()
	status, updated := "completed", ended
	switch {
	case ended.IsZero():
		status, updated, ended = "working", t.asked, time.Now()
		if t.waiting > 0 {
			status = "input_required"
		}
	case core.Is(err, core.Cancelled):
		status = "cancelled"
	case err != nil || result.Body.Get("isError").IsTrue():
		status = "failed"
	}
	state := rawjson.Object{
		rawjson.M("taskId", rawjson.String(t.ID())),
		rawjson.M("status", rawjson.String(status)),
		rawjson.M("createdAt", rawjson.String(t.created.UTC().Format(time.RFC3339Nano))),
		rawjson.M("lastUpdatedAt", rawjson.String(updated.UTC().Format(time.RFC3339Nano))),
		rawjson.M("ttl", rawjson.Int((ended.Sub(t.created).Truncate(time.Second) + t.retention).Milliseconds())),
		rawjson.M("pollInterval", rawjson.Int(taskPollInterval)),
	}
	if err != nil {
		return state.With("statusMessage", rawjson.String(err.Error()))
	}
	return state
}

func (t *legacyTask) related(object rawjson.Object) rawjson.Object {
	return withMeta(object, "io.modelcontextprotocol/related-task", rawjson.Obj(rawjson.M("taskId", rawjson.String(t.ID()))))
}

func (c *legacyClient) tasksByAge() []*legacyTask {
	return slices.SortedFunc(maps.Values(c.tasks), func(a, b *legacyTask) int { return a.created.Compare(b.created) })
}

func (c *legacyClient) startTask(request context.Context, t target, m *jsonrpc.Message) (rawjson.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.tasks, func(_ string, task *legacyTask) bool { return task.Forgotten() })
	retention := defaultRetention
	if ms, stated := m.Params.Get("task").Get("ttl").Int(); stated && ms > 0 {
		retention = time.Duration(min(ms, c.idleTimeout.Milliseconds())) * time.Millisecond
	}
	task := &legacyTask{created: time.Now(), asked: time.Now(), retention: min(retention, c.idleTimeout), streams: make(chan outlet)}
	var err error
	// The work takes the client's lock before it looks at the task.
	task.Detached, err = c.detached.StartTask(request, t.request(m.Method, m.Params...), task.retention, func(ctx context.Context, _ *core.Request) (core.Result, error) {
		ctx, cancel := context.WithTimeout(ctx, taskTimeout)
		defer cancel()
		notify := func(n *jsonrpc.Message) error {
			n.Params = task.related(n.Params)
			return c.sendIdle(n)
		}
		result, err := c.forward(ctx, t, m, notify, func(ctx context.Context, question rawjson.Value) (rawjson.Value, error) {
			return c.askForTask(ctx, task, question)
		})
		return core.Result{Body: result}, err
	})
	if err != nil {
		return nil, err
	}
	c.tasks[task.ID()] = task
	return rawjson.Object{rawjson.M("task", task.state().JSON())}, nil
}

// askForTask holds a question until the client, seeing input_required, calls tasks/result.
func (c *legacyClient) askForTask(ctx context.Context, task *legacyTask, question rawjson.Value) (rawjson.Value, error) {
	count := func(change int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		task.waiting += change
		task.asked = time.Now()
	}
	count(+1)
	defer count(-1)
	select {
	case out := <-task.streams:
		return c.ask(ctx, question.Object().With("params", task.related(question.Get("params").Object()).JSON()).JSON(), out)
	case <-task.Ended(): // the question is another call's
		return c.ask(ctx, question, outlet{send: func(*jsonrpc.Message) error { return errResponded }})
	case <-ctx.Done():
		return nil, core.Ended(ctx)
	}
}

func (c *legacyClient) serveTask(ctx context.Context, m *jsonrpc.Message, out outlet) (rawjson.Object, error) {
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
	case task == nil || task.Forgotten():
		return nil, core.Errorf(core.TaskNotFound, "the session has no such task")
	case m.Method == mcp.GetTask:
		return task.state(), nil
	case m.Method == mcp.CancelTask && !task.Cancel(errClientCancelled):
		return nil, protocolError(mcp.CodeInvalidParams, "the task has ended already")
	}
	c.mu.Unlock()
	err := task.await(ctx, out)
	c.mu.Lock()
	switch {
	case err != nil:
		return nil, err
	case m.Method == mcp.CancelTask:
		return task.state(), nil
	}
	_, result, err := task.Outcome()
	return task.related(result.Body), err
}

func (t *legacyTask) await(ctx context.Context, out outlet) error {
	for {
		select {
		case t.streams <- out:
		case <-t.Ended():
			return nil
		case <-ctx.Done():
			return core.Ended(ctx)
		}
	}
}

// offerTasks says of a modern server's tools that they may be called as tasks, if that server has
// tasks. A modern server decides for each call, and a legacy client may ask only where the tool says so.
func (c *legacyClient) offerTasks(ctx context.Context, req *core.Request, list *core.List) *core.List {
	servers, err := c.h.Handle(ctx, req.Lookup(mcp.ListServers))
	if err != nil || servers.List == nil {
		return list
	}
	hasTasks := map[string]bool{}
	for _, s := range servers.List.Items {
		hasTasks[s.Name] = s.JSON.Get("protocolVersion").Is(mcp.Modern) && s.JSON.Get("capabilities", "extensions", mcp.ExtensionTasks).Stated()
	}
	offered := &core.List{Items: slices.Clone(list.Items)}
	for i, tool := range offered.Items {
		if !hasTasks[tool.Server] || tool.Name == "" {
			continue
		}
		if execution := tool.JSON.Get("execution"); !execution.Get("taskSupport").Stated() {
			offered.Items[i].JSON = tool.JSON.Object().With("execution", execution.Object().With("taskSupport", rawjson.String("optional")).JSON()).JSON()
		}
	}
	return offered
}
