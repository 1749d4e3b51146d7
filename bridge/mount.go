package bridge

import (
	"fmt"
	"maps"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/inprocess"
)

// WithServer adds a server that runs in this process, with no listener. Register adds its
// implementations of the services of mcpgrpc.v1: ListTools and CallTool are enough. Package server
// has helpers for writing them.
//
// The config's Servers may have an entry of that name, with neither Command nor URL, for settings
// such as ConfirmTools and Timeout.
func WithServer(name string, register func(grpc.ServiceRegistrar)) Option {
	return func(b *Bridge) {
		if b.mounted == nil {
			b.mounted = map[string]func(grpc.ServiceRegistrar){}
		}
		b.mounted[name] = register
	}
}

// validate returns a config with an entry for each server of [WithServer], and checks it.
func (b *Bridge) validate(cfg Config) (Config, error) {
	if b.mounted != nil {
		servers := map[string]config.Server{}
		maps.Copy(servers, cfg.Servers)
		cfg.Servers = servers
	}
	for name := range b.mounted {
		entry := cfg.Servers[name]
		if entry.Command != "" || entry.URL != "" {
			return cfg, fmt.Errorf("server %q is in the config and is also given to WithServer", name)
		}
		entry.URL = inprocess.URL
		cfg.Servers[name] = entry
	}
	return cfg, cfg.Validate()
}

func (b *Bridge) startMounted(maxMessageBytes int) {
	b.inProcess = map[string]*inprocess.Server{}
	for name, register := range b.mounted {
		b.inProcess[name] = inprocess.Start(register, maxMessageBytes, b.log.With("server", name))
	}
}
