package limits

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// BeginPart is [Limits.Begin] for one of the many requests that serve a stream. Its reply counts
// against the memory budget until it returns, and not for as long as the stream lasts.
func (l *Limits) BeginPart(next core.Handler) core.Handler {
	begin := l.Begin(next)
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		hold := l.budget.Child(ctx)
		defer hold.Release()
		return begin.Handle(hold, req)
	})
}
