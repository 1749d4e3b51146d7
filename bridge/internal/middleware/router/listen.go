package router

import (
	"context"
	"slices"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// maxEarly bounds the notifications that wait for a merged subscription's acknowledgement.
const maxEarly = 256

// subscription joins the subscriptions to one or more servers, across reloads, into one
// that is acknowledged once.
type subscription struct {
	req *core.Request
	// uris are the resources that each server was last asked about.
	uris map[string][]string

	mu           sync.Mutex
	acknowledged bool
	awaited      int
	agreed       core.Filter
	early        []core.Notification
}

func (r *Router) listen(ctx context.Context, req *core.Request) error {
	if n := len(core.FilterOf(req.Params).URIs); n > core.MaxSubscriptions {
		return core.Errorf(core.InvalidRequest, "a subscription names %d resources; the limit is %d", n, core.MaxSubscriptions)
	}
	return r.acrossReloads(ctx, (&subscription{req: req}).serve)
}

func (s *subscription) serve(ctx context.Context, fail context.CancelCauseFunc, t *table) error {
	servers, sole, err := t.selected(s.req)
	if err != nil {
		return err
	}
	if sole || len(t.servers) == 1 && len(servers) == 1 {
		return s.keep(ctx, servers[0], s.req, true)
	}
	wanted := core.FilterOf(s.req.Params)
	if s.req.Method == core.WatchSession {
		wanted = core.AllLists
	}
	uris := map[string][]string{}
	if len(wanted.URIs) > 0 {
		held := resourcesOf(ctx, s.req, servers)
		for _, uri := range wanted.URIs {
			for _, server := range candidates(servers, held, uri) {
				uris[server.Name] = append(uris[server.Name], uri)
			}
		}
		for i, server := range servers {
			if before := s.uris[server.Name]; before != nil && !held[i].answered {
				uris[server.Name] = before // a reload may be restarting it
			}
		}
	}
	s.uris = uris
	lists := core.Filter{Tools: wanted.Tools, Prompts: wanted.Prompts, Resources: wanted.Resources}
	if lists.Notices() == nil {
		servers = slices.DeleteFunc(servers, func(server *route) bool { return uris[server.Name] == nil })
	}
	s.mu.Lock()
	if s.acknowledged {
		lists.Announce(s.req) // a server may have left
	}
	s.awaited, s.agreed = len(servers)+1, lists
	s.mu.Unlock()
	s.settle(false)

	var group sync.WaitGroup
	for _, server := range servers {
		part, filter := s.req.Clone(), lists
		filter.URIs = uris[server.Name]
		part.Params = filter.Params()
		group.Go(func() { fail(s.keep(ctx, server, part, false)) })
	}
	if core.Sleep(ctx, listTimeout) == nil {
		s.settle(true)
	}
	<-ctx.Done()
	group.Wait()
	return core.Ended(ctx)
}

// settle counts a server that has agreed or failed, and acknowledges after the last.
func (s *subscription) settle(last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited--; s.acknowledged || s.awaited > 0 && !last {
		return
	}
	s.acknowledged = true
	s.req.Send(core.NoteAcknowledged, s.agreed.Params())
	for _, n := range s.early {
		s.req.Notify(n)
	}
	s.early = nil
}

// keep subscribes to one server, and tries again for as long as the subscription lasts.
func (s *subscription) keep(ctx context.Context, server *route, req *core.Request, sole bool) error {
	settle := sync.OnceFunc(func() { s.settle(false) })
	notify := func(n core.Notification) {
		if s.pass(n, sole) {
			settle()
		}
	}
	var backoff core.Retries
	req = req.Clone()
	req.Notify = notify
	for {
		_, err := server.serve(ctx, req)
		s.mu.Lock()
		begun := s.acknowledged
		s.mu.Unlock()
		if sole && !begun || core.Is(err, core.SessionLost) {
			return err
		}
		if !sole {
			settle()
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// pass takes one server's notification, and reports whether it is an acknowledgement to count.
func (s *subscription) pass(n core.Notification, sole bool) (count bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch ack := n.Method == core.NoteAcknowledged; {
	case s.req.Notify == nil:
	case ack && s.acknowledged:
		from := *s.req
		from.Server = n.Server
		core.FilterOf(n.Params).Announce(&from)
	case ack && !sole:
		for _, uri := range core.FilterOf(n.Params).URIs {
			if !slices.Contains(s.agreed.URIs, uri) {
				s.agreed.URIs = append(s.agreed.URIs, uri)
			}
		}
		return true
	case ack || s.acknowledged:
		s.acknowledged = true
		s.req.Notify(n)
	case len(s.early) < maxEarly:
		s.early = append(s.early, n)
	}
	return false
}
