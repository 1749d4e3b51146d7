package upstream

import (
	"context"
	"log/slog"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/grpcmcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/grpctools"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/httpmcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/mcpconn"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/stdio"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/budget"
)

func transportOf(cfg config.Server) string {
	switch {
	case cfg.URL == "":
		return "stdio"
	case strings.HasPrefix(strings.ToLower(cfg.URL), "grpc"):
		return "grpc"
	}
	return "http"
}

// dialerFor picks a server's back end.
func dialerFor(name string, cfg config.Server, memory *budget.Budget, findTool backend.FindTool, log *slog.Logger) backend.Dialer {
	if cfg.Problem != "" {
		return failedDialer(cfg.Problem)
	}
	switch transportOf(cfg) {
	case "grpc":
		newDialer := grpcmcp.NewDialer
		if len(cfg.Methods)+len(cfg.Descriptors) > 0 {
			newDialer = grpctools.NewDialer
		}
		dialer, err := newDialer(name, cfg, memory.MaxMessage(), log)
		if err != nil {
			return failedDialer(err.Error())
		}
		return dialer
	case "http":
		opener, err := httpmcp.NewOpener(name, cfg, memory, log)
		if err != nil {
			return failedDialer(err.Error())
		}
		return mcpconn.NewDialer(opener, cfg.Protocol, findTool, log)
	}
	return mcpconn.NewDialer(stdio.NewOpener(cfg, memory, log), cfg.Protocol, findTool, log)
}

// failedDialer is the dialer of a server whose config cannot be used, and says why.
type failedDialer string

func (b failedDialer) Dial(context.Context, backend.Options) (backend.Conn, error) {
	return nil, core.Errorf(core.ServerUnavailable, "%s", string(b))
}
