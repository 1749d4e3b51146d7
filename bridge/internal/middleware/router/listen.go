package router

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

const (
	// maxEarly bounds the notifications that wait for a merged subscription's acknowledgement.
	maxEarly = 256
	// gatherDelay is how long a notice about a list waits for others, so that a burst becomes one.
	gatherDelay = 50 * time.Millisecond
)

// subscription joins the subscriptions to one or more servers, across reloads, into one that is
// acknowledged once. It says that the tools have changed only if the caller's own list has.
type subscription struct {
	req *core.Request

	mu           sync.Mutex
	acknowledged bool
	early        []core.Notification
	// round serves it now. It is nil before the first and after the last.
	round *round
	// tools and view are digests of what the caller knows, if known is set.
	tools, view uint64
	known       bool
	// relayed says that the caller has had its one server's own notice of the tools that are being read.
	relayed bool
	// due are the other lists that the caller is to be told of.
	due   mcp.Filter
	timer *time.Timer
}

func (r *Router) listen(ctx context.Context, req *core.Request) error {
	if n := len(mcp.FilterOf(req.Params).URIs); n > mcp.MaxSubscriptions {
		return core.Errorf(core.InvalidRequest, "a subscription names %d resources; the limit is %d", n, mcp.MaxSubscriptions)
	}
	s := &subscription{req: req}
	var last *round
	defer func() {
		s.setRound(nil)
		last.close()
	}()
	return r.acrossReloads(ctx, func(during context.Context, _ context.CancelCauseFunc, t *table) error {
		next, err := s.newRound(ctx, during, t, last)
		if err != nil {
			return err
		}
		s.setRound(next)
		err = next.begin(during)
		last.close() // only now, so that no notice falls between the two
		if last = next; err != nil {
			return err
		}
		s.settle(next)
		return next.wait(during, nil, nil)
	})
}

func (s *subscription) setRound(r *round) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.round = r; s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// settle acknowledges the subscription, or after a reload tells the caller what that has changed.
func (s *subscription) settle(r *round) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.settled = true
	if !s.known {
		s.known, s.tools, s.view = true, r.tools(), r.view
	}
	if !s.acknowledged && (!r.sole || r.heard) {
		s.acknowledged = true
		s.req.Send(mcp.NoteAcknowledged, r.agreed.Params())
		for _, n := range s.early {
			s.req.Notify(n)
		}
		s.early = nil
	}
	s.tell()
}

// tell sends one notice for each list that has changed. The caller holds s.mu.
func (s *subscription) tell() {
	r := s.round
	if r == nil || !r.settled || !s.acknowledged {
		return
	}
	tools := r.tools()
	changed := mcp.Filter{
		Tools:     r.lists.Tools && tools != s.tools && !s.relayed,
		Prompts:   r.lists.Prompts && (s.due.Prompts || r.view != s.view),
		Resources: r.lists.Resources && (s.due.Resources || r.view != s.view),
		Events:    s.due.Events || r.lists.Events && r.view != s.view, // a session's watch takes the notice unasked
	}
	s.tools, s.view, s.due, s.relayed = tools, r.view, mcp.Filter{}, false
	changed.Announce(s.req.Send)
}

// tellSoon calls tell after [gatherDelay]. The caller holds s.mu.
func (s *subscription) tellSoon() {
	if s.timer != nil || s.round == nil || !s.round.settled {
		return
	}
	s.timer = time.AfterFunc(gatherDelay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timer = nil
		s.tell()
	})
}

// toolsRead implements [hearer].
func (r *round) toolsRead() {
	r.sub.mu.Lock()
	defer r.sub.mu.Unlock()
	r.sub.tellSoon()
}

// hear implements [hearer].
func (r *round) hear(from *part, n core.Notification) {
	s := r.sub
	s.mu.Lock()
	defer s.mu.Unlock()
	own, current := r.own[from.server], r == s.round
	switch {
	case s.req.Notify == nil, s.round == nil, own != nil && own != from:
	case n.Method == mcp.NoteAcknowledged:
		if s.acknowledged && r.settled { // also while a reload replaces the round
			s.reconnected(mcp.FilterOf(n.Params))
		}
		if current {
			r.acknowledge(n)
		}
	case n.Method == mcp.NoteToolsChanged && s.req.Method == mcp.WatchSession: // its part reads the list
	case r.sole && current && s.acknowledged:
		s.relayed = s.relayed || n.Method == mcp.NoteToolsChanged && r.settled
		s.req.Notify(n)
	case n.Method == mcp.NoteToolsChanged: // its part reads the list
	case n.Method == mcp.NotePromptsChanged:
		s.due.Prompts = true
		s.tellSoon()
	case n.Method == mcp.NoteResourcesChanged:
		s.due.Resources = true
		s.tellSoon()
	case n.Method == mcp.NoteEventsChanged:
		s.due.Events = true
		s.tellSoon()
	case !current: // the rules may no longer allow it
	case s.acknowledged:
		s.req.Notify(n)
	case len(s.early) < maxEarly:
		s.early = append(s.early, n)
	}
}

// reconnected notes a new connection to a server, to which nobody has been listening. The caller holds s.mu.
func (s *subscription) reconnected(agreed mcp.Filter) {
	s.due.Prompts = s.due.Prompts || agreed.Prompts
	s.due.Resources = s.due.Resources || agreed.Resources
	s.due.Events = s.due.Events || agreed.Events
	s.relayed = false // that notice was of the last connection's tools
	s.tellSoon()
}

// acknowledge takes one server's acknowledgement. The caller holds the subscription's lock.
func (r *round) acknowledge(n core.Notification) {
	s, agreed := r.sub, mcp.FilterOf(n.Params)
	switch {
	case s.acknowledged:
		from := *s.req
		from.Server = n.Server
		mcp.Filter{URIs: agreed.URIs}.Announce(from.Send)
	case r.sole && !r.settled && s.req.Method == mcp.WatchSession: // first its tools are read, so that no change is missed
		r.agreed, r.heard = agreed, true
	case r.sole:
		s.acknowledged = true
		s.req.Notify(n)
	default:
		for _, uri := range agreed.URIs {
			if !slices.Contains(r.agreed.URIs, uri) {
				r.agreed.URIs = append(r.agreed.URIs, uri)
			}
		}
	}
}
