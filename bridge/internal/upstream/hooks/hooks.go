// Package hooks is where a team's own rules see each request that returns content: first the
// program's interceptors, then the config's hook services, and last a person's confirmation.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Layer is one server's hooks.
type Layer struct {
	name        string
	confirm     pattern.Set
	scope       pattern.Scope
	shaped      bool
	interceptor Interceptor
	services    *Services
	log         *slog.Logger
}

// New returns a server's Layer. The interceptor may be nil.
func New(name string, cfg config.Server, interceptor Interceptor, services *Services, log *slog.Logger) *Layer {
	return &Layer{
		name: name, confirm: pattern.New(cfg.ConfirmTools...), scope: pattern.ScopeOf(name, cfg), shaped: len(cfg.ToolOverrides) > 0,
		interceptor: interceptor, services: services, log: log,
	}
}

// Around returns the layer for the server's chain. A call that some rule applies to goes through
// the layers before, then the rules, then the layers after. Any other request passes them all.
func (l *Layer) Around(before, after []core.Middleware) core.Middleware {
	return func(next core.Handler) core.Handler {
		server := core.Chain(after, next)
		guarded := core.Chain(before, core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
			return (&call{Layer: l, next: next, server: server}).serve(ctx, req)
		}))
		return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
			switch {
			case req.OneWay, !mcp.Of(req.Method).Is(mcp.Content):
			case l.interceptor != nil, l.services.cover(l.name), l.confirms(req):
				return guarded.Handle(ctx, req)
			}
			return next.Handle(ctx, req)
		})
	}
}

func (l *Layer) confirms(req *core.Request) bool {
	return l.confirm != nil && req.Method == mcp.CallTool && l.confirm.Match(l.scope, req.Name())
}

// checkName refuses a name by which a server might run a tool that the rules know by another: any
// that is not listed where tools need confirming, and otherwise another spelling of a listed one.
// It returns the schema of a tool that is listed.
func (l *Layer) checkName(ctx context.Context, next core.Handler, req *core.Request) (inputSchema rawjson.Value, _ error) {
	if mcp.NameMember(req.Method) != "name" {
		return nil, nil
	}
	name, kind := req.Name(), mcp.Of(req.Method).About
	if kind == mcp.Tool {
		if found, err := next.Handle(ctx, req.Lookup(mcp.GetTool, rawjson.M("name", req.Params.Get("name")))); err == nil {
			return found.List.Items[0].JSON.Get("inputSchema"), nil
		} else if l.confirm != nil {
			return nil, core.BeforeStart(err)
		} else if !core.Is(err, core.ToolNotFound) {
			return nil, nil
		}
	}
	items, _ := core.Items(ctx, next, req.Lookup(kind.List()), maxLookupPages) // with no list to go by, the server judges
	names, folded := core.Names(items), glob.Fold(name)
	if !slices.Contains(names, name) && slices.ContainsFunc(names, func(listed string) bool { return glob.Fold(listed) == folded }) {
		return nil, core.Lacking(kind, name, "it is spelt another way")
	}
	return nil, nil
}

// maxLookupPages bounds how much of a list is read to find a name in it.
const maxLookupPages = 20

// call is one call on its way through the rules.
type call struct {
	*Layer
	// next is for lookups, and server runs the call to its end.
	next, server core.Handler

	mu        sync.Mutex
	decisions []string
	// runs counts the times that it may have reached the server.
	runs atomic.Int64
}

// maxDecisions bounds one audit line's, since an interceptor may call on any number of times.
const maxDecisions = 64

func (c *call) decide(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.decisions) < maxDecisions {
		c.decisions = append(c.decisions, fmt.Sprintf(format, args...))
	}
}

// sofar returns the decisions, and whether the call may have reached the server.
func (c *call) sofar() (decisions string, ran bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.decisions, ","), c.runs.Load() > 0
}

