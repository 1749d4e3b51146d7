package hooks

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// ledger is a budget with room for everything.
type ledger struct {
	mu    sync.Mutex
	bytes map[string]int
}

func (*ledger) Crowded(string) bool { return false }

func (l *ledger) Queue(principal string, n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes[principal] += n
	return true
}

func (l *ledger) of(principal string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes[principal]
}

func TestWhatWaitsForAReviewCountsAgainstItsCaller(t *testing.T) {
	const count, size = 4, 1 << 20
	budget := &ledger{bytes: map[string]int{}}
	layer := New("s", config.Server{}, nil, &Services{Queues: budget}, slog.New(slog.DiscardHandler))
	sent := make(chan struct{})
	server := core.HandlerFunc(func(_ context.Context, req *core.Request) (core.Result, error) {
		defer close(sent)
		for range count {
			req.Send(mcp.NoteLog, rawjson.Object{rawjson.M("data", rawjson.String(strings.Repeat(".", size)))})
		}
		if got := budget.of("ann"); got < count*size {
			t.Errorf("%d bytes are counted while they wait", got)
		}
		return core.Result{}, nil
	})
	slow := func(_ context.Context, _ string, content rawjson.Value) (rawjson.Value, error) {
		<-sent
		return content, nil
	}
	// A detached call has a listener, and no reader's backlog.
	req := &core.Request{Caller: &core.Caller{Principal: "ann"}, Method: mcp.CallTool}
	req.Notify = func(core.Notification) {}
	if _, err := layer.reviewed(server, slow).Handle(t.Context(), req); err != nil {
		t.Fatal(err)
	}
	if got := budget.of("ann"); got != 0 {
		t.Errorf("%d bytes are counted afterwards", got)
	}
}
