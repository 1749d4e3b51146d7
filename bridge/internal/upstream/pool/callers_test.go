package pool

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

func by(principal string, req *core.Request) *core.Request {
	req.Caller = &core.Caller{Principal: principal}
	return req
}

func TestACallerIsToldOnceOfEachLoss(t *testing.T) {
	test(t, legacyStdio, config.Server{MaxSessions: 1, IdleTimeout: time.Hour}, func(r *rig) {
		ada, bob := by("ada", toolCall("echo", none, nil)), by("bob", toolCall("echo", askable, nil))
		told := func(req *core.Request, cause string) {
			t.Helper()
			if e := r.fails(req, core.SessionLost); e.MayHaveRun || !strings.Contains(e.Message, cause) {
				t.Errorf("want %q in %+v", cause, e)
			}
		}
		r.runsOn(ada.Sibling(mcp.ListTools), 0)
		r.runsOn(ada, 1)
		r.runsOn(ada.Sibling(mcp.ListTools), 1)
		r.fails(bob, core.ServerBusy)
		time.Sleep(59 * time.Minute) // idleness alone loses nothing
		r.runsOn(ada, 1)

		r.conns[1].Close()
		r.runsOn(ada.Sibling(mcp.ListTools), 0) // a list does not use up the news
		told(ada, "closed")
		r.runsOn(ada, 2)

		time.Sleep(idleCaller)
		r.runsOn(bob, 3)
		told(ada, "maxSessions")
		time.Sleep(time.Hour + 2*maxSweepInterval)
		told(bob, "idleTimeout")
		r.runsOn(bob, 4)
		r.fails(by("bob", toolCall("die", none, nil)), core.ServerDied) // which says it too
		r.runsOn(bob, 5)
	})
}

func TestEachCallerOfASingleProcessIsToldOfItsEnd(t *testing.T) {
	test(t, legacyStdio, config.Server{State: config.StateSingle}, func(r *rig) {
		r.runsOn(by("ada", toolCall("echo", none, nil)), 0)
		r.fails(by("bob", toolCall("die", none, nil)), core.ServerDied)
		r.fails(by("ada", toolCall("echo", none, nil)), core.SessionLost)
		for _, principal := range []string{"ada", "bob", "eve"} {
			r.runsOn(by(principal, toolCall("echo", none, nil)), 1)
		}
	})
}

func TestToolsThatWriteTakeTurnsAcrossProcesses(t *testing.T) {
	for concurrency, want := range map[int]time.Duration{0: 3 * time.Second, 8: time.Second} {
		test(t, legacyStdio, config.Server{Concurrency: concurrency}, func(r *rig) {
			began := time.Now()
			var callers sync.WaitGroup
			for _, principal := range []string{"ada", "bob", "eve"} {
				callers.Go(func() { r.must(by(principal, toolCall("1s", none, nil))) })
			}
			if callers.Wait(); time.Since(began) != want {
				t.Errorf("concurrency %d: took %s, want %s", concurrency, time.Since(began), want)
			}
		})
	}
}

func TestABoundCanChangeWithNoRestart(t *testing.T) {
	test(t, legacyStdio, config.Server{MaxSessions: 1}, func(r *rig) {
		ada, bob := by("ada", toolCall("echo", none, nil)), by("bob", toolCall("echo", none, nil))
		r.runsOn(ada, 1)
		r.fails(bob, core.ServerBusy)
		raised := *r.config()
		raised.MaxSessions = 2
		r.Update(raised)
		r.runsOn(bob, 2)
		r.runsOn(ada, 1)
	})
}

func TestCallsThatWereSentTogetherAreAllToldOfALoss(t *testing.T) {
	test(t, legacyStdio, config.Server{}, func(r *rig) {
		ada := by("ada", toolCall("echo", none, nil))
		r.runsOn(ada, 1)
		r.conns[1].Close()
		var calls sync.WaitGroup
		for i := range 3 {
			calls.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				r.fails(ada, core.SessionLost)
			})
		}
		calls.Wait()
		r.runsOn(ada, 2)
	})
}

func TestACallThatWaitedThroughACrashIsToldOfIt(t *testing.T) {
	test(t, legacyStdio, config.Server{Concurrency: 1}, func(r *rig) {
		ada := by("ada", toolCall("echo", none, nil))
		r.runsOn(ada, 1)
		var calls sync.WaitGroup
		calls.Go(func() { r.fails(by("ada", toolCall("hang", none, nil)), core.ServerDied) })
		time.Sleep(time.Second)
		calls.Go(func() { r.fails(ada, core.SessionLost) })
		time.Sleep(time.Second)
		r.conns[1].Close()
		calls.Wait()
		r.runsOn(ada, 2)
	})
}
