package bridge

import (
	"net/http"
	"runtime"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/connectapi"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/explorer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/grpcapi"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/health"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/mcpserver"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/rest"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/toolhttp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/typed"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/mcpproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/pool"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/grpcio"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/httpio"
)

// gRPC settings.
const (
	// Fixed flow-control windows spare the pings that would otherwise size them.
	streamWindow     = 1 << 20
	connectionWindow = 4 << 20
	// workersPerCore is how many goroutines, with stacks already grown, wait for calls.
	workersPerCore = 64
	// keepaliveTime is when a silent client is pinged; clients may ping every minPingInterval.
	keepaliveTime   = time.Minute
	minPingInterval = 5 * time.Second
)

type fronts struct {
	mcp    *mcpserver.Front
	typed  *typed.Front
	probes *health.Probes
	http   http.Handler
}

func (b *Bridge) buildFronts(cfg Config) {
	admit, maxBytes := b.auth.Admit, cfg.Limits.MaxMessageBytes
	b.typed = typed.New(b.chain, admit, b.refuse)
	b.probes = health.New(health.Options{
		Ready: b.isReady, Handler: b.chain, Admit: admit, Draining: b.serving.Done(),
		Names: b.serverNames,
		Server: func(name string) (usable, known bool) {
			state := b.servers.State(name)
			return !b.draining.Load() && (state == pool.Ready || state == pool.Idle), state != ""
		},
	})

	gateway := rest.New(maxBytes)
	b.userService().Register(gateway)
	grpcapi.RegisterWire(gateway, b.chain, admit)
	bounds := b.grpcBounds(false)
	rpcs := connectapi.New(b.limits.Budget(), bounds.Unknown(b.typed.Handle), b.typed.Describe)
	grpcapi.RegisterWire(bounds.Registrar(rpcs), b.chain, admit)
	b.userService().Register(bounds.Registrar(rpcs))
	b.typed.RegisterReflection(rpcs, rpcs.GetServiceInfo)
	tools, docs := toolhttp.New(b.chain, admit, maxBytes), explorer.New(b.chain, admit)
	var hosts http.Handler = b.mcp
	if b.cluster != nil {
		hosts = b.cluster.HTTP(hosts, mcpserver.StreamParameter)
	}
	mux := mcpRoutes(hosts)
	for _, pattern := range []string{"/openapi.json", "/v1/openapi.json", "/docs", "/docs/"} {
		mux.Handle(pattern, docs)
	}
	mux.Handle("GET /{$}", http.RedirectHandler("docs", http.StatusFound))
	b.signIn.Register(mux)
	b.users.Register(mux)
	mux.HandleFunc("GET /healthz", b.probes.Live)
	mux.HandleFunc("GET /readyz", b.probes.Ready)
	mux.Handle("GET /metrics", b.telemetry.Handler())
	mux.Handle("/", gateway) // for its error
	// The two REST fronts come before the mux, which would clean names such as ".." out of their paths.
	b.http = httpio.DiscardUnread(connectapi.WebText(b.auth.HTTP(b.limits.HTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/v1/servers"):
			gateway.ServeHTTP(w, r)
		case rpcerr.IsRPC(r):
			rpcs.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/tools/"):
			tools.ServeHTTP(w, r)
		case r.URL.Path == "/" && r.Method == http.MethodPost && r.URL.Query().Has(mcpserver.StreamParameter):
			// Some HTTP+SSE clients resolve the endpoint that they are told against the origin alone.
			r = r.Clone(r.Context())
			r.URL.Path, r.RequestURI = "/mcp", "/mcp?"+r.URL.RawQuery
			mux.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	})))))
}

func mcpRoutes(h http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	for _, pattern := range []string{"/mcp", "/mcp/{$}", "/mcp/{server}", "/mcp/{server}/{$}"} {
		mux.Handle(pattern, h)
	}
	return mux
}

func (b *Bridge) isReady() bool {
	select {
	case <-b.Ready():
		return !b.draining.Load()
	default:
		return false
	}
}

// Handler returns everything on the HTTP port: REST, Connect, MCP, the explorer, metrics and probes.
// It checks origins and credentials itself.
func (b *Bridge) Handler() http.Handler { return b.http }

// Register adds the bridge's services to a gRPC server. They check credentials themselves,
// and need no interceptor. Health and reflection are added unless s has them already.
//
// Create s with [Bridge.ServerOptions] to get the typed tool methods and large messages too.
func (b *Bridge) Register(s *grpc.Server) { b.register(s, false) }

func (b *Bridge) grpcBounds(ownServer bool) grpcio.Bounds {
	return grpcio.Bounds{
		Budget: b.limits.Budget(), Admit: b.auth.Authenticate, OwnServer: ownServer,
		Unmarshal: mcpproto.UnmarshalRequest, Status: rpcerr.ToStatus,
	}
}

func (b *Bridge) register(s *grpc.Server, ownServer bool) {
	existing, bounded := s.GetServiceInfo(), b.grpcBounds(ownServer).Registrar(s)
	if ownServer {
		grpcapi.RegisterWire(bounded, b.chain, b.auth.Admit)
	} else { // an interceptor may read the replies
		grpcapi.Register(bounded, b.chain, b.auth.Admit)
	}
	b.mcp.Register(bounded)
	b.userService().Register(bounded)
	if b.cluster != nil {
		b.cluster.Register(s, b.forwarded, mcpRoutes(b.mcp))
	}
	if _, has := existing[healthv1.Health_ServiceDesc.ServiceName]; !has {
		b.probes.Register(bounded, s.GetServiceInfo)
	}
	_, hasV1 := existing["grpc.reflection.v1.ServerReflection"]
	if _, hasAlpha := existing["grpc.reflection.v1alpha.ServerReflection"]; !hasV1 && !hasAlpha {
		b.typed.RegisterReflection(bounded, s.GetServiceInfo)
	}
}

// ServerOptions returns the options of the bridge's own gRPC server: the handler of the typed
// tool methods, the message limit, keepalive, tuning and, if the config has it, TLS.
func (b *Bridge) ServerOptions() []grpc.ServerOption { return b.serverOptions(false) }

func (b *Bridge) serverOptions(ownServer bool) []grpc.ServerOption {
	cfg := b.config.Load()
	opts := []grpc.ServerOption{
		grpc.UnknownServiceHandler(b.grpcBounds(ownServer).Unknown(b.typed.Handle)),
		grpc.MaxRecvMsgSize(cfg.Limits.MaxMessageBytes),
		grpc.MaxConcurrentStreams(uint32(min(cfg.Limits.MaxCalls+cfg.Limits.MaxStreams, 1<<30))),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.NumStreamWorkers(uint32(min(workersPerCore*runtime.GOMAXPROCS(0), 512))),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: keepaliveTime, MaxConnectionAge: cfg.Cluster.MaxConnectionAge}),
	}
	if tls := b.auth.TLSConfig(); tls != nil {
		opts = append(opts, grpc.Creds(credentials.NewTLS(tls)))
	}
	return opts
}
