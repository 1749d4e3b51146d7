package transcode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxOdd bounds [Losses.Odd].
const maxOdd = 8

var (
	// ErrTooLarge says that the JSON passes [Codec.MaxBytes].
	ErrTooLarge  = errors.New("the JSON is too large")
	errMalformed = errors.New("it is not valid protobuf")
)

// Losses is what messages had, and their JSON does not show as it was.
type Losses struct {
	// Unknown says that there were fields which the descriptors lack.
	Unknown bool
	// Odd has a sentence for each of the first values that have no JSON form.
	Odd []string
}

// ToJSON returns a message as compact JSON, and adds to losses. It returns nil for a message that
// is itself a value with no JSON form. One that lacks a required field is taken as it is.
func (c Codec) ToJSON(message protoreflect.MessageDescriptor, wire []byte, losses *Losses) (rawjson.Value, error) {
	if uint64(len(wire)) > math.MaxUint32 {
		return nil, ErrTooLarge
	}
	w := jsonWriter{Codec: c, Losses: *losses}
	w.out = make([]byte, 0, len(wire)+len(wire)/8+128)
	w.stack = make([]place, 0, 16)
	written := w.message(message, wire)
	*losses = w.Losses
	switch text := rawjson.Value(w.out); {
	case !w.mayGoOn() || !written:
		return nil, w.err
	case 2*(w.deepest+1) > rawjson.MaxDepth && len(text) > 2*rawjson.MaxDepth && text.Depth() > rawjson.MaxDepth:
		return nil, rawjson.ErrTooDeep
	default:
		return text, nil
	}
}

// jsonWriter follows each item with a comma. Those of its methods that report false have written
// nothing of use, and their caller takes back the name that it wrote.
type jsonWriter struct {
	Codec
	Losses
	out []byte
	// stack has the places of each message that is being written.
	stack []place
	// depth counts messages, each of which is at most two levels of JSON. Deepest is the most that it may have been.
	depth, deepest int
	// within is the field whose value is being written, or nil.
	within protoreflect.FieldDescriptor
	err    error
}

// place is where a field is in a message: its index<<32 | the offset of its tag. Extensions come after the other fields.
type place uint64

func (p place) index() int { return int(p >> 32) }

func (p place) token(wire []byte) token {
	t, _ := pbwire.Next(wire[uint32(p):]) // it has been read before
	return t
}

func (w *jsonWriter) mayGoOn() bool {
	if w.err == nil && w.MaxBytes > 0 && len(w.out) > w.MaxBytes {
		w.err = ErrTooLarge
	}
	return w.err == nil
}

func (w *jsonWriter) odd(format string, args ...any) {
	if len(w.Odd) == maxOdd {
		return
	}
	where := "The response"
	if w.within != nil {
		where = string(w.within.FullName())
	}
	if sentence := where + " " + fmt.Sprintf(format, args...); !slices.Contains(w.Odd, sentence) {
		w.Odd = append(w.Odd, sentence)
	}
}

func (w *jsonWriter) close(bracket byte) { w.out = rawjson.CloseWith(w.out, bracket) }

// endItem ends the member or element that began at start, or takes it back.
func (w *jsonWriter) endItem(start int, written bool) {
	if written {
		w.out = append(w.out, ',')
	} else {
		w.out = w.out[:start]
	}
}

func (w *jsonWriter) message(message protoreflect.MessageDescriptor, wire []byte) (written bool) {
	if w.depth == maxDepth {
		w.err = rawjson.ErrTooDeep
		return false
	}
	base := len(w.stack)
	w.depth++
	w.deepest = max(w.deepest, w.depth)
	if w.ValueJSON != nil && message.FullName() == valueType {
		written = w.outermostValue(wire)
	} else if known := wellKnown[message.FullName()]; known != nil {
		written = w.wellKnown(known, wire)
	} else {
		w.out = append(w.out, '{')
		w.members(message, wire)
		w.close('}')
		written = true
	}
	w.depth--
	w.stack = w.stack[:base]
	return written
}

