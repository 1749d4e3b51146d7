package router

import (
	"context"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// serveMerged serves a request that sees several servers as one.
func (t *table) serveMerged(ctx context.Context, req *core.Request) (core.Result, error) {
	ref := req.Params.Get("ref")
	withRef := func(member string, value rawjson.Value) *core.Request {
		return req.WithParam("ref", ref.Object().With(member, value).JSON())
	}
	switch {
	case req.OneWay:
		each(t.visible(req), func(s *route) outcome { return s.ask(ctx, req) })
		return core.Result{}, nil
	case req.Method == mcp.Discover:
		return t.discover(ctx, req), nil
	case req.Method == mcp.ReadResource:
		return t.serveResource(ctx, req, req.Name(), func(uri rawjson.Value) *core.Request { return req.WithParam("uri", uri) })
	case req.Method == mcp.CompleteArg && ref.Get("type").Is("ref/resource"):
		return t.serveResource(ctx, req, ref.Get("uri").Text(), func(uri rawjson.Value) *core.Request { return withRef("uri", uri) })
	case req.Method == mcp.CompleteArg:
		s, name, err := t.resolve(ctx, req, ref.Get("name").Text())
		if err != nil {
			return core.Result{}, err
		}
		return s.serve(ctx, withRef("name", rawjson.String(name)))
	case mcp.NameMember(req.Method) == "name" && mcp.Of(req.Method).About != mcp.Event:
		return t.serveNamed(ctx, req)
	}
	return core.Result{}, core.Errorf(core.Unsupported, "the method %.100q cannot be routed among several servers; send it to one of them", req.Method)
}

// serveNamed serves a request about a tool or prompt with a merged name.
func (t *table) serveNamed(ctx context.Context, req *core.Request) (core.Result, error) {
	s, name, err := t.resolve(ctx, req, req.Name())
	if err != nil {
		return core.Result{}, err
	}
	result, err := s.serve(ctx, s.unqualifyArguments(req.WithParam("name", rawjson.String(name))))
	if err != nil {
		e := *core.AsError(err)
		e.Name = name
		return result, &e
	}
	result.Name, result.Body = name, t.presentResult(ctx, req, s, result.Body)
	if result.List != nil && !req.Internal {
		result.List = &core.List{Items: []core.Item{t.presentItem(mcp.ListTools, result.List.Items[0], t.presenter(ctx, req, directoryLifetime))}}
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
	for i, item := range page.List.Items {
		page.List.Items[i] = t.presentItem(req.Method, item, present)
	}
	var missing rawjson.Object
	for _, m := range page.List.Missing {
		missing = append(missing, rawjson.M(m.Server, rawjson.String(m.Err.Message)))
	}
	if missing != nil {
		page.Body = page.Body.With("_meta", rawjson.Obj(rawjson.M(mcp.MetaMissing, missing.JSON())))
	}
}

// mergedCapabilities are fixed, since servers come and go while a host stays connected.
var mergedCapabilities = rawjson.Value(`{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{}}`).Object()

// discover describes all servers as one, with the extensions and instructions of each.
func (t *table) discover(ctx context.Context, req *core.Request) core.Result {
	servers := t.visible(req)
	var extensions rawjson.Object
	var instructions []string
	for i, o := range each(servers, func(s *route) outcome { return s.ask(ctx, req) }) {
		for _, extension := range o.Body.Get("capabilities").Get("extensions").Object() {
			extensions = extensions.With(extension.Name, extension.Value)
		}
		if text := o.Body.Get("instructions").Text(); text != "" {
			instructions = append(instructions, "# Tools and prompts named "+servers[i].prefix+"…\n\n"+text)
		}
	}
	body := rawjson.Object{
		rawjson.M("supportedVersions", rawjson.Strings(mcp.Revisions)),
		rawjson.M("capabilities", mergedCapabilities.With("extensions", extensions.OrNil()).JSON()),
		rawjson.M("_meta", rawjson.Obj(rawjson.M(mcp.MetaServerInfo, version.Implementation()))),
	}
	if instructions != nil {
		body = body.With("instructions", rawjson.String(strings.Join(instructions, "\n\n")))
	}
	return core.Result{Body: body}
}
