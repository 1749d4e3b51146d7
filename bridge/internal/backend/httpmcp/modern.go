package httpmcp

import (
	"context"
	"maps"
	"net/http"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
)

// sendModern sends m with the headers that mirror it.
func (t *transport) sendModern(ctx context.Context, m *jsonrpc.Message, own http.Header, version string) (*jsonrpc.Message, error) {
	header := http.Header{mcpheader.Version: {version}}
	maps.Copy(header, own)
	if m.Method != "" {
		if mcpheader.Encode(m.Method) != m.Method {
			return nil, t.errorf(core.InvalidRequest, "is on HTTP, where a method's name must be printable ASCII")
		}
		header.Set(mcpheader.Method, m.Method)
	}
	if method := mcp.Of(m.Method); method.Is(mcp.NameHeader) && m.Params.Get(method.Subject).IsString() {
		header.Set(mcpheader.Name, mcpheader.Encode(m.Params.Get(method.Subject).Text()))
	}
	resp, err := t.post(ctx, t.url, m, header)
	if err != nil {
		return nil, err
	}
	if !resp.ok() {
		return t.outcome(m, t.refused(resp))
	}
	reply, err := t.await(ctx, m, resp, false)
	if reply != nil && reply.Result != nil && t.current().version == "" {
		t.update(func(s *state) {
			if s.version == "" {
				s.version, s.modern = version, true
			}
		})
	}
	return reply, err
}
