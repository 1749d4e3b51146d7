package toolproto

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// The fields of google.protobuf.Value.
const (
	valueNull protowire.Number = iota + 1
	valueNumber
	valueString
	valueBool
	valueStruct
	valueList
)

// The fields of a map's entry.
const (
	entryKey protowire.Number = iota + 1
	entryValue
)

var (
	valueKinds = [...]kind{
		valueNull: kindInt, valueNumber: kindDouble, valueString: kindString,
		valueBool: kindBool, valueStruct: kindStruct, valueList: kindStruct,
	}
	// values is the only field of Struct, as a map, and of ListValue, as a list.
	values = &field{kind: kindValue, number: 1}
)

// dynamic writes a google.protobuf.Value. One with no kind is null.
func (d *decoder) dynamic(wire []byte, depth int) *fieldError {
	sum := pbwire.Field{Number: valueNull}
	for len(wire) > 0 {
		t, n := pbwire.Next(wire)
		if n < 0 || t.Number > valueList {
			return malformed()
		}
		if t.Number != sum.Number {
			sum = pbwire.Field{}
		}
		var err *fieldError
		if sum, err = d.merge(valueKinds[t.Number], sum, t); err != nil {
			return err
		}
		wire = wire[n:]
	}
	if d.isArguments && sum.Number == valueNumber && rawjson.MayBeRounded(math.Float64frombits(sum.Scalar())) {
		return invalid(RoundedProblem)
	}
	switch sum.Number {
	case valueNull:
		d.out = append(d.out, "null"...)
		return nil
	case valueList:
		return d.listValue(sum.Bytes, depth+1)
	default:
		return d.value(valueKinds[sum.Number], nil, sum, depth)
	}
}

// listValue writes a google.protobuf.ListValue.
func (d *decoder) listValue(wire []byte, depth int) *fieldError {
	if depth > maxDepth {
		return tooDeep()
	}
	d.out = append(d.out, '[')
	for i := 0; len(wire) > 0; i++ {
		t, n := pbwire.Next(wire)
		if n < 0 || t.Number != values.number || t.Type != protowire.BytesType {
			return malformed()
		}
		if err := d.dynamic(t.Bytes, depth); err != nil {
			return err.in("[" + strconv.Itoa(i) + "]")
		}
		d.out, wire = append(d.out, ','), wire[n:]
	}
	d.out = rawjson.CloseWith(d.out, ']')
	return nil
}

// structValue writes a google.protobuf.Struct.
func (d *decoder) structValue(wire []byte, depth int) *fieldError {
	base := len(d.found)
	for at := 0; at < len(wire); {
		t, n := pbwire.Next(wire[at:])
		if n < 0 || t.Number != values.number {
			return malformed()
		}
		d.push(uint64(at))
		at += n
	}
	err := d.mapField(values, wire, d.found[base:], depth)
	d.found = d.found[:base]
	return err
}

// mapField writes a map, sorted by key. Of entries with one key the last counts.
func (d *decoder) mapField(f *field, wire []byte, found []uint64, depth int) *fieldError {
	if depth > maxDepth {
		return tooDeep()
	}
	type entry struct {
		key   []byte
		value pbwire.Field
	}
	entries := append(make([]entry, 0, 8), make([]entry, len(found))...) // a few stay on the stack
	for i, at := range found {
		whole, _ := pbwire.Next(wire[uint32(at):])
		if whole.Type != protowire.BytesType {
			return malformed()
		}
		for rest := whole.Bytes; len(rest) > 0; {
			switch t, n := pbwire.Next(rest); {
			case n > 0 && t.Number == entryKey && t.Type == protowire.BytesType:
				entries[i].key, rest = t.Bytes, rest[n:]
			case n > 0 && t.Number == entryValue:
				value, err := d.merge(f.kind, entries[i].value, t)
				if err != nil {
					return err
				}
				entries[i].value, rest = value, rest[n:]
			default:
				return malformed()
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	d.out = append(d.out, '{')
	for i, e := range entries {
		if i+1 < len(entries) && bytes.Equal(e.key, entries[i+1].key) {
			continue
		}
		d.quote(e.key)
		d.out = append(d.out, ':')
		if err := d.value(f.kind, f.message, e.value, depth); err != nil {
			return err.in("." + string(e.key))
		}
		d.out = append(d.out, ',')
	}
	d.out = rawjson.CloseWith(d.out, '}')
	return nil
}

// additional adds the members of additional_properties to the object that began at start.
func (d *decoder) additional(start int, wire []byte, found []uint64, depth int) *fieldError {
	sum, err := d.mergeAll(kindStruct, wire, found)
	if err != nil {
		return err
	}
	end := len(d.out)
	if err := d.structValue(sum.Bytes, depth); err != nil {
		return err
	}
	if end > start+1 {
		declared := map[string]bool{}
		for key := range rawjson.Value(d.out[start:end]).Members() {
			declared[string(key)] = true
		}
		for key := range rawjson.Value(d.out[end:]).Members() {
			if declared[string(key)] {
				return invalid("is set both as a field and in additional_properties").in("." + key.Text())
			}
		}
	}
	d.out = append(d.out[:end], d.out[end+1:len(d.out)-1]...) // less its braces
	return nil
}
