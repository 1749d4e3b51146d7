package mcp

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/sse"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

// quietLimit is how long a response may stay silent. It then becomes an event stream, whose
// heartbeat keeps proxies from giving up on it.
const quietLimit = 10 * time.Second

var errResponded = errors.New("the response has ended")

// responder answers one HTTP request: with plain JSON, unless something has to be sent
// before the response.
type responder struct {
	w http.ResponseWriter

	mu     sync.Mutex
	events *sse.Writer
	quiet  *time.Timer
	closed bool
}

// stream returns the event stream, and starts it if need be.
func (r *responder) stream() *sse.Writer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	if r.events == nil {
		r.events = sse.NewWriter(r.w)
	}
	return r.events
}

func (r *responder) keepOpen() { r.quiet = time.AfterFunc(quietLimit, func() { r.stream() }) }

func (r *responder) send(m *jsonrpc.Message) error { return r.event("message", m.JSON()) }

func (r *responder) event(name string, data []byte) error {
	if events := r.stream(); events != nil {
		return events.Event(name, data)
	}
	return errResponded
}

// finish sends the response, which may be nil. The status counts only if nothing came before.
func (r *responder) finish(status int, text rawjson.Value) {
	r.mu.Lock()
	events := r.events
	r.closed = true
	r.mu.Unlock()
	// A failed write means that the client has gone.
	switch {
	case events != nil && text != nil:
		_ = events.Event("message", text)
	case events != nil:
	case text == nil:
		r.w.WriteHeader(status)
	default:
		header := r.w.Header()
		header["Content-Type"], header["Content-Length"] = jsonType, []string{strconv.Itoa(len(text))}
		r.w.WriteHeader(status)
		_, _ = r.w.Write(text)
	}
}

var jsonType = []string{"application/json"}

// refuse answers a message that was not passed on, with an HTTP error.
func (r *responder) refuse(id rawjson.Value, err error) {
	statusOf(r.w, err)
	status := waist.AsError(err).Status()
	if status.RPC == waist.CodeMethodNotFound {
		status.HTTP = http.StatusNotFound
	}
	r.finish(status.HTTP, refusal(id, err).JSON())
}

// accept answers a body that held no request. Err is why it was refused, if it was.
func (r *responder) accept(err error) {
	if err != nil {
		r.refuse(nil, err)
		return
	}
	r.finish(http.StatusAccepted, nil)
}

func (r *responder) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.quiet != nil {
		r.quiet.Stop()
	}
	if r.events != nil {
		r.events.Close()
	}
}

// statusOf returns the HTTP status for a request's outcome, and sets Retry-After. MCP clients
// read a JSON-RPC error only under 200, so another is kept for what HTTP has a word for.
func statusOf(w http.ResponseWriter, err error) int {
	e := waist.AsError(err)
	if e == nil {
		return http.StatusOK
	}
	if e.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(e.RetryAfter.Seconds()))))
	}
	if hasHTTPWord(e.Reason) {
		return e.Status().HTTP
	}
	return http.StatusOK
}

func hasHTTPWord(reason waist.Reason) bool {
	switch reason {
	case waist.RateLimited, waist.TooManyCalls, waist.ShuttingDown, waist.RequestTooLarge, waist.ServerNotFound, waist.SessionNotFound:
		return true
	}
	return false
}

func acceptsEvents(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Accept"), "text/event-stream")
}
