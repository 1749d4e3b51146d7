package core

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Bounds of what waits for one slow reader. One notification may be larger.
const (
	MaxQueued = 1024
	// MaxQueuedEvents is MaxQueued for a stream of events, which come in bursts.
	MaxQueuedEvents = 16 << 10
	MaxQueuedBytes  = 16 << 20
)

// countingStep is the unit in which a backlog counts against its budget. It rounds down, so a
// reader that keeps up takes no shared lock, and always has room for small notifications.
const countingStep = 64 << 10

// QueueBudget bounds all backlogs together, and shares that bound among principals.
type QueueBudget interface {
	// Queue counts n more bytes if they fit, and reports whether they did. A negative n gives back.
	Queue(principal string, n int) bool
	// Crowded reports whether a principal's streams should wait for their readers, while there is still room.
	Crowded(principal string) bool
}

// Backlog is the notifications that wait for one reader. It has a goroutine only while it is
// not empty, so an idle stream costs none.
type Backlog struct {
	send    func(Notification) error
	most    int
	fail    context.CancelCauseFunc
	drained sync.WaitGroup
	// sent is signalled after each send, for a paced request.
	sent chan struct{}

	mu      sync.Mutex
	waiting []Notification
	// bytes is the size of those that wait. Sending is that of the one being sent, and reserved of those announced.
	bytes, sending, reserved int
	// budget has counted that many bytes for the principal.
	budget    QueueBudget
	principal string
	counted   int
	// lostLogs is how many logs were dropped since the reader was last told, the last of them lostFrom's.
	lostLogs int
	lostFrom string
	draining bool
	closed   bool
}

// CountIn makes the backlog count against a principal's share of a budget, unless it does already.
func (b *Backlog) CountIn(budget QueueBudget, principal string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.budget == nil {
		b.budget, b.principal = budget, principal
	}
}

// recount brings the budget up to date, and reports false if it has no room.
func (b *Backlog) recount() bool {
	size := (b.bytes + b.sending + b.reserved) / countingStep * countingStep
	if size == b.counted || b.budget == nil {
		return true
	}
	fits := b.budget.Queue(b.principal, size-b.counted)
	if fits {
		b.counted = size
	}
	return fits
}

// Reserve reports whether the budget has room for notifications of that size in all. If so, the caller
// must send them next. They are taken whatever the bounds of one backlog, since they are in memory anyway.
func (b *Backlog) Reserve(size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return true // they will be dropped
	}
	b.reserved += size
	fits := b.recount()
	if !fits {
		b.reserved -= size
	}
	return fits
}

func (b *Backlog) push(n Notification) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	size := n.Params.Size()
	b.waiting = append(b.waiting, n)
	b.bytes += size
	if b.reserved >= size {
		b.reserved -= size
	} else {
		b.trim()
	}
	if !b.draining {
		b.draining = true
		b.drained.Go(b.drain)
	}
}

// trim drops progress and logs until the rest is within the bounds, or else ends the request.
func (b *Backlog) trim() {
	for {
		tooLong := len(b.waiting) > b.most || b.bytes > MaxQueuedBytes && len(b.waiting) > 1
		if !tooLong && b.recount() {
			return
		}
		i := slices.IndexFunc(b.waiting, func(n Notification) bool { return n.Method == mcp.NoteProgress || n.Method == mcp.NoteLog })
		switch {
		case i < 0 && tooLong:
			b.stop(Errorf(SlowReader, "the caller fell %d notifications behind; open the stream again", len(b.waiting)))
			return
		case i < 0:
			b.stop(ErrNoQueueRoom)
			return
		}
		if n := b.remove(i); n.Method == mcp.NoteLog {
			b.lostLogs, b.lostFrom = b.lostLogs+1, n.Server
		}
	}
}

// ErrNoQueueRoom ends a stream whose next notification does not fit the [QueueBudget].
var ErrNoQueueRoom = Errorf(SlowReader, "unread notifications leave no room for more of this caller's (limits.maxBufferedBytes); open the stream again")

func (b *Backlog) remove(i int) Notification {
	n := b.waiting[i]
	b.bytes -= n.Params.Size()
	if i == 0 {
		b.waiting[0] = Notification{}
		b.waiting = b.waiting[1:]
	} else {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	}
	return n
}

func (b *Backlog) stop(cause error) {
	b.closed, b.waiting, b.lostLogs = true, nil, 0
	b.bytes, b.reserved = 0, 0
	b.recount()
	b.fail(cause)
}

// finish waits until all that was pushed has been sent.
func (b *Backlog) finish() {
	b.mu.Lock()
	b.closed, b.reserved = true, 0
	b.recount()
	b.mu.Unlock()
	b.drained.Wait()
}

func (b *Backlog) drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) > 0 || b.lostLogs > 0 {
		var n Notification
		if b.lostLogs > 0 {
			n, b.lostLogs = lostLogs(b.lostFrom, b.lostLogs), 0
		} else {
			n = b.remove(0)
			b.sending = n.Params.Size()
		}
		b.mu.Unlock()
		err := b.sendOne(n)
		b.mu.Lock()
		b.sending = 0
		b.recount()
		if err != nil {
			b.stop(Errorf(Cancelled, "the caller's stream ended: %v", err))
		}
		select {
		case b.sent <- struct{}{}:
		default:
		}
	}
	b.waiting, b.draining = nil, false
}

func (b *Backlog) sendOne(n Notification) (err error) {
	defer Recover(slog.Default(), &err)
	return b.send(n)
}

func lostLogs(server string, count int) Notification {
	return Notification{Server: server, Method: mcp.NoteLog, Params: rawjson.Object{
		rawjson.M("level", rawjson.String("warning")),
		rawjson.M("logger", rawjson.String("mcp-grpc")),
		rawjson.M("data", rawjson.String(fmt.Sprintf("%d log messages were dropped because the caller read too slowly", count))),
	}}
}

// exceeds reports whether more than one part in so many of either bound is used. While the budget is
// crowded, the bound is what does not count against it.
func (b *Backlog) exceeds(parts int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) > b.most/parts || b.bytes > MaxQueuedBytes/parts {
		return true
	}
	return b.budget != nil && b.bytes+b.sending > countingStep/parts && b.budget.Crowded(b.principal)
}

// Full reports whether a paced handler should stop. Half of each bound is left for it to do so.
func (b *Backlog) Full() bool { return b.exceeds(2) }

// AwaitRoom waits until the reader of a paced request has nearly caught up. A reader that takes nothing
// for as long as patience is ended with [SlowReader], and what waited for it is dropped.
func (b *Backlog) AwaitRoom(ctx context.Context, patience time.Duration) error {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for b.exceeds(8) {
		select {
		case <-b.sent:
			timer.Reset(patience)
		case <-ctx.Done():
			return Ended(ctx)
		case <-timer.C:
			slow := Errorf(SlowReader, "the caller fell behind and read nothing for %v; open the stream again from its cursor", patience)
			b.mu.Lock()
			b.stop(slow)
			b.mu.Unlock()
			return slow
		}
	}
	return nil
}
