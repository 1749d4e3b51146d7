package toolproto

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// maxDepth leaves room for the JSON-RPC envelope around the arguments.
	maxDepth = rawjson.MaxDepth - 2
	// maxMerges bounds the copying for messages sent in pieces, in sizes of the request.
	maxMerges = 4
	// maxLongNumbers is the size of text past which a huge number gets an exponent, and not up to 309 digits.
	maxLongNumbers = 64 << 10
	// maxPooled is the most scratch entries that are kept between calls.
	maxPooled = 4096
)

// Arguments converts a request's wire bytes to the tool's arguments. Its error is a
// [*core.Error] that names the field.
func (m *Method) Arguments(wire []byte) (rawjson.Value, error) {
	out, failure := decode(wire, true, func(d *decoder) *fieldError { return d.message(m.request.root, wire, 1) })
	if failure != nil {
		violation := core.Violation{Field: strings.TrimPrefix(failure.path, "."), Description: failure.text}
		return nil, core.Violated(failure.reason, "the request does not fit the tool", []core.Violation{violation})
	}
	return out, nil
}

// decode runs write on a decoder for wire, and returns what it wrote.
func decode(wire []byte, isArguments bool, write func(*decoder) *fieldError) ([]byte, *fieldError) {
	d := decoders.Get().(*decoder)
	*d = decoder{out: make([]byte, 0, len(wire)+len(wire)/8+64), found: d.found[:0], mergeable: maxMerges * len(wire), isArguments: isArguments}
	failure := write(d)
	out := d.out
	if d.out = nil; cap(d.found) <= maxPooled {
		decoders.Put(d)
	}
	if cap(out) > 2*len(out)+4096 { // numbers are much shorter as text, which is held for the whole call
		out = bytes.Clone(out)
	}
	return out, failure
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// decoder writes wire bytes as JSON.
type decoder struct {
	out []byte
	// found is a stack of field index<<32 | offset of the tag. Fields come in any
	// order, so each message's are sorted before they are written.
	found     []uint64
	mergeable int
	// chosen is the size of the text that enum values have stood for.
	chosen int
	// isArguments writes whole numbers as integers, and refuses one in a Value that may have been rounded.
	isArguments bool
	// replaced says that a string was not UTF-8.
	replaced bool
}

func (d *decoder) quote(text []byte) {
	var err error
	if d.out, err = jsontext.AppendQuote(d.out, text); err != nil {
		d.replaced = true
	}
}

// push adds to found. It doubles that, where append would leave four times its size as garbage.
func (d *decoder) push(entry uint64) {
	if len(d.found) == cap(d.found) {
		d.found = slices.Grow(d.found, len(d.found))
	}
	d.found = append(d.found, entry)
}

// fieldError is what is wrong with a request. Its path grows on the way up.
type fieldError struct {
	reason     core.Reason
	path, text string
}

func invalid(text string) *fieldError { return &fieldError{reason: core.InvalidRequest, text: text} }

func malformed() *fieldError { return invalid("is not valid protobuf") }

func tooDeep() *fieldError { return invalid(fmt.Sprintf("nests deeper than %d levels", maxDepth)) }

func (f *fieldError) in(step string) *fieldError {
	const longest = 512
	if len(f.path) < longest {
		f.path = clip.Text(step, longest) + f.path
	}
	return f
}

func (d *decoder) message(m *message, wire []byte, depth int) *fieldError {
	if depth > maxDepth {
		return tooDeep()
	}
	base := len(d.found)
	for at := 0; at < len(wire); {
		t, n := pbwire.Next(wire[at:])
		if n < 0 || uint64(at) > math.MaxUint32 {
			return malformed()
		}
		if t.Number == optionsNumber && depth == 1 {
			at += n
			continue
		}
		index, known := m.byNumber[t.Number]
		if !known {
			return &fieldError{reason: core.SchemaMismatch, text: fmt.Sprintf(
				"field number %d is unknown: the tool no longer has that property, or its type has changed; generate the client again", t.Number)}
		}
		d.push(uint64(index)<<32 | uint64(at))
		at += n
	}
	found := d.found[base:]
	slices.Sort(found)

	start := len(d.out)
	d.out = append(d.out, '{')
	for i, f := range m.fields {
		n := 0
		for n < len(found) && found[n]>>32 == uint64(i) {
			n++
		}
		if n > 0 || f.required && f.form != single {
			if err := d.field(f, wire, found[:n], depth); err != nil {
				return err.in("." + f.property)
			}
		}
		found = found[n:]
	}
	if len(found) > 0 {
		if err := d.additional(start, wire, found, depth); err != nil {
			return err
		}
	}
	d.found = d.found[:base]
	d.out = rawjson.CloseWith(d.out, '}')
	return nil
}

func (d *decoder) field(f *field, wire []byte, found []uint64, depth int) *fieldError {
	var null, empty bool
	var chosen []uint64
	values := found[:0]
	for _, at := range found {
		switch t, _ := pbwire.Next(wire[uint32(at):]); {
		case t.Number == f.number:
			values = append(values, at)
		case f.enum != nil && t.Number == f.enum.field:
			if f.form == single {
				chosen = chosen[:0] // the last counts
			}
			if f.form == list || t.Type != protowire.VarintType || t.Scalar() != 0 {
				chosen = append(chosen, at)
			}
		case t.Type != protowire.VarintType:
			return malformed()
		case t.Number == f.null:
			null = t.Scalar() != 0
		default:
			empty = t.Scalar() != 0
		}
	}
	switch {
	case null && (empty || len(values)+len(chosen) > 0):
		return invalid("has a value and is also marked as null")
	case !null && !empty && len(values)+len(chosen) == 0 && (f.form == single || !f.required):
		return nil
	}
	d.out = append(d.out, f.key...)
	start := len(d.out)
	var err *fieldError
	switch {
	case null:
		d.out = append(d.out, "null"...)
	case len(chosen) > 0 && len(values) == 0:
	case f.form == list:
		err = d.list(f, wire, values, depth+1)
	case f.form == mapField:
		err = d.mapField(f, wire, values, depth+1)
	default:
		var sum pbwire.Field
		if sum, err = d.mergeAll(f.kind, wire, values); err == nil {
			err = d.value(f.kind, f.message, sum, depth)
		}
	}
	if end := len(d.out); err == nil && len(chosen) > 0 {
		// A message that was a response has both fields, and they agree.
		if err = d.choices(f, wire, chosen); err == nil && end > start {
			if !bytes.Equal(d.out[start:end], d.out[end:]) {
				err = invalid("is set both as a string and as an enum, to different values")
			}
			d.out = d.out[:end]
		}
	}
	d.out = append(d.out, ',')
	return err
}

func (d *decoder) mergeAll(k kind, wire []byte, found []uint64) (sum pbwire.Field, err *fieldError) {
	for _, at := range found {
		t, _ := pbwire.Next(wire[uint32(at):])
		if sum, err = d.merge(k, sum, t); err != nil {
			break
		}
	}
	return sum, err
}

// merge adds another occurrence of a field to sum. As in protobuf, the last scalar
// counts, and the pieces of a message are joined.
func (d *decoder) merge(k kind, sum, t pbwire.Field) (pbwire.Field, *fieldError) {
	if t.Type != k.wireType() {
		return t, malformed()
	}
	if len(sum.Bytes) > 0 && sum.HasContent() && k != kindString {
		if d.mergeable -= len(sum.Bytes) + len(t.Bytes); d.mergeable < 0 {
			return t, invalid("is sent in too many pieces")
		}
		t.Bytes = slices.Concat(sum.Bytes, t.Bytes)
	}
	return t, nil
}

func (d *decoder) list(f *field, wire []byte, found []uint64, depth int) *fieldError {
	if depth > maxDepth {
		return tooDeep()
	}
	d.out = append(d.out, '[')
	for i, at := range found {
		t, _ := pbwire.Next(wire[uint32(at):])
		var err *fieldError
		switch t.Type {
		case f.kind.wireType():
			err = d.value(f.kind, f.message, t, depth)
			d.out = append(d.out, ',')
		case protowire.BytesType:
			if err = d.packed(f.kind, t.Bytes); err != nil {
				return err
			}
		default:
			err = malformed()
		}
		if err != nil {
			return err.in("[" + strconv.Itoa(i) + "]")
		}
	}
	d.out = rawjson.CloseWith(d.out, ']')
	return nil
}

func (d *decoder) packed(k kind, wire []byte) *fieldError {
	for len(wire) > 0 {
		element, n := pbwire.Read(0, k.wireType(), wire)
		if n < 0 {
			return malformed()
		}
		if err := d.value(k, nil, element, 0); err != nil {
			return err
		}
		d.out, wire = append(d.out, ','), wire[n:]
	}
	return nil
}

// value writes one value, which is inside depth objects and arrays.
func (d *decoder) value(k kind, m *message, t pbwire.Field, depth int) *fieldError {
	switch k {
	case kindString:
		d.quote(t.Bytes)
	case kindInt:
		d.out = strconv.AppendInt(d.out, int64(t.Scalar()), 10)
	case kindBool:
		d.out = strconv.AppendBool(d.out, t.Scalar() != 0)
	case kindDouble:
		f := math.Float64frombits(t.Scalar())
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return invalid(fmt.Sprintf("is %v, which JSON cannot express", f))
		}
		if d.isArguments && (math.Abs(f) < 1e21 || len(d.out) <= maxLongNumbers) {
			d.out = rawjson.AppendDouble(d.out, f)
		} else {
			d.out = jsontext.AppendFloat(d.out, f, 64) // as protojson does
		}
	case kindMessage:
		return d.message(m, t.Bytes, depth+1)
	case kindStruct:
		return d.structValue(t.Bytes, depth+1)
	case kindValue:
		return d.dynamic(t.Bytes, depth)
	}
	return nil
}
