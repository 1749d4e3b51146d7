package mcpproto

import (
	"bytes"
	"encoding/base64"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// Reader fills messages from JSON.
type Reader struct {
	// JSONOnly fills a twin and not the Struct or Value beside it.
	JSONOnly bool
	// Wire puts the encoded content of each Struct and Value in its unknown fields. The message
	// marshals as it otherwise would, at a fraction of the cost, but its Structs look empty.
	Wire bool

	// large says that the whole of what is being read is.
	large bool
}

// Read fills m, which must be empty, from o. Large strings in m share o's memory.
func (r Reader) Read(o rawjson.Object, m proto.Message) {
	const large = 64 << 10
	r.large = r.large || r.Wire && o.Size() > large
	switch m := m.(type) {
	case *pb.CallToolResponse:
		r.callResponse(o, m)
	case *pb.CallToolResult:
		r.callResult(o, m)
	case *pb.SubscribeEventsRequest:
		r.subscribe(o, m)
	case withArguments:
		r.withArguments(o, m)
	case *pb.InputResponse:
		r.inputResponse(o, m)
	case *pb.ElicitRequest:
		r.elicitRequest(o, m)
	case *pb.ElicitForm:
		r.form(o, m)
	case *pb.FormField:
		r.formField(o, m)
	case *pb.Skill:
		r.skill(o, m)
	case *pb.SamplingMessage:
		m.ContentIsList = r.samplingMessage(o, m)
	case *pb.CreateMessageResult:
		m.ContentIsList = r.samplingMessage(o, m)
	default:
		md := m.ProtoReflect().Descriptor()
		switch u := unions[md.Name()]; {
		case u != nil:
			r.union(o, m.ProtoReflect(), u)
		case hasOutcome(md):
			r.outcome(o, m.ProtoReflect())
		default:
			r.members(o, m)
		}
	}
}

func (r Reader) withArguments(o rawjson.Object, m withArguments) {
	if r.members(o, m); m.GetArgumentsJson() != "" {
		m.ProtoReflect().Clear(field(m.ProtoReflect(), "arguments")) // a request has one or the other
	}
}

// fit says how well a field holds a JSON value.
type fit int

const (
	fitsNot    fit = iota // not at all: the member goes to extra
	fitsPartly            // in part: the member is repeated in exact_json
	fitsExactly
)

func fitOf(exact bool) fit {
	if exact {
		return fitsExactly
	}
	return fitsPartly
}

// members reads o field for member. Inexact are members that the caller has read
// itself, and only in part.
func (r Reader) members(o rawjson.Object, message proto.Message, inexact ...rawjson.Member) {
	m := message.ProtoReflect()
	p := planOf(m.Descriptor())
	if p.serverInfo != nil {
		o = r.resultMembers(o, m, p)
	}
	taken := make([]string, 0, 8)
	for _, found := range o {
		fit := fitsNot
		if member := p.byName[found.Name]; member != nil {
			fit = r.member(m, member, found.Value)
		}
		if fit != fitsNot {
			taken = append(taken, found.Name)
		}
		if fit == fitsPartly {
			inexact = append(inexact, found)
		}
	}
	switch {
	case p.extra == nil:
	case len(taken) == len(o):
		setExactJSON(m, inexact)
	default:
		r.setStruct(m, p.extra, o, inexact, taken...)
	}
}

// setStruct puts members into a Struct field, and those that it cannot hold into exact_json.
func (r Reader) setStruct(m protoreflect.Message, fd protoreflect.FieldDescriptor, members, inexact rawjson.Object, except ...string) {
	s, more := r.structOfMembers(members, except)
	m.Set(fd, protoreflect.ValueOfMessage(s.ProtoReflect()))
	setExactJSON(m, append(inexact, more...))
}

func setExactJSON(m protoreflect.Message, inexact rawjson.Object) {
	if len(inexact) > 0 {
		m.Set(planOf(m.Descriptor()).exact, protoreflect.ValueOfString(inexact.JSON().View()))
	}
}

func isWellKnown(fd protoreflect.FieldDescriptor, name protoreflect.FullName) bool {
	return fd.Message() != nil && fd.Message().FullName() == name
}

const (
	structName = "google.protobuf.Struct"
	valueName  = "google.protobuf.Value"
)

func (r Reader) member(m protoreflect.Message, member *member, v rawjson.Value) fit {
	fd := member.field
	oneof := fd.ContainingOneof()
	switch {
	case !v.Stated() && !isWellKnown(fd, valueName):
		return fitsExactly
	case !v.IsObject() && isWellKnown(fd, structName), oneof != nil && m.WhichOneof(oneof) != nil:
		return fitsNot
	case fd.Cardinality() == protoreflect.Repeated && fd.Message() != nil && r.tooDense(v):
		return fitsPartly
	case fd.IsList():
		return r.list(m, member, v)
	case fd.IsMap():
		return r.entries(m, member, v)
	}
	fit := fitsPartly
	if member.twin == nil || !r.JSONOnly {
		var value protoreflect.Value
		if value, fit = r.single(fd, m.NewField(fd), v); value.IsValid() {
			m.Set(fd, value)
		}
	}
	if fit == fitsPartly && member.twin != nil {
		m.Set(member.twin, protoreflect.ValueOfString(v.Shared()))
		return fitsExactly
	}
	return fit
}

// list reads an array. An element that does not fit fails only itself.
func (r Reader) list(m protoreflect.Message, member *member, v rawjson.Value) fit {
	if !v.IsArray() {
		return fitsNot
	}
	list, exact := m.Mutable(member.field).List(), true
	for element := range v.Elements() {
		value, fit := r.single(member.field, list.NewElement(), element)
		if exact = exact && fit == fitsExactly; value.IsValid() {
			list.Append(value)
		}
	}
	// An empty field cannot say that an optional list was there.
	return fitOf(exact && (list.Len() > 0 || member.unset != nil))
}

func (r Reader) entries(m protoreflect.Message, member *member, v rawjson.Value) fit {
	if !v.IsObject() {
		return fitsNot
	}
	entries, exact := m.Mutable(member.field).Map(), true
	for _, entry := range v.Object() {
		value, fit := r.single(member.field.MapValue(), entries.NewValue(), entry.Value)
		if exact = exact && fit == fitsExactly; value.IsValid() {
			entries.Set(protoreflect.ValueOfString(entry.Name).MapKey(), value)
		}
	}
	return fitOf(exact && (entries.Len() > 0 || member.unset != nil))
}

// single reads one value of fd's type, given an empty one. What it returns is not
// valid if there is nothing to set.
func (r Reader) single(fd protoreflect.FieldDescriptor, empty protoreflect.Value, v rawjson.Value) (protoreflect.Value, fit) {
	switch kind := fd.Kind(); {
	case kind == protoreflect.MessageKind:
		m, fit := r.message(empty.Message().Interface(), v)
		if m == nil {
			return protoreflect.Value{}, fit
		}
		return protoreflect.ValueOfMessage(m.ProtoReflect()), fit
	case kind == protoreflect.StringKind && v.IsString():
		return protoreflect.ValueOfString(v.SharedText()), fitsExactly
	case kind == protoreflect.BoolKind && v.IsBool():
		return protoreflect.ValueOfBool(v.IsTrue()), fitsExactly
	case kind == protoreflect.DoubleKind && v.IsNumber():
		f, exact := v.SafeDouble()
		return protoreflect.ValueOfFloat64(f), fitOf(exact)
	case kind == protoreflect.BytesKind && v.IsString():
		if data, ok := parseBase64(v); ok {
			return protoreflect.ValueOfBytes(data), fitsExactly
		}
	case kind == protoreflect.Int64Kind:
		if n, ok := v.Int(); ok {
			return protoreflect.ValueOfInt64(n), fitsExactly
		}
	case kind == protoreflect.Int32Kind:
		if n, ok := v.Int(); ok && n == int64(int32(n)) {
			return protoreflect.ValueOfInt32(int32(n)), fitsExactly
		}
	case kind == protoreflect.EnumKind:
		for i, values := 1, fd.Enum().Values(); i < values.Len(); i++ {
			if v.Is(spelling(values.Get(i))) {
				return protoreflect.ValueOfEnum(values.Get(i).Number()), fitsExactly
			}
		}
	}
	return protoreflect.Value{}, fitsNot
}

func (r Reader) message(empty proto.Message, v rawjson.Value) (proto.Message, fit) {
	switch empty.(type) {
	case *structpb.Struct, *structpb.Value:
		value, exact := r.value(v)
		if value == nil {
			return nil, fitsPartly
		}
		if _, whole := empty.(*structpb.Value); whole {
			return value, fitOf(exact)
		}
		return r.structOf(value), fitOf(exact)
	case *durationpb.Duration:
		ms, ok := v.Int()
		if d := (&durationpb.Duration{Seconds: ms / 1000, Nanos: int32(ms%1000) * 1e6}); ok && d.IsValid() {
			return d, fitsExactly
		}
	case *timestamppb.Timestamp:
		t, err := time.Parse(time.RFC3339Nano, v.Text())
		if stamp := timestamppb.New(t); err == nil && stamp.IsValid() {
			return stamp, fitsExactly
		}
	default:
		if v.IsObject() {
			r.Read(v.Object(), empty)
			return empty, fitsExactly
		}
	}
	return nil, fitsNot
}

// parseBase64 also takes the unpadded and URL alphabets, which some servers send.
func parseBase64(v rawjson.Value) ([]byte, bool) {
	encoded := bytes.TrimRight(v.Bytes(), "=\r\n")
	data := make([]byte, base64.RawStdEncoding.DecodedLen(len(encoded)))
	n, err := base64.RawStdEncoding.Decode(data, encoded)
	if err != nil {
		n, err = base64.RawURLEncoding.Decode(data, encoded)
	}
	return data[:n], err == nil
}