func (w *jsonWriter) members(message protoreflect.MessageDescriptor, wire []byte) {
	places, extensions := w.index(message, wire)
	fields, outer := message.Fields(), w.within
	for i := 0; i < fields.Len() && w.mayGoOn() && (w.Defaults || len(places) > 0); i++ {
		if !w.Defaults {
			i = places[0].index()
		}
		if i < fields.Len() {
			own := placesOf(places, i)
			places = places[len(own):]
			w.member(fields.Get(i), wire, own)
		}
	}
	if extensions != nil {
		byName := func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.FullName(), b.FullName()) }
		for _, extension := range slices.SortedFunc(slices.Values(extensions), byName) {
			w.member(extension, wire, placesOf(places, fields.Len()+slices.Index(extensions, extension)))
		}
	}
	w.within = outer
}

// placesOf returns the places of one field, out of sorted places.
func placesOf(places []place, index int) []place {
	start := 0
	if len(places) > 0 && places[0].index() < index {
		start, _ = slices.BinarySearch(places, place(index)<<32)
	}
	end := start
	for end < len(places) && places[end].index() == index {
		end++
	}
	return places[start:end]
}

// index puts the places of a message's fields on the stack, and returns them sorted.
func (w *jsonWriter) index(message protoreflect.MessageDescriptor, wire []byte) (places []place, extensions []protoreflect.FieldDescriptor) {
	base, fields := len(w.stack), message.Fields()
	var oneofs, oneofsTwice uint64
	for at := 0; at < len(wire); {
		t, size := pbwire.Next(wire[at:])
		if size < 0 {
			w.err = errMalformed
			return nil, nil
		}
		field := fields.ByNumber(t.Number)
		if field == nil && message.ExtensionRanges().Has(t.Number) {
			if found, err := w.Types.FindExtensionByNumber(message.FullName(), t.Number); err == nil {
				field = found.TypeDescriptor()
			}
		}
		switch {
		case field == nil, t.Type != wireType(field.Kind()) && !isPacked(field, t):
			w.Unknown = true
		case field.IsExtension():
			if !slices.Contains(extensions, field) {
				extensions = append(extensions, field)
			}
			w.stack = append(w.stack, place(fields.Len()+slices.Index(extensions, field))<<32|place(at))
		default:
			if oneof := field.ContainingOneof(); oneof != nil {
				bit := uint64(1) << (oneof.Index() % 64)
				oneofsTwice |= oneofs & bit
				oneofs |= bit
			}
			w.stack = append(w.stack, place(field.Index())<<32|place(at))
		}
		at += size
	}
	places = w.stack[base:]
	if oneofsTwice != 0 {
		places = withoutReplaced(places, message)
	}
	slices.Sort(places)
	return places, extensions
}

func isPacked(field protoreflect.FieldDescriptor, t token) bool {
	kind := wireType(field.Kind())
	return t.Type == protowire.BytesType && field.IsList() && kind != protowire.BytesType && kind != protowire.StartGroupType
}

// withoutReplaced takes places in the wire's order, and drops each that a later field of its oneof replaces.
func withoutReplaced(places []place, message protoreflect.MessageDescriptor) []place {
	const none, replaced = 0, -1
	last := make([]int, message.Oneofs().Len()) // a field's index + 1
	slices.Reverse(places)
	return slices.DeleteFunc(places, func(p place) bool {
		if p.index() >= message.Fields().Len() {
			return false
		}
		oneof := message.Fields().Get(p.index()).ContainingOneof()
		if oneof == nil {
			return false
		}
		switch winner := &last[oneof.Index()]; *winner {
		case none, p.index() + 1:
			*winner = p.index() + 1
			return false
		default:
			*winner = replaced
			return true
		}
	})
}

// single returns the value of a field that is not repeated: the last, or for a message all of them merged.
func single(field protoreflect.FieldDescriptor, wire []byte, places []place) token {
	switch {
	case len(places) == 0:
		return token{}
	case len(places) == 1, field.Message() == nil:
		return places[len(places)-1].token(wire)
	}
	var merged token
	for _, p := range places {
		merged.Bytes = append(merged.Bytes, p.token(wire).Bytes...)
	}
	return merged
}

