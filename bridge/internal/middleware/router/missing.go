package router

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/suggest"
)

// saysMissing matches how servers word an unknown name. MCP has no code of its own for one.
var saysMissing = regexp.MustCompile(`(?i)not found|unknown|no such|(has|is) no (tool|prompt|resource)|not exist|not registered|unrecogni[sz]ed|invalid (tool|prompt)`)

// maxNotFoundText bounds the text of a failed tool's result that may be such a wording.
const maxNotFoundText = 512

// serve passes a request to its server, and tells a name that does not exist from other failures.
func (s *route) serve(ctx context.Context, req *core.Request) (core.Result, error) {
	req = s.address(req)
	method, params, resumed := req.Method, req.Params, req.State != "" || req.Answers != nil
	result, err := s.Handler.Handle(ctx, req)
	result.Server = s.Name
	if err == nil && (method != core.CallTool || !result.Body.Get("isError").IsTrue()) {
		return result, nil
	}
	name := params.Get(core.NameMember(method)).Text()
	if err == nil {
		// The official SDKs report an unknown tool as a tool that ran and failed.
		content := result.Body.Get("content")
		if len(content) > maxNotFoundText || !strings.Contains(string(content), name) || !saysMissing.Match(content) {
			return result, nil
		}
		if missing := s.missing(ctx, req, core.ListTools, name, core.Error{}, false); missing != nil {
			return core.Result{}, missing
		}
		return result, nil
	}
	e := *core.AsError(err)
	e.Server = s.Name
	doubt := e.Reason == core.ServerError && e.RPC != nil && !resumed
	worded := doubt && saysMissing.MatchString(e.Message)
	var missing *core.Error
	switch {
	case e.Reason == core.ToolNotFound, method == core.CallTool && worded:
		missing = s.missing(ctx, req, core.ListTools, name, e, !doubt)
	case e.Reason == core.PromptNotFound && method == core.GetPrompt, method == core.GetPrompt && worded:
		missing = s.missing(ctx, req, core.ListPrompts, name, e, !doubt)
	case method == core.ReadResource && doubt && (e.RPC.Code == core.CodeResourceNotFound ||
		e.RPC.Code == core.CodeInvalidParams && (worded || e.RPC.Data.Get("uri") != nil)):
		e.Reason = core.ResourceNotFound
	}
	if missing != nil {
		return core.Result{}, missing
	}
	return core.Result{}, &e
}

// missing returns e as the error for an unknown tool or prompt, with the near matches. Unless
// that is certain already, it returns nil if the server lists the name, or cannot list.
func (s *route) missing(ctx context.Context, req *core.Request, list, name string, e core.Error, certain bool) *core.Error {
	listing := req.Lookup(list)
	if list == core.ListTools && !certain {
		// This lookup reads a list that may be stale again.
		if _, err := s.Handler.Handle(ctx, req.Lookup(core.GetTool, rawjson.M("name", rawjson.String(name)))); !core.Is(err, core.ToolNotFound) {
			return nil
		}
	}
	if req.Internal {
		certain, listing = true, nil // nobody reads its message
	}
	var names []string
	complete := false
	if listing != nil {
		names, complete = s.names(ctx, listing)
	}
	if !certain && (!complete || slices.Contains(names, name)) {
		return nil
	}
	kind := "tool"
	if e.Reason = core.ToolNotFound; list == core.ListPrompts {
		kind, e.Reason = "prompt", core.PromptNotFound
	}
	e.Server, e.MayHaveRun, e.Suggestions = s.Name, false, suggest.Near(name, names)
	e.Message = fmt.Sprintf("server %q has no %s %.200q%s", s.Name, kind, name, suggest.Hint(e.Suggestions))
	return &e
}

// maxLookupPages bounds how much of a list is read to find a name in it.
const maxLookupPages = 20

// names returns the names in one of the server's lists, and whether those are all.
func (s *route) names(ctx context.Context, req *core.Request) (names []string, complete bool) {
	items, err := core.Items(ctx, s.Handler, s.address(req), maxLookupPages)
	return core.Names(items), err == nil
}

// address returns req with the server named in it.
func (s *route) address(req *core.Request) *core.Request {
	if req.Server != s.Name {
		req = req.Clone()
		req.Server = s.Name
	}
	return req
}
