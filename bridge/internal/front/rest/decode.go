package rest

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/suggest"
)

// mistake is what is wrong with one field. Its path grows on the way up.
type mistake struct {
	path, text string
	near       []string
}

func wrong(format string, args ...any) *mistake { return &mistake{text: fmt.Sprintf(format, args...)} }

func (m *mistake) in(step string) *mistake {
	m.path = fmt.Sprintf("%.200s", step) + m.path
	return m
}

func (m *mistake) report(lead string) error {
	err := core.Violated(core.InvalidRequest, lead, []core.Violation{{Field: strings.TrimPrefix(m.path, "."), Description: m.text}})
	err.Suggestions = m.near
	return err
}

// unknown is the mistake of a name that is not among the known ones.
func unknown(name, what string, known []string) *mistake {
	near := suggest.Near(name, known)
	if len(near) == 0 {
		return wrong("%s; the choices are %s", what, strings.Join(known, ", "))
	}
	return &mistake{text: what + suggest.Hint(near), near: near}
}

func (x *exchange) readBody(request protoreflect.Message) error {
	x.bodyRead = true
	if err := decode(request, x.body); err != nil {
		return err
	}
	for name, inPath := range x.path {
		if field := request.Descriptor().Fields().ByTextName(name); request.Has(field) && request.Get(field).String() != inPath {
			return wrong("differs from %.200q in the path", inPath).in(field.JSONName()).report("invalid body")
		}
	}
	return nil
}

func decode(m protoreflect.Message, body rawjson.Value) error {
	if err := setMessage(m, body); err != nil {
		return err.report("invalid body")
	}
	return nil
}

// findField accepts a field's JSON name and its name in the .proto file.
func findField(message protoreflect.MessageDescriptor, name string) (protoreflect.FieldDescriptor, *mistake) {
	if field := message.Fields().ByJSONName(name); field != nil {
		return field, nil
	}
	if field := message.Fields().ByTextName(name); field != nil {
		return field, nil
	}
	var known []string
	for _, member := range layout(message) {
		known = append(known, member.field.JSONName())
	}
	return nil, unknown(name, "is not a known field", known)
}

func setMessage(m protoreflect.Message, object rawjson.Value) *mistake {
	if !object.IsObject() {
		return wrong("must be an object")
	}
	var exact rawjson.Object
	for key, value := range object.Members() {
		name := key.Text()
		field, err := findField(m.Descriptor(), name)
		if err == nil {
			err = setField(m, field, value)
		}
		if err != nil {
			return err.in("." + name)
		}
		exact = append(exact, exactMembers(field, value)...)
	}
	return keepExact(m, exact)
}

// vacant refuses a field that has been set before, or whose alternative has.
func vacant(m protoreflect.Message, field protoreflect.FieldDescriptor) *mistake {
	if twin := twinOf(field); m.Has(field) || twin != nil && m.Has(twin) {
		return wrong("is given twice")
	}
	if oneof := field.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil {
		return wrong("cannot be set together with %q", m.WhichOneof(oneof).JSONName())
	}
	return nil
}

func setField(m protoreflect.Message, field protoreflect.FieldDescriptor, v rawjson.Value) *mistake {
	holdsAnything := field.Message() != nil && field.Message().FullName() == "google.protobuf.Value"
	if !v.Stated() && (!holdsAnything || field.IsList()) {
		return nil
	}
	if err := vacant(m, field); err != nil {
		return err
	}
	element := field
	if field.IsMap() {
		element = field.MapValue()
	}
	switch twin := twinOf(field); {
	case field.IsList() && !v.IsArray():
		return wrong("must be an array")
	case (field.IsMap() || twin != nil && !holdsAnything) && !v.IsObject():
		return wrong("must be an object")
	case twin != nil:
		m.Set(twin, protoreflect.ValueOfString(string(v)))
	case !readHere(element):
		return setStandard(m, field, v)
	case field.IsList():
		list := m.Mutable(field).List()
		for item := range v.Elements() {
			value, err := read(element, item, list.NewElement)
			if err != nil {
				return err.in("[" + strconv.Itoa(list.Len()) + "]")
			}
			list.Append(value)
		}
	case field.IsMap():
		entries := m.Mutable(field).Map()
		for key, item := range v.Members() {
			value, err := read(element, item, entries.NewValue)
			if err != nil {
				return err.in("." + key.Text())
			}
			entries.Set(protoreflect.ValueOfString(key.Text()).MapKey(), value)
		}
	default:
		value, err := read(field, v, func() protoreflect.Value { return m.NewField(field) })
		if err != nil {
			return err
		}
		m.Set(field, value)
	}
	return nil
}

