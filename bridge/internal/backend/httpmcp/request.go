package httpmcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/sse"
)

const (
	// maxAttempts bounds the redirects and harmless resends of one request.
	maxAttempts = 6
	// lingerFor is how long a finished response may take to end, so that its connection is reused.
	lingerFor   = 250 * time.Millisecond
	lingerBytes = 64 << 10
)

// Values of headers, which nothing changes.
var (
	jsonType  = []string{"application/json"}
	accepted  = []string{"application/json, " + sse.ContentType}
	userAgent = []string{"mcp-grpc"}
)

// request is one HTTP request, less its credentials.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
}

// response is an HTTP response that must be closed or left to linger.
type response struct {
	*http.Response
	cancel context.CancelFunc
	// detach frees the response from the context that it was requested with.
	detach func() bool
}

func (r *response) ok() bool { return r.StatusCode/100 == 2 }

func (r *response) contentType() string { return r.Header.Get("Content-Type") }

func (r *response) mediaType() string {
	if r.contentType() == jsonType[0] {
		return jsonType[0]
	}
	mediaType, _, _ := mime.ParseMediaType(r.contentType()) // a bad parameter still leaves the type
	return mediaType
}

func (r *response) close() {
	r.detach()
	r.cancel()
	_ = r.Body.Close()
}

// linger closes a response that has given what was wanted, once its end has come.
func (t *transport) linger(r *response) {
	r.detach()
	t.running.Go(func() {
		defer time.AfterFunc(lingerFor, r.cancel).Stop()
		_, _ = io.CopyN(io.Discard, r.Body, lingerBytes)
		r.close()
	})
}

// do makes a request that ends when ctx or the transport does.
func (t *transport) do(ctx context.Context, req request) (*response, error) {
	own, cancel := context.WithCancel(t.life)
	detach := context.AfterFunc(ctx, cancel)
	resp, err := t.roundTrip(own, req, t.identity.For(ctx))
	if err != nil {
		detach()
		cancel()
		if ctx.Err() != nil {
			return nil, core.Ended(ctx).Ran()
		}
		return nil, err
	}
	r := &response{resp, cancel, detach}
	if err := t.decompress(resp); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// roundTrip sends a request again only when the server has said that it did not act on it.
func (t *transport) roundTrip(ctx context.Context, req request, id outbound.Identity) (*http.Response, error) {
	mayRenew := true
	for attempt := 1; ; attempt++ {
		var connected atomic.Bool
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
		out, err := t.build(httptrace.WithClientTrace(ctx, trace), req, id)
		if err != nil {
			return nil, err
		}
		now := t.current()
		if !now.modern { // a modern server has no sessions, and a cookie must not join its callers in one
			t.cookies.addTo(out)
		}
		t.lastSent.Store(out.Header)
		resp, err := t.wire.RoundTrip(out)
		if err == nil {
			t.cookies.keep(resp, now.version == "")
		}
		switch {
		case err != nil && unseen(err) && attempt < maxAttempts:
			continue
		case err != nil && (!connected.Load() || unseen(err) || certificateRefused(err)):
			return nil, t.errorf(core.ServerUnavailable, "cannot be reached at %s: %v", outbound.Origin(t.url), err)
		case err != nil:
			return nil, t.errorf(core.ServerDied, "broke the connection before it answered: %v", err).Ran()
		case attempt == maxAttempts:
			return resp, nil
		case resp.StatusCode == http.StatusUnauthorized && mayRenew && t.credentials.Refused(ctx, id, out.Header):
			mayRenew = false
		default:
			if req.url = redirect(req, resp); req.url == nil {
				return resp, nil
			}
		}
		_ = resp.Body.Close()
	}
}

func (t *transport) build(ctx context.Context, req request, id outbound.Identity) (*http.Request, error) {
	// It has no GetBody, with which net/http would send a POST again that may have run: if it has
	// an Idempotency-Key, or when an HTTP/2 peer resets it with PROTOCOL_ERROR.
	out := (&http.Request{Method: req.method, URL: req.url, Host: strings.TrimSuffix(req.url.Host, ":")}).WithContext(ctx)
	var err error
	if out.Header, err = t.credentials.Header(ctx, id); core.IsRefusal(err) {
		return nil, err
	} else if err != nil {
		e := core.AsError(err)
		return nil, t.errorf(core.ServerUnavailable, "cannot be called: %s", e.Message)
	}
	maps.Copy(out.Header, req.header)
	if req.body != nil {
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(req.body)), int64(len(req.body))
		out.Header["Content-Type"], out.Header["Accept"] = jsonType, accepted
	}
	if user := t.url.User; user != nil && out.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}
	if out.Header.Get("User-Agent") == "" {
		out.Header["User-Agent"] = userAgent
	}
	if host := out.Header.Get("Host"); host != "" {
		out.Host = host
	}
	return out, nil
}

// redirect returns where to send req instead, or nil. Requests never leave the
// server's origin, since credentials and arguments would go along.
func redirect(req request, resp *http.Response) *url.URL {
	switch resp.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		if req.method != http.MethodGet {
			return nil
		}
	default:
		return nil
	}
	to, err := resp.Location()
	if err != nil {
		return nil
	}
	if to.Scheme == "http" && to.Path != req.url.Path { // behind a proxy that ends TLS, a server takes itself for plain
		to.Scheme = req.url.Scheme
	}
	if outbound.Origin(to) != outbound.Origin(req.url) {
		return nil
	}
	return to
}

// unseen reports the failures that prove that the server did not take the request.
// net/http exports none of them; one that is missed only counts as "may have run".
func unseen(err error) bool {
	text := err.Error()
	return strings.Contains(text, "server closed idle connection") ||
		strings.Contains(text, "graceful shutdown GOAWAY") || strings.Contains(text, "REFUSED_STREAM")
}

// certificateRefused reports a refusal that TLS 1.3 delivers only after the handshake.
func certificateRefused(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}
