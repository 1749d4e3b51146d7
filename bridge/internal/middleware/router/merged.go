package router

import (
	"context"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/suggest"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/version"
)

// serveMerged serves a request that sees several servers as one.
func (r *Router) serveMerged(ctx context.Context, t *table, req *core.Request) (core.Result, error) {
	switch ref := req.Params.Get("ref"); {
	case req.OneWay:
		each(t.visible(req), func(s *route) outcome { return s.ask(ctx, req) })
		return core.Result{}, nil
	case req.Method == core.Discover:
		return t.discover(ctx, req), nil
	case req.Method == core.ReadResource:
		return r.serveResource(ctx, t, req, req.Name())
	case req.Method == core.CompleteArg && ref.Get("type").Is("ref/resource"):
		return r.serveResource(ctx, t, req, ref.Get("uri").Text())
	case req.Method == core.CompleteArg:
		s, name, err := t.split(ctx, req, ref.Get("name").Text())
		if err != nil {
			return core.Result{}, err
		}
		return s.serve(ctx, req.WithParam("ref", ref.Object().With("name", name).JSON()))
	case core.NameMember(req.Method) == "name":
		s, name, err := t.split(ctx, req, req.Name())
		if err != nil {
			return core.Result{}, err
		}
		result, err := s.serve(ctx, req.WithParam("name", name))
		if err != nil {
			e := *core.AsError(err)
			e.Name = name.Text()
			return result, &e
		}
		if result.Name = name.Text(); result.List != nil {
			result.List = &core.List{Items: []core.Item{s.prefixed(result.List.Items[0])}}
		}
		return result, nil
	}
	return core.Result{}, core.Errorf(core.Unsupported, "the method %.100q cannot be routed among several servers; send it to one of them", req.Method)
}

// split finds the server in a merged name. Of two that fit, the longer name wins.
func (t *table) split(ctx context.Context, req *core.Request, merged string) (*route, rawjson.Value, error) {
	var found *route
	for _, s := range t.servers {
		if strings.HasPrefix(merged, s.prefix) && (found == nil || len(s.prefix) > len(found.prefix)) && t.sees(req.Caller, s.Name) {
			found = s
		}
	}
	if found != nil {
		return found, rawjson.String(merged[len(found.prefix):]), nil
	}
	reason, kind, list := core.ToolNotFound, "tool", core.ListTools
	if req.Method == core.GetPrompt || req.Method == core.CompleteArg {
		reason, kind, list = core.PromptNotFound, "prompt", core.ListPrompts
	}
	var names []string
	if !req.Internal {
		if page, err := t.list(ctx, req.Lookup(list)); err == nil {
			for _, item := range page.List.Items {
				names = append(names, t.byName[item.Server].prefix+item.Name)
			}
		}
	}
	near := suggest.Near(merged, names)
	e := core.Errorf(reason, "there is no %s %.200q: with several servers a name is server__name%s", kind, merged, suggest.Hint(near))
	e.Suggestions = near
	return nil, nil, e
}

func (s *route) prefixed(item core.Item) core.Item {
	if item.Name != "" {
		item.JSON = item.JSON.Object().With("name", rawjson.String(s.prefix+item.Name)).JSON()
	}
	return item
}

// presentMerged gives a page merged names, and says in MCP's terms what it lacks.
func (t *table) presentMerged(method string, page *core.Result) {
	if method == core.ListTools || method == core.ListPrompts {
		for i, item := range page.List.Items {
			page.List.Items[i] = t.byName[item.Server].prefixed(item)
		}
	}
	var missing rawjson.Object
	for _, m := range page.List.Missing {
		missing = append(missing, rawjson.M(m.Server, rawjson.String(m.Err.Message)))
	}
	if missing != nil {
		page.Body = page.Body.With("_meta", rawjson.Obj(rawjson.M(core.MetaMissing, missing.JSON())))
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
		rawjson.M("supportedVersions", rawjson.Strings(core.Revisions)),
		rawjson.M("capabilities", mergedCapabilities.With("extensions", extensions.OrNil()).JSON()),
		rawjson.M("_meta", rawjson.Obj(rawjson.M(core.MetaServerInfo, version.Implementation()))),
	}
	if instructions != nil {
		body = body.With("instructions", rawjson.String(strings.Join(instructions, "\n\n")))
	}
	return core.Result{Body: body}
}
