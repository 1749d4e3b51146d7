package mcpproto

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/answer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// union is a message whose oneof "kind" is chosen by one member, its tag.
type union struct {
	// tag is "type", with the variant's members beside it, or "method", with them in params.
	tag string
	// variants gives the tag's value for each field.
	variants map[protoreflect.Name]string
}

var unions = map[protoreflect.Name]*union{
	"ContentBlock": {"type", map[protoreflect.Name]string{
		"text": "text", "image": "image", "audio": "audio", "resource_link": "resource_link", "resource": "resource",
	}},
	"SamplingContent": {"type", map[protoreflect.Name]string{
		"text": "text", "image": "image", "audio": "audio", "tool_use": "tool_use", "tool_result": "tool_result",
	}},
	"Reference": {"type", map[protoreflect.Name]string{"prompt": "ref/prompt", "resource": "ref/resource"}},
	"InputRequest": {"method", map[protoreflect.Name]string{
		"elicit": mcp.AskElicit, "create_message": mcp.AskSampling, "list_roots": mcp.AskRoots,
	}},
	"Notification": {"method", map[protoreflect.Name]string{
		"acknowledged":           mcp.NoteAcknowledged,
		"tools_list_changed":     mcp.NoteToolsChanged,
		"prompts_list_changed":   mcp.NotePromptsChanged,
		"resources_list_changed": mcp.NoteResourcesChanged,
		"events_list_changed":    mcp.NoteEventsChanged,
		"resource_updated":       mcp.NoteResourceUpdated,
		"task":                   mcp.NoteTask,
		"elicitation_complete":   mcp.NoteElicitationComplete,
		"log":                    mcp.NoteLog,
		"progress":               mcp.NoteProgress,
	}},
}

func field(m protoreflect.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName(name)
}

// mutable returns the message in m's field of the given name, which it sets if need be.
func mutable(m proto.Message, name protoreflect.Name) proto.Message {
	return m.ProtoReflect().Mutable(field(m.ProtoReflect(), name)).Message().Interface()
}

// Variant returns the message that is set in m's first oneof, or nil.
func Variant(m proto.Message) proto.Message {
	if fd := variantField(m.ProtoReflect()); fd != nil {
		return m.ProtoReflect().Get(fd).Message().Interface()
	}
	return nil
}

func variantField(m protoreflect.Message) protoreflect.FieldDescriptor {
	return m.WhichOneof(m.Descriptor().Oneofs().Get(0))
}

func errNoVariant(m protoreflect.Message) *FieldError {
	fields := m.Descriptor().Oneofs().Get(0).Fields()
	return problem("is empty: set one of its fields, such as %s", fields.Get(0).JSONName())
}

func (r Reader) union(o rawjson.Object, m protoreflect.Message, u *union) {
	tag, params := o.Get(u.tag), o.Get("params")
	var name protoreflect.Name
	for variant, value := range u.variants {
		if tag.Is(value) {
			name = variant
		}
	}
	switch {
	case name == "", u.tag == "method" && params.Stated() && !params.IsObject():
		r.setStruct(m, field(m, "unknown"), o, nil)
	case u.tag == "type":
		r.Read(o.Without("type"), mutable(m.Interface(), name))
	default:
		r.Read(params.Object(), mutable(m.Interface(), name))
		var inexact rawjson.Object
		if isEmpty(params) {
			inexact = rawjson.Object{rawjson.M("params", params)}
		}
		if rest := o.Without("method", "params"); len(rest) > 0 {
			r.setStruct(m, field(m, "extra"), rest, inexact)
		} else {
			setExactJSON(m, inexact)
		}
	}
}

func writeUnion(m protoreflect.Message, u *union) (rawjson.Object, *FieldError) {
	fd := variantField(m)
	switch {
	case fd == nil:
		return nil, errNoVariant(m)
	case fd.Name() == "unknown":
		return withRest(rawjson.Object{}, m, fd)
	}
	body, err := write(m.Get(fd).Message().Interface())
	if err != nil {
		return nil, err.in(fd.JSONName())
	}
	o := rawjson.Object{rawjson.M(u.tag, rawjson.String(u.variants[fd.Name()]))}
	if u.tag == "type" {
		o = append(o, body.Without("type")...)
	} else if len(body) > 0 {
		o = append(o, rawjson.M("params", body.JSON()))
	}
	return withRest(o, m, field(m, "extra"))
}

// inputResponse tells the kind of an answer by its members, since it has no tag.
func (r Reader) inputResponse(o rawjson.Object, m *pb.InputResponse) {
	switch {
	case len(o) == 1 && answer.FailureOf(o.JSON()) != nil:
		r.Read(o[0].Value.Object(), mutable(m, "error"))
	case o.Get("action").Stated():
		r.Read(o, mutable(m, "elicit"))
	case o.Get("roots").IsArray():
		r.Read(o, mutable(m, "list_roots"))
	case o.Get("role").Stated() && o.Get("model").Stated() && o.Get("content").Stated():
		r.Read(o, mutable(m, "create_message"))
	default:
		r.setStruct(m.ProtoReflect(), field(m.ProtoReflect(), "unknown"), o, nil)
	}
}

func writeInputResponse(response *pb.InputResponse) (rawjson.Object, *FieldError) {
	m := response.ProtoReflect()
	fd := variantField(m)
	switch {
	case fd == nil:
		return nil, errNoVariant(m)
	case fd.Name() == "unknown":
		return withRest(rawjson.Object{}, m, fd)
	}
	o, err := write(Variant(response))
	if err != nil {
		return nil, err.in(fd.JSONName())
	}
	if fd.Name() == "error" {
		o = rawjson.Object{rawjson.M("error", o.JSON())}
	}
	return withRest(o, m, nil)
}

// samplingMessage reads a message whose content is one block or a list of them, and reports
// whether it was a list of one.
func (r Reader) samplingMessage(o rawjson.Object, m proto.Message) bool {
	content := o.Get("content")
	if content.IsObject() {
		o = o.With("content", rawjson.Array(content))
	}
	r.members(o, m)
	return content.IsArray() && content.Len() == 1
}

func writeSamplingMessage(m proto.Message, isList bool) (rawjson.Object, *FieldError) {
	o, err := writeMembers(m)
	if blocks := slices.Collect(o.Get("content").Elements()); len(blocks) == 1 && !isList {
		o = o.With("content", blocks[0])
	}
	return o, err
}

// SetPart sets m's field of the given name to a message.
func SetPart(m proto.Message, name protoreflect.Name, part proto.Message) {
	m.ProtoReflect().Set(field(m.ProtoReflect(), name), protoreflect.ValueOfMessage(part.ProtoReflect()))
}
