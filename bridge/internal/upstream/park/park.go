// Package park lets a caller that holds only a token take part in a call that asks
// questions in mid-flight or becomes a task. The call runs on while its caller is
// away, and each of the caller's requests waits on it until there is something to say.
//
// It also keeps each call's time: waiting for an answer does not count toward it.
package park

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// Bounds for one server.
const (
	// maxRunning bounds the calls that go on with no caller waiters.
	maxRunning = 10_000
	// Outcomes are kept so that an answer that is sent twice gets the same reply. Past
	// these bounds the oldest that has been delivered is forgotten.
	maxKept      = 4096
	maxKeptBytes = 64 << 20
)

// Server is what a Calls stands in front of.
type Server interface {
	core.Handler
	// MayAsk reports whether the server may ask questions in the middle of a call.
	MayAsk() bool
}

// Calls is the [core.Handler] that holds one server's parked calls.
type Calls struct {
	next     Server
	timeout  time.Duration
	timedOut *core.Error
	limits   config.Limits
	life     context.Context
	end      context.CancelCauseFunc
	workers  sync.WaitGroup

	mu        sync.Mutex
	calls     map[string]*call
	draining  bool
	running   int
	parked    int
	kept      []*call // oldest first
	keptBytes int
}

// New returns a Calls. Timeout bounds a request that has no deadline of its own.
func New(next Server, timeout time.Duration, limits config.Limits) *Calls {
	l := &Calls{next: next, timeout: timeout, limits: limits, calls: map[string]*call{}}
	l.timedOut = core.Errorf(core.DeadlineExceeded, "the server did not finish within %s; set a deadline, or the server's timeout", timeout)
	l.life, l.end = context.WithCancelCause(context.Background())
	return l
}

// Close cancels every parked call and waits for it.
func (l *Calls) Close() {
	l.mu.Lock()
	l.end(core.Errorf(core.ServerDied, "the bridge stopped the server during the call"))
	for _, c := range l.calls {
		if c.expiry != nil {
			c.expiry.Stop()
		}
	}
	l.mu.Unlock()
	l.workers.Wait()
}

// Drain refuses new calls that might be parked, since nobody would be here for their answers.
func (l *Calls) Drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draining = true
}

// Busy reports whether any call is parked, or is running and may yet be.
func (l *Calls) Busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.parked+l.running > 0
}

// Holds reports whether a request is about a call or task that l holds.
func (l *Calls) Holds(req *core.Request) bool {
	return req.Held && l.find(cmp.Or(req.State, req.Name())) != nil
}

// Parked returns how many calls have left their caller with a token, and have yet to
// deliver their outcome.
func (l *Calls) Parked() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.parked
}

// Handle implements [core.Handler].
func (l *Calls) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	switch {
	case core.IsLongLived(req.Method):
		return l.next.Handle(ctx, req)
	case req.Held && req.State != "":
		return l.resume(ctx, req)
	case req.Held:
		if c := l.find(req.Name()); c != nil {
			return c.serveTask(req)
		}
	}
	wants := req.Capabilities
	if core.CanAsk(req.Method) && !req.OneWay && (wants.Tasks || req.Ask == nil && (wants.Askable() || wants.Roots)) && l.next.MayAsk() {
		return l.start(ctx, req, l.serve)
	}
	timed, stop := l.timed(ctx, req)
	defer stop()
	again := *req
	result, err := l.next.Handle(timed, req)
	if needsTask(&again, err) {
		return l.start(timed, &again, l.followTask)
	}
	return result, err
}

// serve makes a call, as a task if the server will have it no other way.
func (l *Calls) serve(ctx context.Context, req *core.Request) (core.Result, error) {
	result, err := l.next.Handle(ctx, req.Clone())
	if needsTask(req, err) {
		return l.followTask(ctx, req)
	}
	return result, err
}

