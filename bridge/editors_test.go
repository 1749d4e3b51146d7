package bridge_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func (h *host) pid() int {
	return integer(decode(str(h.result("tools/call", `{"name":"info"}`), "content", 0, "text")), "pid")
}

func TestEditorsShareProcessesUntilTheyCall(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, nil)
		var hosts []*host
		for i := range 40 {
			h := r.connect([]string{"http", "sse", "grpc"}[i%3], legacy, everything, "")
			contains(t, encode(h.result("tools/list", `{}`)), "for_elicitation")
			h.result("ping", `{}`)
			hosts = append(hosts, h)
		}
		shared := r.journal.Running()
		equal(t, len(shared) <= 2, true)
		pids := map[int]bool{shared[0]: true, shared[len(shared)-1]: true}
		for _, h := range hosts[:3] {
			pid := h.pid()
			equal(t, fmt.Sprint(pids[pid], h.pid() == pid), "false true")
			pids[pid] = true
		}
		hosts[0].result("tools/call", `{"name":"change","arguments":{"name":"mine","present":true,"notices":1}}`)
		harness.Until(t, "its own list has changed", func() bool { return strings.Contains(encode(hosts[0].result("tools/list", `{}`)), `"mine"`) })
		for _, h := range hosts[1:5] {
			equal(t, strings.Contains(encode(h.result("tools/list", `{}`)), `"mine"`), false)
		}
	})
}

func TestEditorsOfASharedServerAreEachAskedTheirOwnQuestion(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, func(cfg *bridge.Config, s *config.Server) {
			s.State, s.MaxSessions, s.MaxLeases, s.AskingTools, cfg.Limits.QueueTimeout = config.StateShared, 1, 2, []string{"ask"}, harness.Patience
		})
		var calls sync.WaitGroup
		for i := range 20 {
			h, tag := r.connect("http", legacy, formOnly, ""), fmt.Sprint("editor", i)
			h.answerWith(oblige)
			calls.Go(func() {
				for _, tool := range []string{"echo", "ask"} {
					if got := encode(h.request(h.ctx, "tools/call", object{"name": tool, "arguments": object{"tag": tag}})); !strings.Contains(got, tag+`\"`) {
						t.Errorf("%s, %s: %s", tag, tool, got)
					}
				}
			})
		}
		calls.Wait()
		equal(t, len(r.journal.Lines("start ")) <= 4, true)
	})
}

func TestAnEditorThatLeftKeepsNoOtherOut(t *testing.T) {
	t.Parallel()
	for name, full := range map[string]func(*bridge.Config, *config.Server){
		"maxSessions": func(cfg *bridge.Config, s *config.Server) {
			s.MaxSessions, cfg.Limits.QueueTimeout = 1, 100*time.Millisecond
		},
		"limits.maxSessions": func(cfg *bridge.Config, _ *config.Server) { cfg.Limits.MaxSessions = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startOne(t, legacy, full)
			var id string
			var next *host
			admitted := func() bool {
				if next == nil || next.sessionID == "" {
					next = r.connect("http", legacy, "", "")
				}
				return next.sessionID != "" && at(next.request(r.ctx, "tools/call", object{"name": "echo"}), "result") != nil
			}
			t.Run("the first", func(t *testing.T) { // whose end closes its connections, with no DELETE
				own := *r
				own.t = t
				h := own.connect("http", legacy, "", "")
				h.pid()
				id = h.sessionID
				equal(t, admitted(), false)
			})
			r.Log.Await(t, "a bound was reached")
			contains(t, r.Log.String(), name)
			harness.Until(t, "the next editor gets in", admitted)
			_, body := r.Fetch(t, http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}`, "Mcp-Session-Id", id)
			contains(t, body, map[string]string{"maxSessions": "SESSION_LOST", "limits.maxSessions": "SESSION_NOT_FOUND"}[name])
		})
	}
}

func TestHealthFollowsAServerThatStopsAnswering(t *testing.T) {
	t.Parallel()
	await := func(r *rig, want healthv1.HealthCheckResponse_ServingStatus) {
		probes := healthv1.NewHealthClient(r.Dial(r.t))
		harness.Until(r.t, "it is "+want.String(), func() bool {
			return must(probes.Check(r.ctx, &healthv1.HealthCheckRequest{Service: "s"}))(r.t).GetStatus() == want
		})
	}
	for _, revision := range []string{legacy, modern} {
		t.Run("stdio "+revision, func(t *testing.T) {
			t.Parallel()
			r := startOne(t, revision, func(_ *bridge.Config, s *config.Server) { s.Timeout = 2 * time.Second })
			await(r, healthv1.HealthCheckResponse_SERVING)
			r.patient().say("deafen", "")
			r.fail("echo", "", "DEADLINE_EXCEEDED")
			r.Log.Await(t, "has stopped answering")
			r.journal.Await(t, "start ", 2)
			await(r, healthv1.HealthCheckResponse_SERVING)
			r.patient().fail("echo", "", "SESSION_LOST")
			equal(t, r.patient().say("echo", ""), "{}")
		})
		t.Run("http "+revision, func(t *testing.T) {
			t.Parallel()
			far := startOne(t, modern, nil)
			r := start(t, harness.One(config.Server{URL: far.HTTP + "/mcp", Protocol: revision}))
			equal(t, r.say("echo", ""), "{}")
			far.Stop()
			_, err := r.tools.CallTool(r.ctx, request("echo", "", ""))
			equal(t, err != nil, true)
			await(r, healthv1.HealthCheckResponse_NOT_SERVING)
		})
	}
}
