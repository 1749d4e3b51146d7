package bridge_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

// comeBack returns an editor on another bridge, once it has opened its stream there.
func (h *host) comeBack(r *rig) *host {
	back := &host{rig: r, sessionID: h.sessionID, notes: make(chan any, 64)}
	stream := must(r.Do(r.ctx, http.MethodGet, "/mcp", "", "Mcp-Session-Id", h.sessionID, "Accept", "text/event-stream"))(r.t)
	back.workers.Go(func() { back.readLines(stream.Body, "data:") })
	r.t.Cleanup(func() { _ = stream.Body.Close(); back.workers.Wait() })
	return back
}

func TestAfterARestartAnEditorIsToldOnlyOfToolsThatChanged(t *testing.T) {
	t.Parallel()
	for _, servers := range []int{1, 2} {
		for name, test := range map[string]struct {
			rules []config.Rule
			want  int
		}{
			"the same tools": {nil, 0},
			"one tool less":  {[]config.Rule{{}, {Deny: true, Tools: []string{"echo"}}}, 1},
		} {
			t.Run(fmt.Sprint(servers, " servers, ", name), func(t *testing.T) {
				t.Parallel()
				cfg := manyServers(t, servers, config.StateNone)
				r := start(t, cfg)
				<-r.Ready()
				h := r.connect("http", legacy, "", "")
				h.result("tools/list", `{}`)
				r.Stop()

				cfg.Rules = test.rules
				r = start(t, cfg)
				<-r.Ready()
				equal(t, h.comeBack(r).noticesOfTools(), test.want)
			})
		}
	}
}

// The first call moves the editor's subscription from a shared process to its own.
func TestAnEditorsFirstCallChangesNoTools(t *testing.T) {
	t.Parallel()
	r := start(t, manyServers(t, 1, config.StateNone))
	<-r.Ready()
	h := r.connect("http", legacy, "", "")
	h.result("tools/list", `{}`)
	h.result("tools/call", `{"name":"echo"}`)
	equal(t, h.noticesOfTools(), 0)
}

// Some servers send the notice whenever a process of theirs starts.
func TestAnEditorIsSparedItsOneServersIdleNotice(t *testing.T) {
	t.Parallel()
	cfg := manyServers(t, 1, config.StateShared)
	r := start(t, cfg)
	<-r.Ready()
	h := r.connect("http", legacy, "", "")
	h.result("tools/call", `{"name":"change","arguments":{"name":"absent","notices":2}}`)
	cfg.Rules = []config.Rule{{}, {Deny: true, Prompts: []string{"greet"}}}
	equal(t, r.Reload(cfg), nil)
	equal(t, h.noticesOfTools(), 0)

	h.result("tools/call", `{"name":"change","arguments":{"name":"added","present":true,"notices":1}}`)
	h.awaitNote(toolsChanged)
}
