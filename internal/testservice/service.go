// Package testservice is a gRPC service that knows nothing of MCP, for tests. Its methods are
// in proto/shop/v1/orders.proto.
package testservice

import (
	"embed"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bufbuild/protocompile"
	_ "google.golang.org/genproto/googleapis/api/annotations" // for the imports of orders.proto
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	v1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	v1alpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

//go:embed proto
var sources embed.FS

// Service is a running service.
type Service struct {
	// URL is its grpc:// address.
	URL string
	// Stop ends it, and its connections, at once.
	Stop func()

	mu         sync.Mutex
	files      *protoregistry.Files
	journal    []string
	metadata   map[string]metadata.MD
	operations map[string]*job
}

// Start serves until the test ends, with reflection of the given version: v1, v1alpha or "" for none.
func Start(t testing.TB, version string, opts ...grpc.ServerOption) *Service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Service{URL: "grpc://" + listener.Addr().String(), metadata: map[string]metadata.MD{}, operations: map[string]*job{}}
	s.Deploy(t, func(source string) string { return source })
	server := grpc.NewServer(append(opts, grpc.UnknownServiceHandler(s.serve), grpc.WaitForHandlers(true))...)
	switch options := (reflection.ServerOptions{Services: s, DescriptorResolver: s}); version {
	case "v1":
		v1.RegisterServerReflectionServer(server, reflection.NewServerV1(options))
	case "v1alpha":
		v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(options))
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends with Stop
	s.Stop = func() { server.Stop(); serving.Wait() }
	t.Cleanup(s.Stop)
	return s
}

// Deploy changes the service's descriptors to those of its .proto files, after an edit of each.
// A method that it does not know returns its request.
func (s *Service) Deploy(t testing.TB, edit func(source string) string) {
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		if text, err := sources.ReadFile("proto/" + path); err == nil {
			return protocompile.SearchResult{Source: strings.NewReader(edit(string(text)))}, nil
		}
		known, err := protoregistry.GlobalFiles.FindFileByPath(path)
		return protocompile.SearchResult{Desc: known}, err
	})}
	compiled, err := compiler.Compile(t.Context(), "shop/v1/orders.proto", "shop/v1/errors.proto")
	if err != nil {
		t.Fatal(err)
	}
	files := new(protoregistry.Files)
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if _, err := files.FindFileByPath(file.Path()); err == nil {
			return
		}
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
		if err := files.RegisterFile(file); err != nil {
			t.Fatal(err)
		}
	}
	for _, file := range compiled {
		add(file)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = files
}

func (s *Service) current() *protoregistry.Files {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files
}

// DescriptorSet returns the service's files, each with its imports.
func (s *Service) DescriptorSet() *descriptorpb.FileDescriptorSet {
	set := new(descriptorpb.FileDescriptorSet)
	for file := range s.current().RangeFiles {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	return set
}

// GetServiceInfo is for reflection.
func (s *Service) GetServiceInfo() map[string]grpc.ServiceInfo {
	return map[string]grpc.ServiceInfo{"shop.v1.Orders": {}, "grpc.health.v1.Health": {}, v1.ServerReflection_ServiceDesc.ServiceName: {}}
}

// FindFileByPath is for reflection.
func (s *Service) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	return s.current().FindFileByPath(path)
}

// FindDescriptorByName is for reflection.
func (s *Service) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	if found, err := s.current().FindDescriptorByName(name); err == nil {
		return found, nil
	}
	return protoregistry.GlobalFiles.FindDescriptorByName(name)
}

func (s *Service) note(event string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journal = append(s.journal, event)
}

// Count returns how often an event has happened: "METHOD TAG" for a call, and "cancelled TAG"
// or "deadline TAG" for a call that was cancelled or had a deadline.
func (s *Service) Count(event string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.journal), func(other string) bool { return other != event }))
}

// Metadata returns that of the last call with a tag.
func (s *Service) Metadata(tag string) metadata.MD {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.metadata[tag]
}
