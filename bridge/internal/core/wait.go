package core

import (
	"context"
	"time"
)

// Sleep waits for d, or returns why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return Ended(ctx)
	}
}

// Backoff spaces out the tries to keep a stream open: 100 ms at first, doubling up to 5 s.
// Its zero value is at the start.
type Backoff struct{ pause time.Duration }

// Wait pauses before the next try, or returns why ctx ended first.
func (b *Backoff) Wait(ctx context.Context) error {
	b.pause = min(max(2*b.pause, 100*time.Millisecond), 5*time.Second)
	return Sleep(ctx, b.pause)
}

// Reset goes back to the start, after a try that went well.
func (b *Backoff) Reset() { b.pause = 0 }

// WithLifetime returns a context that ends with ctx, and also with life, for life's cause.
func WithLifetime(ctx, life context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(life, func() { cancel(context.Cause(life)) })
	return ctx, func(cause error) {
		stop()
		cancel(cause)
	}
}
