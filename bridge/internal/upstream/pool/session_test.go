package pool

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// host is a legacy host's session.
type host struct {
	*core.Session
	gone atomic.Bool
}

func (r *rig) host() *host {
	h := new(host)
	h.Session = &core.Session{Life: r.t.Context(), Concurrent: true, Renew: true, Kind: core.HostSession, Gone: h.gone.Load}
	return h
}

func (h *host) call(tool string) *core.Request { return toolCall(tool, none, h.Session) }
func (h *host) list() *core.Request            { return h.call("").Sibling(mcp.ListTools) }

func TestAHostConnectsWithItsFirstCall(t *testing.T) {
	test(t, legacyStdio, config.Server{}, func(r *rig) {
		h := r.host()
		var notices atomic.Int64
		watch := h.call("").Sibling(mcp.WatchSession)
		watch.Notify = func(n core.Notification) {
			if n.Method == mcp.NoteAcknowledged {
				notices.Add(1)
			}
		}
		r.begin(watch)
		r.runsOn(h.list(), 1) // which all hosts with its capabilities share
		r.runsOn(r.host().list(), 1)
		r.wantOpen(0, 2)
		if r.runsOn(h.call("echo"), 2); notices.Load() != 2 {
			r.t.Errorf("%d connections acknowledged its watch", notices.Load())
		}
		r.runsOn(h.list(), 2)
		r.runsOn(r.host().call("echo"), 3)

		r.fails(h.call("die"), core.ServerDied)
		r.wantOpen(time.Minute, 3) // its watch starts no process
		r.runsOn(h.list(), 1)
	})
}

func TestWhoGivesUpAConnection(t *testing.T) {
	test(t, legacyStdio, config.Server{MaxSessions: 3}, func(r *rig) {
		service, idle, leaving := &core.Session{Life: r.t.Context()}, r.host(), r.host()
		r.runsOn(toolCall("echo", none, service), 1)
		r.runsOn(idle.call("echo"), 2)
		r.runsOn(leaving.call("echo"), 3)
		if e := r.fails(r.host().call("echo"), core.ServerBusy); !strings.Contains(e.Message, "maxSessions") {
			r.t.Error(e)
		}
		time.AfterFunc(5*time.Second, func() { leaving.gone.Store(true) })
		busy := r.host()
		r.runsOn(busy.call("echo"), 4)
		r.begin(busy.call("hang"))
		time.Sleep(idleHost)
		last := r.host()
		r.runsOn(last.call("echo"), 5)
		r.fails(idle.call("echo"), core.SessionLost)
		r.fails(idle.call("echo"), core.ServerBusy)
		last.gone.Store(true)
		r.runsOn(idle.call("echo"), 6)
		r.runsOn(toolCall("echo", none, service), 1)
	})
	test(t, legacyStdio, config.Server{MaxSessions: 1, State: config.StateSession}, func(r *rig) {
		h := r.host()
		r.runsOn(h.call("echo"), 1)
		h.gone.Store(true)
		if r.fails(r.host().call("echo"), core.ServerBusy); !r.States.KeepsState(h.Session) {
			r.t.Error("its state may be given up")
		}
	})
}

func TestAListThatStopsWaitingSaysForWhat(t *testing.T) {
	test(t, legacyStdio, config.Server{MaxSessions: 1}, func(r *rig) {
		r.must(r.host().call("echo"))
		ctx, cancel := context.WithTimeoutCause(r.t.Context(), time.Second, core.Errorf(core.ServerUnavailable, "starting or slow"))
		defer cancel()
		if _, err := r.Handle(ctx, toolCall("", none, &core.Session{Life: r.t.Context()}).Sibling(mcp.ListTools)); !core.Is(err, core.ServerBusy) {
			r.t.Error(err)
		}
	})
}

func TestSessionsThatNeedNoProcess(t *testing.T) {
	for name, c := range map[string]struct {
		info   backend.Info
		server config.Server
		open   int
	}{
		"state shared":     {legacyStdio, config.Server{State: config.StateShared}, 1},
		"modern remote":    {backend.Info{Traits: backend.Traits{Stateless: true}}, config.Server{URL: "http://remote.test"}, 1},
		"stateless legacy": {backend.Info{Traits: backend.Traits{Stateless: true, Legacy: true}}, config.Server{URL: "http://remote.test"}, 6},
	} {
		t.Run(name, func(t *testing.T) {
			c.server.MaxSessions = 1
			test(t, c.info, c.server, func(r *rig) {
				for range 5 {
					r.must(r.host().call("echo"))
				}
				r.wantOpen(0, c.open)
			})
		})
	}
}

func TestOnlyAskingToolsTakeALease(t *testing.T) {
	test(t, legacyStdio, config.Server{State: config.StateShared, AskingTools: []string{"ask*"}, MaxLeases: 1}, func(r *rig) {
		for range 24 {
			slow := toolCall("hang", askable, nil)
			slow.LogLevel = "info"
			r.begin(slow)
		}
		r.wantOpen(0, 2)
		if got := r.must(toolCall("asks", askable, nil)).JSON(); string(got) != `{"conn":2,"mayAsk":true}` {
			r.t.Errorf("got %s", got)
		}
	})
}

func TestHostsOfManyKindsCanAllListAndWatch(t *testing.T) {
	test(t, legacyStdio, config.Server{}, func(r *rig) {
		for i := range 3 * maxSharedProcesses {
			list := r.host().list()
			list.Capabilities = mcp.ParseCapabilities(rawjson.Value(fmt.Sprintf(`{"experimental":{"kind%d":{}}}`, i)))
			r.begin(list.Sibling(mcp.WatchSession))
			if n, _ := r.must(list).Get("conn").Int(); r.conns[n].opts.Capabilities.Key != list.Capabilities.Key {
				r.t.Errorf("host %d got the list for %s", i, r.conns[n].opts.Capabilities.Key)
			}
		}
		r.wantOpen(0, maxSharedProcesses)
	})
}

func TestEachRequestOfAModernHostHasItsOwnCapabilities(t *testing.T) {
	test(t, legacyStdio, config.Server{}, func(r *rig) {
		told := func(req *core.Request) bool {
			n, _ := r.must(req).Get("conn").Int()
			return r.conns[n].opts.Capabilities.Form
		}
		for _, first := range []string{mcp.Discover, mcp.CallTool} {
			session := &core.Session{Life: r.t.Context(), Renew: true}
			r.must(toolCall("", none, session).Sibling(first))
			if !told(toolCall("ask", askable, session)) {
				r.t.Errorf("after %s with none, the server was not told of the capabilities", first)
			}
		}
	})
}
