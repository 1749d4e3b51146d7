package sessions

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

func TestALargeRecordCountsAgainstItsPrincipalsShare(t *testing.T) {
	limits := config.Config{Limits: config.Limits{MaxSessions: 11}}.WithDefaults().Limits
	records := store.InDirectory(t.TempDir())
	defer records.Close()
	table := New(Options{Limits: func() config.Limits { return limits }, Store: records, Log: slog.New(slog.DiscardHandler)})
	defer table.Close()
	s := table.newSession(&core.Request{Caller: &core.Caller{Principal: "greedy"}})
	s.id = s.listed.ID
	if err := table.add(s); err != nil {
		t.Fatal(err)
	}
	keep := func(units int, stored bool, held int) {
		t.Helper()
		table.Keep(t.Context(), s.id, func() rawjson.Value { return rawjson.String(strings.Repeat("x", units*sizeUnit)) })
		r, _, err := table.read(t.Context(), s.id)
		if err != nil || (r != nil) != stored || table.shares.Held("greedy") != held {
			t.Errorf("with %d units: stored %t, %d held, %v", units, r != nil, table.shares.Held("greedy"), err)
		}
	}
	keep(9, true, 10)
	keep(10, false, 10)
	keep(1, true, 10)
	err := table.End(s.listed.ID, "the test is over")
	if used := table.shares.Used(); used != 0 || err != nil {
		t.Errorf("%d places are held by no session; %v", used, err)
	}
}
