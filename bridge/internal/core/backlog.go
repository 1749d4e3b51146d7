package core

import (
	"context"
	"time"
)

// MaxBacklog is [MaxQueued] for a stream of events, which come in bursts.
const MaxBacklog = 16 << 10

// Backlog is what waits for the reader of a [StreamPaced]. A handler that can stop and go on
// later uses it to keep to the reader's pace.
type Backlog struct {
	queue *queue
	taken chan struct{}
}

// StreamPaced is [Stream] with up to [MaxBacklog] notifications waiting, and with [Options.Backlog] set.
func StreamPaced(ctx context.Context, h Handler, req *Request, send func(Notification) error) (Result, error) {
	b := &Backlog{taken: make(chan struct{}, 1)}
	b.queue = &queue{most: MaxBacklog, send: func(n Notification) error {
		select {
		case b.taken <- struct{}{}:
		default:
		}
		return send(n)
	}}
	own := req.Clone()
	own.Backlog = b
	return b.queue.serve(ctx, h, own, nil)
}

// exceeds reports whether more than one part in so many of either bound is used.
func (b *Backlog) exceeds(parts int) bool {
	b.queue.mu.Lock()
	defer b.queue.mu.Unlock()
	return len(b.queue.waiting) > MaxBacklog/parts || b.queue.bytes > MaxQueuedBytes/parts
}

// Full reports whether the handler should stop. Half of each bound is left for it to do so.
func (b *Backlog) Full() bool { return b.exceeds(2) }

// AwaitRoom waits until the reader has nearly caught up. A reader that takes nothing
// for as long as patience is ended with [SlowReader], and what waited for it is dropped.
func (b *Backlog) AwaitRoom(ctx context.Context, patience time.Duration) error {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for b.exceeds(8) {
		select {
		case <-b.taken:
			timer.Reset(patience)
		case <-ctx.Done():
			return Ended(ctx)
		case <-timer.C:
			slow := Errorf(SlowReader, "the caller fell behind and read nothing for %v; open the stream again from its cursor", patience)
			b.queue.mu.Lock()
			b.queue.stop(slow)
			b.queue.mu.Unlock()
			return slow
		}
	}
	return nil
}
