package bridge

import (
	"reflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/inbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/access"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/policy"
)

// Reload puts another config in force. Servers whose entries are unchanged keep running;
// the others finish their calls and are replaced. The lock file is read again. After an error
// nothing has changed. A config that takes away the last credential, or AllowAnonymous, admits nobody.
//
// Addresses, log, tracing, cluster settings and the message limit hold until a restart, and
// a change to them is logged.
func (b *Bridge) Reload(cfg Config) error {
	cfg, err := b.validate(cfg)
	if err != nil {
		return err
	}
	locked, err := readLock(cfg)
	if err != nil {
		return err
	}
	cfg, warnings := policy.FailClosed(cfg)
	b.reloading.Lock()
	defer b.reloading.Unlock()
	before := b.config.Load()
	cfg = inbound.KeepClosed(*before, cfg)
	after := cfg.WithDefaults()
	if err := b.checkAddresses(after); err != nil {
		return err
	}
	if err := b.auth.Update(after); err != nil {
		return err
	}
	for _, fixed := range []struct {
		key           string
		before, after any
	}{
		{"grpc", before.GRPC, after.GRPC},
		{"http", before.HTTP, after.HTTP},
		{"stateDir", before.StateDir, after.StateDir},
		{"toolSearch", before.ToolSearch, after.ToolSearch},
		{"log", before.Log, after.Log},
		{"tracing", before.Tracing, after.Tracing},
		{"cluster", before.Cluster, after.Cluster},
		{"limits.maxMessageBytes", before.Limits.MaxMessageBytes, after.Limits.MaxMessageBytes},
	} {
		if !reflect.DeepEqual(fixed.before, fixed.after) {
			b.log.Warn("this setting takes full effect only after a restart", "key", fixed.key)
		}
	}
	cfg = b.adopt(cfg)
	b.warn(warnings)
	b.warn(access.Warnings(cfg))
	b.users.Update(cfg.Auth)
	b.limits.Update(cfg.Limits)
	b.lock.Set(locked, b.log)
	b.servers.Apply(cfg)
	return nil
}
