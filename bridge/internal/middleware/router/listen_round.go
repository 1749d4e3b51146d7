package router

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

// round is a subscription on one table of servers. It is a member of a [group] for the servers that tell all
// callers the same, and has a [part] of its own for each other.
type round struct {
	sub   *subscription
	table *table
	// sole says that it is about one server, whose notifications pass as they are, but for a session's tools.
	sole  bool
	lists mcp.Filter
	// uris are the resources that each server is asked about, as the caller spelt them.
	uris map[string][]string

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	failed  chan error

	// The subscription's lock guards the rest.
	group *group
	own   map[*route]*part
	// before is the round before a reload, for as long as a server's tools have not been read since.
	before *round
	// view is a digest of the servers' processes, and of the rules for this caller.
	view   uint64
	agreed mcp.Filter
	// settled says that each server has agreed or failed, or has had its time.
	settled bool
	// heard says that its one server has agreed, and the caller is yet to be told.
	heard bool
}

// newRound returns a round that lasts until it is closed or ctx ends. Last may be nil.
func (s *subscription) newRound(ctx, during context.Context, t *table, last *round) (*round, error) {
	servers, sole, err := t.selected(s.req)
	if err != nil {
		return nil, err
	}
	wanted := mcp.FilterOf(s.req.Params)
	if s.req.Method == mcp.WatchSession {
		wanted = mcp.AllLists
	}
	r := &round{
		sub: s, table: t, sole: sole || len(t.servers) == 1 && len(servers) == 1,
		lists:  wanted,
		failed: make(chan error, 1), own: map[*route]*part{},
	}
	r.lists.URIs = nil
	r.agreed = r.lists
	if r.lists.Tools {
		r.before = last
	}
	if !r.sole && len(wanted.URIs) > 0 {
		r.findOwners(during, wanted.URIs, last)
	}
	r.life, r.end = context.WithCancel(ctx)
	return r, nil
}

func (r *round) findOwners(ctx context.Context, uris []string, last *round) {
	r.uris = map[string][]string{}
	d := r.table.directory(ctx, r.sub.req, 0)
	for _, uri := range uris {
		owners, claimed := d.candidates(uri)
		for _, e := range d.entries {
			if !claimed && e.silent && !slices.Contains(owners, e.server) { // it may be starting
				owners = append(owners, e.server)
			}
		}
		if named, _ := r.table.unqualify(r.sub.req, uri); named != nil {
			owners = []*route{named}
		}
		for _, server := range owners {
			r.uris[server.Name] = append(r.uris[server.Name], uri)
		}
	}
	for _, e := range d.entries {
		if last != nil && last.uris[e.server.Name] != nil && !e.hasResources {
			r.uris[e.server.Name] = last.uris[e.server.Name] // a reload may be restarting it
		}
	}
}

// begin subscribes to the servers, and waits until each has agreed, failed or had its time.
func (r *round) begin(ctx context.Context) error {
	req, wantsLists := r.sub.req, r.lists.Notices() != nil
	if req.Session != nil && wantsLists && !r.sole {
		req.Session.Watches.Add(r) // before any server is asked, so that no move is missed
	}
	servers, _, _ := r.table.selected(req) // newRound has had the error
	var shared []*route
	var view, sharedView uint64
	for _, server := range servers {
		var seen core.View
		if server.View != nil {
			seen = server.View(req)
		}
		digest := maphash.Comparable(seed, seen.Source)
		view += digest
		switch {
		case r.sole, r.uris[server.Name] != nil, wantsLists && !seen.Shared:
			r.follow(server, func() {})
		case wantsLists:
			shared, sharedView = append(shared, server), sharedView+digest
		}
	}
	var g *group
	if shared != nil {
		g = r.table.groups.join(r, shared, sharedView)
	}
	r.sub.mu.Lock()
	r.group, r.view = g, view
	r.sub.mu.Unlock()

	limit := listTimeout
	if req.Session != nil && len(r.uris) > 0 { // a resource whose server is late is refused
		limit = startListTimeout
	}
	patience, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if g != nil {
		if err := r.wait(ctx, g.ready, nil); err != nil {
			return err
		}
	}
	r.sub.mu.Lock()
	parts := slices.Collect(maps.Values(r.own)) // only now, since a move may have added one
	r.sub.mu.Unlock()
	for _, p := range parts {
		if err := r.wait(ctx, p.ready, patience.Done()); err != nil {
			return err
		}
	}
	return nil
}

// wait returns nil when either channel is closed, or else why the round has to end.
func (r *round) wait(ctx context.Context, ready, late <-chan struct{}) error {
	select {
	case <-ready:
	case <-late:
	case err := <-r.failed:
		return err
	case <-ctx.Done():
		return core.Ended(ctx)
	}
	return nil
}

// Move implements [core.Watch].
func (r *round) Move(name string, moved func()) {
	server := r.table.byName[name]
	if server == nil || !r.table.sees(r.sub.req.Caller, name) || !r.follow(server, moved) {
		moved()
	}
}

// follow starts the round's own part for a server, which calls subscribed once it has or has failed to.
// It reports false if there is one already, or the round has ended.
func (r *round) follow(server *route, subscribed func()) bool {
	r.sub.mu.Lock()
	defer r.sub.mu.Unlock()
	if r.own[server] != nil || r.life.Err() != nil {
		return false
	}
	p := newPart(server, r.sub.req, r.table.merges(r.sub.req), r, &r.workers)
	p.readsTools, p.subscribed = r.lists.Tools, sync.OnceFunc(subscribed)
	if !r.sole {
		p.narrow(r.table, r.lists, r.uris[server.Name])
	}
	r.own[server] = p
	r.workers.Go(func() {
		err := p.keep(r.life, r.endsWithFailure)
		select {
		case r.failed <- err:
		default:
		}
	})
	return true
}

// endsWithFailure reports whether a server's failure is the subscription's own.
func (r *round) endsWithFailure(err error) bool {
	r.sub.mu.Lock()
	defer r.sub.mu.Unlock()
	return r.sole && !r.sub.acknowledged || core.Is(err, core.SessionLost)
}

// tools returns a digest of the caller's tools. The caller holds the subscription's lock.
func (r *round) tools() (sum uint64) {
	allRead := true
	for _, server := range r.table.servers {
		digest, read := r.toolsOf(server)
		sum, allRead = sum+digest, allRead && read
	}
	if allRead {
		r.before = nil
	}
	return sum
}

// toolsOf returns a digest of one server's tools. Until this round has read them, they count as unchanged.
func (r *round) toolsOf(server *route) (digest uint64, read bool) {
	parts := [2]*part{r.own[server]}
	if r.group != nil {
		parts[1] = r.group.parts[server]
	}
	for _, p := range parts {
		if p != nil && p.known.Load() {
			return p.tools.Load(), true
		}
	}
	if parts == [2]*part{} { // it is not one of the caller's
		return 0, true
	}
	if r.before != nil {
		digest, _ = r.before.toolsOf(r.before.table.byName[server.Name])
	}
	return digest, false
}

// close ends a round, which may be nil, and waits for its parts.
func (r *round) close() {
	if r == nil {
		return
	}
	if session := r.sub.req.Session; session != nil {
		session.Watches.Remove(r)
	}
	r.sub.mu.Lock()
	r.end()
	r.sub.mu.Unlock()
	if r.group != nil {
		r.table.groups.leave(r)
	}
	r.workers.Wait()
}
