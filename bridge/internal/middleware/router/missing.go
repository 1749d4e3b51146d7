package router

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
)

// MCP has no code for an unknown name, so servers say it in words. Words choose only the reason
// that a caller is given. They never show that a request did not run.
var (
	saysMissing = regexp.MustCompile(`(?i)not found|unknown|no such|(has|is) no (tool|prompt|resource)|not exist|not registered|unrecogni[sz]ed|invalid (tool|prompt)`)
	// saysNothingElse matches a text that has no words but those with which SDKs say it.
	saysNothingElse = regexp.MustCompile(`(?i)^(\W|-?32\d{3}|\b(mcp|error|tool|prompt|resource|name|call|calling|executing|execution|failed|the|a|is|was|does|has|no|not|such|` +
		`found|unknown|exist|registered|unrecogni[sz]ed|invalid|params|request|requested)\b)*$`)
)

// maxNotFoundText bounds a text that may be such a wording.
const maxNotFoundText = 512

// reportsMissing reports whether a server's text says that there is nothing of that name, and no more.
func reportsMissing(text, name string) bool {
	return len(text) <= maxNotFoundText && saysMissing.MatchString(text) &&
		(saysNothingElse.MatchString(text) || saysNothingElse.MatchString(strings.Replace(text, name, " ", 1)))
}

// serve passes a request to its server, and tells a name that does not exist from other failures.
func (s *route) serve(ctx context.Context, req *core.Request) (core.Result, error) {
	req = s.address(req)
	result, err := s.Handler.Handle(ctx, req)
	result.Server = s.Name
	if err == nil && (req.Method != mcp.CallTool || !result.Body.Get("isError").IsTrue()) {
		return result, nil
	}
	name, resumed := req.Name(), req.State != "" || req.Answers != nil
	if err == nil {
		// The official SDKs report an unknown tool as a tool that ran and failed.
		if text := soleText(result.Body); !resumed && strings.Contains(text, name) && reportsMissing(text, name) && !s.mayHave(ctx, req) {
			return core.Result{}, s.notFound(ctx, req, core.Error{Message: text, MayHaveRun: true})
		}
		return result, nil
	}
	e := *core.AsError(err)
	e.Server = s.Name
	typed := e.Reason == core.ToolNotFound || e.Reason == core.PromptNotFound
	worded := false
	if e.Reason == core.ServerError && e.RPC != nil && !resumed {
		refusal := e.RPC.Code == mcp.CodeInvalidParams || e.RPC.Code == mcp.CodeMethodNotFound
		worded = reportsMissing(e.Message, name) || refusal && saysMissing.MatchString(e.Message) && strings.Contains(e.Message, name)
		if mcp.NameMember(req.Method) == "uri" && (worded || e.RPC.Code == mcp.CodeResourceNotFound ||
			e.RPC.Code == mcp.CodeInvalidParams && (saysMissing.MatchString(e.Message) || e.RPC.Data.Get("uri") != nil)) {
			e.Reason = core.ResourceNotFound
		}
	}
	switch kind := mcp.Of(req.Method).About; {
	case kind == mcp.Event && core.RPCCode(err) == mcp.CodeNotFound && !e.RPC.Data.Get("kind").Is("subscription"):
		e.Reason = core.NotFoundReason(kind)
	case kind == mcp.Skill && core.RPCCode(err) == mcp.CodeInvalidParams && !req.Params.Get("cursor").Stated():
		e.Reason = core.NotFoundReason(kind) // the URI is its only param
	case kind == mcp.Event, mcp.NameMember(req.Method) != "name", !typed && !worded:
	case !e.MayHaveRun, !s.mayHave(ctx, req):
		return core.Result{}, s.notFound(ctx, req, e)
	default: // it is something else that was not found
		e.Reason = core.ServerError
	}
	return core.Result{}, &e
}

// soleText returns a result's text, if that is all that it has.
func soleText(result rawjson.Object) string {
	content := result.Get("content")
	if len(content) > 2*maxNotFoundText || result.Get("structuredContent").Stated() {
		return ""
	}
	if blocks := slices.Collect(content.Elements()); len(blocks) == 1 {
		return blocks[0].Get("text").Text()
	}
	return ""
}

// mayHave reports whether the server lists a request's tool or prompt, or cannot list.
func (s *route) mayHave(ctx context.Context, req *core.Request) bool {
	if req.Method == mcp.GetPrompt {
		names, complete := s.names(ctx, req.Lookup(mcp.ListPrompts))
		return !complete || slices.Contains(names, req.Name())
	}
	_, err := s.Handler.Handle(ctx, req.Lookup(mcp.GetTool, rawjson.M("name", req.Params.Get("name")))) // which reads a stale list again
	return !core.Is(err, core.ToolNotFound)
}

// notFound returns e as the error for an unknown tool or prompt, with the near names.
func (s *route) notFound(ctx context.Context, req *core.Request, e core.Error) *core.Error {
	kind, name, said := mcp.Of(req.Method).About, req.Name(), e.Message
	e.Reason = core.NotFoundReason(kind)
	var names []string
	if !req.Internal {
		names, _ = s.names(ctx, req.Lookup(kind.List()))
	}
	near := suggest.Near(name, slices.DeleteFunc(names, func(other string) bool { return other == name }))
	if e.Message = fmt.Sprintf("server %q has no %s %.200q%s", s.Name, kind, name, suggest.Hint(near)); e.MayHaveRun && e.RPC == nil {
		e.Message += " (the server said: " + said + ")"
	}
	e.Server, e.Suggestions = s.Name, near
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
