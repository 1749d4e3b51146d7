// Package typed serves mcpgrpc.tools.<server>.v1.Tools: a gRPC method for each
// tool, derived from its schemas as they are now.
package typed

import (
	"context"
	"errors"
	"io"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/memo"
)

// How much is remembered. The least recently used goes first.
const (
	maxRoutes      = 8192
	maxPlans       = 2048
	maxIndexBytes  = 64 << 20
	maxSchemaBytes = 128 << 20
)

// Refuse has a call that goes no further limited, counted and audited like any other. It returns
// why, unless a limit refuses the call first.
type Refuse func(ctx context.Context, call *core.Request, why error) error

// Front serves the typed methods and their reflection.
type Front struct {
	handler core.Handler
	admit   core.Admit
	refuse  Refuse

	routes *lru.Cache[routeKey, route]
	plans  *lru.Cache[[2]uint64, plan]
	// indexes and schemas are kept by the content of a list. A caller gets one only after it has been given that list.
	indexes *memo.Cache[indexKey, *toolproto.Index]
	schemas *memo.Cache[schemaKey, *schema]
	// described has a file for one tool alone.
	described *lru.Cache[[2]uint64, protoreflect.FileDescriptor]
}

// New returns a Front. It has no goroutines, and nothing to close.
func New(h core.Handler, admit core.Admit, refuse Refuse) *Front {
	return &Front{
		handler: h, admit: admit, refuse: refuse,
		routes:    newCache[routeKey, route](maxRoutes),
		plans:     newCache[[2]uint64, plan](maxPlans),
		indexes:   memo.New[indexKey, *toolproto.Index](maxIndexBytes),
		schemas:   memo.New[schemaKey, *schema](maxSchemaBytes),
		described: newCache[[2]uint64, protoreflect.FileDescriptor](maxPlans),
	}
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // it fails only for a size below 1
	return cache
}

// Handle serves a typed method. It is meant for [grpc.UnknownServiceHandler].
func (f *Front) Handle(_ any, stream grpc.ServerStream) error {
	fullMethod, _ := grpc.MethodFromServerStream(stream)
	if !strings.HasPrefix(fullMethod, "/"+toolproto.PackagePrefix) {
		return unimplemented(fullMethod)
	}
	// A message with no fields keeps all of its bytes as unknown ones, so the
	// server's own codec will do.
	var message emptypb.Empty
	if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
		return rpcerr.ToStatus(core.Errorf(core.InvalidRequest, "the call has no request message"))
	} else if err != nil {
		return err
	}
	// As for any unary method, credentials count once the request has come.
	ctx := stream.Context()
	caller, err := f.admit(ctx)
	if err != nil {
		return rpcerr.ToStatus(err)
	}
	err = f.serve(ctx, caller, fullMethod, message.ProtoReflect().GetUnknown(), func(wire []byte) error {
		var reply emptypb.Empty
		reply.ProtoReflect().SetUnknown(wire)
		return stream.SendMsg(&reply)
	})
	return rpcerr.ToStatus(core.WithRequestID(err, caller.RequestID))
}

func unimplemented(fullMethod string) error {
	return status.Errorf(codes.Unimplemented, "unknown service or method %.200q", fullMethod)
}

// plan is a tool's method, or why it has none.
type plan struct {
	method *toolproto.Method
	err    error
}

func (f *Front) plan(tool core.Item) (*toolproto.Method, error) {
	p, known := f.plans.Get(tool.Hash)
	if !known {
		p.method, p.err = toolproto.Compile(tool.JSON)
		f.plans.Add(tool.Hash, p)
	}
	if p.err != nil {
		return nil, core.Errorf(core.SchemaMismatch, "tool %q has no typed method: %v; use mcpgrpc.v1.ToolService/CallTool", tool.Name, p.err)
	}
	return p.method, nil
}
