package bridge

import (
	"maps"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/userapi"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
)

// startSignIn sets up the pages at which people sign in, to the bridge and to its servers.
func (b *Bridge) startSignIn(cfg Config, sealer *seal.Sealer) (err error) {
	if b.tokens, err = login.OpenStores(cfg); err != nil {
		return err
	}
	b.signIn = &login.Site{
		Sealer: sealer, Principal: b.auth.Principal, Company: b.users, Log: b.log,
		Auth:     func() config.Auth { return b.config.Load().Auth },
		Accounts: func(server string) *login.Accounts { return b.servers.Accounts(server) },
	}
	b.users.Store, b.users.Site, b.users.Servers = b.tokens.Shared(), b.signIn, b.serverNames
	b.users.Rules = func() []config.Rule { return b.config.Load().Rules }
	b.users.Update(cfg.Auth)
	return nil
}

func (b *Bridge) serverNames() []string { return slices.Sorted(maps.Keys(b.config.Load().Servers)) }

func (b *Bridge) userService() *userapi.Service {
	isAdmin := func(c *core.Caller) bool {
		// Only a rule for every server matches the name "".
		withheld := func(server string) bool { return !b.servers.Administers(c, server) }
		return !slices.ContainsFunc(append(b.serverNames(), ""), withheld)
	}
	return &userapi.Service{Users: b.users, Admit: b.auth.Admit, IsAdmin: isAdmin, Log: b.log}
}
