package sessions

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
)

func TestNobodyEndsTheSessionOfAPrincipalWhoHoldsLess(t *testing.T) {
	limits := config.Config{Limits: config.Limits{MaxSessions: 3}}.WithDefaults().Limits
	table := New(Options{
		Limits:     func() config.Limits { return limits },
		KeepsState: func(*core.Session) bool { return false },
		Log:        slog.New(slog.DiscardHandler),
	})
	defer table.Close()
	open := func(principal string, gone, fits bool) *session {
		t.Helper()
		s := table.newSession(&core.Request{Caller: &core.Caller{Principal: principal}})
		s.id, s.Gone = s.listed.ID, func() bool { return gone }
		if err := table.add(s); (err == nil) != fits {
			t.Fatalf("a session of %s: %v", principal, err)
		}
		return s
	}
	modest := open("modest", true, true)
	open("greedy", false, true)
	open("greedy", false, true)
	open("greedy", false, false)
	if modest.Life.Err() != nil {
		t.Error("a principal who holds more has ended the session")
	}
	open("new", false, true)
	if modest.Life.Err() == nil {
		t.Error("the session was kept from a principal who holds nothing")
	}
}

func TestOtherReplicasFindASessionForAsLongAsItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys, limits := []string{"the cluster's key"}, config.Config{}.WithDefaults().Limits
		table := New(Options{Sealer: seal.New(keys, "a"), Limits: func() config.Limits { return limits }, Log: slog.New(slog.DiscardHandler)})
		defer table.Close()
		created, _ := table.Wrap(nil).Handle(t.Context(), &core.Request{Method: mcp.CreateSession, Caller: new(core.Caller)})
		time.Sleep(400 * 24 * time.Hour) // of the bubble's clock
		if _, owner, err := seal.New(keys, "b").Open(seal.Session, "", created.Body.Get("sessionId").Text()); owner != "a" {
			t.Errorf("its owner is %q: %v", owner, err)
		}
	})
}

func TestRefusedRequestsDoNotEachSearchTheTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := config.Config{Limits: config.Limits{MaxSessions: 1}}.WithDefaults().Limits
		table := New(Options{Limits: func() config.Limits { return limits }, Log: slog.New(slog.DiscardHandler)})
		defer table.Close()
		searches := 0
		open := func() {
			s := table.newSession(&core.Request{Caller: new(core.Caller)})
			s.id, s.Gone = s.listed.ID, func() bool {
				searches++
				time.Sleep(time.Millisecond) // as in a large table
				return false
			}
			_ = table.add(s) // all but the first are refused
		}
		for range 100 {
			open()
		}
		time.Sleep(10 * time.Millisecond)
		if open(); searches != 2 {
			t.Errorf("%d searches", searches)
		}
	})
}
