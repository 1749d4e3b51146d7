package mcpconn

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/answer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/version"
)

var modernVersion = rawjson.String(core.Modern)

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
	result, err := c.modernRoundTrip(ctx, req)
	if core.RPCCode(err) == core.CodeUnsupportedVersion && offers(core.AsError(err).RPC.Data.Get("supported"), core.Modern) {
		// One replica of the server refused the version that another offers. Nothing ran.
		return c.modernRoundTrip(ctx, req)
	}
	return result, err
}

func (c *conn) modernRoundTrip(ctx context.Context, req *core.Request) (rawjson.Object, error) {
	x := c.begin(req)
	capabilities := or(req.Capabilities.JSON, rawjson.EmptyObject)
	// A server asks only for what is declared, and these roots are the bridge's to give.
	if (req.Roots != nil || c.opts.Roots != nil) && !req.Capabilities.Roots && core.CanAsk(req.Method) {
		capabilities = capabilities.Object().With("roots", rawjson.EmptyObject).JSON()
	}
	meta := append(make(rawjson.Object, 0, len(req.Meta)+5), req.Meta.Without(reservedMeta...)...)
	meta = append(meta,
		rawjson.M(core.MetaVersion, modernVersion),
		rawjson.M(core.MetaCapabilities, capabilities),
		rawjson.M(core.MetaClientInfo, or(req.ClientInfo, version.Implementation())))
	if req.LogLevel != "" {
		meta = append(meta, rawjson.M(core.MetaLogLevel, rawjson.String(req.LogLevel)))
	}
	if req.Progress {
		meta = append(meta, rawjson.M(core.MetaProgressToken, rawjson.Int(x.id)))
	}
	params := req.Params.With("_meta", meta.JSON())
	if req.Answers != nil {
		params = params.With("inputResponses", req.Answers.JSON())
	}
	if req.State != "" {
		params = params.With("requestState", rawjson.String(req.State))
	}
	return c.roundTrip(ctx, x, req.Method, params)
}

// reservedMeta are the keys that the bridge writes itself. A caller's own progress
// token could otherwise name another caller's call.
var reservedMeta = []string{core.MetaVersion, core.MetaCapabilities, core.MetaClientInfo, core.MetaLogLevel, core.MetaProgressToken}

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
