// Package cluster passes a request to the replica that holds its session, parked call or
// task. There is no membership: the only addresses known are those that come out of sealed
// tokens.
//
// Each forwarded request has one stream of an internal gRPC service, which a [pipe]
// authenticates and encrypts. A waist request travels as such, and an HTTP request of a
// legacy MCP client is tunnelled.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/seal"
)

// Service is the name of the internal gRPC service, which is no part of the contract.
const Service = "mcpgrpc.internal.Cluster1"

// The service's methods.
const (
	methodForward = "Forward"
	methodTunnel  = "Tunnel"
)

// Cluster is one replica's side of forwarding. It is safe for concurrent use.
type Cluster struct {
	sealer          *seal.Sealer
	address         string
	maxMessageBytes int
	draining        context.Context
	patience        time.Duration
	peers           *peers
	log             *slog.Logger
	complain        rate.Sometimes
}

// New returns the Cluster of a config that has its defaults and a cluster key. Draining ends
// when the replica's streams should.
func New(draining context.Context, cfg config.Config, sealer *seal.Sealer, log *slog.Logger) (*Cluster, error) {
	creds := insecure.NewCredentials()
	if cfg.TLS.CertFile != "" {
		tls, err := outbound.TLS(cfg.Cluster.TLS)
		if err != nil {
			return nil, fmt.Errorf("cluster: %w", err)
		}
		creds = credentials.NewTLS(tls)
	}
	return &Cluster{
		sealer: sealer, address: cfg.Cluster.Advertise, maxMessageBytes: cfg.Limits.MaxMessageBytes,
		draining: draining, patience: greetingTimeout, peers: newPeers(creds),
		log: log, complain: rate.Sometimes{Interval: time.Second},
	}, nil
}

// Register adds the service through which other replicas reach this one. Their requests go to
// local, and their tunnelled HTTP requests to routes; neither may forward them again.
func (c *Cluster) Register(s grpc.ServiceRegistrar, local core.Handler, routes http.Handler) {
	method := func(name string, serve func(context.Context, *pipe) error) grpc.StreamDesc {
		return grpc.StreamDesc{StreamName: name, ServerStreams: true, ClientStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
			p, err := c.accept(stream)
			if err != nil {
				return err
			}
			return serve(stream.Context(), p)
		}}
	}
	s.RegisterService(&grpc.ServiceDesc{ServiceName: Service, Streams: []grpc.StreamDesc{
		method(methodForward, func(ctx context.Context, p *pipe) error { return serveForwarded(ctx, p, local) }),
		method(methodTunnel, func(ctx context.Context, p *pipe) error { return c.serveTunnelled(ctx, p, routes) }),
	}}, nil)
}

// Await waits until no request is being forwarded from here, or ctx ends.
func (c *Cluster) Await(ctx context.Context) { c.peers.await(ctx) }

// Close ends the connections to other replicas, and the requests on them.
func (c *Cluster) Close() { c.peers.close() }

// failure says why a request got no outcome from its owner. The address is for the log alone.
func (c *Cluster) failure(ctx context.Context, owner, what string, cause error) *core.Error {
	if deadline, has := ctx.Deadline(); has && !time.Now().Before(deadline) {
		<-ctx.Done() // gRPC may notice a moment before the context does
	}
	if ctx.Err() != nil {
		return core.Ended(ctx)
	}
	if own, ok := cause.(*core.Error); ok { //nolint:errorlint // only one that this package made
		return own
	}
	if status.Code(cause) == codes.DeadlineExceeded {
		return core.AsError(context.DeadlineExceeded)
	}
	if c.peers.isClosed() {
		return core.Errorf(core.ServerDied, "the bridge stopped during the call")
	}
	c.complain.Do(func() { c.log.Warn("a request could not be forwarded", "replica", owner, "error", cause) })
	return core.Errorf(core.OwnerGone, "the replica that held the %s is gone or cannot be reached; start again", what)
}
