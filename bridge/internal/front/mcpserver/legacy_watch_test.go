package mcpserver

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func TestAPromisedSubscriptionOutlastsAFailureThatMayPass(t *testing.T) {
	for _, reason := range []core.Reason{core.ServerUnavailable, core.ServerDied, core.DeadlineExceeded} {
		var tries atomic.Int64
		server := core.HandlerFunc(func(context.Context, *core.Request) (core.Result, error) {
			if tries.Add(1) == 1 {
				return core.Result{}, core.Errorf(reason, "for now")
			}
			return core.Result{}, core.Errorf(core.ResourceNotFound, "for good")
		})
		c := &legacyClient{session: &session{h: server}, life: t.Context(), subscriptions: map[string]context.CancelFunc{}}
		outcome, _, err := c.startSubscription(target{caller: new(core.Caller)}, "test://a", true)
		if err != nil {
			t.Fatal(err)
		}
		if err := <-outcome; !core.Is(err, core.ResourceNotFound) {
			t.Errorf("%s ended it: %v", reason, err)
		}
		c.workers.Wait()
	}
}
