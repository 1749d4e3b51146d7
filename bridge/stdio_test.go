package bridge_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestEveryRevisionIsFoundOrPinned(t *testing.T) {
	t.Parallel()
	for _, revision := range bridge.ProtocolVersions() {
		for _, pinned := range []string{"", revision} {
			r := startOne(t, revision, func(_ *bridge.Config, s *config.Server) { s.Protocol = pinned })
			equal(t, r.say("echo", `{"a":1}`), `{"a":1}`)
			equal(t, r.server("s").GetProtocolVersion(), revision)
			if pinned != "" && pinned != modern {
				equal(t, at(r.info(), "counts", "server/discover"), nil)
			}
		}
	}
	r := startOne(t, "2025-03-26", func(_ *bridge.Config, s *config.Server) { s.Protocol = legacy })
	contains(t, r.fail("echo", "", "SERVER_UNAVAILABLE").GetMessage(), "2025-11-25 is pinned", "2025-03-26")
}

func TestSloppyServers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		revision, logged string
		flags            []string
	}{
		"prints on stdout":        {legacy, "Server listening on stdio...", []string{"-noisy"}},
		"splits characters":       {modern, "", []string{"-split"}},
		"pings with id 0":         {legacy, "", []string{"-ping"}},
		"exits on discovery":      {legacy, "", []string{"-discover", "exit"}},
		"never answers discovery": {legacy, "", []string{"-discover", "silent"}},
		"answers it with {}":      {legacy, "", []string{"-discover", "empty"}},
		"is slow and legacy":      {legacy, "", []string{"-start-delay", "2500ms"}},
		"is slow and modern":      {modern, "still starting", []string{"-start-delay", "5500ms"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startOne(t, c.revision, nil, c.flags...)
			equal(t, r.say("echo", `{"a":"é𝄞"}`), `{"a":"é𝄞"}`)
			equal(t, r.server("s").GetProtocolVersion(), c.revision)
			r.Log.Await(t, c.logged)
		})
	}
}

func TestTheEraIsRemembered(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil, "-discover", "exit")
	r.fail("die", "", "SERVER_DIED")
	r.say("echo", "")
	equal(t, len(r.journal.Lines("start")), 3) // the one that exited, the one that died, and this one
}

func TestADeathFailsOnlyTheCallsInFlight(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, nil)
		for range 3 {
			_, err := r.tools.CallTool(r.ctx, request("die", `{"text":"{\"id\":ID,\"result\":{\"cut"}`, ""))
			equal(t, status.Code(err), codes.Internal)
			equal(t, wantReason(t, err, "SERVER_DIED").GetMayHaveRun(), true)
			contains(t, err.Error(), "exit status 3")
			r.say("echo", "")
		}
		code, _ := r.Fetch(t, http.MethodPost, "/v1/servers/s/tools/die:call", "")
		equal(t, code, http.StatusBadGateway)
		equal(t, len(r.journal.Lines("run die")), 4)
		contains(t, r.Log.String(), `status="exit status 3" stderr="last words"`)
		equal(t, strings.Count(r.Log.String(), `level=WARN msg="process ended"`), 1)
		harness.Until(t, "it is restarted unasked", func() bool { return r.server("s").GetState() == pb.ServerState_SERVER_STATE_READY })
		equal(t, r.server("s").GetRestarts(), 4)
	})
}

func TestAServerThatCannotStart(t *testing.T) {
	t.Parallel()
	r := start(t, harness.One(config.Server{Command: "no-such-program"}))
	_, err := r.tools.CallTool(r.ctx, request("echo", "", ""))
	equal(t, status.Code(err), codes.Unavailable)
	equal(t, detail(err).GetMayHaveRun(), false)
	contains(t, err.Error(), `"no-such-program" was not found`)
	if runtime.GOOS != "windows" {
		windows := start(t, harness.One(config.Server{Command: "cmd", Args: []string{"/c", "npx"}}))
		_, err = windows.tools.CallTool(r.ctx, request("echo", "", ""))
		contains(t, err.Error(), `"cmd" is for Windows`)
	}
	<-r.Ready()
	code, _ := r.Fetch(t, http.MethodGet, "/readyz", "")
	equal(t, code, http.StatusOK)
	equal(t, r.server("s").GetState(), pb.ServerState_SERVER_STATE_FAILED)

	r = startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.StartTimeout = 50 * time.Millisecond }, "-start-delay", "1h")
	contains(t, r.fail("echo", "", "SERVER_UNAVAILABLE").GetMessage(), "startTimeout")
}

