package transcode

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// value writes one value of a field.
func (w *jsonWriter) value(field protoreflect.FieldDescriptor, t token) (written bool) {
	switch kind := field.Kind(); kind {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return w.message(field.Message(), t.Bytes)
	case protoreflect.StringKind:
		w.text(t.Bytes)
	case protoreflect.BytesKind:
		w.bytes(t.Bytes)
	case protoreflect.BoolKind:
		w.out = strconv.AppendBool(w.out, t.Scalar() != 0)
	case protoreflect.EnumKind:
		w.enum(field.Enum(), protoreflect.EnumNumber(t.Scalar()))
	case protoreflect.FloatKind:
		w.float(float64(math.Float32frombits(uint32(t.Scalar()))), 32)
	case protoreflect.DoubleKind:
		w.float(math.Float64frombits(t.Scalar()), 64)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		w.out = append(strconv.AppendInt(append(w.out, '"'), integer(t, kind), 10), '"')
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		w.out = append(strconv.AppendUint(append(w.out, '"'), t.Scalar(), 10), '"')
	default:
		w.out = strconv.AppendInt(w.out, integer(t, kind), 10)
	}
	return true
}

func (w *jsonWriter) text(text []byte) {
	var err error
	if w.out, err = jsontext.AppendQuote(w.out, text); err != nil {
		w.odd("had text that is not UTF-8; each wrong byte is shown as U+FFFD.")
	}
}

func (w *jsonWriter) bytes(value []byte) {
	switch {
	case !w.TaggedBytes:
		w.base64(value)
	case isPrintable(value):
		w.out = append(w.out, `{"text":`...)
		w.text(value)
		w.out = append(w.out, '}')
	default:
		w.out = append(w.out, `{"base64":`...)
		w.base64(value)
		w.out = append(w.out, '}')
	}
}

func (w *jsonWriter) base64(value []byte) {
	w.out = append(w.out, '"')
	w.out = base64.StdEncoding.AppendEncode(w.out, value)
	w.out = append(w.out, '"')
}

// isPrintable reports whether bytes are UTF-8 that a person can read as it is. The joiners are
// invisible, but some scripts and emoji need them.
func isPrintable(value []byte) bool {
	for _, r := range string(value) {
		if (r < ' ' || r > '~') && !unicode.IsGraphic(r) && !strings.ContainsRune("\t\n\r\u200C\u200D", r) {
			return false
		}
	}
	return utf8.Valid(value)
}

func (w *jsonWriter) enum(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) {
	switch named := enum.Values().ByNumber(number); {
	case enum.FullName() == nullType:
		w.out = append(w.out, "null"...)
	case named == nil:
		w.out = strconv.AppendInt(w.out, int64(number), 10)
	default:
		w.out = append(append(append(w.out, '"'), named.Name()...), '"')
	}
}

func (w *jsonWriter) float(f float64, bits int) {
	switch {
	case math.IsNaN(f):
		w.out = append(w.out, `"NaN"`...)
	case math.IsInf(f, 1):
		w.out = append(w.out, `"Infinity"`...)
	case math.IsInf(f, -1):
		w.out = append(w.out, `"-Infinity"`...)
	default:
		w.out = jsontext.AppendFloat(w.out, f, bits)
	}
}

// outermostValue writes a Value with [Codec.ValueJSON] if that can. If not, none of the Values inside tries again.
func (w *jsonWriter) outermostValue(wire []byte) (written bool) {
	convert := w.ValueJSON
	if text, ok := convert(wire); ok {
		w.out, w.deepest = append(w.out, text...), maxDepth
		return true
	}
	w.ValueJSON = nil
	written = w.wellKnown(wellKnown[valueType], wire)
	w.ValueJSON = convert
	return written
}

