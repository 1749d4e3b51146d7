// Package grpctools is the back end for an ordinary gRPC service, which knows nothing of MCP.
// The methods that the config names are its tools.
package grpctools

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/methodtool"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

var info = backend.Info{Revision: mcp.Modern, Traits: backend.Traits{Stateless: true}, Discovery: complete(
	rawjson.M("supportedVersions", rawjson.Strings([]string{mcp.Modern})),
	rawjson.M("capabilities", rawjson.Obj(
		rawjson.M("tools", rawjson.Obj(rawjson.M("listChanged", rawjson.True))),
		rawjson.M("extensions", rawjson.Obj(rawjson.M(mcp.ExtensionTasks, rawjson.EmptyObject))))),
)}

var isComplete = rawjson.M("resultType", rawjson.String(core.Complete))

func complete(members ...rawjson.Member) rawjson.Object {
	return append(rawjson.Object{isComplete}, members...)
}

type dialer struct {
	*backend.GRPCTarget
	name     string
	config   config.Server
	log      *slog.Logger
	mappings *mappings
	caches   *caches
	memory   *budget.Budget
	intake   *intake
	options  []grpc.DialOption
}

// NewDialer returns the dialer for a server with methods or descriptors. It connects to nothing.
func NewDialer(name string, s config.Server, memory *budget.Budget, log *slog.Logger) (backend.Dialer, error) {
	target, err := backend.NewGRPCTarget(s, memory.MaxMessage())
	if err != nil {
		return nil, err
	}
	d := &dialer{
		GRPCTarget: target, name: name, config: s, log: log, memory: memory, intake: newIntake(),
		mappings: newMappings(s, log), caches: &caches{listens: map[*core.Request]struct{}{}},
	}
	d.options = []grpc.DialOption{useBalancer, grpc.WithStatsHandler(trailerWatcher{}), experimental.WithBufferPool(d.intake)}
	return d, nil
}

func (d *dialer) String() string { return fmt.Sprintf("server %q", d.name) }

// conn is one channel to the service. It keeps nothing for a caller.
type conn struct {
	*dialer
	channel  *backend.Channel
	view     view
	identity *outbound.Latest

	life    context.Context
	end     context.CancelCauseFunc
	watcher sync.WaitGroup
}

// Dial implements [backend.Dialer].
func (d *dialer) Dial(ctx context.Context, opts backend.Options) (_ backend.Conn, err error) {
	c := &conn{dialer: d, identity: outbound.NewLatest(opts.Identity), view: view{turn: make(chan struct{}, 1)}}
	unreachable := func() {
		if opts.Session == nil { // a session would be told that it had lost state, of which there is none
			c.end(core.Errorf(core.ServerUnavailable, "%v cannot be reached", c))
		}
	}
	if c.channel, err = d.Open(unreachable, d.options...); err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	if _, err = c.list(ctx, &core.Request{Caller: new(core.Caller)}); err == nil {
		err = c.connect(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.watcher.Go(func() { c.channel.Watch(c.life) })
	return c, nil
}

// connect waits until the service can be reached, which descriptors from files do not show.
func (c *conn) connect(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for state := c.channel.GetState(); state != connectivity.Ready; state = c.channel.GetState() {
		if state == connectivity.TransientFailure { // only a call is told why
			_, err := c.channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName)
			return c.notSent(ctx, err)
		}
		if c.channel.Connect(); !c.channel.WaitForStateChange(ctx, state) {
			return core.Ended(ctx)
		}
	}
	return nil
}

// notSent returns the error for a stream that could not be opened, or nil for nil.
func (c *conn) notSent(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return core.Ended(ctx)
	}
	return backend.Unreachable(c, err)
}

func (c *conn) Info() *backend.Info   { return &info }
func (c *conn) Life() context.Context { return c.life }

func (c *conn) Close() {
	c.end(core.Errorf(core.ServerUnavailable, "the connection to %v was closed", c))
	c.watcher.Wait()
	_ = c.channel.Close() // it fails only when closed twice
}

// Handle implements [core.Handler].
func (c *conn) Handle(ctx context.Context, req *core.Request) (result core.Result, err error) {
	if c.life.Err() != nil {
		return result, core.Errorf(core.ServerUnavailable, "%v", context.Cause(c.life))
	}
	if req.Method == mcp.Listen || req.Method == mcp.WatchSession {
		return result, c.listen(ctx, req)
	}
	c.channel.BeginCall()
	defer c.channel.EndCall()
	switch {
	case req.OneWay:
	case req.Method == mcp.Discover:
		result.Body, err = info.Discovery, c.probe(ctx, req)
	case req.Method == mcp.ListTools:
		result.Body, err = c.list(ctx, req)
	case req.Method == mcp.CallTool:
		result.Body, err = c.call(ctx, req)
	case req.Method == mcp.NormalizeCall:
		result.Body, err = c.normalize(ctx, req)
	case req.Method == mcp.GetTask, req.Method == mcp.UpdateTask, req.Method == mcp.CancelTask:
		result.Body, err = c.serveTask(ctx, req)
	default:
		err = core.Errorf(core.Unsupported, "%v has only tools, and does not offer %s", c, req.Method)
	}
	return result, err
}

// probe asks for the service's health. Any status is an answer, since it need not offer that.
// If calls take all the streams of the connection, it asks on another.
func (c *conn) probe(ctx context.Context, req *core.Request) error {
	x := exchange{conn: c, req: req}
	defer x.close()
	spare := &conn{dialer: c.dialer, identity: c.identity}
	defer func() {
		if spare.channel != nil {
			_ = spare.channel.Close() // it fails only when closed twice
		}
	}()
	queued := false
	err := persist(ctx, func(ctx context.Context, _ func()) (err error) {
		if queued && spare.channel == nil {
			if spare.channel, err = c.Open(nil, c.options...); err != nil {
				return err
			}
			x.conn = spare
		}
		_, err = x.invoke(ctx, rpc{path: grpc_health_v1.Health_Check_FullMethodName, desc: unary, requests: [][]byte{nil}})
		queued = core.Is(err, core.Cancelled) && !core.AsError(err).MayHaveRun && c.channel.GetState() == connectivity.Ready
		return err
	})
	if _, answered := errors.AsType[serviceError](err); answered || core.Is(err, core.Unauthenticated) {
		return nil
	}
	return err
}

// outgoing returns ctx with the credentials, trace context and routing of a request as metadata, and the credentials.
func (c *conn) outgoing(ctx context.Context, req *core.Request, routing string) (context.Context, http.Header, error) {
	header, err := c.Credentials.Header(ctx, c.identity.For(ctx))
	if err != nil {
		return nil, nil, err
	}
	var md metadata.MD
	if len(header) > 0 {
		md = backend.Metadata(header)
	}
	set := func(key, value string) {
		if md == nil {
			md = metadata.MD{}
		}
		md.Set(key, value)
	}
	if routing != "" && md[methodtool.RoutingHeader] == nil {
		set(methodtool.RoutingHeader, routing)
	}
	for _, key := range [...]string{"traceparent", "tracestate", "baggage"} {
		if value := req.Meta.Get(key).Text(); value != "" && backend.IsMetadataValue(value) {
			set(key, value)
		}
	}
	// A caller's context may have metadata for another server.
	if _, inherited := metadata.FromOutgoingContext(ctx); md == nil && !inherited {
		return ctx, header, nil
	}
	return metadata.NewOutgoingContext(ctx, md), header, nil
}
