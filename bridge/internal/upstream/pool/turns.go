package pool

import (
	"context"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// withWriteTurn returns a call that writes as one that takes turns with those on the server's other
// connections, and its turn, which the caller must leave.
func (p *Pool) withWriteTurn(ctx context.Context, req *core.Request) (*core.Request, *writeTurn) {
	cfg := p.config()
	if cfg.State != config.StateNone || cfg.Concurrency > 0 || cfg.Command == "" || req.Method != mcp.CallTool || !p.WritesLocally(ctx, req) {
		return req, nil
	}
	t, ask := &writeTurn{pool: p, call: ctx, principal: req.Caller.Principal}, req.Ask
	req = req.Clone()
	req.AwaitTurn = t.take
	// A call with roots of its own keeps its process to itself, so it cannot wait for another's turn.
	if ask != nil && req.Roots == nil {
		req.Ask = func(ctx context.Context, question rawjson.Value) (rawjson.Value, error) {
			t.leave(false, false)
			return ask(ctx, question)
		}
	}
	return req, t
}

// writeTurn is the turn of a call that writes. The call gives it up while it waits for an answer.
type writeTurn struct {
	pool      *Pool
	call      context.Context
	principal string
	// taking is held by the one goroutine that waits for the turn.
	taking sync.Mutex

	mu          sync.Mutex
	held, ended bool
}

func (t *writeTurn) leave(ended, abandoned bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held {
		releaseTurn(t.pool.writes, t.principal, abandoned)
	}
	t.held, t.ended = false, t.ended || ended
}

func (t *writeTurn) take() error {
	t.taking.Lock()
	defer t.taking.Unlock()
	t.mu.Lock()
	needless := t.held || t.ended
	t.mu.Unlock()
	if needless {
		return nil
	}
	if !t.pool.writes.TryAcquire(t.principal) {
		t.pool.advice.Info("calls to tools that write take turns, since they may share a file; set concurrency only if the server loses no writes that overlap")
		if !t.pool.writes.Acquire(t.call, t.principal) {
			return core.EndedWhile(t.call, "it waited for other calls that write")
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held = !t.ended; t.ended {
		t.pool.writes.Release(t.principal)
	}
	return nil
}

func releaseTurn(turns *fair.Semaphore, principal string, abandoned bool) {
	if abandoned {
		time.AfterFunc(backend.CancelGrace, func() { turns.Release(principal) })
		return
	}
	turns.Release(principal)
}
