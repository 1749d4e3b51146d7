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

// Backoff returns the pause after a number of earlier failures in a row: 100 ms at first, and
// doubling up to limit.
func Backoff(failures int, limit time.Duration) time.Duration {
	return min(100*time.Millisecond<<min(failures, 20), limit)
}

// Retries spaces out the tries to keep a stream open, by at most 5 s. Its zero value is at the start.
type Retries struct{ failures int }

// Wait pauses before the next try, or returns why ctx ended first.
func (r *Retries) Wait(ctx context.Context) error {
	r.failures++
	return Sleep(ctx, Backoff(r.failures-1, 5*time.Second))
}

// Reset goes back to the start, after a try that went well.
func (r *Retries) Reset() { r.failures = 0 }

// WithLifetime returns a context that ends with ctx, and also with life, for life's cause.
func WithLifetime(ctx, life context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(life, func() { cancel(context.Cause(life)) })
	return ctx, func(cause error) {
		stop()
		cancel(cause)
	}
}
