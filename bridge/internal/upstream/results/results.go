// Package results makes a tool's result one that a model can afford. It keeps only the fields that
// the caller names, and cuts what is past the server's maxResultBytes.
package results

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"weak"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// truncatedMember is the member of a structured result that says what was cut from it.
	truncatedMember = "_truncated"
	// searchedBytes is the default of maxResultBytes for a call through call_tool.
	searchedBytes = 48 << 10
	maxPaths      = 64
	maxPathBytes  = 256
	// maxTasks bounds the tasks whose caller's wishes are remembered.
	maxTasks = 10_000
)

// wish is how a caller wants one result.
type wish struct {
	paths    []string
	maxBytes int
	// argument is what the caller would name fields in, or "".
	argument string
}

// taskKey has the principal and the session, since each one's process of a server may give the same ids.
type taskKey struct {
	principal, id string
	session       weak.Pointer[core.Session]
	// anySession marks the principal's last task with the id, which a shared server also shows to its other sessions.
	anySession bool
}

// keysOf returns a task's keys, the more exact first.
func keysOf(req *core.Request, task rawjson.Object) [keysPerTask]taskKey {
	principal, id := req.Caller.Principal, task.Get("taskId").Text()
	return [...]taskKey{
		{principal: principal, id: id, session: weak.Make(req.Session)},
		{principal: principal, id: id, anySession: true},
	}
}

const keysPerTask = 2

// Results trims one server's results.
type Results struct {
	service  bool
	maxBytes int
	tasks    *lru.Cache[taskKey, wish]
}

// New returns nil for a server none of whose results can be trimmed. Searched says that calls may
// come through call_tool.
func New(server config.Server, searched bool) *Results {
	r := &Results{service: len(server.Methods) > 0, maxBytes: server.MaxResultBytes}
	if !searched && !r.service && r.maxBytes == 0 {
		return nil
	}
	r.tasks, _ = lru.New[taskKey, wish](keysPerTask * maxTasks) // it fails only for a size below 1
	return r
}

// Wrap puts r in front of next. It stands before the hooks, so that they judge the whole result.
func (r *Results) Wrap(next core.Handler) core.Handler { return &layer{r, next} }

type layer struct {
	*Results
	next core.Handler
}

func (l *layer) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	switch method := req.Method; {
	case method == mcp.CallTool:
		return l.call(ctx, req)
	case method == mcp.GetTask, method == mcp.WatchTask, method == mcp.Listen && req.Params.Get("notifications").Get("taskIds") != nil:
		return l.task(ctx, req)
	}
	return l.next.Handle(ctx, req)
}

func (l *layer) call(ctx context.Context, req *core.Request) (core.Result, error) {
	req, w, err := l.takeWish(req)
	if err != nil {
		return core.Result{}, err
	}
	result, err := l.next.Handle(ctx, req)
	switch {
	case err != nil:
	case result.Type() == core.Complete:
		result.Body = w.apply(result.Body)
	case result.Type() == core.TaskCreated:
		for _, key := range keysOf(req, result.Body) {
			l.tasks.Add(key, w)
		}
		result.Body = l.inTask(req, result.Body)
	}
	return result, err
}

// takeWish returns a call without what is meant for this layer.
func (l *layer) takeWish(req *core.Request) (_ *core.Request, w wish, err error) {
	w.maxBytes = l.maxBytes
	var fields rawjson.Value
	if l.service {
		w.argument = mcp.FieldsArgument
		if arguments := req.Params.Get("arguments"); arguments.Get(mcp.FieldsArgument) != nil {
			fields = arguments.Get(mcp.FieldsArgument)
			req = req.WithParam("arguments", arguments.Object().Without(mcp.FieldsArgument).JSON())
		}
	}
	if searched := req.Params.Get(mcp.ParamFields); searched != nil {
		if req = req.WithParam(mcp.ParamFields, nil); searched.Stated() || fields == nil {
			fields, w.argument = searched, "fields"
		}
		w.maxBytes = cmp.Or(w.maxBytes, searchedBytes)
	}
	w.paths, err = pathsOf(fields, w.argument)
	return req, w, err
}

// pathsOf reads a list of paths, or one string with commas between them.
func pathsOf(fields rawjson.Value, argument string) (paths []string, _ error) {
	if !fields.Stated() {
		return nil, nil
	}
	items := []rawjson.Value{fields}
	if fields.IsArray() {
		items = slices.Collect(fields.Elements())
	}
	for _, item := range items {
		for path := range strings.SplitSeq(item.Text(), ",") {
			path = strings.TrimSpace(path)
			if paths = append(paths, path); path == "" || len(path) > maxPathBytes || len(paths) > maxPaths {
				return nil, core.Violated(core.InvalidArguments, "the tool was not called", []core.Violation{
					{Field: argument, Description: `must be a list of at most 64 paths, such as ["items.name"]`},
				})
			}
		}
	}
	return paths, nil
}

func (l *layer) task(ctx context.Context, req *core.Request) (core.Result, error) {
	if notify := req.Notify; notify != nil {
		req = req.Clone()
		req.Notify = func(n core.Notification) {
			if n.Method == mcp.NoteTask {
				n.Params = l.inTask(req, n.Params)
			}
			notify(n)
		}
	}
	result, err := l.next.Handle(ctx, req)
	result.Body = l.inTask(req, result.Body)
	return result, err
}

func (r *Results) inTask(req *core.Request, task rawjson.Object) rawjson.Object {
	result := task.Get("result")
	if !result.IsObject() {
		return task
	}
	w := wish{maxBytes: r.maxBytes}
	for _, key := range keysOf(req, task) {
		if kept, known := r.tasks.Get(key); known {
			w = kept
			break
		}
	}
	return task.With("result", w.apply(result.Object()).JSON())
}

func (w wish) apply(body rawjson.Object) rawjson.Object {
	selects := w.paths != nil && !body.Get("isError").IsTrue()
	if !selects && (w.maxBytes == 0 || body.Size() <= w.maxBytes) {
		return body
	}
	r := split(body)
	if selects {
		r.keep(w.paths, w.argument)
	}
	if w.maxBytes > 0 {
		r = r.cut(w.maxBytes, w.argument)
	}
	return r.join()
}
