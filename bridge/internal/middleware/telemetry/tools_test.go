package telemetry

import (
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// endlessList has every tool whose name begins with "listed".
type endlessList struct{}

func (endlessList) HasListed(tool string) bool   { return strings.HasPrefix(tool, "listed") }
func (endlessList) ReadTools(context.Context)    {}
func (endlessList) ShowsTools(*core.Caller) bool { return true }

func withEndlessList(t testing.TB) *Telemetry {
	telemetry := open(t, config.Config{}, io.Discard)
	telemetry.SetServers([]core.Server{{Name: "demo", ToolNames: endlessList{}}})
	return telemetry
}

func (t *Telemetry) page() string {
	page := httptest.NewRecorder()
	t.Handler().ServeHTTP(page, scrapeOf("key:prometheus"))
	return page.Body.String()
}

func wantLines(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(page, "\nmcp_grpc_tool_"+line+"\n") {
			t.Errorf("no %s", line)
		}
	}
}

func TestAToolsOutcomesAndTimes(t *testing.T) {
	telemetry := withEndlessList(t)
	for outcome, took := range map[string]time.Duration{"ok": time.Second, "tool_error": 2 * time.Second, "server_died": time.Hour, "task": 0} {
		telemetry.tools.count(&ended{server: "demo", name: "listed", outcome: outcome, took: took})
	}
	for _, name := range []string{"invented", other, "listed\xff", "listed" + strings.Repeat("x", maxNameBytes)} {
		telemetry.tools.count(&ended{server: "demo", name: name, outcome: "ok"})
	}
	wantLines(t, telemetry.page(),
		`calls_total{outcome="ok",server="demo",tool="listed"} 1`,
		`calls_total{outcome="tool_error",server="demo",tool="listed"} 1`,
		`calls_total{outcome="error",server="demo",tool="listed"} 1`,
		`calls_total{outcome="task",server="demo",tool="listed"} 1`,
		`calls_total{outcome="ok",server="demo",tool="(other)"} 4`,
		`call_duration_seconds_bucket{server="demo",tool="listed",le="1"} 2`,
		`call_duration_seconds_bucket{server="demo",tool="listed",le="300"} 3`,
		`call_duration_seconds_count{server="demo",tool="listed"} 4`,
		`call_duration_seconds_sum{server="demo",tool="listed"} 3603`)

	telemetry.SetServers([]core.Server{{Name: "demo", ToolNames: endlessList{}}})
	wantLines(t, telemetry.page(), `calls_total{outcome="ok",server="demo",tool="listed"} 1`)
	telemetry.SetServers(nil)
	if strings.Contains(telemetry.page(), "mcp_grpc_tool_") {
		t.Error("a server that is gone has series")
	}
}

func TestAnEndlessListHasBoundedSeries(t *testing.T) {
	telemetry := withEndlessList(t)
	count := func(name string) { telemetry.tools.count(&ended{server: "demo", name: name, outcome: "ok"}) }
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := range maxTools {
				count(fmt.Sprint("listed", caller, "-", i))
			}
			telemetry.page()
		})
	}
	callers.Wait()
	page := telemetry.page()
	wantLines(t, page, fmt.Sprint(`calls_total{outcome="ok",server="demo",tool="(other)"} `, 3*maxTools))
	if n := strings.Count(page, "\nmcp_grpc_tool_call_duration_seconds_count"); n != maxTools+1 {
		t.Errorf("%d tools have series", n)
	}

	s := (*telemetry.tools.servers.Load())["demo"]
	var busy string
	for busy = range *s.byName.Load() {
		break
	}
	count(busy)
	s.dropIdle(time.Now().Add(maxToolIdle))
	count("listed later")
	page = telemetry.page()
	wantLines(t, page, `calls_total{outcome="ok",server="demo",tool="listed later"} 1`, `calls_total{outcome="ok",server="demo",tool="`+busy+`"} 2`)
	if n := strings.Count(page, "\nmcp_grpc_tool_call_duration_seconds_count"); n != 3 {
		t.Errorf("%d tools have series after an hour", n)
	}
}

func TestCountingAToolAllocatesNothing(t *testing.T) {
	telemetry := withEndlessList(t)
	for _, name := range []string{"listed", "invented"} {
		e := &ended{server: "demo", name: name, outcome: "ok"}
		if n := testing.AllocsPerRun(100, func() { telemetry.tools.count(e) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkCountingATool(b *testing.B) {
	telemetry := withEndlessList(b)
	e := &ended{server: "demo", name: "listed", outcome: "ok"}
	for b.Loop() {
		telemetry.tools.count(e)
	}
}
