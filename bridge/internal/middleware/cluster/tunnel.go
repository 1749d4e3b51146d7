package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"runtime/debug"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/httpio"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/seal"
)

// tunnelledKey marks the context of a tunnelled request. Its caller is not marked Forwarded,
// which would spare it the rate limit: the first replica has not counted it.
type tunnelledKey struct{}

// HTTP returns the MCP routes behind a tunnel to the replica that holds a legacy client's
// state. StreamParameter is the query parameter that names an HTTP+SSE stream. It belongs
// inside the edge and the limits, which admit the caller and bound the body.
func (c *Cluster) HTTP(next http.Handler, streamParameter string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, owner := core.CallerFrom(r.Context()), ""
		if r.URL.RawQuery != "" && r.URL.Query().Has(streamParameter) {
			owner = c.holder(seal.Stream, who, r.URL.Query().Get(streamParameter))
		} else if id := r.Header.Get(mcpheader.Session); id != "" {
			owner = c.holder(seal.Session, who, id)
		}
		if owner == "" {
			next.ServeHTTP(w, r)
			return
		}
		c.tunnel(w, r, who, owner)
	})
}

func (c *Cluster) tunnel(w http.ResponseWriter, r *http.Request, who *core.Caller, owner string) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		refuse(w, core.Errorf(core.InvalidRequest, "the request's body could not be read: %v", err))
		return
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	if r.Method == http.MethodGet { // a stream, which the client opens again elsewhere
		defer context.AfterFunc(c.draining, func() {
			cancel(core.Errorf(core.ShuttingDown, "the bridge is shutting down; connect again"))
		})()
	}
	header := r.Header.Clone()
	header.Del("Authorization") // the caller has what the owner needs of these
	header.Del("Cookie")
	p, hangUp, err := c.open(ctx, owner, methodTunnel, &httpRequest{who, r.Method, r.URL.RequestURI(), header, body})
	if err != nil {
		refuse(w, c.failure(ctx, owner, "session", err))
		return
	}
	defer hangUp()
	switch started, err := relay(httpio.Writer{ResponseWriter: w}, p); {
	case err == nil:
	case !started && r.Method == http.MethodPost:
		refuse(w, c.failure(ctx, owner, "session", err).Ran())
	case !started:
		refuse(w, c.failure(ctx, owner, "session", err))
	case ctx.Err() == nil:
		panic(http.ErrAbortHandler) // net/http's way to show a client that a response broke off
	}
}

// relay copies a response from the owner to the client.
func relay(w httpio.Writer, p *pipe) (started bool, err error) {
	for {
		var part httpPart
		if err := p.receive(&part); err != nil {
			return started, err
		}
		if !started {
			maps.Copy(w.Header(), part.header)
			w.WriteHeader(part.status)
			started = true
		}
		if _, err = w.Write(part.body); err == nil && part.flush {
			err = w.FlushError()
		}
		if err != nil || part.last {
			return true, err
		}
	}
}

// refuse says 404 for a lost session, so that the client initializes again. It does not if the
// request may have run, since clients take a 404 as leave to send it once more.
func refuse(w http.ResponseWriter, e *core.Error) {
	status := e.Status().HTTP
	if e.Reason == core.OwnerGone && !e.MayHaveRun {
		status = http.StatusNotFound
	}
	httpio.WriteJSON(w, status, (&jsonrpc.Message{Error: e.RPCError().JSON()}).JSON())
}

// serveTunnelled is the owner's side of tunnel.
func (c *Cluster) serveTunnelled(ctx context.Context, p *pipe, routes http.Handler) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // as net/http would have, and gRPC does not
			c.log.Error("a tunnelled request panicked", "panic", fault, "stack", string(debug.Stack()))
			err = errors.New("the bridge failed; its log has the details")
		}
	}()
	var in httpRequest
	if err := p.receive(&in); err != nil {
		return err
	}
	ctx = core.WithCaller(context.WithValue(ctx, tunnelledKey{}, true), in.caller)
	r, err := http.NewRequestWithContext(ctx, in.method, in.uri, bytes.NewReader(in.body))
	if err != nil || in.caller == nil {
		return errMalformed
	}
	r.Header = in.header
	w := &response{pipe: p, header: http.Header{}}
	routes.ServeHTTP(w, r)
	w.next.last = true
	return w.send()
}

// response is the [http.ResponseWriter] of a tunnelled request. It holds up to a chunk back
// until it is flushed.
type response struct {
	pipe    *pipe
	header  http.Header
	started bool
	next    httpPart
}

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(status int) {
	if !w.started {
		w.started, w.next.status, w.next.header = true, status, w.header.Clone()
	}
}

func (w *response) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	for rest := data; len(rest) > 0; {
		size := min(len(rest), maxChunk-len(w.next.body))
		w.next.body, rest = append(w.next.body, rest[:size]...), rest[size:]
		if len(w.next.body) == maxChunk {
			if err := w.send(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

// FlushError is for [http.ResponseController].
func (w *response) FlushError() error {
	w.next.flush = true
	return w.send()
}

func (w *response) send() error {
	w.WriteHeader(http.StatusOK)
	part := w.next
	w.next = httpPart{}
	return w.pipe.send(&part)
}
