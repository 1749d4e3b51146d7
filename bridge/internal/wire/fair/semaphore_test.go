package fair_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
)

// Each letter is a principal.
func TestWhoGetsAFreePlace(t *testing.T) {
	for name, c := range map[string]struct{ hold, wait, release, want string }{
		"those that hold the same take turns": {"a", "aaabbc", "aabcab", "abcaba"},
		"the one that holds least is first":   {"aaaaaaaa", "aabbb", "abbaa", "bbbaa"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := fair.Semaphore{NoReserve: true}
			s.Resize(len(c.hold))
			for principal := range strings.SplitSeq(c.hold, "") {
				if !s.TryAcquire(principal) {
					t.Fatalf("%s: one alone does not get every place", name)
				}
			}
			granted := make(chan string)
			for principal := range strings.SplitSeq(c.wait, "") {
				go func() {
					if s.Acquire(t.Context(), principal) {
						granted <- principal
					}
				}()
				synctest.Wait()
			}
			got := ""
			for principal := range strings.SplitSeq(c.release, "") {
				s.Release(principal)
				got += <-granted
			}
			if got != c.want {
				t.Errorf("%s: the places went to %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestASemaphoreCanShrinkAndGrowWhileItIsHeld(t *testing.T) {
	s := fair.Semaphore{NoReserve: true}
	free := func() (n int) {
		for n < 10 && s.TryAcquire("other") {
			n++
		}
		for range n {
			s.Release("other")
		}
		return n
	}
	s.Resize(3)
	for range 3 {
		s.TryAcquire("holder")
	}
	for _, step := range []struct{ size, leave, free int }{{4, 0, 1}, {1, 0, 0}, {1 << 30, 0, 10}, {1, 2, 0}, {2, 0, 1}, {1, 1, 1}} {
		s.Resize(step.size)
		for range step.leave {
			s.Release("holder")
		}
		if got := free(); got != step.free {
			t.Errorf("%+v: %d are free", step, got)
		}
	}
}

func TestAFreePlaceCostsNoAllocation(t *testing.T) {
	s := fair.Semaphore{NoReserve: true}
	s.Resize(1)
	ctx := t.Context()
	if got := testing.AllocsPerRun(100, func() { s.Acquire(ctx, "a"); s.Release("a") }); got != 0 {
		t.Errorf("%v allocations", got)
	}
}