// readHere reports whether a field's values are read here and not by protojson:
// those that may hold a misspelt name or a twin, and the common ones.
func readHere(field protoreflect.FieldDescriptor) bool {
	switch field.Kind() {
	case protoreflect.StringKind, protoreflect.BoolKind, protoreflect.EnumKind:
		return true
	default:
		return field.Message() != nil && !wellKnown(field.Message())
	}
}

func read(field protoreflect.FieldDescriptor, v rawjson.Value, fresh func() protoreflect.Value) (protoreflect.Value, *mistake) {
	switch field.Kind() {
	case protoreflect.StringKind:
		if !v.IsString() {
			return protoreflect.Value{}, wrong("must be a string")
		}
		return protoreflect.ValueOfString(v.Text()), nil
	case protoreflect.BoolKind:
		if !v.IsBool() {
			return protoreflect.Value{}, wrong("must be true or false")
		}
		return protoreflect.ValueOfBool(v.IsTrue()), nil
	case protoreflect.EnumKind:
		return readEnum(field.Enum().Values(), v)
	default:
		value := fresh()
		return value, setMessage(value.Message(), v)
	}
}

func readEnum(values protoreflect.EnumValueDescriptors, v rawjson.Value) (protoreflect.Value, *mistake) {
	var known, meant []string
	for i := range values.Len() {
		value := values.Get(i)
		name := string(value.Name())
		if n, isNumber := v.Int(); v.Is(name) || isNumber && n == int64(value.Number()) {
			return protoreflect.ValueOfEnum(value.Number()), nil
		}
		if value.Number() != 0 {
			known = append(known, name)
		}
	}
	// The values share a prefix, which would make them all look near.
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	short := make([]string, len(known))
	for i, name := range known {
		short[i] = strings.TrimPrefix(name, prefix)
	}
	for _, name := range suggest.Near(strings.TrimPrefix(strings.ToUpper(v.Text()), prefix), short) {
		meant = append(meant, prefix+name)
	}
	what := fmt.Sprintf("cannot be %.200s", v)
	if meant == nil {
		return protoreflect.Value{}, unknown("", what, known)
	}
	return protoreflect.Value{}, &mistake{text: what + suggest.Hint(meant), near: meant}
}

var expectations = map[protoreflect.FullName]string{
	"google.protobuf.Struct":    "an object whose numbers fit a double",
	"google.protobuf.Value":     "JSON whose numbers fit a double",
	"google.protobuf.Duration":  `a duration such as "1.5s"`,
	"google.protobuf.Timestamp": `a time such as "2026-07-28T12:00:00Z"`,
}

// setStandard lets protojson read one field.
func setStandard(m protoreflect.Message, field protoreflect.FieldDescriptor, v rawjson.Value) *mistake {
	// The canonical form has no lone surrogates or repeated keys, which protojson refuses.
	alone := m.New()
	if protojson.Unmarshal(rawjson.Obj(rawjson.M(field.JSONName(), rawjson.Canonical(v))), alone.Interface()) != nil {
		switch {
		case field.Message() != nil && expectations[field.Message().FullName()] != "":
			return wrong("must be %s", expectations[field.Message().FullName()])
		case field.Kind() == protoreflect.BytesKind:
			return wrong("must be a string in base64")
		}
		return wrong("is not a valid %v", field.Kind())
	}
	if alone.Has(field) {
		m.Set(field, alone.Get(field))
	}
	return nil
}
