package router

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
)

// Model APIs refuse a whole request for one tool whose name is too long, or has another character.
const (
	maxToolName = 64
	// maxServerPart is how much of a server's name is kept in a name that is too long.
	maxServerPart = 20
)

var unsafeForModels = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// mergedName returns the name under which a merged front lists a tool, prompt or event: server__name where
// that leads back to s and, for a tool, models accept it, and otherwise as much of it as fits, with a hash.
func (t *table) mergedName(kind mcp.Kind, s *route, name string) string {
	plain := s.prefix + name
	if (kind != mcp.Tool || len(plain) <= maxToolName && !unsafeForModels.MatchString(plain)) &&
		!slices.ContainsFunc(t.servers, func(other *route) bool {
			return len(other.prefix) > len(s.prefix) && strings.HasPrefix(plain, other.prefix)
		}) {
		return plain
	}
	suffix, safe := pattern.Hash(s.Name, name), unsafeForModels.ReplaceAllString(plain, "_")
	if len(safe)+len(suffix) > maxToolName {
		safe = s.shortName() + "__" + unsafeForModels.ReplaceAllString(name, "_")
	}
	return safe[:min(len(safe), maxToolName-len(suffix))] + suffix
}

func (s *route) shortName() string {
	safe := unsafeForModels.ReplaceAllString(strings.TrimSuffix(s.prefix, "__"), "_")
	return safe[:min(len(safe), maxServerPart)]
}

// NameOf returns the name by which a request's caller knows a listed tool.
func (r *Router) NameOf(req *core.Request, tool core.Item) string {
	if t := r.table.Load(); t.merges(req) && t.byName[tool.Server] != nil {
		return t.mergedName(mcp.Tool, t.byName[tool.Server], tool.Name)
	}
	return tool.Name
}

// resolve finds the server of a merged name, and that server's own name.
func (t *table) resolve(ctx context.Context, req *core.Request, kind mcp.Kind, merged string) (*route, string, error) {
	list, hashed := kind.List(), pattern.IsHashed(merged)
	for _, s := range t.servers {
		if hashed && strings.HasPrefix(merged, s.shortName()) && t.sees(req.Caller, s.Name) {
			items, err := core.Items(ctx, s.Handler, s.address(req.Lookup(list)), core.MaxPages)
			if i := slices.IndexFunc(items, func(item core.Item) bool { return t.mergedName(kind, s, item.Name) == merged }); i >= 0 {
				return s, items[i].Name, nil
			}
			if err != nil && strings.HasPrefix(merged, s.shortName()+"__") {
				failure := core.BeforeStart(err)
				failure.Server = s.Name
				return nil, "", failure
			}
		}
	}
	if found := t.byPrefix(req, merged); found != nil {
		return found, merged[len(found.prefix):], nil
	}
	var names []string
	servers := t.visible(req)
	lists := each(servers, func(s *route) outcome { return s.ask(ctx, req.Lookup(list)) })
	if s := appServer(servers, lists, merged); s != nil {
		return s, merged, nil
	}
	for i, o := range lists {
		if o.err == nil && !req.Internal {
			for _, item := range o.List.Items {
				names = append(names, t.mergedName(kind, servers[i], item.Name))
			}
		}
	}
	near := suggest.Near(merged, names)
	e := core.Lacking(kind, merged, "there is no %s %.200q: with several servers a name is server__name%s", kind, merged, suggest.Hint(near))
	e.Suggestions = near
	return nil, "", e
}

// byPrefix returns the server whose name a merged name begins with, or nil. Of two, the longer wins.
func (t *table) byPrefix(req *core.Request, merged string) (found *route) {
	for _, s := range t.servers {
		if strings.HasPrefix(merged, s.prefix) && (found == nil || len(s.prefix) > len(found.prefix)) && t.sees(req.Caller, s.Name) {
			found = s
		}
	}
	return found
}

// appServer returns the server that an MCP App's view must mean by a tool's own name, or nil. A view
// knows only that name, and its call does not say which view made it.
func appServer(servers []*route, lists []outcome, name string) (found *route) {
	for i, o := range lists {
		if o.err != nil {
			if servers[i].mayHideItems(o.err) {
				return nil
			}
			continue
		}
		if slices.ContainsFunc(o.List.Items, func(tool core.Item) bool { return viewOf(tool) != "" }) &&
			slices.ContainsFunc(o.List.Items, func(tool core.Item) bool { return tool.Name == name && viewsMayCall(tool) }) {
			if found != nil {
				return nil
			}
			found = servers[i]
		}
	}
	return found
}

func viewsMayCall(tool core.Item) bool {
	visibility := tool.JSON.Get("_meta", "ui", "visibility")
	return !visibility.IsArray() || slices.ContainsFunc(slices.Collect(visibility.Elements()), func(who rawjson.Value) bool { return who.Is("app") })
}

// mayHideItems reports whether a server whose list failed may have given out items before.
func (s *route) mayHideItems(err error) bool {
	return isSilence(err) && s.Describe().Get("protocolVersion") != nil
}

// isSilence reports whether a list failed with no word from its server.
func isSilence(err error) bool { return err != nil && !unsupported(err) && core.RPCCode(err) == 0 }
