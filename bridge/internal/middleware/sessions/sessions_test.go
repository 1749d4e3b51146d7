package sessions

import (
	"log/slog"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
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
