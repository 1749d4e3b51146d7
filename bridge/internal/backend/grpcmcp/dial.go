// Package grpcmcp is the gRPC back end: another bridge, or a server written against
// the contract. It needs only the services that the remote has.
package grpcmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/version"
)

const (
	// pingAfter finds a peer that vanished under an idle watch. A gRPC server hangs
	// up on clients that ping more often than every five minutes.
	pingAfter = 6 * time.Minute
	// maxBackoff bounds the pause between two attempts to reach the remote.
	maxBackoff     = 5 * time.Second
	connectTimeout = 20 * time.Second
)

type dialer struct {
	name string
	// server is the remote's name for the server; "" is all of them as one.
	server          string
	target          string
	options         []grpc.DialOption
	credentials     *outbound.Credentials
	maxMessageBytes int
	log             *slog.Logger
}

// NewDialer returns the dialer for a server whose URL is grpc://HOST:PORT[/SERVER],
// or grpcs:// for TLS. It connects to nothing.
func NewDialer(name string, s config.Server, maxMessageBytes int, log *slog.Logger) (backend.Dialer, error) {
	u, err := url.Parse(s.URL)
	if err != nil || u.Scheme != "grpc" && u.Scheme != "grpcs" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" ||
		strings.Contains(strings.Trim(u.Path, "/"), "/") {
		return nil, errors.New("url must be grpc://HOST:PORT[/SERVER] or grpcs://HOST:PORT[/SERVER]")
	}
	if s.Proxy != "" {
		return nil, errors.New("proxy is for HTTP servers; a gRPC server is reached through HTTPS_PROXY")
	}
	if err := checkMetadata(s); err != nil {
		return nil, err
	}
	security, port := insecure.NewCredentials(), "50051"
	if u.Scheme == "grpcs" {
		tlsConfig, err := outbound.TLS(s.TLS)
		if err != nil {
			return nil, err
		}
		security, port = credentials.NewTLS(tlsConfig), "443"
	}
	d := &dialer{
		name: name, maxMessageBytes: maxMessageBytes, log: log,
		target: "dns:///" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)),
	}
	if server := strings.Trim(u.Path, "/"); server != "-" {
		d.server = server
	}
	if d.credentials, err = outbound.NewCredentials(s); err != nil {
		return nil, err
	}
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = maxBackoff/20, maxBackoff
	d.options = []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithUserAgent("mcp-grpc/" + version.String()),
		// A retry policy published in DNS could repeat a tool call.
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`),
		grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: connectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)),
	}
	return d, nil
}

var (
	metadataKey   = regexp.MustCompile(`^[\w.-]+$`)
	metadataValue = regexp.MustCompile(`^[ -~]*$`)
)

// checkMetadata refuses the headers that HTTP allows and gRPC does not.
func checkMetadata(s config.Server) error {
	for _, name := range append(slices.Sorted(maps.Keys(s.Headers)), s.ForwardHeaders...) {
		switch {
		case !metadataKey.MatchString(name), strings.HasPrefix(strings.ToLower(name), "grpc-"):
			return fmt.Errorf(`the header %q cannot be gRPC metadata, whose names have only letters, digits and "-_.", and do not start with "grpc-"`, name)
		case !metadataValue.MatchString(strings.TrimSpace(s.Headers[name])):
			return fmt.Errorf("the header %q cannot be gRPC metadata, whose values have only printable ASCII", name)
		}
	}
	return nil
}

// Dial implements [backend.Dialer].
func (d *dialer) Dial(ctx context.Context, opts backend.Options) (backend.Conn, error) {
	channel, err := grpc.NewClient(d.target, d.options...)
	if err != nil {
		return nil, core.Errorf(core.ServerUnavailable, "cannot use the server's address: %v", err)
	}
	c := &conn{dialer: d, channel: channel, opts: opts, info: backend.Info{Revision: core.Modern}}
	c.life, c.end = context.WithCancelCause(context.Background())
	if opts.Session != nil {
		err = c.openSession(ctx)
	}
	if err == nil {
		err = c.discover(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	if c.session != "" {
		c.watcher.Go(c.watchSession)
	} else {
		c.watcher.Go(c.watchChannel)
	}
	return c, nil
}

// own returns a request of the connection's own.
func (c *conn) own(method string, params ...rawjson.Member) *core.Request {
	return &core.Request{Method: method, Params: params, Capabilities: c.opts.Capabilities, ClientInfo: c.opts.ClientInfo, Roots: c.opts.Roots}
}

func (c *conn) discover(ctx context.Context) (err error) {
	c.info.Discovery, err = c.typed(ctx, c.own(core.Discover))
	if !core.Is(err, core.Unsupported) {
		return err
	}
	var capabilities rawjson.Object
	for _, probe := range []struct{ method, capability string }{
		{core.ListTools, "tools"}, {core.ListPrompts, "prompts"}, {core.ListResources, "resources"}, {core.ListTemplates, "resources"},
	} {
		switch _, err := c.typed(ctx, c.own(probe.method)); {
		case err == nil, core.Is(err, core.ServerError): // a list that fails is still there
			capabilities = capabilities.With(probe.capability, rawjson.EmptyObject)
		case !core.Is(err, core.Unsupported):
			return err
		}
	}
	if capabilities == nil {
		return core.Errorf(core.ServerUnavailable, "the gRPC server has none of the services of mcpgrpc.v1; it needs at least ToolService.ListTools")
	}
	c.info.Discovery = rawjson.Object{
		rawjson.M("resultType", rawjson.String(core.Complete)),
		rawjson.M("supportedVersions", rawjson.Strings([]string{core.Modern})),
		rawjson.M("capabilities", capabilities.JSON()),
	}
	return nil
}

func (d *dialer) String() string { return fmt.Sprintf("server %q", d.name) }
