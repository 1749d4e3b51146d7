package catalog

import (
	"context"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
)

// Event types are kept only for lookups, so that a poll does not cost a list as well.
const (
	maxEventLists     = 256
	eventListLifetime = 5 * time.Second
	maxEventPages     = 100
)

// eventsKey names one caller's list. Nothing says that a list of events is the same for two.
type eventsKey struct {
	session                           *core.Session
	audience, principal, capabilities string
}

type eventList struct {
	core.List
	byName map[string]core.Item
	readAt time.Time
}

// eventTypes returns a caller's list, no older than maxAge.
func (c *Catalog) eventTypes(ctx context.Context, req *core.Request, maxAge time.Duration) (*eventList, error) {
	key := eventsKey{principal: req.Caller.Principal, capabilities: req.Capabilities.Key}
	key.session, key.audience, _ = c.Pool.Audience(req)
	if list, known := c.events.Get(key); known && time.Since(list.readAt) < maxAge {
		return list, nil
	}
	list := &eventList{byName: map[string]core.Item{}, readAt: time.Now()}
	items, err := core.Items(ctx, core.HandlerFunc(c.forwardList), req.Lookup(mcp.ListEvents), maxEventPages)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		item.Hash = core.HashItem(c.Name, item.JSON)
		list.Items, list.byName[item.Name] = append(list.Items, item), item
	}
	c.events.Add(key, list)
	return list, nil
}

// event reads the list again before it says that an event type is missing.
func (c *Catalog) event(ctx context.Context, req *core.Request, maxAge time.Duration) (core.Item, error) {
	for _, age := range []time.Duration{maxAge, recheck} {
		list, err := c.eventTypes(ctx, req, age)
		if err != nil {
			return core.Item{}, err
		}
		if item, found := list.byName[req.Name()]; found {
			return item, nil
		}
	}
	return core.Item{}, core.NotFound(mcp.Event, c.Name, req.Name())
}

func (c *Catalog) listEvents(ctx context.Context, req *core.Request) (core.Result, error) {
	if !req.Internal {
		return c.forwardList(ctx, req)
	}
	list, err := c.eventTypes(ctx, req, eventListLifetime)
	if err != nil {
		return core.Result{}, err
	}
	return core.Result{List: &list.List}, nil
}

func (c *Catalog) getEvent(ctx context.Context, req *core.Request) (core.Result, error) {
	item, err := c.event(ctx, req, eventListLifetime)
	if err != nil {
		return core.Result{}, err
	}
	return core.Result{List: &core.List{Items: []core.Item{item}}}, nil
}

// eventHeaders is [Catalog.FindTool] for an event type. With no list to go by, the server judges.
func (c *Catalog) eventHeaders(ctx context.Context, req *core.Request, fresh bool) backend.Tool {
	if len(req.Params.Get("arguments").Object()) == 0 {
		return backend.Tool{}
	}
	maxAge := eventListLifetime
	if fresh {
		maxAge = 0
	}
	item, _ := c.event(ctx, req, maxAge)
	headers, _ := mcpheader.Params(item.JSON.Get("inputSchema"))
	return backend.Tool{Headers: headers}
}
