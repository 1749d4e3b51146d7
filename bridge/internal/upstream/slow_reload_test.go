package upstream_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/lock"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
)

func TestAnEditedServerServesUntilItsSuccessorIsPublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		excluding := func(tools ...string) config.Config {
			server := config.Server{Command: "no-such-program", Lazy: true, ExcludeTools: tools}
			return config.Config{Servers: map[string]config.Server{"s": server}, StateDir: dir}.WithDefaults()
		}
		cfg := excluding()
		limits := func() config.Limits { return cfg.Limits }
		memory, log := budget.New(1<<20, 1<<20), slog.New(slog.DiscardHandler)
		var routes []core.Server
		ended := make(chan error, 1)
		slowly := func(servers []core.Server, _ func(*core.Caller, string) bool) {
			time.Sleep(time.Second) // of the bubble's clock
			if routes = servers; len(ended) > 0 {
				t.Errorf("a watch of the published server has ended: %v", <-ended)
			}
		}
		program := upstream.Program{Secrets: func() []string { return nil }}
		set := upstream.New(cfg, new(lock.Current), program, limits, memory, call.NewTable(limits, memory, log), slowly, seal.New(nil, ""), log)
		defer set.Close()

		req := &core.Request{Caller: new(core.Caller), Server: "s", Method: mcp.FollowTools}
		req.Notify = func(core.Notification) {}
		old := routes[0].Handler
		go func() {
			_, err := old.Handle(t.Context(), req)
			ended <- err
		}()
		synctest.Wait()
		set.Apply(excluding("echo"))
	})
}
