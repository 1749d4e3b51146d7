package typed

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/reflection"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionv1alpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolset"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
)

// How long reflection waits for a server's tools: to list all services, and for
// the one service that it was asked about.
const (
	listTimeout   = 2 * time.Second
	lookupTimeout = 5 * time.Second
)

// RegisterReflection serves both versions of gRPC reflection, for the services that
// static returns and for the typed ones that each caller may see.
func (f *Front) RegisterReflection(reg grpc.ServiceRegistrar, static func() map[string]grpc.ServiceInfo) {
	s := reflectionServer{front: f, static: static}
	reflectionv1.RegisterServerReflectionServer(reg, serverV1{s})
	reflectionv1alpha.RegisterServerReflectionServer(reg, serverV1Alpha{s}) // older clients know no other
}

type (
	serverV1      struct{ reflectionServer }
	serverV1Alpha struct{ reflectionServer }
)

func (s serverV1) ServerReflectionInfo(stream reflectionv1.ServerReflection_ServerReflectionInfoServer) error {
	return s.serve(stream)
}

// ServerReflectionInfo uses the messages of v1, which have the same form.
func (s serverV1Alpha) ServerReflectionInfo(stream reflectionv1alpha.ServerReflection_ServerReflectionInfoServer) error {
	return s.serve(&grpc.GenericServerStream[reflectionv1.ServerReflectionRequest, reflectionv1.ServerReflectionResponse]{ServerStream: stream})
}

type reflectionServer struct {
	front  *Front
	static func() map[string]grpc.ServiceInfo
}

func (s reflectionServer) serve(stream reflectionv1.ServerReflection_ServerReflectionInfoServer) error {
	caller, err := s.front.admit(stream.Context())
	if err != nil {
		return rpcerr.ToStatus(err)
	}
	r := &resolver{reflectionStream: stream, reflectionServer: s, ctx: budget.Detach(stream.Context()), caller: caller, sent: map[string]bool{}}
	return reflection.NewServerV1(reflection.ServerOptions{Services: r, DescriptorResolver: r}).ServerReflectionInfo(r)
}

type reflectionStream = reflectionv1.ServerReflection_ServerReflectionInfoServer

// resolver is one reflection stream, as gRPC's own server of reflection sees it. It answers the requests about
// typed packages itself, each from the current tool list, since that server sends all imports in one message.
type resolver struct {
	reflectionStream
	reflectionServer
	ctx    context.Context // the stream's: the interfaces below pass none
	caller *core.Caller
	// sent has the paths of the files that the stream has had with typed ones.
	sent map[string]bool
}

// Recv returns the next request that is not about a typed package. It checks the caller's credentials at each.
func (r *resolver) Recv() (*reflectionv1.ServerReflectionRequest, error) {
	for {
		request, err := r.reflectionStream.Recv()
		if err != nil {
			return nil, err
		}
		if err := r.caller.Recheck(r.Context()); err != nil {
			return nil, rpcerr.ToStatus(err)
		}
		response := &reflectionv1.ServerReflectionResponse{ValidHost: request.GetHost(), OriginalRequest: request}
		if err := r.answer(request, response); errors.Is(err, errNotTyped) {
			return request, nil
		} else if err != nil {
			failure := &reflectionv1.ErrorResponse{ErrorCode: int32(codes.NotFound), ErrorMessage: err.Error()}
			response.MessageResponse = &reflectionv1.ServerReflectionResponse_ErrorResponse{ErrorResponse: failure}
		}
		if err := r.Send(response); err != nil {
			return nil, err
		}
	}
}

func (r *resolver) answer(request *reflectionv1.ServerReflectionRequest, response *reflectionv1.ServerReflectionResponse) error {
	extended := request.GetAllExtensionNumbersOfType()
	s, f, err := r.find(request.GetFileByFilename(), cmp.Or(extended, request.GetFileContainingSymbol()))
	if err != nil {
		return err
	}
	if extended != "" {
		none := &reflectionv1.ExtensionNumberResponse{BaseTypeName: extended}
		response.MessageResponse = &reflectionv1.ServerReflectionResponse_AllExtensionNumbersResponse{AllExtensionNumbersResponse: none}
		return nil
	}
	found := new(reflectionv1.FileDescriptorResponse)
	found.FileDescriptorProto, err = s.answer(f, r.sent)
	response.MessageResponse = &reflectionv1.ServerReflectionResponse_FileDescriptorResponse{FileDescriptorResponse: found}
	return err
}

