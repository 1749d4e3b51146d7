package telemetry

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// batchDelay is how long a line waits for others.
	batchDelay = 5 * time.Millisecond
	// maxPendingBytes bounds the lines that wait. As much again may be on its way out.
	maxPendingBytes = 4 << 20
	// keptBytes is the largest buffer that is used again.
	keptBytes = 256 << 10
	// flushTimeout bounds the wait for an output that takes nothing.
	flushTimeout = time.Second
)

// Batcher writes log lines in the background, so that nothing waits for the log's reader, and
// joins them into few writes: one system call for each audit line would cost about as much as
// the rest of the bridge's work on a small call. Lines that find no room are dropped.
type Batcher struct {
	w      io.Writer
	report func(dropped int64)
	timer  *time.Timer

	mu             sync.Mutex
	pending, spare []byte
	// idle is closed when all is written. It is nil unless the timer is set or running.
	idle              chan struct{}
	dropped, reported int64
}

// NewBatcher returns a Batcher that writes to w. When w takes lines again after some were
// dropped, it calls report, which may write to the Batcher.
func NewBatcher(w io.Writer, report func(dropped int64)) *Batcher {
	b := &Batcher{w: w, report: report}
	b.timer = time.AfterFunc(time.Hour, b.writeBatch)
	b.timer.Stop()
	return b
}

// Write takes one line, and never blocks.
func (b *Batcher) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pending)+len(line) > maxPendingBytes {
		b.dropped++
	} else {
		b.pending = append(b.pending, line...)
	}
	if b.idle == nil {
		b.idle = make(chan struct{})
		b.timer.Reset(batchDelay)
	}
	return len(line), nil
}

func (b *Batcher) writeBatch() {
	b.mu.Lock()
	batch := b.pending
	b.pending, b.spare = b.spare, nil
	b.mu.Unlock()

	n, err := b.w.Write(batch)

	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.dropped += int64(bytes.Count(batch[n:], []byte("\n")))
	} else if dropped := b.dropped - b.reported; dropped > 0 && len(b.pending) < maxPendingBytes/2 { // the report needs room too
		b.reported = b.dropped
		b.mu.Unlock()
		b.report(dropped)
		b.mu.Lock()
	}
	if cap(batch) <= keptBytes {
		b.spare = batch[:0]
	}
	if len(b.pending) > 0 {
		b.timer.Reset(batchDelay)
		return
	}
	close(b.idle)
	b.idle = nil
}

// Dropped returns how many lines have been dropped.
func (b *Batcher) Dropped() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.dropped
}

// Flush waits until all lines are written, for at most a second.
func (b *Batcher) Flush() {
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(flushTimeout):
		}
	}
}
