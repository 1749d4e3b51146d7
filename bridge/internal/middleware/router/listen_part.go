package router

import (
	"context"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// secondLook is when a list is read once more, since the catalog may get a notice later than a part does.
const secondLook = time.Second

// seed is for digests, which never leave the process.
var seed = maphash.MakeSeed()

// hearer is whom a part serves. Its methods must not block.
type hearer interface {
	hear(from *part, n core.Notification)
	toolsRead()
}

// part is the subscription to one server. It keeps a digest of that server's tools.
type part struct {
	server *route
	req    *core.Request
	// merges says that the caller sees the server's prefix in each name.
	merges     bool
	readsTools bool
	// spellings has the caller's spellings of each of the server's URIs.
	spellings map[string][]string
	to        hearer
	workers   *sync.WaitGroup
	// subscribed is called when the server has agreed or failed. Ready is closed when its tools have been read too.
	subscribed func()
	ready      chan struct{}
	markReady  func()

	// tools is 0 for none, and for a list that cannot be read. It means nothing until known is set.
	tools   atomic.Uint64
	known   atomic.Bool
	noticed chan struct{}
	mu      sync.Mutex
	reading bool
}

func newPart(server *route, req *core.Request, merges bool, to hearer, workers *sync.WaitGroup) *part {
	p := &part{
		server: server, req: req.Clone(), merges: merges, to: to, workers: workers,
		subscribed: func() {}, ready: make(chan struct{}), noticed: make(chan struct{}, 1),
	}
	p.markReady = sync.OnceFunc(func() { close(p.ready) })
	return p
}

// narrow makes the part ask for its server's share of a merged subscription.
func (p *part) narrow(t *table, filter mcp.Filter, uris []string) {
	for _, uri := range uris {
		_, own := t.unqualify(p.req, uri)
		if p.spellings == nil {
			p.spellings = map[string][]string{}
		}
		if p.spellings[own] == nil {
			filter.URIs = append(filter.URIs, own)
		}
		p.spellings[own] = append(p.spellings[own], uri)
	}
	p.req.Params = filter.Params()
}

// keep subscribes, and tries again until ctx ends or a failure is final.
func (p *part) keep(ctx context.Context, final func(error) bool) error {
	defer p.subscribed()
	p.req.Notify = func(n core.Notification) {
		for _, n := range respell(n, p.server, p.spellings) {
			p.to.hear(p, n)
		}
		switch n.Method {
		case mcp.NoteAcknowledged:
			p.subscribed()
			p.look(ctx)
		case mcp.NoteToolsChanged:
			p.look(ctx)
		}
	}
	var backoff core.Retries
	for first := true; ; first = false {
		_, err := p.server.serve(ctx, p.req)
		if final(err) {
			return err
		}
		if p.subscribed(); first {
			p.look(ctx)
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// look has the tools read again. A part at rest has no goroutine for that.
func (p *part) look(ctx context.Context) {
	if !p.readsTools || ctx.Err() != nil {
		p.markReady()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reading {
		p.reading = true
		p.workers.Go(func() { p.readUntilQuiet(ctx) })
		return
	}
	select {
	case p.noticed <- struct{}{}:
	default:
	}
}

func (p *part) readUntilQuiet(ctx context.Context) {
	for quiet := false; !quiet; {
		select {
		case <-p.ready:
			_ = core.Sleep(ctx, gatherDelay) // the read fails too
		default:
		}
		p.read(ctx, true)
		select {
		case <-p.noticed:
			continue
		case <-ctx.Done():
			return
		case <-time.After(secondLook):
		}
		p.read(ctx, false)
		p.mu.Lock()
		quiet = len(p.noticed) == 0
		p.reading = !quiet
		p.mu.Unlock()
	}
}

// read brings the digest up to date. It says so if that has changed, or always.
func (p *part) read(ctx context.Context, always bool) {
	defer p.markReady()
	result, err := p.server.serve(ctx, p.req.Lookup(mcp.ListTools))
	// That a reload has stopped the server says nothing of the tools that the next one has.
	if ctx.Err() != nil || err != nil && p.server.life.Err() != nil {
		return
	}
	var digest uint64
	if err == nil && result.List != nil && len(result.List.Items) > 0 {
		listed := struct {
			revision, prefix string
			missed           uint64
		}{revision: core.Revision(result.List.Items), missed: p.server.missed.Load()}
		if p.merges {
			listed.prefix = p.server.prefix
		}
		digest = maphash.Comparable(seed, listed)
	}
	changed := p.tools.Swap(digest) != digest
	if p.known.Store(true); changed || always {
		p.to.toolsRead()
	}
}

// respell returns a server's notification with its URIs as the caller subscribed to them.
func respell(n core.Notification, server *route, spellings map[string][]string) (all []core.Notification) {
	switch {
	case len(spellings) == 0:
	case n.Method == mcp.NoteAcknowledged:
		agreed := mcp.FilterOf(n.Params)
		var uris []string
		for _, own := range agreed.URIs {
			uris = append(uris, spellings[own]...)
		}
		agreed.URIs = uris
		n.Params = agreed.Params()
	case n.Method == mcp.NoteResourceUpdated:
		updated, uris := n.Params.Get("uri").Text(), map[string]bool{}
		for own, spelt := range spellings {
			for _, uri := range spelt {
				if strings.HasPrefix(updated, own) && uri == own { // the notice may name a part of the resource
					uris[updated] = true
				} else if strings.HasPrefix(updated, own) {
					uris[server.qualifyLike(uri, updated)] = true
				}
			}
		}
		for uri := range uris {
			all = append(all, core.Notification{Server: n.Server, Method: n.Method, Params: n.Params.With("uri", rawjson.String(uri))})
		}
	}
	if all == nil {
		return []core.Notification{n}
	}
	return all
}
