package limits

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/httpio"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/stack"
)

// bodyTimeout is how long a request's body may take to arrive.
const bodyTimeout = time.Minute

// countReply counts a large outcome until its front has written it.
func (l *Limits) countReply(ctx context.Context, req *core.Request, result core.Result, err error) (core.Result, error) {
	size := result.Body.Size()
	if result.List != nil {
		for _, item := range result.List.Items {
			size += len(item.JSON)
		}
	}
	if e := core.AsError(err); e != nil && e.RPC != nil {
		size += len(e.RPC.Message) + len(e.RPC.Data)
	}
	if size <= budget.Small || req.Ask != nil && result.Type() == core.InputRequired { // that is no reply yet
		return result, err
	}
	if hold := budget.From(ctx); hold != nil {
		hold.For(req.Caller.Principal)
	}
	if full := l.budget.Reply(ctx, size); full != nil {
		return core.Result{}, core.AsError(full).Ran()
	}
	return result, err
}

// HTTP gives each request a hold on the budget. It reads a body that may be large here, so
// that a refusal looks the same on every route. It belongs inside authentication.
func (l *Limits) HTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 && r.Method == http.MethodPost { // each such request has a new goroutine
			stack.Grow()
		}
		if r.ContentLength != 0 {
			// The deadline covers only the body: net/http lifts it when that ends.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		watched := &response{ResponseWriter: w}
		watched.peer.Open(watched)
		defer watched.peer.Close()
		hold := l.budget.Hold(r.Context(), &watched.peer)
		defer hold.Release()
		r = r.WithContext(hold)
		if (r.ContentLength < 0 || r.ContentLength > budget.Small) && !httpio.IsTwoWay(r.URL.Path) {
			body, err := hold.ReadRequest(r.Body, r.ContentLength)
			if err != nil {
				hold.Release()
				rpcerr.Refuse(w, r, bodyError(err))
				return
			}
			r.Body, r.ContentLength = httpio.NewBody(body), int64(len(body))
		}
		next.ServeHTTP(watched, r)
	})
}

func bodyError(err error) error {
	if _, capped := errors.AsType[*http.MaxBytesError](err); capped { // a program that mounts the bridge may cap it
		return core.Errorf(core.RequestTooLarge, "%v", err)
	}
	if _, refused := errors.AsType[*core.Error](err); refused {
		return err
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return core.Errorf(core.InvalidRequest, "the request's body did not arrive in time")
	}
	return core.Errorf(core.InvalidRequest, "the request's body broke off: %v", err)
}

// response lets the budget see a write that is blocked, and end it.
type response struct {
	http.ResponseWriter
	peer budget.Peer
}

// Unwrap is for [http.ResponseController].
func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) Write(text []byte) (int, error) {
	r.peer.Writes.Begin()
	defer r.peer.Writes.End()
	return r.ResponseWriter.Write(text)
}

func (r *response) FlushError() error {
	r.peer.Writes.Begin()
	defer r.peer.Writes.End()
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *response) Abort(_ *core.Error, reading bool) {
	if control := http.NewResponseController(r.ResponseWriter); reading {
		_ = control.SetReadDeadline(time.Now()) // not every writer has deadlines
	} else {
		_ = control.SetWriteDeadline(time.Now())
	}
}
