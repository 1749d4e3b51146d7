// Package limits bounds what callers may use at once and per minute. A request past
// a limit is refused at once, before it runs, and is told when to try again.
package limits

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/ratelog"
)

// busyRetry is the retry delay where it is not known when a slot will be free.
const busyRetry = time.Second

// Limits holds one replica's counts. It is safe for concurrent use.
type Limits struct {
	current atomic.Pointer[settings]
	shared  *sharedRate // nil without Valkey or Redis

	calls  *call.Table
	log    *slog.Logger
	budget *budget.Budget

	mu      sync.Mutex
	streams fair.Shares
	// byPrincipal counts calls only while limits.callsPerPrincipal is set.
	byPrincipal fair.Shares
}

type settings struct {
	config.Limits
	local *localRate // nil without a rate limit
}

// New returns the limits l, whose defaults are filled in. With a redisURL the rate
// limit holds across replicas; that server need not be up.
func New(l config.Limits, redisURL string, log *slog.Logger) (*Limits, error) {
	limits := &Limits{log: log, budget: budget.New(l.MaxBufferedBytes, l.MaxMessageBytes)}
	limits.calls = call.NewTable(func() config.Limits { return limits.current.Load().Limits }, limits.budget, log)
	warnings := ratelog.Warnings(log, time.Minute)
	limits.budget.Warn = func(err *core.Error) { warnings.Warn("a bound was reached: " + err.Message) }
	if redisURL != "" {
		var err error
		if limits.shared, err = newSharedRate(redisURL, log); err != nil {
			return nil, err
		}
	}
	limits.Update(l)
	return limits, nil
}

// Update applies new limits. Requests in progress go on, and still count.
func (l *Limits) Update(c config.Limits) {
	s := &settings{Limits: c}
	if old := l.current.Load(); old != nil && old.RequestsPerMinute == c.RequestsPerMinute && old.Burst == c.Burst {
		s.local = old.local
	} else if c.RequestsPerMinute > 0 {
		s.local = newLocalRate(c.RequestsPerMinute, c.Burst)
	}
	l.current.Store(s)
	l.budget.Set(c.MaxBufferedBytes, c.MaxMessageBytes)
}

// Budget returns the count of limits.maxBufferedBytes, which fronts and back ends share.
func (l *Limits) Budget() *budget.Budget { return l.budget }

// Close ends the connections to Valkey or Redis.
func (l *Limits) Close() {
	if l.shared != nil {
		l.shared.close()
	}
}

// Table returns the calls in progress.
func (l *Limits) Table() *call.Table { return l.calls }

// Streams returns how many watches and subscriptions are open.
func (l *Limits) Streams() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.streams.Used()
}

// Begin is where a request becomes a [call.Call], if it is within the limits. It ends here too.
func (l *Limits) Begin(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (_ core.Result, err error) {
		defer core.Recover(l.log, &err)
		s, principal := l.current.Load(), req.Caller.Principal
		most := s.MaxCalls
		// To refuse a request that frees something would only make matters worse.
		if req.Abandon || req.Method == mcp.CloseSession {
			most = math.MaxInt
		} else if s.CallsPerPrincipal > 0 {
			if !l.acquireFor(principal, s.CallsPerPrincipal) {
				return core.Result{}, busy("the caller has %d requests in progress, which is its limit (limits.callsPerPrincipal)", s.CallsPerPrincipal)
			}
			defer l.release(&l.byPrincipal, principal)
		}
		c, err := l.calls.Begin(ctx, req, most)
		if err != nil {
			return core.Result{}, err
		}
		defer c.End()
		if err := l.checkCaller(c, s, req); err != nil {
			return core.Result{}, err
		}
		l.countBacklog(req)
		timed := req
		if req.Ask != nil {
			timed = call.Own(c, req)
			timed.Ask = c.Pausing(req.Ask)
		}
		result, err := next.Handle(c, timed)
		return l.countReply(ctx, req, result, err)
	})
}

// BeginStream is [Limits.Begin] for a watch or a subscription.
func (l *Limits) BeginStream(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (_ core.Result, err error) {
		defer core.Recover(l.log, &err)
		s, principal := l.current.Load(), req.Caller.Principal
		if !l.acquireStream(principal, s.MaxStreams) {
			return core.Result{}, busy("the bridge has %d streams open, and no room for more of this caller's (limits.maxStreams)", l.Streams())
		}
		defer l.release(&l.streams, principal)
		hold := l.budget.Hold(ctx, nil).For(principal)
		defer hold.Release()
		if err := hold.Admit(req.Size()); err != nil {
			return core.Result{}, err
		}
		if err := l.checkCaller(ctx, s, req); err != nil {
			return core.Result{}, err
		}
		l.countBacklog(req)
		result, err := next.Handle(ctx, req)
		return l.countReply(ctx, req, result, err)
	})
}

func (l *Limits) countBacklog(req *core.Request) {
	if req.Backlog != nil {
		req.Backlog.CountIn(l.budget, req.Caller.Principal)
	}
}

func (l *Limits) checkCaller(ctx context.Context, s *settings, req *core.Request) error {
	if s.local == nil || req.Caller.Forwarded || req.LaterRound || req.Abandon || req.Method == mcp.CloseSession {
		return nil
	}
	return l.checkRate(ctx, s.local, req.Caller.Principal)
}

func (l *Limits) acquireFor(principal string, limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byPrincipal.Held(principal) >= limit {
		return false
	}
	l.byPrincipal.Add(principal, 1)
	return true
}

func (l *Limits) acquireStream(principal string, limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.streams.Take(principal, 1, limit)
}

func (l *Limits) release(shares *fair.Shares, principal string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shares.Add(principal, -1)
}

func busy(format string, args ...any) error {
	err := core.Errorf(core.TooManyCalls, format, args...)
	err.RetryAfter = busyRetry
	return err
}