func (w *jsonWriter) member(field protoreflect.FieldDescriptor, wire []byte, places []place) {
	if len(places) == 0 && field.HasPresence() {
		return
	}
	start := len(w.out)
	w.within = field
	w.out, _ = jsontext.AppendQuote(w.out, field.JSONName()) // descriptors are in UTF-8
	w.out = append(w.out, ':')
	var written bool
	switch {
	case field.IsMap():
		w.entries(field, wire, places)
		written = true
	case field.IsList():
		elements := w.list(field, wire, places)
		written = elements > 0 || w.Defaults && !field.IsExtension()
	default:
		t := single(field, wire, places)
		isSet := field.HasPresence() || t.HasContent() && len(t.Bytes) > 0 || integer(t, field.Kind()) != 0
		written = (isSet || w.Defaults) && w.value(field, t)
	}
	w.endItem(start, written)
}

func (w *jsonWriter) list(field protoreflect.FieldDescriptor, wire []byte, places []place) (elements int) {
	w.out = append(w.out, '[')
	write := func(t token) {
		start := len(w.out)
		w.endItem(start, w.value(field, t))
		elements++
	}
	for i := 0; i < len(places) && w.mayGoOn(); i++ {
		t := places[i].token(wire)
		if !isPacked(field, t) {
			write(t)
			continue
		}
		for rest := t.Bytes; len(rest) > 0 && w.mayGoOn(); {
			element, size := pbwire.Read(0, wireType(field.Kind()), rest)
			if size < 0 {
				w.err = errMalformed
				break
			}
			write(element)
			rest = rest[size:]
		}
	}
	w.close(']')
	return elements
}

// entries writes a map, sorted by its keys. Of two entries with one key the later counts. It uses up the places.
func (w *jsonWriter) entries(field protoreflect.FieldDescriptor, wire []byte, places []place) {
	keyField, valueField := field.MapKey(), field.MapValue()
	kind := keyField.Kind()
	for i, p := range places { // the field's index is of no more use
		places[i] = place(keyPrefix(keyOf(kind, p.token(wire))))<<32 | place(uint32(p))
	}
	compare := func(a, b place) int {
		if a>>32 != b>>32 {
			return cmp.Compare(a, b)
		}
		return compareKeys(kind, keyOf(kind, a.token(wire)), keyOf(kind, b.token(wire)))
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(compare(a, b), cmp.Compare(a, b)) })
	w.out = append(w.out, '{')
	for i := 0; i < len(places) && w.mayGoOn(); i++ {
		if i+1 < len(places) && compare(places[i], places[i+1]) == 0 {
			continue
		}
		start, base := len(w.out), len(w.stack)
		entry := places[i].token(wire).Bytes
		inner, _ := w.index(field.Message(), entry)
		w.key(keyField, single(keyField, entry, placesOf(inner, keyField.Index())))
		values := placesOf(inner, valueField.Index())
		value := single(valueField, entry, values)
		if len(values) == 0 && valueField.Enum() != nil {
			value = token{Bytes: protowire.AppendVarint(nil, uint64(valueField.Default().Enum()))}
		}
		w.stack = w.stack[:base]
		w.endItem(start, w.value(valueField, value))
	}
	w.close('}')
}

// keyOf returns the key of a map's entry.
func keyOf(kind protoreflect.Kind, entry token) (key token) {
	for rest := entry.Bytes; len(rest) > 0; {
		t, size := pbwire.Next(rest)
		if size < 0 { // writing the entry reports it
			break
		}
		if t.Number == 1 && t.Type == wireType(kind) {
			key = t
		}
		rest = rest[size:]
	}
	return key
}

// keyPrefix returns the start of a key that is a string, which settles most comparisons, and else 0.
func keyPrefix(key token) uint32 {
	var start [4]byte
	if key.HasContent() {
		copy(start[:], key.Bytes)
	}
	return binary.BigEndian.Uint32(start[:])
}

func compareKeys(kind protoreflect.Kind, a, b token) int {
	if kind == protoreflect.StringKind {
		return slices.Compare(a.Bytes, b.Bytes)
	}
	if _, signed := integerKind(kind); signed {
		return cmp.Compare(integer(a, kind), integer(b, kind))
	}
	return cmp.Compare(uint64(integer(a, kind)), uint64(integer(b, kind)))
}

func (w *jsonWriter) key(field protoreflect.FieldDescriptor, t token) {
	start := len(w.out)
	w.value(field, t)
	if w.out[start] != '"' {
		w.out = append(slices.Insert(w.out, start, '"'), '"')
	}
	w.out = append(w.out, ':')
}
