// Package grpcmcp is the gRPC back end: another bridge, or a server written against
// the contract. It needs only the services that the remote has.
package grpcmcp

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/descriptors"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

type dialer struct {
	*backend.GRPCTarget
	name string
	log  *slog.Logger
	more []grpc.DialOption
	// sessionless says that the remote was found to have no SessionService.
	sessionless atomic.Bool
}

// NewDialer returns the dialer for a server with a grpc:// or grpcs:// URL. It connects to nothing.
func NewDialer(name string, s config.Server, maxMessageBytes int, log *slog.Logger, more ...grpc.DialOption) (backend.Dialer, error) {
	target, err := backend.NewGRPCTarget(s, maxMessageBytes)
	if err != nil {
		return nil, err
	}
	return &dialer{GRPCTarget: target, name: name, log: log, more: more}, nil
}

// Dial implements [backend.Dialer].
func (d *dialer) Dial(ctx context.Context, opts backend.Options) (_ backend.Conn, err error) {
	c := &conn{dialer: d, opts: opts, identity: outbound.NewLatest(opts.Identity), info: backend.Info{Revision: mcp.Modern}}
	if c.channel, err = d.Open(c.unreachable, d.more...); err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	if opts.Session != nil || opts.Isolated {
		err = c.openSession(ctx)
	}
	c.info.Stateless, c.info.HoldsState = d.sessionless.Load(), c.session != ""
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
		c.watcher.Go(func() { c.channel.Watch(c.life) })
	}
	return c, nil
}

// own returns a request of the connection's own.
func (c *conn) own(method string, params ...rawjson.Member) *core.Request {
	return &core.Request{Method: method, Params: params, ClientInfo: c.opts.ClientInfo, Roots: c.opts.Roots}
}

func (c *conn) discover(ctx context.Context) (err error) {
	c.info.Discovery, err = c.typed(ctx, c.own(mcp.Discover))
	if !core.Is(err, core.Unsupported) {
		return err
	}
	var capabilities, extensions rawjson.Object
	for _, probe := range []struct{ method, capability string }{
		{mcp.ListTools, "tools"}, {mcp.ListPrompts, "prompts"}, {mcp.ListResources, "resources"}, {mcp.ListTemplates, "resources"},
		{mcp.ListSkills, mcp.ExtensionSkills}, {mcp.ListEvents, mcp.ExtensionEvents},
	} {
		switch _, err := c.typed(ctx, c.own(probe.method)); {
		case core.Is(err, core.Unsupported):
		case err != nil && !core.Is(err, core.ServerError): // a list that fails is still there
			return err
		case strings.Contains(probe.capability, "/"):
			extensions = extensions.With(probe.capability, rawjson.EmptyObject)
			capabilities = capabilities.With("extensions", extensions.JSON())
		default:
			capabilities = capabilities.With(probe.capability, rawjson.EmptyObject)
		}
	}
	if capabilities == nil {
		return core.Errorf(core.ServerUnavailable, "the gRPC server has none of the services of mcpgrpc.v1; %s", c.otherServices(ctx))
	}
	c.info.Discovery = rawjson.Object{
		rawjson.M("resultType", rawjson.String(core.Complete)),
		rawjson.M("supportedVersions", rawjson.Strings([]string{mcp.Modern})),
		rawjson.M("capabilities", capabilities.JSON()),
	}
	return nil
}

// otherServices says what to do about a server that has not been written against the contract.
func (c *conn) otherServices(ctx context.Context) string {
	const withoutReflection = "to use its own methods as tools, add --method PATTERN and --descriptors PATH (methods and descriptors in a config)"
	header, err := c.Credentials.Header(ctx, c.identity.For(ctx))
	if err != nil {
		return withoutReflection
	}
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, backend.Metadata(header)))
	defer cancel()
	reflection, err := descriptors.Reflect(ctx, c.channel)
	if err != nil {
		return "it shows no others by reflection; " + withoutReflection
	}
	reflection.Close()
	return descriptors.Offer(reflection.ServiceNames)
}

func (d *dialer) String() string { return fmt.Sprintf("server %q", d.name) }
