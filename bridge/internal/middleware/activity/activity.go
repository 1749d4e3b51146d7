// Package activity lists the calls, sessions and tasks of this replica, and cancels them.
package activity

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// maxTasks bounds the tasks that can be listed. Past it, the one unread for longest runs on unlisted.
	maxTasks = 4096
	// taskListedFor is how long a task that nobody reads stays listed.
	taskListedFor = 24 * time.Hour
)

// Sessions are the open sessions.
type Sessions interface {
	List() []core.Activity
	End(id, why string) error
}

// Options describe a [Table].
type Options struct {
	// Config returns the config now in force.
	Config   func() *config.Config
	Calls    *call.Table
	Sessions Sessions
	// Administers reports whether c may list and cancel what others run on a server.
	Administers func(c *core.Caller, server string) bool
	// ServerOf returns the server that a request goes to, or "" if that takes a lookup.
	ServerOf func(*core.Request) string
	Log      *slog.Logger
}

// Table serves the list of activity. Calls and sessions have tables of their own. A task may live on a
// remote server, where only its sealed id leads to it, so those ids are kept here.
type Table struct {
	Options
	tasks *lru.Cache[string, *task] // by sealed id
}

type task struct {
	core.Activity
	// cancel is the request that cancels it, as its owner.
	cancel *core.Request
	read   atomic.Pointer[time.Time]
}

// New returns an empty Table.
func New(opts Options) *Table {
	tasks, _ := lru.New[string, *task](maxTasks) // it fails only for a size of 0
	return &Table{Options: opts, tasks: tasks}
}

// Wrap serves the two methods about activity, in front of the layer for tasks.
func (t *Table) Wrap(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		switch req.Method {
		case mcp.ListActivity:
			return t.list(req)
		case mcp.CancelActivity:
			return t.cancel(ctx, next, req)
		case mcp.GetTask, mcp.WatchTask, mcp.CancelTask:
			return t.aboutTask(ctx, next, req)
		}
		return next.Handle(ctx, req)
	})
}

func isListed(c *call.Call) bool {
	return c.Request.Method == mcp.CallTool || c.Request.Method == mcp.ReadResource || c.Request.Method == mcp.GetPrompt
}

func (t *Table) describe(c *call.Call) core.Activity {
	req := c.Request
	return core.Activity{
		ID: c.ID(), Kind: core.ActivityCall, Principal: req.Caller.Principal,
		Server: shown(t.ServerOf(req)), Name: shown(req.Name()), RequestID: req.Caller.RequestID, Started: c.Started,
	}
}

// AddTask lists the task that a call has become.
func (t *Table) AddTask(ctx context.Context, req *core.Request, created core.Result) {
	c := call.From(ctx)
	if c == nil || !isListed(c) {
		return
	}
	added := &task{Activity: t.describe(c)}
	added.read.Store(new(time.Now()))
	added.Kind, added.TaskID = core.ActivityTask, created.Body.Get("taskId").Text()
	added.Server, _ = core.Resolved(req, created, nil)
	added.cancel = &core.Request{Caller: req.Caller, Method: mcp.CancelTask, Params: rawjson.Object{rawjson.M("taskId", rawjson.String(added.TaskID))}}
	added.cancel.Session = req.Session
	t.tasks.Add(added.TaskID, added)
}

// aboutTask forgets a task once its owner has learnt that it is over.
func (t *Table) aboutTask(ctx context.Context, next core.Handler, req *core.Request) (core.Result, error) {
	result, err := next.Handle(ctx, req)
	switch listed, _ := t.tasks.Peek(req.Name()); {
	case listed == nil || listed.Principal != req.Caller.Principal:
	case core.Is(err, core.TaskNotFound) && (req.Server == "" || req.Server == listed.Server),
		err == nil && (req.Method == mcp.CancelTask || mcp.TaskEnded(result.Body)):
		t.tasks.Remove(listed.TaskID)
	default:
		listed.read.Store(new(time.Now()))
		t.tasks.Get(listed.TaskID) // which makes it the most recent
	}
	return result, err
}
