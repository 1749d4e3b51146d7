package compatible_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// balancer sends calls to its replicas in turn.
type balancer struct {
	mu       sync.RWMutex
	replicas []bridge
	turn     atomic.Int64
}

// replace waits for the calls in progress, as a balancer does that takes a replica out.
func (l *balancer) replace(i int, with bridge) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replicas[i] = with
}

// callWithKey reports whether the call of a key gave that key's outcome.
func (l *balancer) callWithKey(t *testing.T, n int64) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	b, key := l.replicas[l.turn.Add(1)%int64(len(l.replicas))], fmt.Sprintf("call-%d.", n)
	resp, err := b.Do(t.Context(), "POST", modern+"/tools/echo:call", `{"arguments": {"tag": "`+key+`"}}`, authorized([]string{"Idempotency-Key", key})...)
	if err != nil {
		t.Error(err)
		return false
	}
	defer resp.Body.Close()
	if text, _ := io.ReadAll(resp.Body); resp.StatusCode != 200 || !strings.Contains(string(text), key) {
		t.Errorf("%s: %s %s", key, resp.Status, text)
		return false
	}
	return true
}

// TestARollout replaces three replicas one by one, and then rolls back, while a caller sends each call twice.
func TestARollout(t *testing.T) {
	released, p, i := releasedBinary(t), startProvider(t), install(t, "valkey")
	first, h := i.use(released)
	l := &balancer{replicas: []bridge{first, i.serve(released), i.serve(released)}}

	var calls atomic.Int64
	var stopped atomic.Bool
	var caller sync.WaitGroup
	stop := func() {
		stopped.Store(true)
		caller.Wait()
	}
	defer stop()
	caller.Go(func() {
		for n := int64(0); !stopped.Load() && l.callWithKey(t, n) && l.callWithKey(t, n/2); n++ {
			calls.Add(1)
		}
	})

	age := "first"
	for _, binary := range []string{harness.Binary(t), released} {
		for n, old := range slices.Clone(l.replicas) {
			answer := old.ask(modern)
			fresh := i.serve(binary)
			l.replace(n, fresh)
			check(t, old.Cmd.Process.Signal(os.Interrupt))
			fresh.expect(200, "Ada", "POST", modern+"/tools/ask:call", answer)
			before := calls.Load()
			harness.Until(t, "each replica has had calls", func() bool { return calls.Load() > before+6 || t.Failed() })
			fresh.expectAll(h, age)
			if age == "first" { // so the older replicas must read tokens that this one has renewed
				p.expired.Store(true)
				age = "renewed"
				fresh.expectAll(h, age)
			}
			for _, b := range l.replicas {
				b.expectAll(h, age)
			}
			old.awaitExit()
		}
	}
	stop()
	for n := range calls.Load() {
		l.callWithKey(t, n)
	}
	if runs := int64(len(i.journal.Lines("run echo"))); runs != calls.Load() {
		t.Errorf("%d calls ran %d times", calls.Load(), runs)
	}
}
