package httpmcp

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	initialize  = "initialize"
	initialized = "notifications/initialized"

	deleteTimeout = 2 * time.Second
	pingTimeout   = 2 * time.Second
)

// sessionHeader returns the headers of a request in a legacy session.
func (s *state) sessionHeader() http.Header {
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
	resp, err := t.post(ctx, t.url, m, nil)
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
	reply, err := t.awaitLegacy(ctx, m, resp)
	if errors.Is(err, errOldTransport) {
		return nil, t.sendSSE(ctx, m)
	}
	if reply != nil && reply.Result != nil {
		t.update(func(s *state) { s.version = mcpheader.Encode(reply.Result.Get("protocolVersion").Text()) })
	}
	return reply, err
}

// suggestsSSE follows "Backward Compatibility" in the specification of Streamable HTTP.
func (r refusal) suggestsSSE() bool {
	switch r.code() {
	case mcp.CodeHeaderMismatch, mcp.CodeMissingCapability, mcp.CodeUnsupportedVersion, mcp.CodeMethodNotFound:
		return false
	}
	if r.rpc.Get("data", "supported").IsArray() {
		return false // it has read the request, and wants another revision
	}
	return r.StatusCode == http.StatusBadRequest || r.StatusCode == http.StatusNotFound || r.StatusCode == http.StatusMethodNotAllowed
}

func (t *transport) sendLegacy(ctx context.Context, m *jsonrpc.Message) (*jsonrpc.Message, error) {
	now := t.current()
	resp, err := t.post(ctx, t.url, m, now.header)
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
	reply, err := t.awaitLegacy(ctx, m, resp)
	if m.Method == initialized {
		t.startListening(ctx)
	}
	return reply, err
}

// awaitLegacy is await for a server that may answer a request with 202, and reply on the GET stream.
func (t *transport) awaitLegacy(ctx context.Context, m *jsonrpc.Message, resp *response) (*jsonrpc.Message, error) {
	reply, err := t.await(ctx, m, resp, true)
	if resp.StatusCode == http.StatusAccepted && (core.Is(err, core.BadServerReply) || core.Is(err, core.ServerDied)) {
		return nil, t.expectOnStream(ctx)
	}
	return reply, err
}

// checkSession follows an error response that speaks of a lost session. That may be one of
// the tool's own, so the transport ends only if a ping is refused likewise.
func (t *transport) checkSession(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	id := rawjson.String("session-check-" + rand.Text())
	if reply, _ := t.sendLegacy(ctx, &jsonrpc.Message{ID: id, Method: "ping"}); reply != nil && noSession.Match(reply.Error) {
		_ = t.forgotten() // the request has its own error
	}
}

// endSession tells the server that its session is no longer needed. It need not agree.
func (t *transport) endSession() {
	now := t.current()
	if now.session == "" || now.lost {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	if resp, err := t.roundTrip(ctx, request{method: http.MethodDelete, url: t.url, header: now.header}, t.identity.For(ctx)); err == nil {
		_ = resp.Body.Close()
	}
}
