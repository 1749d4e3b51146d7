package httpmcp

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func (t *transport) sendModern(ctx context.Context, m *jsonrpc.Message, version string) (*jsonrpc.Message, error) {
	header, err := t.modernHeader(ctx, m, version, false)
	if err != nil {
		return nil, err
	}
	for retried := false; ; retried = true {
		resp, err := t.post(ctx, t.url, m, header.Clone())
		if err != nil {
			return nil, err
		}
		if resp.ok() {
			return t.awaitModern(ctx, m, resp, version)
		}
		r := t.refused(resp)
		if retried || m.Method != core.CallTool || r.StatusCode != http.StatusBadRequest || r.code() != core.CodeHeaderMismatch {
			return t.outcome(m, r)
		}
		// The call did not run, and the tool's schema may have changed.
		fresh, err := t.modernHeader(ctx, m, version, true)
		if err != nil {
			return nil, err
		}
		if maps.EqualFunc(fresh, header, slices.Equal) {
			return t.outcome(m, r)
		}
		header = fresh
	}
}

func (t *transport) awaitModern(ctx context.Context, m *jsonrpc.Message, resp *response, version string) (*jsonrpc.Message, error) {
	reply, err := t.await(ctx, m, resp, false)
	if reply == nil || reply.Result == nil {
		return reply, err
	}
	t.update(func(s *state) {
		if s.version == "" {
			s.version, s.modern = version, true
		}
	})
	if m.Method == core.ListTools {
		reply.Result = t.learn(reply.Result)
	}
	return reply, nil
}

// modernHeader returns the headers that mirror m. Stale says to read the tool's schema again.
func (t *transport) modernHeader(ctx context.Context, m *jsonrpc.Message, version string, stale bool) (http.Header, error) {
	header := http.Header{mcpheader.Version: {version}}
	if m.Method != "" {
		if mcpheader.Encode(m.Method) != m.Method {
			return nil, t.errorf(core.InvalidRequest, "is on HTTP, where a method's name must be printable ASCII")
		}
		header.Set(mcpheader.Method, m.Method)
	}
	name := m.Params.Get(core.NameMember(m.Method))
	if core.NameMember(m.Method) != "" && name.IsString() {
		header.Set(mcpheader.Name, mcpheader.Encode(name.Text()))
	}
	if m.Method == core.CallTool {
		params, err := t.paramsOf(ctx, m, stale)
		if err != nil {
			return nil, err
		}
		mcpheader.Set(header, params, m.Params.Get("arguments"))
	}
	return header, nil
}