func TestNotReadyWhileStarting(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil, "-start-delay", "1h")
	ready, _ := r.Fetch(t, http.MethodGet, "/readyz", "")
	live, _ := r.Fetch(t, http.MethodGet, "/healthz", "")
	equal(t, []int{ready, live}, []int{503, 200})
	equal(t, r.server("s").GetState(), pb.ServerState_SERVER_STATE_STARTING)
}

func TestBadRepliesFailOnlyTheirCall(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(cfg *bridge.Config, _ *config.Server) { cfg.Limits.MaxMessageBytes = 1 << 20 })
	pid := at(r.info(), "pid")
	reply := func(text string) string { return encode(object{"text": text}) }
	contains(t, r.fail("big", `{"bytes":2000000}`, "REPLY_TOO_LARGE").GetMessage(), "maxMessageBytes")
	r.fail("reply", reply(`"result":{"content":[],"n":NaN}`), "BAD_SERVER_REPLY")
	r.fail("reply", reply(`"result":7`), "BAD_SERVER_REPLY")
	r.fail("reply", reply(`"result":{"a":`+strings.Repeat("[", 500)+strings.Repeat("]", 500)+`}`), "BAD_SERVER_REPLY")
	r.fail("echo", `{"a":`+strings.Repeat("[", 500)+strings.Repeat("]", 500)+`}`, "INVALID_REQUEST")
	_, err := r.tools.CallTool(r.ctx, request("echo", `{"a":"`+strings.Repeat("x", 2<<20)+`"}`, ""))
	equal(t, status.Code(err), codes.ResourceExhausted)
	equal(t, at(r.info(), "pid"), pid)
}

func TestTwentyMegabytes(t *testing.T) {
	t.Parallel()
	equal(t, len(startOne(t, legacy, nil).say("big", `{"bytes":20000000}`)), 20_000_000)
}

func TestDeadlinesReachTheServer(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, func(_ *bridge.Config, s *config.Server) { s.Timeout = 300 * time.Millisecond })
		<-r.Ready()
		// A call whose time runs out before it is sent leaves the server nothing to cancel.
		isCancelled := func(tag string, call func(arguments string)) {
			harness.Until(t, "a call reaches the server", func() bool {
				call(`{"tag":"` + tag + `"}`)
				return r.runs("hang "+tag) > 0
			})
			r.journal.Await(t, "cancelled", r.runs("hang"))
		}
		isCancelled("timeout", func(arguments string) {
			contains(t, r.fail("hang", arguments, "DEADLINE_EXCEEDED").GetMessage(), "300ms")
		})
		isCancelled("deadline", func(arguments string) {
			ctx, cancel := context.WithTimeout(r.ctx, time.Second)
			defer cancel()
			_, err := r.tools.CallTool(ctx, request("hang", arguments, ""))
			equal(t, status.Code(err), codes.DeadlineExceeded)
			equal(t, strings.Contains(err.Error(), "300ms"), false) // the caller's own deadline wins
		})
	})
}

func TestAServerThatStopsReadingIsReplaced(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.Timeout = 300 * time.Millisecond }).patient()
	r.say("deafen", "")
	r.fail("echo", `{"a":"`+strings.Repeat("x", 1<<20)+`"}`, "SERVER_DIED")
	r.say("echo", "")
}

func TestNoProcessOutlivesTheBridge(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) {
		s.Command, s.Args = "sh", append([]string{"-c", `"$0" "$@"; exit`, s.Command}, s.Args...)
	}, "-stubborn")
	child, grandchild := integer(r.info(), "pid"), must(strconv.Atoi(r.say("spawn", "")))(t)
	equal(t, harness.Alive(child) && harness.Alive(grandchild), true)
	r.Stop()
	harness.Until(t, "both are gone", func() bool { return !harness.Alive(child) && !harness.Alive(grandchild) })
}