// start runs a call apart from the request that made it, and waits on it.
func (l *Calls) start(ctx context.Context, req *core.Request, serve core.HandlerFunc) (core.Result, error) {
	var running context.Context
	var cancel context.CancelCauseFunc
	if req.Session == nil {
		running, cancel = context.WithCancelCause(l.life)
	} else { // nobody can come back to a call of a session that has ended
		running, cancel = core.WithLifetime(l.life, req.Session.Life)
	}
	c := &call{table: l, id: rand.Text(), cancel: cancel, changed: make(chan struct{}), unfinished: 2}
	ctx, stop := l.timed(ctx, req)
	defer stop()
	c.notify, c.inPlace = req.Notify, req.Ask
	inner := req.Clone()
	inner.Notify, inner.Ask = c.receive, c.ask

	l.mu.Lock()
	var refusal error
	switch {
	case l.life.Err() != nil:
		refusal = core.Errorf(core.ServerUnavailable, "the server has been stopped")
	case l.draining:
		refusal = core.Errorf(core.ShuttingDown, "the bridge is shutting down and takes no call that may ask questions; send it again")
	case l.running >= maxRunning:
		refusal = core.Errorf(core.ServerBusy, "the server has %d calls and tasks in progress", maxRunning)
	}
	if refusal != nil {
		l.mu.Unlock()
		cancel(nil)
		return core.Result{}, refusal
	}
	l.running++
	l.workers.Go(func() {
		defer cancel(nil)
		c.finish(serve(running, inner))
	})
	l.mu.Unlock()
	return c.wait(ctx, true)
}

func (l *Calls) find(id string) *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls[id]
}

func (l *Calls) resume(ctx context.Context, req *core.Request) (core.Result, error) {
	c := l.find(req.State)
	switch {
	case c == nil:
		return core.Result{}, core.Errorf(core.RequestStateExpired,
			"the call that request_state names is no longer held: it waited too long, or the bridge or its server was restarted").Ran()
	case req.Abandon:
		abandoned := core.Errorf(core.Cancelled, "the call was given up").Ran()
		c.abandon(abandoned)
		return core.Result{}, abandoned
	}
	ctx, stop := l.timed(ctx, req)
	defer stop()
	c.deliver(req.Answers, req.Notify)
	return c.wait(ctx, false)
}

// hold registers a call whose caller is leaving with a token, or renews it. The call is
// cancelled and forgotten if nobody comes back within limit. The caller holds l.mu.
func (l *Calls) hold(c *call, limit time.Duration) {
	if l.calls[c.id] == nil {
		l.calls[c.id] = c
		l.parked++
	}
	c.expires = time.Now().Add(limit)
	if c.expiry != nil {
		c.expiry.Reset(limit)
		return
	}
	c.expiry = time.AfterFunc(limit, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if c.waiters == 0 && !time.Now().Before(c.expires) {
			c.cancel(core.Errorf(core.RequestStateExpired, "nobody came back to the call within %s", limit))
			l.forget(c)
		}
	})
}

// keep remembers the outcome of a held call that has been delivered. The caller holds l.mu.
func (l *Calls) keep(c *call) {
	if l.calls[c.id] == nil || c.kept {
		return
	}
	c.kept = true
	l.parked--
	l.kept = append(l.kept, c)
	l.keptBytes += c.result.Body.Size()
	for len(l.kept) > maxKept || l.keptBytes > maxKeptBytes && len(l.kept) > 1 {
		l.forget(l.kept[0])
	}
}

func (l *Calls) forget(c *call) {
	if l.calls[c.id] == nil {
		return
	}
	delete(l.calls, c.id)
	c.expiry.Stop()
	if !c.kept {
		l.parked--
		return
	}
	c.kept = false // a request that found it just now may hold it again
	i := slices.Index(l.kept, c)
	l.kept = slices.Delete(l.kept, i, i+1)
	l.keptBytes -= c.result.Body.Size()
}
