package transcode

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// expected ends the sentence "It must be".
func expected(kind protoreflect.Kind) string {
	switch bits, signed := integerKind(kind); {
	case bits == 32 && signed:
		return "an integer from -2147483648 to 2147483647"
	case bits == 32:
		return "an integer from 0 to 4294967295"
	case bits == 64 && signed:
		return "an integer from -9223372036854775808 to 9223372036854775807"
	case bits == 64:
		return "an integer from 0 to 18446744073709551615"
	case kind == protoreflect.BoolKind:
		return "true or false"
	case kind == protoreflect.FloatKind:
		return "a number that fits a 32-bit float"
	case kind == protoreflect.DoubleKind:
		return "a number that fits a 64-bit float"
	}
	return "a string"
}

// scalar reads a value of any field but a message.
func (w *wireWriter) scalar(field protoreflect.FieldDescriptor, v rawjson.Value) scalar {
	kind := field.Kind()
	t, ok := scalar{Type: wireType(kind)}, true
	switch kind {
	case protoreflect.BytesKind:
		t.Bytes = w.bytes(v)
	case protoreflect.EnumKind:
		t.Scalar = uint64(w.enum(field.Enum(), v))
	case protoreflect.StringKind:
		t.Bytes, ok = unquote(v)
	case protoreflect.BoolKind:
		t.Scalar, ok = protowire.EncodeBool(v.IsTrue()), v.IsBool()
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		t.Scalar, ok = w.float(kind, v)
	default:
		t.Scalar, ok = parseInteger(kind, v)
	}
	if !ok {
		w.fault("must be %s", expected(kind))
	}
	return t
}

// unquote reports false for a value that is no string, or has half of a surrogate pair.
func unquote(v rawjson.Value) (text []byte, ok bool) {
	if !v.IsString() {
		return nil, false
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1], true
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(v)), v)
	return text, err == nil
}

func (w *wireWriter) bytes(v rawjson.Value) []byte {
	if !w.TaggedBytes {
		value, ok := parseBase64(v)
		if !ok {
			w.fault("must be bytes in base64")
		}
		return value
	}
	var value []byte
	forms, ok := 0, false
	for name, content := range v.Members() {
		switch isText := name.Is("text"); {
		case !isText && !name.Is("base64"):
			forms, ok = forms+1, false
		case !content.Stated():
		case isText:
			forms++
			value, ok = unquote(content)
		default:
			forms++
			if value, ok = parseBase64(content); !ok {
				w.faultOf("base64", `must be base64; for text, write {"text": "…"}`)
				return nil
			}
		}
	}
	if forms != 1 || !ok {
		w.fault(`is bytes, and must be either {"text": "…"} for UTF-8 text or {"base64": "…"}`)
	}
	return value
}

// parseBase64 takes both alphabets, with or without padding, as protobuf's JSON does.
func parseBase64(v rawjson.Value) ([]byte, bool) {
	text, isString := unquote(v)
	encoding := base64.StdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.URLEncoding
	}
	if len(text)%4 != 0 {
		encoding = encoding.WithPadding(base64.NoPadding)
	}
	value, err := encoding.AppendDecode(nil, text)
	return value, isString && err == nil
}

func (w *wireWriter) enum(enum protoreflect.EnumDescriptor, v rawjson.Value) protoreflect.EnumNumber {
	values := enum.Values()
	switch {
	case v.IsString():
		if named := values.ByName(protoreflect.Name(nameOf(v))); named != nil {
			return named.Number()
		}
	case v.IsNumber():
		if number, ok := parseInteger(protoreflect.Int32Kind, v); ok {
			return protoreflect.EnumNumber(number)
		}
	case !v.Stated() && enum.FullName() == nullType:
		return 0
	}
	name := func(i int) string { return string(values.Get(i).Name()) }
	w.fault("%s is not a value of %s%s", clip.Text(v, maxQuoted), enum.FullName(), w.choices(v.Text(), values.Len(), name))
	return 0
}

// float returns the bits of a float or a double.
func (w *wireWriter) float(kind protoreflect.Kind, v rawjson.Value) (bits uint64, ok bool) {
	switch {
	case !v.IsNumber() && kind == protoreflect.FloatKind:
		var wrapper wrapperspb.FloatValue
		ok = protojson.Unmarshal(v, &wrapper) == nil
		return uint64(math.Float32bits(wrapper.GetValue())), ok
	case !v.IsNumber():
		var wrapper wrapperspb.DoubleValue
		ok = protojson.Unmarshal(v, &wrapper) == nil
		return math.Float64bits(wrapper.GetValue()), ok
	case kind == protoreflect.FloatKind:
		f, err := strconv.ParseFloat(string(v), 32)
		return uint64(math.Float32bits(float32(f))), err == nil
	}
	f, exact := v.Double()
	if !exact && !bytes.ContainsAny(v, ".eE") && !math.IsInf(f, 0) {
		w.fault("a double would round the number %s", clip.Text(v, maxQuoted))
	}
	return math.Float64bits(f), !math.IsInf(f, 0)
}

