// Package pool owns the connections to one server. [place] decides which of them each request runs on.
//
// The bridge cannot tell that a server keeps state, so it assumes that it does until the config says
// otherwise: each session, and each caller outside one, has a process of its own.
package pool

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/answer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/pool/polls"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/ratelog"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Options describe a pool.
type Options struct {
	Name string
	// Limits returns the limits now in force.
	Limits func() config.Limits
	States *States
	Polls  *polls.Table
	Dialer backend.Dialer
	Roots  answer.Roots
	// Tokens, if set, returns where a caller's OAuth tokens come from, or nil.
	Tokens func(*core.Caller) outbound.TokenSource
	// WritesLocally reports whether a call's tool says that it writes, and only to its own world.
	WritesLocally func(context.Context, *core.Request) bool
	// Remedy follows a refusal of the bridge's own credentials, in the log and the status.
	Remedy string
	// After holds back every connection until its channels are closed.
	After []<-chan struct{}
	Log   *slog.Logger
}

// Pool is the [core.Handler] for one server's connections.
type Pool struct {
	Options
	settings atomic.Pointer[config.Server]
	// info is from the newest connection.
	info        atomic.Pointer[backend.Info]
	life        context.Context
	end         context.CancelCauseFunc
	workers     sync.WaitGroup
	started     chan struct{}
	markStarted func()
	// advice is the log for what a setting would lift.
	advice *slog.Logger

	// turns is the concurrency setting, leases maxLeases and places maxSessions.
	turns, leases, places fair.Semaphore
	writes                *fair.Semaphore
	anyCaller             mcp.Capabilities
	forwarding            outbound.Forwarding
	// perCaller says that the server sees different callers with different credentials.
	perCaller bool

	mu    sync.Mutex
	table map[key][]*slot
	// spare are the table's leased slots, and its shared ones but for the first.
	spare map[bool]map[*slot]struct{}
	// watched are the shared keys that sessions' subscriptions may hold.
	watched  map[key]bool
	links    int
	restarts int64
}

var errClosed = errors.New("the server was stopped")

// New returns a pool, which starts its server unless that is lazy.
func New(cfg config.Server, opts Options) *Pool {
	p := &Pool{
		Options: opts, started: make(chan struct{}), advice: ratelog.Warnings(opts.Log, time.Minute),
		turns: fair.Semaphore{NoReserve: true}, writes: opts.States.writeTurn(opts.Name),
		anyCaller: anyCaller(cfg, opts.Roots), forwarding: outbound.NewForwarding(cfg), perCaller: outbound.PerCaller(cfg),
		table: map[key][]*slot{}, spare: map[bool]map[*slot]struct{}{false: {}, true: {}},
		watched: map[key]bool{},
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	p.markStarted = sync.OnceFunc(func() { close(p.started) })
	p.Update(cfg)
	id, _ := p.credentials(new(core.Caller))
	first := make([]*slot, cfg.Processes)
	for i := range first {
		first[i] = &slot{opts: p.options(p.server(nil).first(), id, nil)}
	}
	p.table[key{}] = first
	// A server that takes its callers' credentials cannot be started without one.
	if cfg.Lazy || p.perCaller {
		p.markStarted()
	} else {
		for _, s := range first {
			p.workers.Go(func() { p.supervise(s) })
		}
	}
	p.workers.Go(p.reap)
	return p
}

// anyCaller returns the capabilities that let any caller be asked what it declares.
func anyCaller(cfg config.Server, roots answer.Roots) mcp.Capabilities {
	all := mcp.EveryQuestion.JSON.Object()
	if cfg.AskingTools != nil && len(cfg.AskingTools) == 0 {
		all = all.Without("elicitation", "sampling")
	}
	if !roots.AllowCallers {
		all = all.Without("roots")
	}
	return mcp.ParseCapabilities(rawjson.Obj(all...))
}

// Update puts in force an entry that differs from the pool's only in what no connection is told.
func (p *Pool) Update(cfg config.Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settings.Store(&cfg)
	p.turns.Resize(cmp.Or(cfg.Concurrency, math.MaxInt))
	p.leases.Resize(cfg.MaxLeases)
	p.places.Resize(cfg.MaxSessions)
}

func (p *Pool) config() *config.Server { return p.settings.Load() }

// Started is closed once the server has started or failed to.
func (p *Pool) Started() <-chan struct{} { return p.started }

// Close ends every connection, and returns when their processes are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end(errClosed)
	p.mu.Unlock()
	p.workers.Wait()
	p.markStarted()
}

// Info returns what the newest connection learnt of the server, or nil if there has been none.
func (p *Pool) Info() *backend.Info { return p.info.Load() }

