package policy_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/policy"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// A reload that adds the first rules may come after a stream has taken the chain that has none.
func TestAStreamThatBeginsDuringAReloadMeetsTheNewRules(t *testing.T) {
	var current policy.Current
	current.Store(policy.New(config.Config{Rules: []config.Rule{{Tools: []string{"echo"}}}}, nil, slog.Default()))
	server := core.HandlerFunc(func(_ context.Context, req *core.Request) (core.Result, error) {
		req.Send(mcp.NoteEvent, nil)
		return core.Result{}, nil
	})
	var told []string
	req := &core.Request{Caller: new(core.Caller), Server: "s", Method: mcp.StreamEvents}
	req.Params = rawjson.Object{rawjson.M("name", rawjson.String("tick"))}
	req.Notify = func(n core.Notification) { told = append(told, n.Method) }
	if _, err := current.Recheck(server).Handle(t.Context(), req); err != nil || !slices.Equal(told, []string{mcp.NoteEventsTerminated}) {
		t.Errorf("got %v and %v", told, err)
	}
}
