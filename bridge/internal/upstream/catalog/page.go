package catalog

import (
	"context"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// forwardList passes on one page of a list that is not kept.
func (c *Catalog) forwardList(ctx context.Context, req *core.Request) (core.Result, error) {
	page, err := c.page(ctx, req)
	if err != nil {
		return page, err
	}
	member, list := mcp.ListMember(req.Method), new(core.List)
	for item := range page.Body.Get(member).Elements() {
		list.Items = append(list.Items, core.Item{Server: c.Name, Name: nameOf(req.Method, item), JSON: item})
	}
	return core.Result{Body: page.Body.Without(member), List: list}, nil
}

func nameOf(method string, item rawjson.Value) string { return item.Get(mcp.Of(method).Key).Text() }

// page reads one page of a list. Its nextCursor is absent, or a string that is not empty.
func (c *Catalog) page(ctx context.Context, req *core.Request) (core.Result, error) {
	page, err := c.next.Handle(ctx, req)
	if err == nil && page.Body.Get("nextCursor").Is("") {
		page.Body, err = c.pastEmptyCursor(ctx, req, page.Body)
	}
	if page.Body.Get("nextCursor").Text() == "" {
		page.Body = page.Body.Without("nextCursor")
	}
	return page, err
}

// pastEmptyCursor returns page joined with the one that its empty cursor names. MCP says that
// such a cursor is as good as any, but some servers mean the end by it. Those refuse it or
// start over, and then page is returned as it is.
func (c *Catalog) pastEmptyCursor(ctx context.Context, req *core.Request, page rawjson.Object) (rawjson.Object, error) {
	member := mcp.ListMember(req.Method)
	at := func(cursor rawjson.Value) (rawjson.Object, error) {
		result, err := c.next.Handle(ctx, req.WithParam("cursor", cursor))
		return result.Body, err
	}
	next, err := at(rawjson.String(""))
	if err != nil {
		if core.AsError(err).RPC != nil {
			return page, nil
		}
		return nil, err
	}
	first := page
	if req.Params.Get("cursor").Stated() {
		if first, err = at(nil); err != nil {
			return nil, err
		}
	}
	more, names := slices.Collect(next.Get(member).Elements()), map[string]bool{}
	for item := range first.Get(member).Elements() {
		names[nameOf(req.Method, item)] = true
	}
	if cursor := next.Get("nextCursor").Text(); cursor != "" && first.Get("nextCursor").Is(cursor) ||
		slices.ContainsFunc(more, func(item rawjson.Value) bool { return names[nameOf(req.Method, item)] }) {
		return page, nil
	}
	if scope := next.Get("cacheScope"); scope.Stated() && !scope.Is("public") {
		page = page.With("cacheScope", scope)
	}
	if ms, stated := next.Get("ttlMs").Int(); stated {
		if own, _ := page.Get("ttlMs").Int(); ms < own {
			page = page.With("ttlMs", next.Get("ttlMs"))
		}
	}
	items := slices.Concat(slices.Collect(page.Get(member).Elements()), more)
	return page.With("nextCursor", next.Get("nextCursor")).With(member, rawjson.Array(items...)), nil
}
