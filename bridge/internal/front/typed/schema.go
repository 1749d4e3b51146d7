package typed

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
)

// maxAnswerBytes bounds the files in one answer of reflection. gRPC clients accept 4 MiB by default.
const maxAnswerBytes = 4<<20 - 64<<10

// symbolBytes is about what a schema takes for each symbol that it indexes.
const symbolBytes = 128

// file is a descriptor as reflection sends it.
type file struct {
	path    string
	imports []string
	wire    []byte
}

func encodeFile(descriptor *descriptorpb.FileDescriptorProto) (*file, error) {
	wire, err := proto.Marshal(descriptor)
	return &file{descriptor.GetName(), descriptor.GetDependency(), wire}, err
}

// schema is the files of one server's typed package, for one list of tools.
type schema struct {
	files map[string]*file
	// symbols has the services, methods and outermost messages, without the package.
	symbols map[string]*file
	err     error
}

// newSchema also returns about how many bytes the schema takes.
func newSchema(id string, tools, more []core.Item) (_ *schema, bytes int) {
	s := &schema{files: map[string]*file{}, symbols: map[string]*file{}}
	whole, _ := toolproto.File(id, tools, more...) // the warnings are in the service's comment
	for _, descriptor := range toolproto.Split(whole, maxAnswerBytes) {
		f, err := encodeFile(descriptor)
		if err != nil {
			return &schema{err: err}, 0
		}
		s.files[f.path] = f
		bytes += len(f.wire)
		for _, message := range descriptor.GetMessageType() {
			s.symbols[message.GetName()] = f
		}
		for _, service := range descriptor.GetService() {
			s.symbols[service.GetName()] = f
			for _, method := range service.GetMethod() {
				s.symbols[service.GetName()+"."+method.GetName()] = f
			}
		}
	}
	return s, bytes + symbolBytes*len(s.symbols)
}

// declaring returns the file that declares a symbol of the package, or nil.
func (s *schema) declaring(symbol string) *file {
	_, local, _ := toolproto.SplitSymbol(symbol)
	if f := s.symbols[local]; f != nil {
		return f
	}
	outer, _, _ := strings.Cut(local, ".")
	if f := s.symbols[outer]; f != nil && f.declaresWithin(outer, symbol) {
		return f
	}
	return nil
}

// declaresWithin reports whether one of the file's outermost messages has a symbol in it.
func (f *file) declaresWithin(outer, symbol string) bool {
	descriptor := new(descriptorpb.FileDescriptorProto)
	if proto.Unmarshal(f.wire, descriptor) != nil {
		return false
	}
	descriptor.Service, descriptor.SourceCodeInfo = nil, nil
	descriptor.MessageType = slices.DeleteFunc(descriptor.MessageType, func(m *descriptorpb.DescriptorProto) bool { return m.GetName() != outer })
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{descriptor}}
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(set)
	if err == nil {
		_, err = files.FindDescriptorByName(protoreflect.FullName(symbol))
	}
	return err == nil
}

// answer returns a file, and then as many as fit of the files that it needs and that have not
// been sent. It adds them to sent. A client asks for the rest by name.
func (s *schema) answer(first *file, sent map[string]bool) (wires [][]byte, _ error) {
	room, seen := maxAnswerBytes, map[string]bool{}
	for queue := []*file{first}; len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		if f != first && len(f.wire) > room {
			continue
		}
		wires, room = append(wires, f.wire), room-len(f.wire)
		sent[f.path] = true
		for _, path := range f.imports {
			if seen[path] || sent[path] {
				continue
			}
			seen[path] = true
			imported, err := s.imported(path)
			if err != nil {
				return nil, err
			}
			queue = append(queue, imported)
		}
	}
	return wires, nil
}

func (s *schema) imported(path string) (*file, error) {
	if f := s.files[path]; f != nil {
		return f, nil
	}
	linked, err := protoregistry.GlobalFiles.FindFileByPath(path)
	if err != nil {
		return nil, err
	}
	return encodeFile(protodesc.ToFileDescriptorProto(linked))
}
