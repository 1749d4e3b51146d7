//go:build linux

package soak

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

// explained are the reasons that the faults of this run can account for.
var explained = []string{
	"SERVER_DIED", "SERVER_UNAVAILABLE", "SERVER_BUSY", "DEADLINE_EXCEEDED", "SESSION_LOST", "REQUEST_STATE_EXPIRED",
}

// ledger holds every call, and every breach of a promise.
type ledger struct {
	mu     sync.Mutex
	calls  []*call
	faults map[string][]string
	caused map[string]int
}

func newLedger() *ledger { return &ledger{faults: map[string][]string{}, caused: map[string]int{}} }

func (l *ledger) newCall(f *front, s *server, tool string) *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	tag := fmt.Sprintf("call-%08d", len(l.calls))
	c := &call{front: f, server: s, tool: tool, tag: tag, arguments: object{"tag": tag}}
	l.calls = append(l.calls, c)
	return c
}

func (l *ledger) fault(kind, example string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults[kind] = append(l.faults[kind], example)
}

// breach says which promise a call's ending broke, given how often its tool ran.
func (c *call) breach(runs int) string {
	var failed *failure
	switch {
	case runs > 1:
		return "a tool ran twice"
	case c.err == nil && runs == 0:
		return "a result came from no run"
	case c.err == nil, errors.Is(c.err, errVanished):
		return ""
	case !errors.As(c.err, &failed) || failed.message == "":
		return fmt.Sprintf("a call had no clear ending (%s on %s)", c.tool, c.front.name)
	// To a modern server the request with the answers is a new one, and that one may not have run.
	case !failed.mayHaveRun && runs > 0 && (!c.cameBack || c.server.revision < "2026"):
		return "an error denied a run: " + failed.reason
	case c.server.calm:
		return "a server with no faults failed a call: " + failed.reason
	case failed.reason != c.mustFail && !slices.Contains(explained, failed.reason):
		return "no fault explains the reason " + failed.reason
	}
	return ""
}

// audit holds each call against the servers' journals, and reports.
func (l *ledger) audit(t *testing.T, servers []*server, wanted int64) {
	runs := map[string]int{}
	for _, s := range servers {
		for _, line := range s.journal.Lines("run ") {
			_, tag, _ := strings.Cut(line, " ")
			runs[tag]++
		}
	}
	endings, made, results := map[string]int{}, map[string]int{}, map[string]int{}
	for _, c := range l.calls {
		if kind := c.breach(runs[c.tag]); kind != "" {
			l.fault(kind, fmt.Sprintf("%s, %s of %s on %s, ran %d times: %v", c.tag, c.tool, c.server.name, c.front.name, runs[c.tag], c.err))
		}
		made[c.front.name]++
		switch failed := new(failure); {
		case c.err == nil:
			endings["result"]++
			results[c.front.name]++
		case errors.As(c.err, &failed):
			endings[failed.reason]++
		case errors.Is(c.err, errVanished):
			endings["vanished"]++
		}
	}
	t.Logf("%d calls: %v", len(l.calls), endings)
	t.Logf("faults caused: %v", l.caused)
	for _, f := range fronts {
		t.Logf("%-20s %6d calls, %6d results", f.name, made[f.name], results[f.name])
		if 2*results[f.name] <= made[f.name] {
			t.Errorf("most calls on %s failed", f.name)
		}
	}
	if int64(len(l.calls)) < wanted || 10*endings["result"] < 8*len(l.calls) {
		t.Errorf("%d results of %d calls; want 80%% of at least %d", endings["result"], len(l.calls), wanted)
	}
	for _, kind := range slices.Sorted(maps.Keys(l.faults)) {
		examples := l.faults[kind]
		t.Errorf("%s, %d times:\n%s", kind, len(examples), strings.Join(examples[:min(3, len(examples))], "\n"))
	}
}

func TestBreachesAreSeen(t *testing.T) {
	died, calm, faulted := &failure{"SERVER_DIED", "it died", true}, &server{calm: true}, new(server)
	for i, c := range []struct {
		call
		runs int
		want string
	}{
		{call{server: calm}, 1, ""},
		{call{server: faulted, err: died}, 1, ""},
		{call{server: faulted, err: errVanished}, 2, "ran twice"},
		{call{server: faulted}, 0, "no run"},
		{call{server: calm, err: died}, 1, "no faults"},
		{call{server: faulted, err: &failure{"SERVER_UNAVAILABLE", "it is down", false}}, 1, "denied a run"},
		{call{server: faulted, err: &failure{"INTERNAL", "oops", true}}, 1, "no fault explains"},
		{call{server: faulted, err: (&call{tag: "call-00000001"}).owns("call-00000001 call-00000002")}, 1, "no clear ending"},
	} {
		c.front = fronts[0]
		if got := c.breach(c.runs); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}
