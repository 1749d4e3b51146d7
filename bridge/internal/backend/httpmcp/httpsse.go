package httpmcp

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/sse"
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
	if m.Method == initialize {
		return t.findEndpoint(ctx, m, now)
	}
	resp, err := t.post(ctx, now.endpoint, m, now.header)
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
	return t.refusedSSE(m, r)
}

func (t *transport) refusedSSE(m *jsonrpc.Message, r refusal) error {
	reply, err := t.outcome(m, r)
	if reply != nil {
		t.receiver.Receive(reply, nil)
	}
	return err
}

// findEndpoint sends initialize to the endpoint that the server named. Behind a proxy a server
// knows neither its origin nor its prefix, so the path is tried on the url's origin, and then under the url's path.
func (t *transport) findEndpoint(ctx context.Context, m *jsonrpc.Message, now state) error {
	const maxPrefixes = 8
	prefixes := []string{""}
	for dir := path.Dir(t.url.EscapedPath()); len(dir) > 1 && len(prefixes) < maxPrefixes; dir = path.Dir(dir) {
		prefixes = append(prefixes, dir)
	}
	var telling *refusal // the first that says more than "not here"
	for _, prefix := range prefixes {
		endpoint, err := url.Parse(t.url.Scheme + "://" + t.url.Host + prefix + now.endpoint.RequestURI())
		if err != nil {
			continue
		}
		t.update(func(s *state) { s.endpoint = endpoint }) // before the server can ask something on the stream
		resp, err := t.post(ctx, endpoint, m, now.header)
		if err != nil {
			return err
		}
		if resp.ok() && (resp.StatusCode != http.StatusOK || resp.mediaType() != "text/html" || !isPage(resp)) {
			t.linger(resp)
			return nil
		}
		r := t.refused(resp)
		if telling == nil && !resp.ok() && r.StatusCode != http.StatusNotFound && r.StatusCode != http.StatusMethodNotAllowed {
			telling = &r
		}
		if r.StatusCode == http.StatusTooManyRequests {
			break
		}
	}
	t.update(func(s *state) { s.endpoint = now.endpoint })
	if telling != nil {
		return t.refusedSSE(m, *telling)
	}
	if now.namedOrigin != outbound.Origin(t.url) {
		return t.errorf(core.BadServerReply, "named an endpoint on another origin (%s), where nothing is sent; use that origin in its url", now.namedOrigin)
	}
	return t.errorf(core.BadServerReply, "named an HTTP+SSE endpoint that is not found, also under the url's path; a proxy must pass it on, to the same instance")
}

// isPage tells a site's catch-all page from a bare "Accepted", which some frameworks call HTML too.
func isPage(resp *response) bool {
	var first [1]byte
	_, _ = resp.Body.Read(first[:]) // an empty body is no page
	return first[0] == '<'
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
	meter := t.meter(resp)
	events := sse.NewReader(meter, t.limit)
	var event sse.Event
	timer := time.AfterFunc(endpointTimeout, resp.cancel)
	for err == nil && event.Name != "endpoint" && resp.mediaType() == sse.ContentType {
		event, err = events.Next()
	}
	meter.Done()
	if !timer.Stop() || err != nil || event.Name != "endpoint" || !resp.detach() {
		resp.close()
		if ctx.Err() != nil {
			return true, core.Ended(ctx)
		}
		return false, t.errorf(core.BadServerReply, "did not open an HTTP+SSE stream; check its url and type")
	}
	endpoint, err := resp.Request.URL.Parse(strings.TrimSpace(string(event.Data)))
	if err != nil || event.TooLarge || endpoint.Host == "" {
		resp.close()
		return true, t.errorf(core.BadServerReply, "named an endpoint that is no URL")
	}
	named := outbound.Origin(endpoint)
	endpoint.Scheme, endpoint.Host, endpoint.User = t.url.Scheme, t.url.Host, nil // nothing goes to another origin
	t.update(func(s *state) {
		s.endpoint, s.namedOrigin, s.session, s.version, s.modern = endpoint, named, "", "", false
	})
	t.running.Go(func() {
		_, _ = t.readEvents(&cursor{events: events, meter: meter, contentType: resp.contentType()}) // it has no reply, so it can only break
		resp.close()
		t.lose(t.errorf(core.ServerDied, "ended its event stream").Ran())
	})
	return true, nil
}

// noteHandshake learns the agreed revision from a result on the connection's own stream, the first of
// which answers initialize.
func (t *transport) noteHandshake(result rawjson.Object) {
	if version := result.Get("protocolVersion"); version.IsString() {
		t.update(func(s *state) {
			if (s.endpoint != nil || s.listening) && s.version == "" {
				s.version = mcpheader.Encode(version.Text())
			}
		})
	}
}
