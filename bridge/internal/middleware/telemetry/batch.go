package telemetry

import (
	"io"
	"sync"
	"time"
)

// A line waits at most batchDelay, and at most batchBytes wait.
const (
	batchDelay = 5 * time.Millisecond
	batchBytes = 32 << 10
)

// Batcher joins log lines into few writes. One system call for each audit line would cost
// about as much as the rest of the bridge's work on a small call.
type Batcher struct {
	w io.Writer

	mu      sync.Mutex
	pending []byte
	timer   *time.Timer
	closed  bool
}

// NewBatcher returns a Batcher that writes to w.
func NewBatcher(w io.Writer) *Batcher {
	b := &Batcher{w: w}
	b.timer = time.AfterFunc(time.Hour, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.flush()
	})
	b.timer.Stop()
	return b
}

func (b *Batcher) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	first := len(b.pending) == 0
	switch b.pending = append(b.pending, line...); {
	case b.closed || len(b.pending) >= batchBytes:
		b.flush()
	case first:
		b.timer.Reset(batchDelay)
	}
	return len(line), nil
}

// Close writes what is waiting. Later lines are written at once.
func (b *Batcher) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.timer.Stop()
	b.flush()
}

func (b *Batcher) flush() {
	if len(b.pending) > 0 {
		_, _ = b.w.Write(b.pending) // there is nowhere to report that the log is broken
		b.pending = b.pending[:0]
	}
}