func (c *call) serve(ctx context.Context, req *core.Request) (result core.Result, err error) {
	if _, err := checkObject(argumentsOf(req)); err != nil {
		return core.Result{}, core.Errorf(core.InvalidRequest, "the arguments %v", err)
	}
	schema, err := c.checkName(ctx, c.next, req)
	if err != nil {
		return core.Result{}, err
	}
	if c.scope.Service && req.Method == mcp.CallTool {
		normal, err := c.next.Handle(ctx, req.LookupCall(mcp.NormalizeCall, argumentsOf(req)))
		if err != nil {
			return core.Result{}, core.BeforeStart(err)
		} else if normal.Body.Get("arguments") == nil {
			return normal, nil
		}
		req = req.WithParam("arguments", normal.Body.Get("arguments"))
	} else if wrong := misspelt(schema, argumentsOf(req)); wrong != nil {
		return core.Result{}, core.Violated(core.InvalidArguments, "an argument is spelt another way than in the tool's schema", []core.Violation{*wrong})
	}
	if c.interceptor != nil {
		result, err = c.intercept(ctx, req)
	} else {
		result, err = c.consult(ctx, req, nil)
	}
	decisions, ran := c.sofar()
	if result.Decisions = decisions; err != nil {
		e := *core.AsError(err)
		e.Decisions, e.MayHaveRun = decisions, ran
		if ran && (e.Reason == core.ServerUnavailable || e.Reason == core.ShuttingDown) {
			e.Reason = core.ServerDied
		}
		return core.Result{}, &e
	}
	return result, nil
}

// run sends the call to the server. Watched says that a rule will see its result.
func (c *call) run(ctx context.Context, req *core.Request, watched bool) (core.Result, error) {
	if notify := req.Notify; notify != nil {
		req = req.Clone()
		req.Notify = func(n core.Notification) {
			if n.Method == mcp.NoteTask {
				n.Decisions, _ = c.sofar()
			}
			if n.Method == mcp.NoteProgress && c.scope.Service && watched {
				n.Params = n.Params.Without("message") // which is a copy of a response, in a form that a rule may not know
			}
			notify(n)
		}
	}
	c.runs.Add(1) // already, for an interceptor that does not wait
	result, err := c.server.Handle(ctx, req)
	if err != nil && !core.AsError(err).MayHaveRun {
		c.runs.Add(-1)
	}
	return result, err
}

// argumentsOf returns what a rule sees as a request's arguments: all its params, if it names no subject.
func argumentsOf(req *core.Request) rawjson.Value {
	if mcp.NameMember(req.Method) == "" {
		return req.Params.JSON()
	}
	if arguments := req.Params.Get("arguments"); arguments.Stated() {
		return arguments
	}
	return rawjson.EmptyObject
}

// withArguments returns a request with a rule's arguments, and any fixed values that those leave out.
// The next rule sees them in the same form as the first did.
func (c *call) withArguments(ctx context.Context, req *core.Request, arguments rawjson.Value) (*core.Request, error) {
	switch {
	case mcp.NameMember(req.Method) == "":
		req = req.Clone()
		req.Params = arguments.Object()
		return req, nil
	case c.shaped && req.Method == mcp.CallTool:
		filled, err := c.next.Handle(ctx, req.LookupCall(mcp.FillCall, arguments).WithParam("restore", rawjson.True))
		if err != nil {
			return nil, core.BeforeStart(err)
		}
		arguments = filled.Body.Get("arguments")
	}
	if c.scope.Service && req.Method == mcp.CallTool {
		normal, err := c.next.Handle(ctx, req.LookupCall(mcp.NormalizeCall, arguments))
		if err != nil {
			return nil, core.BeforeStart(err)
		} else if valid := normal.Body.Get("arguments"); valid != nil { // the call refuses any others
			arguments = valid
		}
	}
	return req.WithParam("arguments", arguments), nil
}

// checkObject returns text as a value if it is a JSON object with no name repeated in it. Of a
// repeated name, a rule might read one value and the server another.
func checkObject(text []byte) (rawjson.Value, error) {
	value, err := rawjson.Clean(slices.Clone(text))
	switch {
	case err != nil:
		return nil, fmt.Errorf("are not JSON: %w", err)
	case !value.IsObject():
		return nil, errors.New("are not a JSON object")
	case !jsontext.Value(value).IsValid():
		return nil, errors.New("have an object with the same name twice")
	}
	return value, nil
}

// readResult checks a result that a rule has made.
func readResult(text []byte) (core.Result, error) {
	value, err := rawjson.Clean(slices.Clone(text))
	if result := (core.Result{Body: value.Object()}); err == nil && value.IsObject() && result.Type() == core.Complete {
		return result, nil
	}
	return core.Result{}, errors.New("is not a JSON object that is a complete result")
}
