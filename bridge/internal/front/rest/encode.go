package rest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// marshaler is protobuf's JSON form, but strict about names, stable byte for byte,
// and with each twin's text in the place of the field that it stands for.
type marshaler struct{}

func (marshaler) ContentType(any) string { return "application/json" }

func (marshaler) Marshal(message any) ([]byte, error) {
	return appendMessage(make([]byte, 0, 512), reflectOn(message))
}

func (marshaler) Unmarshal(text []byte, message any) error {
	body, err := rawjson.Clean(text)
	if err != nil {
		return err
	}
	return decode(reflectOn(message), body)
}

func (m marshaler) NewEncoder(w io.Writer) runtime.Encoder {
	return runtime.EncoderFunc(func(message any) error {
		text, err := m.Marshal(message)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	})
}

func (marshaler) NewDecoder(body io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(message any) error {
		x := body.(*exchange)
		x.err = x.readBody(reflectOn(message))
		return x.err
	})
}

// member is a field as REST shows it.
type member struct {
	field protoreflect.FieldDescriptor
	twin  protoreflect.FieldDescriptor // or nil
	key   []byte                       // "name":
}

// layouts has the members of each message of the contract, which bounds it.
var layouts sync.Map

func layout(message protoreflect.MessageDescriptor) []member {
	if members, known := layouts.Load(message); known {
		return members.([]member)
	}
	var members []member
	fields := message.Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if plain, isTwin := strings.CutSuffix(string(field.Name()), "_json"); !isTwin || fields.ByName(protoreflect.Name(plain)) == nil {
			members = append(members, member{field, twinOf(field), append(rawjson.String(field.JSONName()), ':')})
		}
	}
	layouts.Store(message, members)
	return members
}

func twinOf(field protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	if !wellKnown(field.Message()) {
		return nil
	}
	return field.ContainingMessage().Fields().ByName(field.Name() + "_json")
}

func wellKnown(message protoreflect.MessageDescriptor) bool {
	return message != nil && message.FullName().Parent() == "google.protobuf"
}

func appendMessage(dst []byte, m protoreflect.Message) (_ []byte, err error) {
	if wellKnown(m.Descriptor()) {
		text, err := protojson.Marshal(m.Interface())
		return append(dst, rawjson.Canonical(text)...), err
	}
	dst = append(dst, '{')
	for _, member := range layout(m.Descriptor()) {
		switch {
		case member.twin != nil && m.Has(member.twin):
			var text rawjson.Value
			text, err = rawjson.Clean([]byte(m.Get(member.twin).String()))
			dst = append(append(dst, member.key...), text...)
		case m.Has(member.field):
			dst, err = appendField(append(dst, member.key...), member.field, m.Get(member.field))
		default:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", member.field.JSONName(), err)
		}
		dst = append(dst, ',')
	}
	return closeWith(dst, '}'), nil
}

// closeWith ends an object or array, each of whose items was followed by a comma.
func closeWith(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

func appendField(dst []byte, field protoreflect.FieldDescriptor, value protoreflect.Value) (_ []byte, err error) {
	switch {
	case field.IsList():
		dst = append(dst, '[')
		for i := range value.List().Len() {
			if dst, err = appendValue(dst, field, value.List().Get(i)); err != nil {
				return nil, err
			}
			dst = append(dst, ',')
		}
		return closeWith(dst, ']'), nil
	case field.IsMap():
		var keys []protoreflect.MapKey
		for key := range value.Map().Range {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
		dst = append(dst, '{')
		for _, key := range keys {
			if dst, err = appendValue(append(rawjson.AppendString(dst, key.String()), ':'), field.MapValue(), value.Map().Get(key)); err != nil {
				return nil, err
			}
			dst = append(dst, ',')
		}
		return closeWith(dst, '}'), nil
	}
	return appendValue(dst, field, value)
}

func appendValue(dst []byte, field protoreflect.FieldDescriptor, value protoreflect.Value) ([]byte, error) {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return appendMessage(dst, v)
	case string:
		return rawjson.AppendString(dst, v), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case []byte:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v), '"'), nil
	case protoreflect.EnumNumber:
		if named := field.Enum().Values().ByNumber(v); named != nil {
			return rawjson.AppendString(dst, string(named.Name())), nil
		}
		return strconv.AppendInt(dst, int64(v), 10), nil
	case int64, uint64: // protobuf's JSON form quotes these
		return fmt.Appendf(dst, `"%d"`, v), nil
	default:
		text, err := json.Marshal(v)
		return append(dst, text...), err
	}
}
