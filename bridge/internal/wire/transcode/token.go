package transcode

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
)

// token is one field on the wire.
type token = pbwire.Field

// scalar is a value to be written, of any type but a group.
type scalar struct {
	Type   protowire.Type
	Scalar uint64
	Bytes  []byte
}

// appendValue appends a value without its tag.
func appendValue(out []byte, t scalar) []byte {
	switch t.Type {
	case protowire.BytesType:
		return protowire.AppendBytes(out, t.Bytes)
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(out, t.Scalar)
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(out, uint32(t.Scalar))
	}
	return protowire.AppendVarint(out, t.Scalar)
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}

// integer returns the value of an integer, a bool or an enum. One of an unsigned kind is to be read as a uint64.
func integer(t token, kind protoreflect.Kind) int64 {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return int64(int32(t.Scalar()))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return int64(uint32(t.Scalar()))
	case protoreflect.Sint32Kind:
		return protowire.DecodeZigZag(uint64(uint32(t.Scalar())))
	case protoreflect.Sint64Kind:
		return protowire.DecodeZigZag(t.Scalar())
	case protoreflect.BoolKind:
		return int64(min(t.Scalar(), 1))
	}
	return int64(t.Scalar())
}

// integerKind returns the size of an integer's kind, and whether it has a sign. For any other kind the size is 0.
func integerKind(kind protoreflect.Kind) (bits int, signed bool) {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return 32, true
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return 32, false
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return 64, true
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return 64, false
	}
	return 0, false
}

// Text returns, as text, the scalar that a path of singular fields leads to in a message that
// [Codec.ToWire] wrote. It is "" if the field is not set.
func Text(wire []byte, path []protoreflect.FieldDescriptor) string {
	t := token{Bytes: wire}
	for _, field := range path {
		rest := t.Bytes
		for t.Number = 0; t.Number != field.Number(); {
			var size int
			if t, size = pbwire.Next(rest); size < 0 {
				return ""
			}
			rest = rest[size:]
		}
	}
	field := path[len(path)-1]
	if field.Kind() == protoreflect.StringKind {
		return string(t.Bytes)
	}
	var w jsonWriter
	w.value(field, t)
	if w.out[0] == '"' {
		return string(w.out[1 : len(w.out)-1])
	}
	return string(w.out)
}
