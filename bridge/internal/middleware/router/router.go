// Package router sends each request to its server, and serves what is about all
// servers: merged lists, merged names and watches.
package router

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
)

// Router is the [core.Handler] for a set of servers that can be replaced.
type Router struct {
	table atomic.Pointer[table]
}

// table is one set of servers. It is replaced whole.
type table struct {
	servers     []*route // by name
	byName      map[string]*route
	sees        func(*core.Caller, string) bool
	directories *lru.Cache[directoryKey, *directory]
	groups      groups
	// life ends when the table is replaced.
	life context.Context
	end  context.CancelCauseFunc
}

type route struct {
	core.Server
	// life is its table's.
	life context.Context
	// prefix comes before its tools' and prompts' names on a merged front.
	prefix string
	// slowUntil is when, in Unix nanoseconds, a list of all servers waits for it again.
	slowUntil atomic.Int64
	// slowFor holds the same for each open session, which has connections of its own.
	slowFor sync.Map
	// missed counts, across reloads, the lists of tools that went without it. Their callers lack its tools even if those are as before.
	missed *atomic.Uint64
}

var errReplaced = errors.New("the set of servers was replaced")

// unsafeInName is what MCP advises against in a tool's name.
var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// New returns a Router with no servers.
func New() *Router {
	r := new(Router)
	r.Set(nil, nil)
	return r
}

// Set replaces the servers, and what says which of them a caller may see. Watches
// and subscriptions move over.
func (r *Router) Set(servers []core.Server, sees func(*core.Caller, string) bool) {
	t := &table{byName: map[string]*route{}, sees: sees}
	t.groups.all = map[groupKey]*group{}
	t.life, t.end = context.WithCancelCause(context.Background())
	t.directories, _ = lru.New[directoryKey, *directory](maxDirectories) // it fails only for a size of 0
	spellings := map[string]int{}
	for _, s := range servers {
		spellings[unsafeInName.ReplaceAllString(s.Name, "_")]++
	}
	for _, s := range servers {
		prefix := unsafeInName.ReplaceAllString(s.Name, "_")
		if spellings[prefix] > 1 {
			prefix = s.Name
		}
		t.byName[s.Name] = &route{Server: s, life: t.life, prefix: prefix + "__", missed: new(atomic.Uint64)}
		if old := r.table.Load(); old != nil && old.byName[s.Name] != nil {
			t.byName[s.Name].missed = old.byName[s.Name].missed
		}
		t.servers = append(t.servers, t.byName[s.Name])
	}
	slices.SortFunc(t.servers, func(a, b *route) int { return strings.Compare(a.Name, b.Name) })
	if old := r.table.Swap(t); old != nil {
		old.end(errReplaced)
	}
}

// Handle implements [core.Handler].
func (r *Router) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	if err := validate(req); err != nil {
		return core.Result{}, err
	}
	if params := req.Params.Without(backEndMembers...); len(params) < len(req.Params) && mcp.IsKnown(req.Method) {
		req = req.Clone()
		req.Params = params
	}
	t := r.table.Load()
	switch req.Method {
	case mcp.ListServers:
		list := new(core.List)
		for _, s := range t.visible(req) {
			item := core.Item{Server: s.Name, Name: s.Name}
			if !req.Params.Get(mcp.ParamNamesOnly).IsTrue() {
				item.JSON = s.Describe()
			}
			list.Items = append(list.Items, item)
		}
		return core.Result{List: list}, nil
	case mcp.Listen, mcp.WatchSession:
		return core.Result{}, r.listen(ctx, req)
	case mcp.WatchTools:
		return core.Result{}, r.watchTools(ctx, req)
	}
	if mcp.ListMember(req.Method) != "" {
		return t.list(ctx, req)
	}
	if t.merges(req) {
		return t.serveMerged(ctx, req)
	}
	s, err := t.one(req)
	if err != nil {
		return core.Result{}, err
	}
	if req.Server == "" {
		req = call.Own(ctx, req)
		req.Server = s.Name
	}
	result, err := s.serve(ctx, req)
	if outcome := result.Body.Get("result"); req.Method == mcp.GetTask && req.Merged && len(t.servers) > 1 && outcome.IsObject() {
		result.Body = result.Body.With("result", t.presentResult(ctx, req, s, outcome.Object()).JSON())
	}
	return result, err
}

// ServerOf returns the server that a call goes to, or "" if it would take a server's list to tell.
func (r *Router) ServerOf(req *core.Request) string {
	t := r.table.Load()
	var s *route
	switch {
	case req.Server != "":
		return req.Server
	case !t.merges(req):
		s, _ = t.one(req)
	case mcp.NameMember(req.Method) == "name" && !pattern.IsHashed(req.Name()):
		s = t.byPrefix(req, req.Name())
	}
	if s == nil {
		return ""
	}
	return s.Name
}

// merges reports whether a request sees several servers as one.
func (t *table) merges(req *core.Request) bool {
	return req.Merged && req.Server == "" && len(t.servers) != 1
}

func (t *table) visible(req *core.Request) []*route {
	return slices.DeleteFunc(slices.Clone(t.servers), func(s *route) bool { return !t.sees(req.Caller, s.Name) })
}

// one returns the server that a request names, or the only one.
func (t *table) one(req *core.Request) (*route, error) {
	s := t.byName[req.Server]
	if req.Server == "" && len(t.servers) == 1 {
		s = t.servers[0]
	}
	if s != nil && t.sees(req.Caller, s.Name) {
		return s, nil
	}
	visible := t.visible(req)
	names := make([]string, len(visible))
	for i, s := range visible {
		names[i] = s.Name
	}
	switch {
	case req.Server != "":
		near := suggest.Near(req.Server, names)
		e := core.Errorf(core.ServerNotFound, "there is no server %.200q%s", req.Server, suggest.Hint(near))
		if e.Suggestions = near; near == nil && len(names) > 0 {
			e.Message += "; there is " + sample(names)
		}
		return nil, e
	case len(visible) == 1:
		return visible[0], nil
	case len(visible) == 0:
		return nil, core.Errorf(core.ServerNotFound, "there is no server that you may use")
	}
	return nil, core.Errorf(core.ServerRequired, "name the server: there is %s", sample(names))
}

// selected returns the servers that a list or a watch covers. Sole says that it is about
// one server, whose failure is then the request's own.
func (t *table) selected(req *core.Request) (servers []*route, sole bool, err error) {
	if req.Server == "" && (len(t.servers) != 1 || !req.Merged) {
		return t.visible(req), false, nil
	}
	s, err := t.one(req)
	return []*route{s}, true, err
}

// acrossReloads runs serve on one table after another, until it ends for another reason
// than that its table was replaced.
func (r *Router) acrossReloads(ctx context.Context, serve func(context.Context, context.CancelCauseFunc, *table) error) error {
	for {
		t := r.table.Load()
		during, cancel := core.WithLifetime(ctx, t.life)
		err := serve(during, cancel, t)
		cancel(nil)
		// The reload may have stopped a server before the end of the table reached during.
		stopped := t.life.Err() != nil && core.Is(err, core.ServerUnavailable)
		if !stopped && !errors.Is(context.Cause(during), errReplaced) {
			return err
		}
	}
}

func sample(names []string) string {
	const most = 10
	text := strings.Trim(string(rawjson.Strings(names[:min(len(names), most)])), "[]")
	if text = strings.ReplaceAll(text, `","`, `", "`); len(names) > most {
		text += " and more"
	}
	return text
}
