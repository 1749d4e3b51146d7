package park

import (
	"context"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// timed gives a request the default timeout, unless it has a deadline. For a caller that
// answers in place the clock stands still while a question is open, and starts afresh
// after it, as it does for one that comes back with a token.
func (l *Calls) timed(ctx context.Context, req *core.Request) (context.Context, func()) {
	if _, has := ctx.Deadline(); has {
		return ctx, func() {}
	}
	ask := req.Ask
	if ask == nil {
		return context.WithTimeoutCause(ctx, l.timeout, l.timedOut)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	clock := time.AfterFunc(l.timeout, func() { cancel(l.timedOut) })
	var mu sync.Mutex
	open := 0
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		if open += change; open == 0 && ctx.Err() == nil {
			clock.Reset(l.timeout)
		} else {
			clock.Stop()
		}
	}
	req.Ask = func(asking context.Context, question rawjson.Value) (rawjson.Value, error) {
		count(+1)
		defer count(-1)
		unanswered := time.AfterFunc(l.limits.AnswerTimeout, func() {
			cancel(core.Errorf(core.DeadlineExceeded, "a question went unanswered for %s (limits.answerTimeout)", l.limits.AnswerTimeout))
		})
		defer unanswered.Stop()
		return ask(asking, question)
	}
	return ctx, func() { cancel(nil); clock.Stop() }
}