func (w *jsonWriter) wellKnown(message protoreflect.MessageDescriptor, wire []byte) (written bool) {
	places, _ := w.index(message, wire)
	fields := message.Fields()
	get := func(index int) token { return single(fields.Get(index), wire, placesOf(places, index)) }
	switch first := fields.Get(0); {
	case message.FullName() == timestampType:
		return w.timestamp(int64(get(0).Scalar()), int32(get(1).Scalar()))
	case message.FullName() == durationType:
		return w.duration(int64(get(0).Scalar()), int32(get(1).Scalar()))
	case message.FullName() == anyType:
		w.packed(get(0).Bytes, get(1).Bytes)
	case message.FullName() == maskType:
		paths := make([]string, len(places))
		for i, p := range places {
			paths[i] = pathToJSON(string(p.token(wire).Bytes))
		}
		w.text([]byte(strings.Join(paths, ",")))
	case message.FullName() == valueType && len(places) == 0:
		w.out = append(w.out, "null"...)
	case message.FullName() == valueType:
		kind, start := fields.Get(places[0].index()), len(w.out)
		written = w.value(kind, get(kind.Index()))
		if kind.Kind() == protoreflect.DoubleKind && w.out[start] == '"' {
			w.odd("had a number that JSON lacks; it is shown as the string %s.", string(w.out[start:]))
		}
		return written
	case first.IsMap():
		w.entries(first, wire, places)
	case first.IsList():
		w.list(first, wire, places)
	default:
		w.value(first, get(0))
	}
	return true
}

func (w *jsonWriter) timestamp(seconds int64, nanos int32) (written bool) {
	if !(&timestamppb.Timestamp{Seconds: seconds, Nanos: nanos}).IsValid() {
		return w.outOfRange("time", seconds, nanos)
	}
	w.out = time.Unix(seconds, 0).UTC().AppendFormat(w.out, `"2006-01-02T15:04:05`)
	w.fraction(nanos)
	w.out = append(w.out, `Z"`...)
	return true
}

func (w *jsonWriter) duration(seconds int64, nanos int32) (written bool) {
	if !(&durationpb.Duration{Seconds: seconds, Nanos: nanos}).IsValid() {
		return w.outOfRange("duration", seconds, nanos)
	}
	w.out = append(w.out, '"')
	if seconds < 0 || nanos < 0 {
		w.out = append(w.out, '-')
		seconds, nanos = -seconds, -nanos
	}
	w.out = strconv.AppendInt(w.out, seconds, 10)
	w.fraction(nanos)
	w.out = append(w.out, `s"`...)
	return true
}

// outOfRange leaves a value out. A host that checks a result against its schema would discard all of it.
func (w *jsonWriter) outOfRange(what string, seconds int64, nanos int32) (written bool) {
	w.odd("had a %s that is out of range (seconds %d, nanos %d); it is left out.", what, seconds, nanos)
	return false
}

// fraction writes nanoseconds with 0, 3, 6 or 9 digits.
func (w *jsonWriter) fraction(nanos int32) {
	if nanos == 0 {
		return
	}
	digits := 9
	for ; nanos%1000 == 0; nanos /= 1000 {
		digits -= 3
	}
	w.out = fmt.Appendf(w.out, ".%0*d", digits, nanos)
}

// packed writes an Any. Content that cannot be shown as its type is its "value", as bytes.
func (w *jsonWriter) packed(url, content []byte) {
	if len(url)+len(content) == 0 || w.err != nil {
		w.out = append(w.out, "{}"...)
		return
	}
	w.out = append(w.out, `{"@type":`...)
	w.text(url)
	w.out = append(w.out, ',')
	start := len(w.out)
	found, err := w.Types.FindMessageByURL(string(url))
	shown := err == nil
	switch {
	case !shown:
	case wellKnown[found.Descriptor().FullName()] != nil:
		w.out = append(w.out, `"value":`...)
		shown = w.message(found.Descriptor(), content)
	default:
		w.members(found.Descriptor(), content)
	}
	if errors.Is(w.err, errMalformed) {
		w.err, shown = nil, false
		w.odd("had an Any whose content is no %s; it is shown as bytes.", found.Descriptor().FullName())
	}
	if !shown {
		w.out = append(w.out[:start], `"value":`...)
		w.bytes(content)
	}
	w.close('}')
}
