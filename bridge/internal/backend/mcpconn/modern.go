package mcpconn

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/answer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// serveModern passes a request to a modern server, which needs no conversion.
func (c *conn) serveModern(ctx context.Context, req *core.Request) (rawjson.Object, error) {
	if req.Abandon {
		return nil, core.Errorf(core.Cancelled, "the call was given up").Ran()
	}
	for _, a := range req.Answers {
		// Modern MCP has no way to answer with an error, so the call ends here.
		if failure := answer.FailureOf(a.Value); failure != nil {
			return nil, core.Errorf(core.Cancelled, "the caller did not answer question %q: %s", a.Name, failure.Get("message").Text()).Ran()
		}
	}
	// A server asks only for what is declared, and these roots are the bridge's to give.
	if (req.Roots != nil || c.opts.Roots != nil) && !req.Capabilities.Roots && mcp.CanAsk(req.Method) {
		req = req.Clone()
		req.Capabilities.JSON = req.Capabilities.JSON.Object().With("roots", rawjson.EmptyObject).JSON()
	}
	header, err := c.argumentHeaders(ctx, req, false)
	if err != nil {
		return nil, err
	}
	result, err := c.modernRoundTrip(ctx, req, header)
	// After either of these refusals nothing ran.
	switch core.RPCCode(err) {
	case mcp.CodeUnsupportedVersion: // one replica of the server may refuse the version that another offers
		if offers(core.AsError(err).RPC.Data.Get("supported"), mcp.Modern) {
			return c.modernRoundTrip(ctx, req, header)
		}
	case mcp.CodeHeaderMismatch: // the tool's schema may have changed
		if fresh, invalid := c.argumentHeaders(ctx, req, true); invalid == nil && !maps.EqualFunc(fresh, header, slices.Equal) {
			return c.modernRoundTrip(ctx, req, fresh)
		}
	}
	return result, err
}

func (c *conn) modernRoundTrip(ctx context.Context, req *core.Request, header http.Header) (rawjson.Object, error) {
	x := c.begin(req)
	x.header = header
	return c.roundTrip(ctx, x, req.Method, req.ModernParams(rawjson.Int(x.id), version.Implementation()))
}

// argumentHeaders returns the headers that mirror a call's arguments.
func (c *conn) argumentHeaders(ctx context.Context, req *core.Request, fresh bool) (http.Header, error) {
	if !c.info.ArgumentHeaders || !mcp.Of(req.Method).Is(mcp.ArgumentHeaders) {
		return nil, nil
	}
	tool, header := c.findTool(ctx, req, fresh), http.Header{}
	mcpheader.Set(header, tool.Headers, req.Params.Get("arguments"))
	return header, tool.Invalid
}

func or(value, fallback rawjson.Value) rawjson.Value {
	if value.Stated() {
		return value
	}
	return fallback
}

func offers(versions rawjson.Value, revision string) bool {
	for v := range versions.Elements() {
		if v.Is(revision) {
			return true
		}
	}
	return false
}
