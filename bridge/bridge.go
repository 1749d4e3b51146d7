// Package bridge turns MCP servers into typed gRPC services with a REST facade, and
// lets MCP hosts reach them.
//
// [New] starts the servers of a [Config]. Then either [Bridge.Serve] runs the bridge on two
// listeners, as the mcp-grpc command does, or [Bridge.Register] and [Bridge.Handler] mount it
// on servers of your own.
package bridge

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/inbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/sso"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/inprocess"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/mcpserver"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/cluster"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/idempotency"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/limits"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/router"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/sessions"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/telemetry"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/access"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/lock"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/policy"
)

// Config describes a bridge. [config.Load] reads one from a file.
type Config = config.Config

// Option changes how [New] sets up a bridge.
type Option func(*Bridge)

// WithLogger sends the bridge's log to log, as it is. The default writes to standard error
// as [config.Log] says, blanks out the config's secrets, and drops lines that would have to
// wait. Calls do wait for log, so its handler should not block.
func WithLogger(log *slog.Logger) Option { return func(b *Bridge) { b.log = log } }

// Bridge is a running bridge. Its methods are safe for concurrent use.
type Bridge struct {
	log       *slog.Logger
	logOutput *telemetry.Batcher
	config    atomic.Pointer[Config]
	secrets   atomic.Pointer[[]string]

	auth      *inbound.Authenticator
	telemetry *telemetry.Telemetry
	limits    *limits.Limits
	cluster   *cluster.Cluster // nil without a cluster key
	sessions  *sessions.Table
	keyed     *idempotency.Calls
	router    *router.Router
	servers   *upstream.Servers
	lock      lock.Current
	tokens    login.Stores
	signIn    *login.Site
	users     *sso.Server
	chains
	fronts

	interceptors []Interceptor
	// mounted are the servers of WithServer, and inProcess the same once they run.
	mounted   map[string]func(grpc.ServiceRegistrar)
	inProcess map[string]*inprocess.Server

	reloading sync.Mutex
	// addresses are where Serve listens.
	addresses []net.Addr
	draining  atomic.Bool
	// serving ends when the bridge starts to drain.
	serving context.Context
	drain   context.CancelCauseFunc
	// forceStop ends when the drain is to be cut short.
	forceStop context.Context
	force     context.CancelFunc
	stop      sync.Once
}

// New checks a config and starts its servers, without waiting for them: see [Bridge.Ready].
// A server that fails is reported by ListServers and the log, and is not an error here.
func New(cfg Config, opts ...Option) (_ *Bridge, err error) {
	b := new(Bridge)
	for _, opt := range opts {
		opt(b)
	}
	if cfg, err = b.validate(cfg); err != nil {
		return nil, err
	}
	locked, err := readLock(cfg)
	if err != nil {
		return nil, err
	}
	cfg, warnings := policy.FailClosed(cfg)
	cfg = b.adopt(cfg)
	b.logOutput = telemetry.NewBatcher(os.Stderr, func(dropped int64) {
		b.log.Error("log lines were dropped, since standard error did not take them", "dropped", dropped)
	})
	if b.log == nil {
		b.log = telemetry.NewLogger(b.logOutput, cfg.Log, func() []string { return *b.secrets.Load() })
	}
	b.serving, b.drain = context.WithCancelCause(context.Background())
	b.forceStop, b.force = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			b.release(context.Background())
		}
	}()
	b.users = &sso.Server{Log: b.log}
	if b.auth, err = inbound.New(cfg, b.users, b.log); err != nil {
		return nil, err
	}
	b.telemetry = telemetry.New(cfg, b.log)
	if b.limits, err = limits.New(cfg.Limits, cfg.Cluster.Redis, b.log); err != nil {
		return nil, err
	}

	b.telemetry.WatchSecrets(func() []string { return *b.secrets.Load() })
	if b.keyed, err = idempotency.New(b.config.Load, b.log); err != nil {
		return nil, err
	}

	b.warn(warnings)
	b.warn(access.Warnings(cfg))
	sealer := seal.New(cfg.Cluster.Keys, cfg.Cluster.Advertise)
	if len(cfg.Cluster.Keys) > 0 {
		if b.cluster, err = cluster.New(b.serving, cfg, sealer, b.log); err != nil {
			return nil, err
		}
	}
	inForce := func() config.Limits { return b.config.Load().Limits }
	if err = b.startSignIn(cfg, sealer); err != nil {
		return nil, err
	}
	b.router = router.New()
	b.startMounted(cfg.Limits.MaxMessageBytes)
	b.lock.Set(locked, b.log)
	b.servers = upstream.New(cfg, &b.lock, upstream.Program{Interceptor: joinInterceptors(b.interceptors), Servers: b.inProcess, Secrets: func() []string { return *b.secrets.Load() }, Tokens: b.tokens, Site: b.signIn}, inForce, b.limits.Budget(), b.limits.Table(), b.setServers, sealer, b.log)
	b.sessions = sessions.New(sessions.Options{
		Sealer: sealer, Limits: inForce, KeepsState: b.servers.KeepsState, Log: b.log,
		Store: b.tokens.Shared(), SharedStore: b.cluster != nil && cfg.Cluster.Redis != "",
	})
	if b.cluster != nil {
		b.sessions.Address, b.cluster.Sessions = cfg.Cluster.Advertise, b.sessions
	}
	b.telemetry.WatchServers(b.servers.Stats)
	b.telemetry.WatchLoad(b.limits.Table().Len, b.limits.Streams)
	b.telemetry.WatchLog(b.logOutput)
	b.buildChains(sealer)

	b.mcp = mcpserver.New(mcpserver.Options{
		Handler: b.forHosts, Admit: b.auth.Admit, Sealer: sealer, Sessions: b.sessions,
		MaxMessageBytes: cfg.Limits.MaxMessageBytes, Budget: b.limits.Budget(), Calls: b.limits.Table(), Draining: b.serving,
	})
	b.buildFronts(cfg)
	return b, nil
}

func (b *Bridge) setServers(servers []core.Server, sees func(*core.Caller, string) bool) {
	b.telemetry.SetServers(servers)
	b.router.Set(servers, sees)
}

// adopt makes a config the one in force, and returns it with its defaults.
func (b *Bridge) adopt(cfg Config) Config {
	secrets := cfg.Secrets()
	if before := b.secrets.Load(); before != nil { // a server that is still finishing may print one
		secrets = append(secrets, *before...)
		slices.Sort(secrets)
		secrets = slices.Compact(secrets)
		slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	}
	b.secrets.Store(&secrets)
	cfg = cfg.WithDefaults()
	b.config.Store(&cfg)
	return cfg
}

// Ready is closed once each server has started or failed. A slow server holds it back for
// at most five seconds if another is ready.
func (b *Bridge) Ready() <-chan struct{} { return b.servers.Ready() }

// Logger returns the bridge's log.
func (b *Bridge) Logger() *slog.Logger { return b.log }

// ServeStdio serves all servers as one MCP server to the host that writes to in and reads
// from out, as the anonymous principal. It returns when ctx ends, or when in has ended and
// the calls in progress have finished.
func (b *Bridge) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	return b.mcp.ServeStdio(ctx, in, out)
}

// Version returns the version of mcp-grpc in this program, or "dev".
func Version() string { return version.String() }

// ProtocolVersions returns the MCP revisions that the bridge speaks, newest first.
func ProtocolVersions() []string { return slices.Clone(mcp.Revisions) }
