package catalog

import (
	"bytes"
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/schema"
)

// Bounds of one server's tool list.
const (
	maxTools     = 100_000
	maxListBytes = 256 << 20
)

// list is a whole tool list as it was at one time.
type list struct {
	core.List
	// body is the first page's result, less tools and cursor.
	body   rawjson.Object
	byName map[string]*tool
	// invalid are the tools that are left out for a wrong definition.
	invalid map[string]*tool
	// names returns the answer to [mcp.ToolNames].
	names  func() *core.List
	readAt time.Time
	// ttl is the shortest ttlMs of its pages, or negative if none stated one.
	ttl     time.Duration
	private bool
}

type tool struct {
	backend.Tool
	item          [1]core.Item // an array, so that a list of it alone needs no copy
	writesLocally bool
	// schema returns the compiled input schema, or nil if it does not compile.
	schema func() *schema.Schema
}

// result returns the list, with as much of its lifetime as is left.
func (l *list) result() core.Result {
	body := l.body
	if l.ttl >= 0 {
		body = body.With("ttlMs", rawjson.Int(max(0, l.ttl-time.Since(l.readAt).Truncate(time.Second)).Milliseconds()))
	}
	return core.Result{Body: body, List: &l.List}
}

// read returns the list as the config leaves it. Tools that are as they were in the previous
// list, which may be nil, keep their hash and compiled schema.
func (c *Catalog) read(ctx context.Context, req *core.Request, previous *list) (_ *list, err error) {
	defer core.Recover(c.Log, &err)
	var tools []*tool
	methods := map[string]rawjson.Value{}
	l, names, err := c.readPages(ctx, req, func(name string, item rawjson.Value) {
		if c.guards.scope.Service {
			methods[name] = rawjson.Obj(rawjson.M("title", item.Get("title")))
		}
		if c.guards.offers(name) {
			tools = append(tools, c.entry(name, item, previous))
		}
	})
	if err != nil {
		return nil, err
	}
	withheld, err := c.checkGuards(ctx, req, names)
	if err != nil {
		return nil, err
	}
	for _, t := range tools {
		if !withheld[t.item[0].Name] {
			l.add(t)
		}
	}
	l.names = sync.OnceValue(func() *core.List { return listOfNames(c.Name, names, methods) })
	c.noteWriters(l)
	l.Revision, l.readAt = core.Revision(l.Items), time.Now()
	return l, nil
}

func listOfNames(server string, names []string, methods map[string]rawjson.Value) *core.List {
	items, covered := make([]core.Item, len(names)), []rawjson.Value{rawjson.Strings(names)}
	for i, name := range names {
		if items[i] = (core.Item{Server: server, Name: name, JSON: methods[name]}); items[i].JSON != nil {
			covered = append(covered, items[i].JSON)
		}
	}
	whole := core.Item{Hash: core.HashItem(server, rawjson.Array(covered...))}
	return &core.List{Items: items, Revision: core.Revision([]core.Item{whole})}
}

// readPages fetches every page, and passes each tool to found. The list that it returns has no tools yet.
func (c *Catalog) readPages(ctx context.Context, req *core.Request, found func(name string, item rawjson.Value)) (l *list, names []string, _ error) {
	l = &list{byName: map[string]*tool{}, invalid: map[string]*tool{}, ttl: -1}
	size := 0
	req = req.Clone()
	req.Method, req.Params = mcp.ListTools, nil
	for page, err := range core.Pages(ctx, core.HandlerFunc(c.page), req) {
		if err != nil {
			return nil, nil, err
		}
		if size == 0 {
			l.body = page.Body.Without("tools", "nextCursor")
		}
		if ms, stated := page.Body.Get("ttlMs").Int(); stated {
			if ttl := time.Duration(min(max(ms, 0), 1<<40)) * time.Millisecond; l.ttl < 0 || ttl < l.ttl {
				l.ttl = ttl
			}
		}
		if scope := page.Body.Get("cacheScope"); scope.Stated() && !scope.Is("public") {
			l.private, l.body = true, l.body.With("cacheScope", scope)
		}
		for item := range page.Body.Get("tools").Elements() {
			name := item.Get("name").Text()
			names = append(names, name)
			found(name, item)
		}
		if size += page.Body.Size(); len(names) > maxTools || size > maxListBytes {
			return nil, nil, core.Errorf(core.ReplyTooLarge, "the tool list goes on past %d tools or %d MiB", maxTools, maxListBytes>>20)
		}
	}
	return l, names, nil
}

func (l *list) add(t *tool) {
	item := t.item[0]
	switch first := l.byName[item.Name]; {
	case t.Invalid != nil:
		l.invalid[item.Name] = t
		return
	case first == nil:
		l.byName[item.Name] = t
	case first.item[0].Hash == item.Hash:
		return // the same tool on two pages
	}
	l.Items = append(l.Items, item)
}

func (c *Catalog) entry(name string, item rawjson.Value, previous *list) *tool {
	if previous != nil {
		if t := cmp.Or(previous.byName[name], previous.invalid[name]); t != nil && bytes.Equal(t.item[0].JSON, item) {
			return t
		}
	}
	item = bytes.Clone(item) // so that a tool which lasts does not keep its whole page
	t := &tool{
		Tool:          backend.Tool{TaskSupport: item.Get("execution", "taskSupport").Text()},
		writesLocally: isFalse(item.Get("annotations", "readOnlyHint")) && isFalse(item.Get("annotations", "openWorldHint")),
		item:          [1]core.Item{{Server: c.Name, Name: name, JSON: item, Hash: core.HashItem(c.Name, item)}},
		schema: sync.OnceValue(func() *schema.Schema {
			compiled, err := schema.Compile(item.Get("inputSchema"), false)
			if err != nil {
				c.Log.Warn("a tool's arguments cannot be checked", "tool", name, "error", err)
			}
			return compiled
		}),
	}
	if info := c.Pool.Info(); info != nil && info.ArgumentHeaders {
		var err error
		if t.Headers, err = mcpheader.Params(item.Get("inputSchema")); err != nil {
			c.Log.Warn("left out a tool with an invalid definition", "tool", name, "error", err)
			t.Invalid = core.Errorf(core.ToolNotFound, "the tool %q is defined wrongly, so it is left out: %v", name, err)
		}
	}
	return t
}
