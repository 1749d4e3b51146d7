package router

import (
	"context"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

// groups are those of one table.
type groups struct {
	mu  sync.Mutex
	all map[groupKey]*group
}

// groupKey is equal for callers who get the same lists from the same servers.
type groupKey struct {
	view                              uint64
	capabilities                      string
	tasks, merges                     bool
	tools, prompts, resources, events bool
	inSession, concurrent             bool
}

// group subscribes once to the lists of some servers, for all its members. So idle callers and
// servers cost their sum, and not their product.
type group struct {
	key     groupKey
	parts   map[*route]*part
	end     context.CancelFunc
	workers sync.WaitGroup
	// ready is closed when each part is, or after [listTimeout].
	ready chan struct{}

	mu      sync.Mutex
	members map[*round]struct{}
}

// join adds a round to the group for some servers, whose view is given.
func (gs *groups) join(r *round, servers []*route, view uint64) *group {
	req := r.sub.req
	key := groupKey{
		view: view, capabilities: req.Capabilities.Key, tasks: req.Capabilities.Tasks, merges: r.table.merges(req),
		tools: r.lists.Tools, prompts: r.lists.Prompts, resources: r.lists.Resources, events: r.lists.Events,
		inSession: req.Session != nil, concurrent: req.Session != nil && req.Session.Concurrent,
	}
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := gs.all[key]
	if g == nil {
		g = newGroup(key, r, servers)
		gs.all[key] = g
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members[r] = struct{}{}
	return g
}

// leave takes a round out of its group, which ends with its last member.
func (gs *groups) leave(r *round) {
	g := r.group
	gs.mu.Lock()
	g.mu.Lock()
	delete(g.members, r)
	empty := len(g.members) == 0
	g.mu.Unlock()
	if empty {
		delete(gs.all, g.key)
	}
	gs.mu.Unlock()
	if empty {
		g.end()
		g.workers.Wait()
	}
}

// newGroup subscribes as a caller like its first member, with no credentials and a session that never calls.
func newGroup(key groupKey, first *round, servers []*route) *group {
	life, end := context.WithCancel(context.Background())
	g := &group{key: key, parts: map[*route]*part{}, end: end, ready: make(chan struct{}), members: map[*round]struct{}{}}
	who := first.sub.req.Caller
	req := &core.Request{
		Caller: &core.Caller{Principal: who.Principal, Claims: who.Claims, Operator: who.Operator},
		Method: mcp.Listen, Params: first.lists.Params(), Capabilities: first.sub.req.Capabilities,
	}
	if key.inSession {
		req.Session = &core.Session{Life: life, Kind: core.HostSession, Concurrent: key.concurrent, Renew: true}
	}
	for _, server := range servers {
		p := newPart(server, req, key.merges, g, &g.workers)
		p.readsTools, g.parts[server] = key.tools, p
		g.workers.Go(func() { _ = p.keep(life, func(error) bool { return false }) }) // it ends with the group
	}
	g.workers.Go(func() {
		defer close(g.ready)
		patience, cancel := context.WithTimeout(life, listTimeout)
		defer cancel()
		for _, p := range g.parts {
			select {
			case <-p.ready:
			case <-patience.Done():
			}
		}
	})
	return g
}

// hear implements [hearer]. Only what is about a list is everyone's.
func (g *group) hear(from *part, n core.Notification) {
	switch n.Method {
	case mcp.NoteAcknowledged, mcp.NotePromptsChanged, mcp.NoteResourcesChanged, mcp.NoteEventsChanged:
		g.each(func(r *round) { r.hear(from, n) })
	}
}

// toolsRead implements [hearer].
func (g *group) toolsRead() { g.each((*round).toolsRead) }

func (g *group) each(do func(*round)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for r := range g.members {
		do(r)
	}
}