// parseInteger returns an integer as the wire has it. Spellings other than the usual are for protojson to read.
func parseInteger(kind protoreflect.Kind, v rawjson.Value) (uint64, bool) {
	digits := []byte(v)
	if v.IsString() {
		digits = v[1 : len(v)-1]
	}
	if len(digits) > 0 && (digits[0] >= '1' && digits[0] <= '9' || len(digits) == 1) {
		if n, ok := parseDigits(kind, string(digits)); ok {
			return n, true
		}
	}
	if _, signed := integerKind(kind); signed {
		var wrapper wrapperspb.Int64Value
		err := protojson.Unmarshal(v, &wrapper)
		n, ok := parseDigits(kind, strconv.FormatInt(wrapper.GetValue(), 10))
		return n, ok && err == nil
	}
	var wrapper wrapperspb.UInt64Value
	err := protojson.Unmarshal(v, &wrapper)
	n, ok := parseDigits(kind, strconv.FormatUint(wrapper.GetValue(), 10))
	return n, ok && err == nil
}

func parseDigits(kind protoreflect.Kind, digits string) (uint64, bool) {
	bits, signed := integerKind(kind)
	if !signed {
		n, err := strconv.ParseUint(digits, 10, bits)
		return n, err == nil
	}
	n, err := strconv.ParseInt(digits, 10, bits)
	if kind == protoreflect.Sint32Kind || kind == protoreflect.Sint64Kind {
		return protowire.EncodeZigZag(n), err == nil
	}
	return uint64(n), err == nil
}

// parseKey reads a map's key, given as a JSON string and as its text.
func parseKey(kind protoreflect.Kind, quoted rawjson.Value, text string) (t scalar, ok bool) {
	t.Type = wireType(kind)
	switch kind {
	case protoreflect.StringKind:
		t.Bytes, ok = unquote(quoted)
	case protoreflect.BoolKind:
		t.Scalar, ok = protowire.EncodeBool(text == "true"), text == "true" || text == "false"
	default:
		t.Scalar, ok = parseDigits(kind, text)
	}
	return t, ok
}

func (w *wireWriter) wellKnown(message protoreflect.MessageDescriptor) {
	switch fields := message.Fields(); message.FullName() {
	case timestampType:
		w.parsed(new(timestamppb.Timestamp), `a time in RFC 3339, such as "2026-01-31T09:30:00Z"`)
	case durationType:
		w.parsed(new(durationpb.Duration), `seconds, such as "1.5s"`)
	case anyType:
		w.packed(w.in.TakeWhole())
	case maskType:
		w.mask(w.in.TakeWhole())
	case valueType:
		w.value(fields.ByName(valueKind(w.in.Peek())), true)
	default:
		w.field(fields.Get(0))
	}
}

// valueKind returns the field of a Value that holds the JSON which begins with a byte.
func valueKind(first byte) protoreflect.Name {
	switch first {
	case 'n':
		return "null_value"
	case 't', 'f':
		return "bool_value"
	case '"':
		return "string_value"
	case '{':
		return "struct_value"
	case '[':
		return "list_value"
	}
	return "number_value"
}

func (w *wireWriter) parsed(m proto.Message, expected string) {
	if protojson.Unmarshal(w.in.TakeWhole(), m) != nil {
		w.fault("must be %s", expected)
	}
	w.out, _ = proto.MarshalOptions{}.MarshalAppend(w.out, m) // it has only numbers
}

func (w *wireWriter) mask(v rawjson.Value) {
	text, ok := unquote(v)
	if !ok {
		w.fault(`must be field paths in one string, such as "title,author.displayName"`)
	}
	for _, path := range maskPath.FindAllString(string(text), -1) {
		if path = strings.TrimSpace(path); path != "" {
			w.write(1, scalar{Type: protowire.BytesType, Bytes: []byte(pathToWire(path))})
		}
	}
}

// packed takes an Any. One of a type that is not known has its content in "value", as bytes.
func (w *wireWriter) packed(v rawjson.Value) {
	members := v.Object()
	url := members.Get("@type")
	switch {
	case v.IsObject() && len(members) == 0:
		return
	case !url.IsString():
		w.fault(`must be an object with "@type" and the fields of that type`)
		return
	}
	w.write(1, scalar{Type: protowire.BytesType, Bytes: []byte(url.Text())})
	before := len(w.out)
	start := w.open(2)
	value := members.Get("value")
	onlyValue := value != nil && len(members) == 2
	switch found, err := w.Types.FindMessageByURL(url.Text()); {
	case err != nil && onlyValue:
		w.push(member("value"))
		w.out = append(w.out, w.bytes(value)...)
		w.pop()
	case err != nil:
		w.faultOf("@type", "names no type that the service's descriptors have")
	case onlyValue && (wellKnown[found.Descriptor().FullName()] != nil || found.Descriptor().FullName() == emptyType):
		w.push(member("value"))
		w.within(value, func() { w.message(found.Descriptor()) })
		w.pop()
	case wellKnown[found.Descriptor().FullName()] != nil:
		w.fault(`must have only "@type" and "value", since its type has a JSON form of its own`)
	default:
		w.within(v, func() {
			w.enter('{', "an object")
			w.members(found.Descriptor(), true)
		})
	}
	if len(w.out) == start {
		w.out = w.out[:before]
	} else {
		w.close(start)
	}
}

// within reads a value that has been taken already.
func (w *wireWriter) within(v rawjson.Value, read func()) {
	outer := w.in
	w.in = rawjson.Scan(v)
	read()
	w.in = outer
}
