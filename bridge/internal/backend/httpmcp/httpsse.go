package httpmcp

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/sse"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// endpointTimeout is how long an open stream may take to name its endpoint.
const endpointTimeout = 10 * time.Second

// sendSSE sends on the HTTP+SSE transport, where every reply comes on one stream.
func (t *transport) sendSSE(ctx context.Context, m *jsonrpc.Message) error {
	if t.current().endpoint == nil {
		if m.Method != initialize {
			return t.errorf(core.BadServerReply, "speaks HTTP+SSE, which begins with initialize")
		}
		if _, err := t.openSSE(ctx); err != nil {
			return err
		}
	}
	now := t.current()
	resp, err := t.post(ctx, now.endpoint, m, now.header())
	if err != nil {
		return err
	}
	if resp.ok() {
		t.linger(resp)
		return nil
	}
	r := t.refused(resp)
	if r.sessionGone() {
		return t.forgotten()
	}
	reply, err := t.outcome(m, r)
	if reply != nil {
		t.receiver.Receive(reply, nil)
	}
	return err
}

// openSSE opens the stream and learns the endpoint. With an error, speaks says
// whether that is of more interest than the refusal that led here.
func (t *transport) openSSE(ctx context.Context) (speaks bool, err error) {
	resp, err := t.do(ctx, request{method: http.MethodGet, url: t.url, header: http.Header{"Accept": {sse.ContentType}}})
	if err != nil {
		return ctx.Err() != nil, err
	}
	if !resp.ok() {
		e := t.statusError(t.refused(resp), true)
		return e.Reason != core.BadServerReply, e
	}
	events := sse.NewReader(resp.Body, t.limit)
	var event sse.Event
	timer := time.AfterFunc(endpointTimeout, resp.cancel)
	for err == nil && event.Name != "endpoint" && resp.mediaType() == sse.ContentType {
		event, err = events.Next()
	}
	if !timer.Stop() || err != nil || event.Name != "endpoint" || !resp.detach() {
		resp.close()
		if ctx.Err() != nil {
			return true, core.Ended(ctx)
		}
		return false, t.errorf(core.BadServerReply, "did not open an HTTP+SSE stream; check its url and type")
	}
	endpoint, err := t.endpoint(resp.Request.URL, event)
	if err != nil {
		resp.close()
		return true, err
	}
	t.update(func(s *state) { s.endpoint, s.session, s.version, s.modern = endpoint, "", "", false })
	t.running.Go(func() {
		_, _ = t.readEvents(&cursor{events: events}) // it has no reply, so it can only break
		resp.close()
		t.lose(t.errorf(core.ServerDied, "ended its event stream").Ran())
	})
	return true, nil
}

// noteHandshake learns the agreed revision from a result on the HTTP+SSE stream, the first of
// which answers initialize.
func (t *transport) noteHandshake(result rawjson.Object) {
	if version := result.Get("protocolVersion"); version.IsString() {
		t.update(func(s *state) {
			if s.endpoint != nil && s.version == "" {
				s.version = mcpheader.Encode(version.Text())
			}
		})
	}
}

func (t *transport) endpoint(stream *url.URL, event sse.Event) (*url.URL, error) {
	endpoint, err := stream.Parse(strings.TrimSpace(string(event.Data)))
	if err != nil || event.TooLarge {
		return nil, t.errorf(core.BadServerReply, "named an endpoint that is no URL")
	}
	if origin := outbound.Origin(endpoint); origin != outbound.Origin(t.url) {
		return nil, t.errorf(core.BadServerReply, "named an endpoint on another origin (%s), where nothing is sent", origin)
	}
	return endpoint, nil
}
