// Package overrides applies a server's toolOverrides and instructions. Behind it tools have the
// server's own names and schemas, and before it those that callers see.
package overrides

import (
	"context"
	"log/slog"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxViews bounds the lists of one server whose shaped form is kept.
const maxViews = 32

// Overrides are one server's.
type Overrides struct {
	server       string
	instructions string
	rules        []*rule
	// scope gives a tool only the names that the server does, and shown the new one too.
	scope, shown pattern.Scope
	// newNames has each new name under the old.
	newNames map[string]string
	views    *lru.Cache[string, *view]
	problem  atomic.Value
	log      *slog.Logger
}

// New returns the overrides of a valid entry.
func New(name string, cfg config.Server, log *slog.Logger) *Overrides {
	o := &Overrides{server: name, instructions: cfg.Instructions, rules: rulesOf(cfg.ToolOverrides), log: log}
	o.shown, o.newNames = pattern.ScopeOf(name, cfg), pattern.OwnScopeOf(name, cfg).Renamed
	o.scope = o.shown
	o.scope.Renamed = nil
	o.views, _ = lru.New[string, *view](maxViews) // it fails only for a size below 1
	return o
}

// Problem returns why the overrides do not fit the server's last list, or "".
func (o *Overrides) Problem() string {
	problem, _ := o.problem.Load().(string)
	return problem
}

// Arguments is the layer that refuses fixed and hidden fields, and fills in fixed values and defaults.
// It stands before the hooks, so that they see what the server will get.
func (o *Overrides) Arguments(next core.Handler) core.Handler {
	var patterns pattern.Set
	for _, r := range o.rules {
		if r.fields != nil {
			patterns = append(patterns, r.Pattern)
		}
	}
	if patterns == nil {
		return next
	}
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if req.Method != mcp.CallTool || !patterns.Match(o.shown, req.Name()) {
			return next.Handle(ctx, req)
		}
		filled, err := next.Handle(ctx, req.LookupCall(mcp.FillCall, req.Params.Get("arguments")))
		switch {
		case err != nil && req.State != "":
			return core.Result{}, core.AfterStart(err)
		case err != nil:
			return core.Result{}, core.BeforeStart(err)
		case filled.Body.Get("arguments") == nil:
			return filled, nil
		}
		return next.Handle(ctx, req.WithParam("arguments", filled.Body.Get("arguments")))
	})
}

// Tools is the layer that shapes the lists of next, a catalog, and gives calls the server's own names.
func (o *Overrides) Tools(next core.Handler) core.Handler {
	if o.instructions != "" {
		next = o.instruct(next)
	}
	if o.rules == nil {
		return next
	}
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		switch req.Method {
		case mcp.ListTools:
			return o.list(ctx, next, req)
		case mcp.ToolNames:
			return o.names(ctx, next, req)
		case mcp.GetTool, mcp.FillCall, mcp.NormalizeCall, mcp.CallTool:
			return o.serveTool(ctx, next, req)
		}
		return next.Handle(ctx, req)
	})
}

func (o *Overrides) instruct(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		result, err := next.Handle(ctx, req)
		if err != nil || req.Method != mcp.Discover {
			return result, err
		}
		text := o.instructions
		if own := result.Body.Get("instructions").Text(); own != "" {
			text = own + "\n\n" + text
		}
		result.Body = result.Body.With("instructions", rawjson.String(text))
		return result, nil
	})
}

func (o *Overrides) list(ctx context.Context, next core.Handler, req *core.Request) (core.Result, error) {
	result, err := next.Handle(ctx, req)
	if err != nil {
		return result, err
	}
	v, err := o.viewOf(result.List)
	if err != nil {
		return core.Result{}, err
	}
	result.List = &v.list
	return result, nil
}

func (o *Overrides) names(ctx context.Context, next core.Handler, req *core.Request) (core.Result, error) {
	result, err := next.Handle(ctx, req)
	if err != nil || len(o.newNames) == 0 {
		return result, err
	}
	shown := &core.List{Revision: result.List.Revision, Items: make([]core.Item, len(result.List.Items))}
	for i, item := range result.List.Items {
		if name, renamed := o.newNames[item.Name]; renamed {
			item.Name = name
		}
		shown.Items[i] = item
	}
	return core.Result{List: shown}, nil
}

// serveTool serves a request about one tool. None is served while an override does not fit.
func (o *Overrides) serveTool(ctx context.Context, next core.Handler, req *core.Request) (core.Result, error) {
	name := req.Params.Get("name").Text()
	own := req
	if old, renamed := o.shown.Renamed[name]; renamed {
		own = req.WithParam("name", rawjson.String(old))
	}
	if req.Method == mcp.CallTool && req.State != "" { // a state proves that its call was admitted
		return next.Handle(ctx, own)
	}
	v, err := o.viewWith(ctx, next, own)
	if err != nil {
		return core.Result{}, core.BeforeStart(err)
	}
	t := v.tools[name]
	switch {
	case t == nil:
		return core.Result{}, core.Errorf(core.ToolNotFound, "no such tool")
	case req.Method == mcp.GetTool:
		return core.Result{List: &core.List{Items: []core.Item{t.item}, Revision: v.list.Revision}}, nil
	case req.Method == mcp.FillCall:
		return o.fill(ctx, next, own, t)
	}
	return next.Handle(ctx, own)
}

// viewWith returns the view of a list that has the request's tool.
func (o *Overrides) viewWith(ctx context.Context, next core.Handler, req *core.Request) (*view, error) {
	lookup := req
	if req.Method != mcp.GetTool {
		lookup = req.Lookup(mcp.GetTool, rawjson.M("name", req.Params.Get("name")))
	}
	found, err := next.Handle(ctx, lookup)
	if err != nil {
		return nil, err
	}
	if v, known := o.views.Get(found.List.Revision); known && v.problem == "" {
		return v, nil
	}
	all, err := next.Handle(ctx, req.Lookup(mcp.ListTools))
	if err != nil {
		return nil, err
	}
	return o.viewOf(all.List)
}

// fill serves [mcp.FillCall].
func (o *Overrides) fill(ctx context.Context, next core.Handler, req *core.Request, t *tool) (core.Result, error) {
	sent := req.Params.Get("arguments")
	if !sent.Stated() {
		sent = rawjson.EmptyObject
	}
	room, fields := len(sent)+maxFilledBytes, t.fields
	if req.Params.Get("restore").IsTrue() {
		fields = fields.restoring()
	}
	filled, violations := fields.fill(sent, "", 0, &room)
	if violations == nil && room >= 0 && o.scope.Service && fields.forbids() {
		// With json_name, a field of a gRPC method has two names that need not be alike.
		normal, err := next.Handle(ctx, req.LookupCall(mcp.NormalizeCall, sent))
		if err != nil || normal.Body.Get("arguments") == nil {
			return normal, err
		}
		arguments := normal.Body.Get("arguments")
		room = len(arguments) + maxFilledBytes
		_, violations = fields.fill(arguments, "", 0, &room)
	}
	if room < 0 {
		return core.Result{}, core.Errorf(core.RequestTooLarge,
			"the fixed values and defaults of tool %q would add more than %d MiB to this call; send fewer items at a time", t.item.Name, maxFilledBytes>>20)
	}
	if violations != nil {
		return core.Result{}, core.Violated(core.InvalidArguments, "the arguments do not fit tool "+string(rawjson.String(t.item.Name)), violations)
	}
	return core.Result{Body: rawjson.Object{rawjson.M("arguments", filled)}}, nil
}
