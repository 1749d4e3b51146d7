package typed

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolset"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
)

// routeKey has the caller in it, since each sees its own tools and so its own names.
type routeKey struct {
	principal, session, fullMethod string
	capabilities                   string
	tasks                          bool
}

// route is the tool that a method stood for in one revision of its list.
type route struct {
	server   string
	name     rawjson.Value
	revision string
	// capable says that the tool is listed only for the caller's capabilities.
	capable bool
}

var errNotTyped = errors.New("not a method of a typed service")

// find returns the tool of a method. A remembered route spares the listing, but the
// tool is always looked up again. With an error, the route has as much as is known.
func (f *Front) find(ctx context.Context, caller *core.Caller, declared mcp.Capabilities, fullMethod string) (route, core.Item, error) {
	view := toolset.View{Handler: f.handler, Caller: caller, Internal: true}
	viewOf := func(capable bool) toolset.View {
		if capable {
			return toolset.View{Handler: f.handler, Caller: caller, Internal: true, Capabilities: declared}
		}
		return view
	}
	key := routeKey{caller.Principal, caller.SessionID, fullMethod, declared.Key, declared.Tasks}
	if to, known := f.routes.Get(key); known {
		tool, revision, err := viewOf(to.capable).Tool(ctx, to.server, to.name)
		stale := err == nil && revision != to.revision || core.Is(err, core.ToolNotFound) || core.Is(err, core.ServerNotFound)
		if !stale {
			return to, tool, err
		}
		f.routes.Remove(key)
	}

	service, method, _ := strings.Cut(fullMethod[1:], "/")
	id, _, ok := toolproto.SplitSymbol(service)
	if !ok || service != toolproto.Service(id) && service != toolproto.StreamingService(id) {
		return route{}, core.Item{}, errNotTyped
	}
	server, err := f.findServer(ctx, caller, id)
	if err != nil {
		return route{}, core.Item{}, err
	}
	tools, err := f.index(ctx, view, server)
	if err != nil {
		return route{server: server}, core.Item{}, err
	}
	name, err := resolve(method, tools, toolproto.MethodName, core.ToolNotFound, "tool")
	capable := core.Is(err, core.ToolNotFound) && (declared.Key != "" || declared.Tasks)
	if capable {
		if tools, err = f.index(ctx, viewOf(true), server); err == nil {
			name, err = resolve(method, tools, toolproto.MethodName, core.ToolNotFound, "tool")
		}
	} else if core.Is(err, core.ToolNotFound) && len(core.AsError(err).Suggestions) == 0 {
		err = core.Errorf(core.ToolNotFound, "%s; some tools are there only for a call with capabilities in call_options.context", core.AsError(err).Message)
	}
	if err != nil {
		return route{server: server}, core.Item{}, err
	}
	to := route{server: server, name: rawjson.String(name), capable: capable}
	var tool core.Item
	if tool, to.revision, err = viewOf(capable).Tool(ctx, server, to.name); err == nil {
		f.routes.Add(key, to)
	}
	return to, tool, err
}

// indexKey names a list of one server's tools by its revision or, with no server, a list of servers by their names.
type indexKey struct{ server, content string }

// index returns the names of the tools that a view has now.
func (f *Front) index(ctx context.Context, view toolset.View, server string) (*toolproto.Index, error) {
	tools, revision, err := view.Tools(ctx, server)
	if err != nil {
		return nil, err
	}
	return f.indexes.Get(indexKey{server, revision}, func() (*toolproto.Index, int) {
		return toolproto.NewIndex(toolproto.Names(toolproto.Distinct(tools)), toolproto.MethodName)
	}), nil
}

func (f *Front) findServer(ctx context.Context, caller *core.Caller, id string) (string, error) {
	names, err := toolset.View{Handler: f.handler, Caller: caller, Internal: true}.Servers(ctx)
	if err != nil {
		return "", err
	}
	servers := f.indexes.Get(indexKey{content: string(rawjson.Strings(names))}, func() (*toolproto.Index, int) {
		return toolproto.NewIndex(names, toolproto.PackageName)
	})
	return resolve(id, servers, toolproto.PackageName, core.ServerNotFound, "server")
}

// resolve returns the one name that an identifier stands for.
func resolve(id string, names *toolproto.Index, naming func(string) toolproto.Name, missing core.Reason, noun string) (string, error) {
	switch matches := names.Match(id); len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		near := names.Near(id)
		err := core.Errorf(missing, "no %s has the typed name %.200q%s", noun, id, suggest.Hint(near))
		err.Suggestions = near
		return "", err
	default:
		choices := make([]string, len(matches))
		for i, name := range matches {
			choices[i] = fmt.Sprintf("%q (now %s)", name, naming(name).Unique)
		}
		return "", core.Errorf(core.SchemaMismatch, "%s could be the %s %s; generate the client again", id, noun, strings.Join(choices, " or "))
	}
}
