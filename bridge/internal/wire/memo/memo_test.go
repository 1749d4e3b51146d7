package memo_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/memo"
)

func TestTheLeastRecentlyUsedGoesPastTheBound(t *testing.T) {
	const size = 1 << 20
	c := memo.New[string, string](5 * size / 2)
	var built string
	for _, key := range []string{"a", "b", "a", "c", "a", "b", "HUGE", "HUGE", "a", "HUGE"} {
		got := c.Get(key, func() (string, int) {
			built += key + " "
			return key, len(key) * size
		})
		if got != key {
			t.Errorf("%s has the value %s", key, got)
		}
	}
	if want := "a b c b HUGE a HUGE "; built != want {
		t.Errorf("built %q, want %q", built, want)
	}
}

func TestThoseWhoAskTogetherShareABuild(t *testing.T) {
	c := memo.New[int, int64](1)
	var builds atomic.Int64
	var askers sync.WaitGroup
	get := func() {
		got := c.Get(0, func() (int64, int) {
			for range 1000 {
				runtime.Gosched()
			}
			return builds.Add(1), 0
		})
		if got != 1 {
			t.Errorf("got build %d", got)
		}
	}
	for range 8 {
		askers.Go(get)
	}
	askers.Wait()
}

func TestABuildThatPanicsIsTriedAgain(t *testing.T) {
	c := memo.New[int, int](1)
	func() {
		defer func() { _ = recover() }()
		c.Get(0, func() (int, int) { panic("a bug") })
	}()
	if got := c.Get(0, func() (int, int) { return 7, 0 }); got != 7 {
		t.Errorf("got %d", got)
	}
}
