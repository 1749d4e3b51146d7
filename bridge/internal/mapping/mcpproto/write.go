package mcpproto

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// Write returns m as MCP's JSON. Its errors are [*FieldError] values.
func Write(m proto.Message) (rawjson.Object, error) {
	o, err := write(m)
	if err != nil {
		return nil, err
	}
	return o, nil
}

func write(m proto.Message) (rawjson.Object, *FieldError) {
	switch m := m.(type) {
	case *pb.CallToolRequest:
		return writeCall(m)
	case *pb.InputResponse:
		return writeInputResponse(m)
	case *pb.ElicitRequest:
		return writeElicitRequest(m)
	case *pb.ElicitForm:
		return writeForm(m)
	case *pb.FormField:
		return writeFormField(m)
	case *pb.Skill:
		return writeSkill(m)
	case *pb.SubscribeEventsRequest:
		return writeSubscribe(m)
	case *pb.SamplingMessage:
		return writeSamplingMessage(m, m.GetContentIsList())
	case *pb.CreateMessageResult:
		return writeSamplingMessage(m, m.GetContentIsList())
	}
	md := m.ProtoReflect().Descriptor()
	switch u := unions[md.Name()]; {
	case u != nil:
		return writeUnion(m.ProtoReflect(), u)
	case hasOutcome(md):
		return writeOutcome(m)
	}
	return writeMembers(m)
}

// writeMembers writes m field for member, after the members that the caller has
// written itself.
func writeMembers(message proto.Message, own ...rawjson.Member) (rawjson.Object, *FieldError) {
	m := message.ProtoReflect()
	p := planOf(m.Descriptor())
	extra := structAt(m, p.extra)
	o := append(make(rawjson.Object, 0, len(own)+4), own...)
	for _, member := range p.members {
		v, err := writeMember(m, member)
		if err != nil {
			return nil, err
		}
		if _, inExtra := extra.GetFields()[member.name]; v == nil && !inExtra {
			v = member.unset
		}
		if v != nil {
			o = append(o, rawjson.M(member.name, v))
		}
	}
	o, err := withRest(o, m, p.extra)
	if err != nil || p.serverInfo == nil {
		return o, err
	}
	return withResultMembers(o, m, p)
}

func structAt(m protoreflect.Message, fd protoreflect.FieldDescriptor) *structpb.Struct {
	if fd == nil || !m.Has(fd) {
		return nil
	}
	return m.Get(fd).Message().Interface().(*structpb.Struct)
}

// withRest adds the members of a Struct field that o lacks, and then lays m's
// exact_json over all.
func withRest(o rawjson.Object, m protoreflect.Message, extraField protoreflect.FieldDescriptor) (rawjson.Object, *FieldError) {
	extra, exactField := structAt(m, extraField).GetFields(), planOf(m.Descriptor()).exact
	hasExact := exactField != nil && m.Has(exactField)
	if len(extra) == 0 && !hasExact {
		return o, nil
	}
	at := make(map[string]int, len(o))
	for i, member := range o {
		at[member.Name] = i
	}
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		if _, taken := at[name]; taken {
			continue
		}
		v, err := appendValue(nil, extra[name], 0)
		if err != nil {
			return nil, err.in(name).in(extraField.JSONName())
		}
		at[name], o = len(o), append(o, rawjson.M(name, v))
	}
	if !hasExact {
		return o, nil
	}
	exact, err := parseText(m.Get(exactField).String(), true)
	if err != nil {
		return nil, err.in(exactField.JSONName())
	}
	for _, member := range exact.Object() {
		switch i, taken := at[member.Name]; {
		case !taken:
			o = append(o, member)
		case !isEmpty(member.Value) || o[i].Value[0] != member.Value[0]: // an empty list or map only says that it was there
			o[i] = member
		}
	}
	return o, nil
}

func isEmpty(v rawjson.Value) bool {
	return (v.IsObject() || v.IsArray()) && len(strings.TrimSpace(string(v[1:len(v)-1]))) == 0
}

// writeMember returns nil for a field that is not set.
func writeMember(m protoreflect.Message, member *member) (v rawjson.Value, err *FieldError) {
	fd := member.field
	switch {
	case member.twin != nil && m.Has(member.twin):
		v, err = parseText(m.Get(member.twin).String(), isWellKnown(fd, structName))
		return v, err.in(member.twin.JSONName())
	case !m.Has(fd):
	case fd.IsList():
		v, err = writeList(fd, m.Get(fd).List())
	case fd.IsMap():
		v, err = writeEntries(fd, m.Get(fd).Map())
	default:
		v, err = appendSingle(nil, fd, m.Get(fd))
	}
	return v, err.in(fd.JSONName())
}

func writeList(fd protoreflect.FieldDescriptor, list protoreflect.List) (dst []byte, err *FieldError) {
	dst = append(dst, '[')
	for i := range list.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendSingle(dst, fd, list.Get(i)); err != nil {
			return nil, err.in(index(i))
		}
	}
	return append(dst, ']'), nil
}

func writeEntries(fd protoreflect.FieldDescriptor, entries protoreflect.Map) (rawjson.Value, *FieldError) {
	var o rawjson.Object
	for key, value := range entries.Range {
		v, err := appendSingle(nil, fd.MapValue(), value)
		if err != nil {
			return nil, err.in(key.String())
		}
		o = append(o, rawjson.M(key.String(), v))
	}
	slices.SortFunc(o, func(a, b rawjson.Member) int { return strings.Compare(a.Name, b.Name) })
	return o.JSON(), nil
}

func appendSingle(dst []byte, fd protoreflect.FieldDescriptor, value protoreflect.Value) ([]byte, *FieldError) {
	switch fd.Kind() {
	case protoreflect.StringKind:
		return rawjson.AppendString(dst, value.String()), nil
	case protoreflect.BytesKind:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value.Bytes()), '"'), nil
	case protoreflect.BoolKind:
		return append(dst, rawjson.Bool(value.Bool())...), nil
	case protoreflect.DoubleKind:
		return appendNumber(dst, value.Float())
	case protoreflect.EnumKind:
		known := fd.Enum().Values().ByNumber(value.Enum())
		if known == nil || known.Number() == 0 {
			return nil, problem("%d is not a value of %s that MCP has", value.Enum(), fd.Enum().Name())
		}
		return rawjson.AppendString(dst, spelling(known)), nil
	case protoreflect.MessageKind:
		return appendMessage(dst, value.Message().Interface())
	}
	return append(dst, rawjson.Int(value.Int())...), nil
}

func appendMessage(dst []byte, m proto.Message) ([]byte, *FieldError) {
	switch m := m.(type) {
	case *structpb.Struct:
		return appendStruct(dst, m, 0)
	case *structpb.Value:
		return appendValue(dst, m, 0)
	case *durationpb.Duration:
		if !m.IsValid() {
			return nil, problem("is not a valid duration")
		}
		return append(dst, rawjson.Int(m.GetSeconds()*1000+int64(m.GetNanos())/1e6)...), nil
	case *timestamppb.Timestamp:
		if !m.IsValid() {
			return nil, problem("is not a valid time")
		}
		return rawjson.AppendString(dst, m.AsTime().Format(time.RFC3339Nano)), nil
	}
	o, err := write(m)
	if err != nil {
		return nil, err
	}
	return o.AppendTo(slices.Grow(dst, o.Size())), nil
}
