package main

import (
	"context"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
)

func stdioCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stdio " + sourceUsage,
		Short:   "Serve MCP servers as one MCP server on stdio, for an editor or an agent",
		Example: "  mcp-grpc stdio --url grpcs://bridge.example.com:50051 -H \"Authorization: Bearer $KEY\"",
	}
	src := addSource(cmd)
	adjust := func(cfg *bridge.Config) error {
		eachServer(cfg, func(server *config.Server) {
			// The host is the only caller: its session has the processes, and its roots and login count.
			server.Lazy = true
			server.OwnLogin = new(true)
			if server.AllowCallerRoots == nil {
				server.AllowCallerRoots = new(len(server.Roots) == 0)
			}
		})
		return leaveCluster(cfg)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tuneGC()
		b, err := src.start(adjust)
		if err != nil {
			return err
		}
		// A host that has gone must end the stream with an error, not this process with a signal.
		_, stop := signal.NotifyContext(context.Background(), syscall.SIGPIPE)
		defer stop()
		var helpers sync.WaitGroup
		defer helpers.Wait()
		ctx, done := context.WithCancel(cmd.Context())
		watchConfig(ctx, &helpers, b, src, adjust)
		err = b.ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout())
		done()
		stopNow(b)
		return exit.IgnoreIfStopped(cmd.Context(), err)
	}
	return cmd
}

// stopNow stops a bridge that has no callers to wait for.
func stopNow(b *bridge.Bridge) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = b.Shutdown(ctx) // its error only says that the drain was cut short
}