// find returns the typed file that has a path, or else the one that declares a symbol.
func (r *resolver) find(path, symbol string) (*schema, *file, error) {
	id, byPath := toolproto.SplitPath(path)
	if !byPath {
		var typed bool
		if id, _, typed = toolproto.SplitSymbol(symbol); !typed {
			return nil, nil, errNotTyped
		}
	}
	// Like the later pages of a list, the imports of a file come from the list that the file did.
	s, err := r.schema(id, byPath && toolproto.IsPart(path))
	if err != nil {
		return nil, nil, err
	}
	f := s.files[path]
	if !byPath {
		f = s.declaring(symbol)
	}
	if f == nil {
		return nil, nil, protoregistry.NotFound
	}
	return s, f, nil
}

// GetServiceInfo leaves out a server that is slow or has failed, since clients go on
// to describe every service that they are given.
func (r *resolver) GetServiceInfo() map[string]grpc.ServiceInfo {
	services := map[string]grpc.ServiceInfo{}
	maps.Copy(services, r.static())
	maps.DeleteFunc(services, func(name string, _ grpc.ServiceInfo) bool { return isInternal(name) })
	listings, _ := toolset.View{Handler: r.front.handler, Caller: r.caller, Timeout: listTimeout}.All(r.ctx) // the static services are there regardless
	for _, listing := range listings {
		if len(listing.Tools) > 0 {
			services[toolproto.Service(listing.ID)], services[toolproto.StreamingService(listing.ID)] = grpc.ServiceInfo{}, grpc.ServiceInfo{}
		}
	}
	return services
}

// isInternal reports whether a symbol or file is for replicas alone.
func isInternal(name string) bool {
	return strings.HasPrefix(name, "mcpgrpc.internal.") || strings.HasPrefix(name, "mcpgrpc/internal/")
}

func (r *resolver) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	if isInternal(path) {
		return nil, protoregistry.NotFound
	}
	return protoregistry.GlobalFiles.FindFileByPath(path)
}

func (r *resolver) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	if isInternal(string(name)) {
		return nil, protoregistry.NotFound
	}
	return protoregistry.GlobalFiles.FindDescriptorByName(name)
}

// schemaKey has the revisions of a server's tools, for a caller with no capabilities and for one with all.
type schemaKey struct{ id, tools, more string }

func (r *resolver) schema(id string, allowStale bool) (*schema, error) {
	server, err := r.front.findServer(r.ctx, r.caller, id)
	if err != nil {
		return nil, err
	}
	view := toolset.View{Handler: r.front.handler, Caller: r.caller, Timeout: lookupTimeout, AllowStale: allowStale}
	tools, revision, err := view.Tools(r.ctx, server)
	if err != nil {
		return nil, err
	}
	more, moreRevision, _ := view.Capable().Tools(r.ctx, server) // the other tools are there regardless
	s := r.front.schemas.Get(schemaKey{id, revision, moreRevision}, func() (*schema, int) { return newSchema(id, tools, more) })
	return s, s.err
}

// Describe returns the descriptor of a typed method. Its messages are as reflection has them.
func (f *Front) Describe(ctx context.Context, fullMethod string) (protoreflect.MethodDescriptor, error) {
	caller, err := f.admit(ctx)
	if err != nil {
		return nil, err
	}
	to, tool, err := f.find(ctx, caller, toolset.EveryCapability, fullMethod)
	if err == nil {
		_, err = f.plan(tool)
	}
	if err != nil {
		return nil, f.refused(ctx, caller, to, fullMethod, err)
	}
	file, known := f.described.Get(tool.Hash)
	if !known {
		descriptor, _ := toolproto.File(toolproto.PackageName(to.server).Plain, []core.Item{tool}) // it has a plan, and so no warning
		if file, err = protodesc.NewFile(descriptor, protoregistry.GlobalFiles); err != nil {
			return nil, err
		}
		f.described.Add(tool.Hash, file)
	}
	if toolproto.IsStreaming(fullMethod) {
		return file.Services().Get(1).Methods().Get(0), nil
	}
	return file.Services().Get(0).Methods().Get(0), nil
}
