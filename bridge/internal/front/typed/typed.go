// Package typed serves mcpgrpc.tools.<server>.v1.Tools: a gRPC method for each
// tool, derived from its schemas as they are now.
package typed

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/mcpproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/toolset"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// How much is remembered. The least recently used goes first.
const (
	maxRoutes = 8192
	maxPlans  = 2048
	maxFiles  = 64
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
	files  *lru.Cache[fileKey, protoreflect.FileDescriptor]
}

// New returns a Front. It has no goroutines, and nothing to close.
func New(h core.Handler, admit core.Admit, refuse Refuse) *Front {
	return &Front{
		handler: h, admit: admit, refuse: refuse,
		routes: newCache[routeKey, route](maxRoutes),
		plans:  newCache[[2]uint64, plan](maxPlans),
		files:  newCache[fileKey, protoreflect.FileDescriptor](maxFiles),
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
	ctx := stream.Context()
	caller, err := f.admit(ctx)
	if err != nil {
		return rpcerr.ToStatus(err)
	}
	// A message with no fields keeps all of its bytes as unknown ones, so the
	// server's own codec will do.
	var message emptypb.Empty
	if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
		return rpcerr.ToStatus(core.Errorf(core.InvalidRequest, "the call has no request message"))
	} else if err != nil {
		return err
	}
	response, err := f.call(ctx, caller, fullMethod, message.ProtoReflect().GetUnknown())
	if errors.Is(err, errNotTyped) {
		return unimplemented(fullMethod)
	} else if err != nil {
		return rpcerr.ToStatus(err)
	}
	var reply emptypb.Empty
	reply.ProtoReflect().SetUnknown(response)
	return stream.SendMsg(&reply)
}

func unimplemented(fullMethod string) error {
	return status.Errorf(codes.Unimplemented, "unknown service or method %.200q", fullMethod)
}

func (f *Front) call(ctx context.Context, caller *core.Caller, fullMethod string, request []byte) ([]byte, error) {
	var method *toolproto.Method
	var arguments rawjson.Value
	to, tool, err := f.find(ctx, caller, fullMethod)
	if err == nil {
		method, err = f.plan(tool)
	}
	if err == nil {
		arguments, err = method.Arguments(request)
	}
	switch {
	case errors.Is(err, errNotTyped):
		return nil, err
	case err != nil:
		if to.name == nil {
			to.name = rawjson.String(fullMethod)
		}
		return nil, f.refuse(ctx, &core.Request{
			Caller: caller, Server: to.server, Method: core.CallTool, Params: rawjson.Object{rawjson.M("name", to.name)},
		}, err)
	}
	result, err := toolset.Call(ctx, f.handler, caller, to.server, to.name, arguments)
	if err != nil {
		return nil, err
	}
	content := result.Get("content")
	response := make([]byte, 0, len(content)+toolproto.WireSize(result.Get("structuredContent")))
	if content.Stated() && !content.IsArray() { // some servers send one block with no array
		content = rawjson.Array(content)
	}
	for block := range content.Elements() {
		wire, err := contentBlock(block)
		if err != nil {
			return nil, core.Errorf(core.BadServerReply, "tool %s returned content that cannot be sent: %v", to.name, err).Ran()
		}
		if room := len(wire) + 16; cap(response)-len(response) < room {
			response = slices.Grow(response, max(room, len(response))) // append's steps leave much more garbage
		}
		response = toolproto.AppendContent(response, wire)
	}
	return method.AppendResult(response, result.Get("structuredContent"), result.Get("isError").IsTrue()), nil
}

// contentBlock returns the wire bytes of a block. One that is no object is kept as text.
func contentBlock(block rawjson.Value) ([]byte, error) {
	if !block.IsObject() {
		if !block.IsString() {
			block = rawjson.String(string(block))
		}
		block = rawjson.Obj(rawjson.M("type", rawjson.String("text")), rawjson.M("text", block))
	}
	return proto.Marshal(mcpproto.Reader{Wire: true}.Block(block))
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
