// Package catalog keeps one server's tool lists, tells watchers when they may have
// changed, and checks calls against them. Unless the server has guards, it never blocks
// a call to a tool that it has not seen: that tool may still exist.
package catalog

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// recheck is how old a list must be for a miss in it to be worth reading it again.
const recheck = time.Second

// Pool is what a catalog needs to know of the connections behind it.
type Pool interface {
	// Audience returns who gets the same lists as a request: all in that session, if any, with that key.
	// Later, if set, is the key that its caller will have, with no session, once it has a process of its own.
	Audience(*core.Request) (_ *core.Session, key, later string)
	// Info returns what is known of the server, or nil.
	Info() *backend.Info
}

// Options describe a catalog.
type Options struct {
	Name   string
	Server config.Server
	Pool   Pool
	Log    *slog.Logger
}

// Catalog is the [core.Handler] for one server's lists.
type Catalog struct {
	Options
	next    core.Handler
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	guards  guards
	events  *lru.Cache[eventsKey, *eventList]

	// writers says of each tool that has been listed whether it writes locally.
	writers atomic.Pointer[map[string]bool]

	mu    sync.Mutex
	feeds map[feedKey]*feed
	// kept counts each feed for the principal that began it, and followed for the one that first followed it.
	kept, followed fair.Shares
}

// New returns an empty Catalog.
func New(opts Options) *Catalog {
	c := &Catalog{Options: opts, guards: newGuards(opts), feeds: map[feedKey]*feed{}}
	c.events, _ = lru.New[eventsKey, *eventList](maxEventLists) // it fails only for a size below 1
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Wrap puts c in front of next.
func (c *Catalog) Wrap(next core.Handler) core.Handler {
	c.next = next
	return c
}

// Close ends the catalog's subscriptions and waits for them.
func (c *Catalog) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.workers.Wait()
}

// Handle implements [core.Handler].
func (c *Catalog) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	switch req.Method {
	case mcp.CallTool:
		if err := c.admit(ctx, req); err != nil {
			return core.Result{}, err
		}
	case mcp.ListTools:
		l, err := c.tools(ctx, req, 0)
		if err != nil {
			return core.Result{}, err
		}
		return l.result(), nil
	case mcp.ToolNames:
		l, err := c.tools(ctx, req, 0)
		if err != nil {
			return core.Result{}, err
		}
		return core.Result{List: l.names()}, nil
	case mcp.GetTool:
		t, l, err := c.find(ctx, req, req.Name())
		if err != nil {
			return core.Result{}, err
		}
		return core.Result{List: &core.List{Items: t.item[:], Revision: l.Revision}}, nil
	case mcp.FollowTools:
		return core.Result{}, c.follow(ctx, req)
	case mcp.ListEvents:
		return c.listEvents(ctx, req)
	case mcp.GetEvent:
		return c.getEvent(ctx, req)
	}
	if mcp.ListMember(req.Method) != "" {
		return c.forwardList(ctx, req)
	}
	return c.next.Handle(ctx, req)
}

// FindTool is a [backend.FindTool].
func (c *Catalog) FindTool(ctx context.Context, call *core.Request, fresh bool) backend.Tool {
	if mcp.Of(call.Method).About == mcp.Event {
		return c.eventHeaders(ctx, call, fresh)
	}
	var maxAge time.Duration
	if fresh {
		maxAge = time.Nanosecond
	}
	lookups := []*core.Request{call.Lookup(mcp.GetTool)}
	if info := c.Pool.Info(); info != nil && info.Legacy && call.Session == nil && call.Capabilities.Key != "" {
		// The list for no capabilities usually has the tool, and needs no further process.
		lookups = append(lookups, lookups[0].Clone())
		lookups[0].Capabilities = mcp.Capabilities{}
	}
	for _, lookup := range lookups {
		if l, err := c.tools(ctx, lookup, maxAge); err == nil {
			if t := cmp.Or(l.byName[call.Name()], l.invalid[call.Name()]); t != nil {
				return t.Tool
			}
		}
	}
	return backend.Tool{}
}

// find reads the list again before it says that a tool is missing.
func (c *Catalog) find(ctx context.Context, req *core.Request, name string) (*tool, *list, error) {
	t, l, err := c.tool(ctx, req, name, 0)
	if core.Is(err, core.ToolNotFound) {
		return c.tool(ctx, req, name, recheck)
	}
	return t, l, err
}

func (c *Catalog) tool(ctx context.Context, req *core.Request, name string, maxAge time.Duration) (*tool, *list, error) {
	l, err := c.tools(ctx, req, maxAge)
	if err != nil {
		return nil, nil, err
	}
	if t := l.byName[name]; t != nil {
		return t, l, nil
	}
	return nil, nil, core.Errorf(core.ToolNotFound, "no such tool")
}

// admit refuses a call to a tool that the config leaves out, or with arguments that
// break the tool's schema.
func (c *Catalog) admit(ctx context.Context, req *core.Request) error {
	if err := c.admitName(ctx, req); err != nil {
		return err
	}
	mode := c.Server.ValidateArguments
	validate := req.State == "" && (mode == "all" || mode == "typed" && req.Typed)
	if !validate {
		return nil
	}
	name := req.Name()
	arguments := req.Params.Get("arguments")
	if !arguments.Stated() {
		arguments = rawjson.EmptyObject
	}
	lookup := req.Lookup(mcp.GetTool)
	var violations []core.Violation
	for _, maxAge := range []time.Duration{0, recheck} { // a stale schema must not refuse a call
		t, _, err := c.tool(ctx, lookup, name, maxAge)
		if err != nil || t.schema() == nil {
			return nil //nolint:nilerr // with no schema to go by, the server judges
		}
		if violations = t.schema().Check(ctx, arguments, ""); ctx.Err() != nil {
			return core.Ended(ctx)
		} else if violations == nil {
			return nil
		}
	}
	return core.Violated(core.InvalidArguments, "the arguments do not fit the schema of tool "+string(rawjson.String(name)), violations)
}
