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
	byName map[string]core.Item
	readAt time.Time
}

// event finds an event type in a list that is no older than maxAge.
func (c *Catalog) event(ctx context.Context, req *core.Request, maxAge time.Duration) (core.Item, error) {
	key := eventsKey{principal: req.Caller.Principal, capabilities: req.Capabilities.Key}
	key.session, key.audience, _ = c.Pool.Audience(req)
	list, _ := c.events.Get(key)
	item, found := list.byName[req.Name()]
	if !found || time.Since(list.readAt) >= maxAge {
		list = eventList{byName: map[string]core.Item{}, readAt: time.Now()}
		items, err := core.Items(ctx, core.HandlerFunc(c.forwardList), req.Lookup(mcp.ListEvents), maxEventPages)
		if err != nil {
			return core.Item{}, err
		}
		for _, item := range items {
			list.byName[item.Name] = item
		}
		c.events.Add(key, list)
		item, found = list.byName[req.Name()]
	}
	if !found {
		return core.Item{}, core.NotFound(mcp.Event, c.Name, req.Name())
	}
	return item, nil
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