func TestAChildGetsASmallEnvironment(t *testing.T) {
	t.Setenv("MCP_GRPC_API_KEY", "the-key")
	t.Setenv("CLOUD_SECRET", "hush")
	t.Setenv("MY_ASKED", "yes")
	t.Setenv("HTTPS_PROXY", "http://user:hush@127.0.0.1:1")
	env := encode(at(startOne(t, legacy, func(_ *bridge.Config, s *config.Server) {
		s.Env, s.InheritEnv = map[string]string{"OWN": "1"}, []string{"M*"}
	}).info(), "env"))
	contains(t, env, `"PATH=`, `"OWN=1"`, `"MY_ASKED=yes"`)
	equal(t, strings.Contains(env, "hush") || strings.Contains(env, "the-key"), false)
}

func TestManyCallersShareOneProcess(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, nil)
		var callers sync.WaitGroup
		for i := range 32 {
			// Each MCP client uses request id 1 and progress token 1.
			c := mcpFront("http", modern)(r, "", "")
			callers.Go(func() {
				tag := fmt.Sprint("caller", i)
				o := c.call(r.ctx, call{tool: "chatter", arguments: `{"steps":2,"tag":"` + tag + `"}`, logs: i%4 == 0})
				want := []string{tag, tag}
				if i%4 != 0 {
					want = nil
				}
				if o.text() != tag || fmt.Sprint(o.progress, o.logs) != fmt.Sprint(want, want) {
					t.Errorf("%s got %+v", tag, o)
				}
			})
		}
		callers.Wait()
		equal(t, len(r.journal.Running()), 1)
	})
}

func TestASlowReaderHoldsUpNobody(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	const steps = 20_000
	stream := must(pb.NewToolServiceClient(r.Dial(t)).CallToolStream(r.ctx, request("flood", fmt.Sprintf(`{"tag":"slow","steps":%d}`, steps), "")))(t)
	r.journal.Await(t, "chattered slow", 1)
	r.say("echo", "")
	var seen, last float64
	for {
		e := must(stream.Recv())(t)
		if e.GetResult() != nil {
			break
		}
		seen, last = seen+1, e.GetProgress().GetProgress()
	}
	equal(t, seen < steps, true)
	equal(t, last, steps)
}

func TestConcurrencyAndProcesses(t *testing.T) {
	t.Parallel()
	overlap := func(r *rig) {
		var callers sync.WaitGroup
		for range 40 {
			callers.Go(func() {
				if _, err := r.tools.CallTool(r.ctx, request("overlap", "", "")); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
	}
	r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.Concurrency = 1 })
	overlap(r)
	equal(t, integer(r.info(), "peak"), 1)

	r = startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.Processes = 2 })
	first := at(r.info(), "pid")
	must(must(r.tools.CallToolStream(r.ctx, request("hang", "", "")))(t).Recv())(t)
	harness.Until(t, "a call goes to the other process", func() bool { return at(r.info(), "pid") != first })
	equal(t, len(r.journal.Running()), 2)
}

func TestLazyAndIdleServers(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.Lazy, s.IdleTimeout = true, 100*time.Millisecond })
	<-r.Ready()
	equal(t, r.server("s").GetState(), pb.ServerState_SERVER_STATE_IDLE)
	equal(t, r.journal.Lines("start"), nil)
	for range 2 {
		contains(t, fmt.Sprint(r.toolNames("s", "")), "echo")
		harness.Until(t, "it stops", func() bool { return r.journal.Running() == nil })
	}
	equal(t, r.server("s").GetRestarts(), 0)
}

func BenchmarkCallTool(b *testing.B) {
	cfg := harness.One(harness.Demo())
	cfg.Log.Audit = "off"
	tools := pb.NewToolServiceClient(harness.Start(b, cfg).Dial(b))
	b.ReportAllocs()
	for b.Loop() {
		response := must(tools.CallTool(b.Context(), request("echo", `{"message":"hello"}`, "")))(b)
		equal(b, textOf(response.GetResult()), "hello")
	}
}
