package typed

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/suggest"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/toolset"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

// routeKey has the caller in it, since each sees its own tools and so its own names.
type routeKey struct{ principal, session, fullMethod string }

// route is the tool that a method stood for in one revision of its list.
type route struct {
	server   string
	name     rawjson.Value
	revision string
}

var errNotTyped = errors.New("not a method of a typed service")

// find returns the tool of a method. A remembered route spares the listing, but the
// waist always has the last word. With an error, the route has as much as is known.
func (f *Front) find(ctx context.Context, caller *waist.Caller, fullMethod string) (route, waist.Item, error) {
	view := toolset.View{Handler: f.handler, Caller: caller, Aside: true}
	key := routeKey{caller.Principal, caller.SessionID, fullMethod}
	if to, known := f.routes.Get(key); known {
		tool, revision, err := view.Tool(ctx, to.server, to.name)
		stale := err == nil && revision != to.revision || waist.Is(err, waist.ToolNotFound) || waist.Is(err, waist.ServerNotFound)
		if !stale {
			return to, tool, err
		}
		f.routes.Remove(key)
	}

	service, method, _ := strings.Cut(fullMethod[1:], "/")
	id, _, ok := toolproto.SplitSymbol(service)
	if !ok || service != toolproto.Service(id) {
		return route{}, waist.Item{}, errNotTyped
	}
	server, err := findServer(ctx, view, id)
	if err != nil {
		return route{}, waist.Item{}, err
	}
	tools, err := view.Tools(ctx, server)
	if err != nil {
		return route{server: server}, waist.Item{}, err
	}
	name, err := resolve(method, toolproto.Names(toolproto.Distinct(tools)), toolproto.MethodName, waist.ToolNotFound, "tool")
	if err != nil {
		return route{server: server}, waist.Item{}, err
	}
	to := route{server: server, name: rawjson.String(name)}
	var tool waist.Item
	if tool, to.revision, err = view.Tool(ctx, server, to.name); err == nil {
		f.routes.Add(key, to)
	}
	return to, tool, err
}

func findServer(ctx context.Context, view toolset.View, id string) (string, error) {
	servers, err := view.Servers(ctx)
	if err != nil {
		return "", err
	}
	return resolve(id, servers, toolproto.PackageName, waist.ServerNotFound, "server")
}

// resolve returns the one name that an identifier stands for.
func resolve(id string, names []string, spell func(string) toolproto.Name, missing waist.Reason, noun string) (string, error) {
	switch matches := toolproto.Match(id, names, spell); len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		near := suggest.Near(id, toolproto.Identifiers(names, spell))
		err := waist.Errorf(missing, "no %s has the typed name %.200q%s", noun, id, suggest.Hint(near))
		err.Suggestions = near
		return "", err
	default:
		for i, name := range matches {
			matches[i] = fmt.Sprintf("%q (now %s)", name, spell(name).Unique)
		}
		return "", waist.Errorf(waist.SchemaMismatch, "%s could be the %s %s; generate the client again", id, noun, strings.Join(matches, " or "))
	}
}
