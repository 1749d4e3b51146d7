package httpmcp

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/sse"
)

const (
	// listenWait is how long the handshake waits for the GET stream. Some servers send
	// no headers before their first event.
	listenWait = 500 * time.Millisecond

	// A reconnection waits for as long as the server asked, and at least a backoff of up to this.
	maxDelay = 10 * time.Second
	// These many fruitless reconnections in a row end a call, or the transport.
	maxResumes   = 3
	maxRelistens = 10
)

// get opens the stream of the session, or goes on with the one at a cursor.
func (t *transport) get(ctx context.Context, at *cursor) (*response, error) {
	header := http.Header{"Accept": {sse.ContentType}}
	maps.Copy(header, t.current().header)
	if at.events != nil && at.events.LastID != "" {
		header.Set("Last-Event-ID", at.events.LastID)
	}
	return t.do(ctx, request{method: http.MethodGet, url: t.url, header: header})
}

// pause waits before a reconnection, and reports whether there is still reason for one.
func (t *transport) pause(ctx context.Context, at *cursor, failures int) bool {
	delay := max(core.Backoff(failures, maxDelay), at.retryAfter)
	at.retryAfter = 0
	if at.events != nil {
		delay = max(delay, at.events.Retry)
	}
	select {
	case <-time.After(delay):
		return !t.current().lost
	case <-ctx.Done():
	case <-t.life.Done():
	}
	return false
}

// resume follows a request's broken stream to the reply. The request is not sent again.
func (t *transport) resume(ctx context.Context, at *cursor) (*jsonrpc.Message, error) {
	for failures := 0; failures < maxResumes && t.pause(ctx, at, failures); {
		resp, err := t.get(ctx, at)
		if err != nil {
			failures++
			continue
		}
		if !resp.ok() || resp.mediaType() != sse.ContentType {
			if r := t.refused(resp); r.transient() {
				failures, at.retryAfter = failures+1, r.retryAfter()
				continue
			} else if t.current().session != "" && r.sessionGone() {
				_ = t.forgotten() // this request was not refused: it may have run
			}
			break
		}
		from := at.events.LastID
		if reply, err := t.readStream(resp, at); !errors.Is(err, errBroken) {
			return reply, err
		}
		// A server that states a retry time may have its client poll.
		if failures++; at.events.LastID != from || at.events.Retry > 0 {
			failures = 0
		}
	}
	return nil, errBroken
}

// transient reports whether a refused GET may work later. With 409 the server has
// not yet noticed that the last stream is gone.
func (r refusal) transient() bool {
	return r.StatusCode >= http.StatusInternalServerError && r.StatusCode != http.StatusNotImplemented ||
		r.StatusCode == http.StatusConflict || r.StatusCode == http.StatusTooManyRequests
}

// startListening opens the GET stream. It waits a moment for it, since a server
// drops what it has to say while there is none.
func (t *transport) startListening(ctx context.Context) {
	if t.update(func(s *state) { s.listening = true }).listening {
		return
	}
	tried, done := context.WithTimeout(ctx, listenWait)
	defer done()
	t.running.Go(func() {
		t.listen(done)
		if t.update(func(s *state) { s.noStream = true }).deferred {
			t.lose(t.acceptedOnly())
		}
	})
	<-tried.Done()
}

// expectOnStream leaves a request that was only accepted to be answered on the GET stream.
func (t *transport) expectOnStream(ctx context.Context) error {
	t.startListening(ctx)
	if t.update(func(s *state) { s.deferred = true }).noStream {
		return t.acceptedOnly()
	}
	return nil
}

func (t *transport) acceptedOnly() *core.Error {
	return t.errorf(core.BadServerReply, "answered HTTP 202 with no response, and opens no GET stream to send one on").Ran()
}

// listen keeps the GET stream open. A server that never opens one just has none; one
// that stops doing so has lost messages, and ends the transport.
func (t *transport) listen(tried func()) {
	at := new(cursor)
	for failures, quiet := 0, 0; ; {
		resp, err := t.get(t.life, at)
		tried()
		switch {
		case core.IsRefusal(err):
			quiet++
		case err != nil:
			failures++
		case resp.ok() && resp.mediaType() == sse.ContentType:
			opened := time.Now()
			_, _ = t.readStream(resp, at) // it has no reply, so it can only break
			if failures, quiet = 0, quiet+1; time.Since(opened) > time.Second || at.events.Retry > 0 {
				quiet = 0
			}
		default:
			r := t.refused(resp)
			switch {
			case r.transient():
				failures, at.retryAfter = failures+1, r.retryAfter()
			case r.StatusCode == http.StatusUnauthorized && at.events != nil && !r.sessionGone():
				quiet++ // the next call may bring a new token
			case at.events == nil || resp.ok() || r.StatusCode == http.StatusMethodNotAllowed:
				return
			case r.sessionGone():
				_ = t.forgotten()
				return
			case at.events.LastID != "":
				at.events.LastID = "" // it cannot replay, but may open a new stream
			default:
				failures = maxRelistens
			}
		}
		if failures >= maxRelistens {
			if at.events != nil {
				t.lose(t.errorf(core.ServerDied, "ended its stream of notifications, and does not open another"))
			}
			return
		}
		if !t.pause(t.life, at, max(failures, quiet)) {
			return
		}
	}
}
