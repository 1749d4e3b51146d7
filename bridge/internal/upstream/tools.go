package upstream

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

// toolNames implements [core.ToolNames].
type toolNames struct {
	set    *Servers
	server *server
	chain  core.Handler
	// ownNames has the server's own name under each that an override gives.
	ownNames            map[string]string
	perCaller, hasRules bool
}

func (set *Servers) toolNames(s *server, cfg config.Config) toolNames {
	return toolNames{
		set: set, server: s, chain: s.chain, ownNames: pattern.ScopeOf(s.name, s.config).Renamed,
		perCaller: outbound.PerCaller(s.config), hasRules: len(cfg.Rules) > 0,
	}
}

func (n toolNames) HasListed(tool string) bool {
	if own, renamed := n.ownNames[tool]; renamed {
		tool = own
	}
	return n.server.catalog.HasListed(tool)
}

func (n toolNames) ReadTools(ctx context.Context) {
	if n.perCaller { // the bridge has no credentials of its own there
		return
	}
	list := &core.Request{Caller: &core.Caller{Operator: true}, Server: n.server.name, Method: mcp.ListTools}
	list.Internal = true
	_, _ = n.chain.Handle(ctx, list) // the catalog keeps the names
}

func (n toolNames) ShowsTools(c *core.Caller) bool {
	return !n.hasRules && !n.perCaller || n.set.Administers(c, n.server.name)
}
