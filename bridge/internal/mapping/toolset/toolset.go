// Package toolset lists and calls tools for the fronts that give each tool an API
// of its own. It keeps nothing: every answer comes from the handler, for one caller.
package toolset

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxAtOnce is how many servers are listed side by side.
const maxAtOnce = 64

// EveryCapability gets the tools that a server lists only to callers who can answer.
var EveryCapability = mcp.EveryQuestion.WithTasks()

// View is the tools as one caller sees them.
type View struct {
	Handler core.Handler
	Caller  *core.Caller
	// Capabilities are what the lists are asked for with.
	Capabilities mcp.Capabilities
	// Internal says that the lookups only serve a call.
	Internal bool
	// AllowStale lets a list answer for longer than its lifetime, as an internal one always may.
	AllowStale bool
	// Timeout is how long to wait for a server's list; 0 for as long as the context lasts.
	Timeout time.Duration
}

func (v View) request(server, method string, params ...rawjson.Member) *core.Request {
	return &core.Request{
		Caller: v.Caller, Server: server, Method: method, Params: params, Capabilities: v.Capabilities,
		Options: core.Options{Internal: v.Internal, AllowStale: v.Internal || v.AllowStale, Unpaged: method == mcp.ListTools},
	}
}

// Servers returns the names of the servers. It starts none.
func (v View) Servers(ctx context.Context) ([]string, error) {
	list := v.request("", mcp.ListServers, rawjson.M(mcp.ParamNamesOnly, rawjson.True))
	items, err := core.Items(ctx, v.Handler, list, core.MaxPages)
	return core.Names(items), err
}

// Tools returns all the tools of one server, and their [core.Revision]. The caller must not change them.
func (v View) Tools(ctx context.Context, server string) (tools []core.Item, revision string, err error) {
	if v.Timeout == 0 {
		return v.tools(ctx, server)
	}
	bounded, cancel := context.WithTimeout(ctx, v.Timeout)
	defer cancel()
	tools, revision, err = v.tools(bounded, server)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		err = core.Errorf(core.ServerUnavailable, "server %q did not list its tools within %v; it may still be starting", server, v.Timeout)
	}
	return tools, revision, err
}

func (v View) tools(ctx context.Context, server string) (tools []core.Item, revision string, _ error) {
	for page, err := range core.Pages(ctx, v.Handler, v.request(server, mcp.ListTools)) {
		switch {
		case err != nil:
			return nil, "", err
		case page.List == nil:
		case tools == nil:
			tools, revision = slices.Clip(page.List.Items), page.List.Revision
		default: // the list may have changed since the first page
			tools, revision = append(tools, page.List.Items...), ""
		}
	}
	if revision == "" {
		revision = core.Revision(tools)
	}
	return tools, revision, nil
}

// Capable returns v for a caller that can answer anything.
func (v View) Capable() View {
	v.Capabilities = EveryCapability
	return v
}

// Listing is one server's tools, or why there are none.
type Listing struct {
	Server string
	// ID is the server's identifier in typed packages and OpenAPI operations.
	ID string
	// Tools are shared, and must not be changed.
	Tools    []core.Item
	Revision string
	Err      error
}

// All lists every server, side by side.
func (v View) All(ctx context.Context) ([]Listing, error) {
	servers, err := v.Servers(ctx)
	if err != nil {
		return nil, err
	}
	listings := make([]Listing, len(servers))
	var group errgroup.Group
	group.SetLimit(maxAtOnce)
	for i, id := range toolproto.Identifiers(servers, toolproto.PackageName) {
		group.Go(func() error {
			tools, revision, err := v.Tools(ctx, servers[i])
			listings[i] = Listing{servers[i], id, tools, revision, err}
			return nil
		})
	}
	return listings, group.Wait()
}

// Tool returns one tool, and the revision of its list if the handler states it.
func (v View) Tool(ctx context.Context, server string, name rawjson.Value) (tool core.Item, revision string, err error) {
	result, err := v.Handler.Handle(ctx, v.request(server, mcp.GetTool, rawjson.M("name", name)))
	if err != nil {
		return core.Item{}, "", err
	}
	if result.List == nil || len(result.List.Items) == 0 {
		return core.Item{}, "", core.Errorf(core.ToolNotFound, "server %q has no tool %s", server, name)
	}
	return result.List.Items[0], result.List.Revision, nil
}

var errAsked = errors.New("the tool asked a question")

// Unasked returns h for a caller that cannot answer questions. Its results are complete ones.
// Advice says what such a caller can do.
func Unasked(h core.Handler, advice string) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, call *core.Request) (core.Result, error) {
		first, err := h.Handle(ctx, call)
		result, asked := first, false
		if err == nil && first.Type() == core.InputRequired {
			result, asked, err = goOnUnasked(ctx, h, call, first)
		}
		switch name := call.Params.Get("name"); {
		case err != nil && (asked || core.Is(err, core.CapabilityRequired)):
			cause := core.AsError(err)
			needed := core.Errorf(core.CannotAnswer, "tool %s needs to ask something, which this form of call cannot answer; %s", name, advice)
			if needed.MayHaveRun = asked || cause.MayHaveRun; !needed.MayHaveRun { // the question is the bridge's own
				needed.Message = cause.Message + "; " + advice
			}
			needed.Server = call.Server
			return core.Result{}, needed
		case err == nil && result.Type() != core.Complete:
			return core.Result{}, core.Errorf(core.BadServerReply, "tool %s returned a result of type %q; only CallTool can carry that", name, result.Type()).Ran()
		}
		return result, err
	})
}

// goOnUnasked takes a call on from its first round. A server may come back with no question, only to
// be called again, which AnswerInPlace does. It also gives the call up at a question.
func goOnUnasked(ctx context.Context, h core.Handler, call *core.Request, first core.Result) (_ core.Result, asked bool, _ error) {
	result, err := core.AnswerInPlace(core.HandlerFunc(func(ctx context.Context, req *core.Request) (result core.Result, err error) {
		result = first
		if req.LaterRound {
			req = req.Clone()
			req.Ask = nil
			result, err = h.Handle(ctx, req)
		}
		asked = asked || err == nil && len(result.Body.Get("inputRequests").Object()) > 0
		return result, err
	}), refuse).Handle(ctx, call)
	return result, asked, err
}

// Call calls a tool through [Unasked]. Name is a JSON string.
func Call(ctx context.Context, h core.Handler, caller *core.Caller, server string, name, arguments rawjson.Value) (rawjson.Object, error) {
	result, err := Unasked(h, "use mcpgrpc.v1.ToolService/CallTool, or POST /v1/servers/{server}/tools/{name}:call").Handle(ctx, &core.Request{
		Caller: caller, Server: server, Method: mcp.CallTool, Options: core.Options{Typed: true},
		Params: rawjson.Object{rawjson.M("name", name), rawjson.M("arguments", arguments)},
	})
	return result.Body, err
}

func refuse(context.Context, rawjson.Value) (rawjson.Value, error) { return nil, errAsked }
