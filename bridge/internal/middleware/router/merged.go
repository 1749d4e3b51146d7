package router

import (
	"context"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// serveMerged serves a request that sees several servers as one.
func (t *table) serveMerged(ctx context.Context, req *core.Request) (core.Result, error) {
	method, ref := mcp.Of(req.Method), req.Params.Get("ref")
	withRef := func(member string, value rawjson.Value) *core.Request {
		return req.WithParam("ref", ref.Object().With(member, value).JSON())
	}
	switch {
	case req.OneWay:
		each(t.visible(req), func(s *route) outcome { return s.ask(ctx, req) })
		return core.Result{}, nil
	case req.Method == mcp.Discover:
		return t.discover(ctx, req), nil
	case method.Subject == "name":
		return t.serveNamed(ctx, req, method)
	case method.Subject == "uri":
		return t.serveResource(ctx, req, req.Name(), func(uri rawjson.Value) *core.Request { return req.WithParam("uri", uri) })
	case req.Method == mcp.CompleteArg && ref.Get("type").Is("ref/resource"):
		return t.serveResource(ctx, req, ref.Get("uri").Text(), func(uri rawjson.Value) *core.Request { return withRef("uri", uri) })
	case req.Method == mcp.CompleteArg:
		s, name, err := t.resolve(ctx, req, mcp.Prompt, ref.Get("name").Text())
		if err != nil {
			return core.Result{}, err
		}
		return s.serve(ctx, withRef("name", rawjson.String(name)))
	}
	return core.Result{}, core.Errorf(core.Unsupported, "the method %.100q cannot be routed among several servers; send it to one of them", req.Method)
}

// serveNamed serves a request about a tool, prompt or event with a merged name.
func (t *table) serveNamed(ctx context.Context, req *core.Request, method *mcp.Method) (core.Result, error) {
	s, name, err := t.resolve(ctx, req, method.About, req.Name())
	if err != nil {
		return core.Result{}, err
	}
	own := s.unqualifyArguments(req.WithParam("name", rawjson.String(name)))
	if req.Notify != nil && method.Is(mcp.Subscription) {
		own.Notify = func(n core.Notification) {
			if n.Params.Get("name").Is(name) {
				n.Params = n.Params.With("name", req.Params.Get("name"))
			}
			req.Notify(n)
		}
	}
	result, err := s.serve(ctx, own)
	if err != nil {
		e := *core.AsError(err)
		e.Name = name
		return result, &e
	}
	result.Name, result.Body = name, t.presentResult(ctx, req, s, result.Body)
	if method.Returns != "" {
		result.Body = mapMember(result.Body, method.Returns, func(item rawjson.Value) rawjson.Value {
			return mapText(item, "name", func(name string) string { return t.mergedName(method.About, s, name) })
		})
	}
	if result.List != nil && !req.Internal {
		result.List = &core.List{Items: []core.Item{t.presentItem(mcp.Of(method.About.List()), result.List.Items[0], t.presenter(ctx, req, directoryLifetime))}}
	}
	return result, nil
}

// presentPage gives a page merged names and URIs, and says in MCP's terms what it lacks.
func (t *table) presentPage(ctx context.Context, req *core.Request, page *core.Result) {
	var maxAge time.Duration // the page may have what an earlier directory lacks
	if req.Params.Get("cursor").Stated() {
		maxAge = directoryLifetime
	}
	present := t.presenter(ctx, req, maxAge)
	page.List.Items = slices.Clone(page.List.Items)
	for i, item := range page.List.Items {
		page.List.Items[i] = t.presentItem(mcp.Of(req.Method), item, present)
	}
	var missing rawjson.Object
	for _, m := range page.List.Missing {
		missing = append(missing, rawjson.M(m.Server, rawjson.String(m.Err.Message)))
	}
	if missing != nil {
		page.Body = page.Body.With("_meta", rawjson.Obj(rawjson.M(mcp.MetaMissing, missing.JSON())))
	}
}
