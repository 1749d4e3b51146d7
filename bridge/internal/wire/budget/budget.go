// Package budget counts the bytes of large messages against limits.maxBufferedBytes, from
// before they are read until they are written.
//
// A request is refused when other requests leave it no room, since it has not run. A reply
// is not: the bridge stops reading from its server until there is room, and cuts off the
// callers that keep the room by not reading or not sending. A principal has a fair share of the
// requests and of the replies. If it does not read those, it loses the ones past its share.
package budget

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
)

// Small is the size up to which a message is not counted, and so never waits.
const Small = 64 << 10

// maxWait bounds a caller's wait for room.
const maxWait = time.Minute

// Budget is one replica's count. It is safe for concurrent use.
type Budget struct {
	// Warn, if set, is told of each caller that is refused unread or cut off, which no
	// middleware sees. Set it before the first use.
	Warn func(*core.Error)

	maxMessage atomic.Int64

	mu    sync.Mutex
	limit int
	// used is all that is counted. Of that, requests are callers' messages and replies are
	// whole results, of which sending have been let through to a front. Queued are
	// notifications that wait for their readers.
	used, replies             int
	requests, sending, queued fair.Shares
	// notReading has, for a principal that has stalled on a reply, until when that counts against it.
	notReading map[string]time.Time
	// overLimit is the one reader that may pass the limit, by one message. Without it, requests
	// that fill the budget would wait for replies that cannot be read.
	overLimit *Hold

	waiters int
	freed   chan struct{} // closed when bytes are released; nil if nobody waits
	refused time.Time
}

// New returns a budget of limit bytes, for messages of at most maxMessage.
func New(limit, maxMessage int) *Budget {
	b := &Budget{notReading: map[string]time.Time{}}
	b.Set(limit, maxMessage)
	return b
}

// Set changes the bounds. What is held still counts.
func (b *Budget) Set(limit, maxMessage int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.maxMessage.Store(int64(maxMessage))
	b.wake()
}

// MaxMessage returns the size of the largest message.
func (b *Budget) MaxMessage() int { return int(b.maxMessage.Load()) }

// Used returns the bytes that are counted now.
func (b *Budget) Used() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

func (b *Budget) warn(err *core.Error) {
	if b.Warn != nil {
		b.Warn(err)
	}
}

func (b *Budget) wake() {
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

// await returns when ready, or with an error when ctx ends. The caller holds the lock.
func (b *Budget) await(ctx context.Context, ready func() bool) error {
	b.waiters++
	defer func() { b.waiters-- }()
	for !ready() {
		if ctx.Err() != nil {
			return core.Ended(ctx)
		}
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
	return nil
}

// awaitBriefly is await for at most [maxWait].
func (b *Budget) awaitBriefly(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, b.full())
	defer cancel()
	return b.await(ctx, ready)
}

func (b *Budget) full() *core.Error {
	err := core.Errorf(core.TooManyCalls, "large messages in progress leave no room for this one in %d bytes (limits.maxBufferedBytes)", b.limit)
	err.RetryAfter = time.Second
	return err
}
