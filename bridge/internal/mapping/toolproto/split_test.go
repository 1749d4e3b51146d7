package toolproto

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// linkedFiles resolves a package's own files, and then the contract's.
type linkedFiles struct{ *protoregistry.Files }

func (l linkedFiles) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	if file, err := l.Files.FindFileByPath(path); err == nil {
		return file, nil
	}
	return protoregistry.GlobalFiles.FindFileByPath(path)
}

func (l linkedFiles) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	if found, err := l.Files.FindDescriptorByName(name); err == nil {
		return found, nil
	}
	return protoregistry.GlobalFiles.FindDescriptorByName(name)
}

// declarations links the files of Split, and returns each message's and method's definition and comments.
func declarations(t *testing.T, files []*descriptorpb.FileDescriptorProto) map[string]string {
	if len(files) > 1 {
		files = append(files[2:], files[0], files[1]) // imports first
	}
	all, linked := map[string]string{}, linkedFiles{new(protoregistry.Files)}
	for _, descriptor := range files {
		file, err := protodesc.NewFile(descriptor, linked)
		if err != nil || linked.RegisterFile(file) != nil {
			t.Fatal(descriptor.GetName(), err)
		}
		note := func(d protoreflect.Descriptor, definition proto.Message) {
			all[string(d.FullName())] = fmt.Sprint(definition)
			all["// "+string(d.FullName())] = file.SourceLocations().ByDescriptor(d).LeadingComments
		}
		for i := range file.Messages().Len() {
			message := file.Messages().Get(i)
			note(message, protodesc.ToDescriptorProto(message))
			for j := range message.Fields().Len() {
				note(message.Fields().Get(j), nil)
			}
		}
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			note(service, protodesc.ToServiceDescriptorProto(service))
			for j := range service.Methods().Len() {
				note(service.Methods().Get(j), nil)
			}
		}
	}
	return all
}

func TestSplitKeepsEveryDeclarationAndComment(t *testing.T) {
	const count, prefix = 60, "// mcpgrpc.tools.s.v1."
	var tools []core.Item
	for i := range count {
		tools = append(tools, core.Item{Name: fmt.Sprint("t", i), JSON: fmt.Appendf(nil,
			`{"description":"Tool %d%s","inputSchema":{"properties":{"a":{"type":"object","description":"Field %[1]d"}}}}`, i, strings.Repeat(".", 400))})
	}
	for maxBytes, c := range map[int]struct{ isSplit, movesComments bool }{1 << 20: {}, 50_000: {true, false}, 20_000: {true, true}} {
		whole, _ := File("s", tools)
		want := declarations(t, []*descriptorpb.FileDescriptorProto{proto.CloneOf(whole)})
		for i := 0; c.movesComments && i < count; i++ {
			method := fmt.Sprint(prefix, "Tools.T", i)
			want[fmt.Sprint(prefix, "T", i, "Request")], want[method] = want[method], ""
		}
		files := Split(whole, maxBytes)
		if files[0].GetName() != Path("s") || len(files) > 1 != c.isSplit {
			t.Errorf("within %d bytes there are %d files, and the first is %s", maxBytes, len(files), files[0].GetName())
		}
		for _, file := range files {
			if size := proto.Size(file); size > maxBytes {
				t.Errorf("%s has %d bytes, past %d", file.GetName(), size, maxBytes)
			}
		}
		if !maps.Equal(declarations(t, files), want) {
			t.Errorf("within %d bytes the declarations differ", maxBytes)
		}
	}
}
