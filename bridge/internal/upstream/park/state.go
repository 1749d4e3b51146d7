package park

import (
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// Bounds for one server.
const (
	// maxRunning bounds the calls that are attached or parked, and also those that are finished.
	maxRunning   = 10_000
	maxCollected = 4096
	// maxOutcomeBytes bounds the results of finished and collected calls. One always fits.
	maxOutcomeBytes = 64 << 20
)

// state is where a call stands. It only moves down this list, and may skip steps.
type state int

const (
	// attached: its first request is still waiting, so the caller has no token.
	attached state = iota
	// parked: it runs, and the caller has a request state or a task id.
	parked
	// finished: it has ended, and the caller has yet to come for the outcome.
	finished
	// collected: the outcome has been delivered, and is kept for a request that is sent twice.
	collected
	// forgotten: no token leads to it.
	forgotten
)

// moveTo puts c in a later state, and keeps the bounds. The caller holds the table's lock.
func (c *call) moveTo(next state) {
	if next <= c.state {
		return
	}
	l := c.table
	l.in[c.state].Remove(c.place)
	l.outcomeBytes -= c.bytes
	if c.state, c.bytes = next, 0; next == forgotten {
		if delete(l.calls, c.id); c.expiry != nil {
			c.expiry.Stop()
		}
		return
	}
	l.calls[c.id], c.place = c, l.in[next].PushBack(c)
	if next != parked {
		c.bytes = c.result.Body.Size()
		l.outcomeBytes += c.bytes
		l.trim(c)
	}
}

// trim makes room for the newest outcome: first by forgetting collected ones, then by dropping the
// oldest results that nobody has come for. Their callers are told so.
func (l *Calls) trim(newest *call) {
	oldest := func(s state) *call { return l.in[s].Front().Value.(*call) }
	for l.in[collected].Len() > maxCollected || l.outcomeBytes > maxOutcomeBytes && l.in[collected].Len() > 0 && oldest(collected) != newest {
		oldest(collected).moveTo(forgotten)
	}
	if l.in[finished].Len() > maxRunning {
		oldest(finished).moveTo(forgotten)
	}
	for e := l.in[finished].Front(); e != nil && l.outcomeBytes > maxOutcomeBytes; e = e.Next() {
		if c := e.Value.(*call); c != newest && len(c.waiters) == 0 && c.bytes > smallOutcome {
			l.outcomeBytes -= c.bytes
			c.bytes, c.result, c.err = 0, core.Result{}, errDropped
		}
	}
}

// smallOutcome is a size at which dropping a result would free no more than its error takes.
const smallOutcome = 256

var errDropped = core.Errorf(core.ReplyTooLarge,
	"the call finished, but its result was dropped: the server's results that nobody had collected passed %d MiB", maxOutcomeBytes>>20).Ran()

// hold lets the caller leave with a token, or renews that. The call is cancelled and forgotten if
// nobody comes back within limit. The caller holds the table's lock.
func (c *call) hold(limit time.Duration) {
	if c.moveTo(parked); c.done {
		c.moveTo(finished)
	}
	c.expires = time.Now().Add(limit)
	switch {
	case c.state == forgotten:
	case c.expiry != nil:
		c.expiry.Reset(limit)
	default:
		c.expiry = time.AfterFunc(limit, func() {
			c.table.mu.Lock()
			defer c.table.mu.Unlock()
			if len(c.waiters) == 0 && !time.Now().Before(c.expires) {
				c.cancel(core.Errorf(core.RequestStateExpired, "nobody came back to the call within %s", limit))
				c.moveTo(forgotten)
			}
		})
	}
}
