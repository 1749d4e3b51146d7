package httpmcp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const (
	initialize  = "initialize"
	initialized = "notifications/initialized"

	deleteTimeout = 2 * time.Second
)

// header returns the headers of a request in a legacy session.
func (s state) header() http.Header {
	header := make(http.Header)
	if s.session != "" {
		header.Set(mcpheader.Session, s.session)
	}
	if s.version != "" && !s.modern {
		header.Set(mcpheader.Version, s.version)
	}
	return header
}

// initialize starts a session, on HTTP+SSE if the POST is refused as such servers do.
func (t *transport) initialize(ctx context.Context, m *jsonrpc.Message) (*jsonrpc.Message, error) {
	resp, err := t.post(ctx, t.url, m, make(http.Header))
	if err != nil {
		return nil, err
	}
	if !resp.ok() {
		r := t.refused(resp)
		if r.suggestsSSE() {
			if speaks, err := t.openSSE(ctx); err == nil {
				return nil, t.sendSSE(ctx, m)
			} else if speaks {
				return nil, err
			}
		}
		return t.outcome(m, r)
	}
	t.update(func(s *state) { s.session, s.version, s.modern = resp.Header.Get(mcpheader.Session), "", false })
	reply, err := t.await(ctx, m, resp, true)
	if errors.Is(err, errOldTransport) {
		return nil, t.sendSSE(ctx, m)
	}
	if reply != nil {
		t.update(func(s *state) { s.version = mcpheader.Encode(reply.Result.Get("protocolVersion").Text()) })
	}
	return reply, err
}

// suggestsSSE follows "Backward Compatibility" in the specification of Streamable HTTP.
func (r refusal) suggestsSSE() bool {
	switch r.code() {
	case core.CodeHeaderMismatch, core.CodeMissingCapability, core.CodeUnsupportedVersion, core.CodeMethodNotFound:
		return false
	}
	return r.StatusCode == http.StatusBadRequest || r.StatusCode == http.StatusNotFound || r.StatusCode == http.StatusMethodNotAllowed
}

func (t *transport) sendLegacy(ctx context.Context, m *jsonrpc.Message) (*jsonrpc.Message, error) {
	now := t.current()
	resp, err := t.post(ctx, t.url, m, now.header())
	if err != nil {
		return nil, err
	}
	if !resp.ok() {
		r := t.refused(resp)
		if now.session != "" && r.sessionGone() {
			return nil, t.forgotten()
		}
		return t.outcome(m, r)
	}
	reply, err := t.await(ctx, m, resp, true)
	if m.Method == initialized {
		t.startListening(ctx)
	}
	return reply, err
}

// endSession tells the server that its session is no longer needed. It need not agree.
func (t *transport) endSession() {
	now := t.current()
	if now.session == "" || now.lost {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	if resp, err := t.roundTrip(ctx, request{method: http.MethodDelete, url: t.url, header: now.header()}); err == nil {
		_ = resp.Body.Close()
	}
}