// credentials returns whom a caller's requests are made as, and a key that is equal for
// callers whom the server cannot tell apart.
func (p *Pool) credentials(c *core.Caller) (id outbound.Identity, key string) {
	id.Header, key = p.forwarding.Of(c)
	if p.Tokens != nil {
		id.Tokens = p.Tokens(c)
	}
	if id.Tokens != nil && p.config().OAuth.IsPerUser() {
		key += id.Tokens.ID()
	}
	return id, key
}

// as makes a request carry its own credentials, which may be newer than its connection's.
func (p *Pool) as(ctx context.Context, req *core.Request) context.Context {
	if !p.perCaller {
		return ctx
	}
	id, _ := p.credentials(req.Caller)
	return outbound.WithIdentity(ctx, id, !req.Internal) // the bridge may ask on behalf of a caller from long ago
}

// Handle implements [core.Handler].
func (p *Pool) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	if req.Method == mcp.GetTask {
		return p.giveRoots(core.HandlerFunc(p.route)).Handle(ctx, req)
	}
	return p.route(ctx, req)
}

func (p *Pool) route(ctx context.Context, req *core.Request) (core.Result, error) {
	cfg := p.config()
	switch {
	case req.Method == mcp.Listen, req.Method == mcp.WatchSession:
		return core.Result{}, p.listen(ctx, req)
	case req.Method == mcp.PollEvents && !req.OneWay:
		return p.poll(ctx, req)
	case req.OneWay && !p.wants(req):
		return core.Result{}, nil
	case req.Session == nil && cfg.State == config.StateSession && mcp.CanAsk(req.Method):
		return core.Result{}, core.Errorf(core.SessionRequired,
			"server %q keeps state, so its calls need a session: create one and send its id as %s", p.Name, core.SessionHeader)
	}
	began := time.Now()
	if cfg.Concurrency == 0 || !mcp.CanAsk(req.Method) {
		result, _, err := p.serve(ctx, req, began)
		return result, err
	}
	if !p.turns.Acquire(ctx, req.Caller.Principal) {
		return core.Result{}, core.EndedWhile(ctx, "it waited for its turn (concurrency)")
	}
	result, used, err := p.serve(ctx, req, began)
	releaseTurn(&p.turns, req.Caller.Principal, used.abandoned)
	return result, err
}

// usage is what became of a request on its connection.
type usage struct {
	// conn is the life of the connection, if the request got one.
	conn context.Context
	// abandoned says that the server may still be at work on the request.
	abandoned bool
}

func (p *Pool) serve(ctx context.Context, req *core.Request, began time.Time) (core.Result, usage, error) {
	for attempt := 0; ; attempt++ {
		c, err := p.claim(ctx, req, began)
		if err != nil {
			return core.Result{}, usage{}, err
		}
		conn := c.link.conn
		if req.Method == mcp.Discover {
			p.release(c, false)
			return core.Result{Body: conn.Info().Discovery}, usage{}, nil
		}
		result, abandoned, err := p.send(ctx, &c)
		if err == nil && conn.Info().LogsLackRequestID && result.Type() == core.TaskCreated {
			// The task lives in this process, which it keeps until it ends.
			result, err = call.FollowTask(ctx, p.giveRoots(conn), req, result)
			abandoned = err != nil && ctx.Err() != nil
		}
		e := core.AsError(err)
		p.observe(c.link, e)
		p.release(c, abandoned)
		// A request that a dead connection refused never ran, so it goes out once more.
		if attempt > 0 || e == nil || e.Reason != core.ServerUnavailable || e.MayHaveRun || conn.Life().Err() == nil {
			return result, usage{conn.Life(), abandoned}, err
		}
	}
}

// send makes a request on its claim's connection, and notes whose state that now holds.
func (p *Pool) send(ctx context.Context, c *claim) (_ core.Result, abandoned bool, _ error) {
	req, turn := p.withWriteTurn(ctx, c.req)
	result, err := c.link.handle(p.as(ctx, req), req)
	e := core.AsError(err)
	ended := e != nil && c.link.conn.Life().Err() != nil
	abandoned = e != nil && e.MayHaveRun && e.RPC == nil && e.Reason != core.ReplyTooLarge && !ended
	if turn != nil {
		turn.leave(true, abandoned)
	}
	reported := ended && (e.Reason == core.ServerDied || e.Reason == core.SessionLost)
	ran := (e == nil || e.MayHaveRun) && !c.recorded(c.link)
	if (ran || reported) && c.tracked() && mcp.CanAsk(req.Method) && !req.OneWay {
		p.States.ran(p.Name, c.owner, c.link, p.config().State == config.StateSession, reported)
		c.link.called.Store(true)
	}
	return result, abandoned, err
}
