package pool

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func TestACallDoesNotWaitForAllOfAnotherPrincipals(t *testing.T) {
	// With no concurrency, the tool takes turns because it writes.
	for _, concurrency := range []int{0, 1} {
		test(t, legacyStdio, config.Server{Concurrency: concurrency}, func(r *rig) {
			var greedy sync.WaitGroup
			defer greedy.Wait()
			for range 20 {
				greedy.Go(func() { r.must(by("greedy", toolCall("1s", none, nil))) })
			}
			synctest.Wait()
			began := time.Now()
			r.must(by("ordinary", toolCall("1s", none, nil)))
			if took := time.Since(began); took > 3*time.Second {
				t.Errorf("concurrency %d: the call took %s", concurrency, took)
			}
		})
	}
}

func TestOnePrincipalGetsAllOfConcurrency(t *testing.T) {
	const concurrency = 20
	test(t, legacyStdio, config.Server{Concurrency: concurrency}, func(r *rig) {
		for range concurrency - 1 {
			defer r.begin(by("ada", toolCall("hang", none, nil)))()
		}
		last := func() error {
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
			defer cancel()
			_, err := r.Handle(ctx, by("ada", toolCall("echo", none, nil)))
			return err
		}
		if err := last(); err != nil {
			t.Errorf("within the bound: %v", err)
		}
		defer r.begin(by("ada", toolCall("hang", none, nil)))()
		if err := last(); !core.Is(err, core.DeadlineExceeded) {
			t.Errorf("past the bound: %v", err)
		}
	})
}

func TestNobodyTakesTheProcessOfAPrincipalWhoHoldsLess(t *testing.T) {
	test(t, legacyStdio, config.Server{MaxSessions: 3}, func(r *rig) {
		inSession := func(principal string, gone bool) *core.Request {
			session := &core.Session{Life: r.t.Context(), Kind: core.HostSession, Principal: principal, Gone: func() bool { return gone }}
			return by(principal, toolCall("echo", none, session))
		}
		modest := inSession("modest", true)
		r.runsOn(modest, 1)
		r.runsOn(inSession("greedy", false), 2)
		r.runsOn(inSession("greedy", false), 3)
		r.fails(inSession("greedy", false), core.ServerBusy)
		r.runsOn(modest, 1)

		r.runsOn(inSession("new", false), 4)
		r.fails(modest, core.SessionLost)
	})
}
