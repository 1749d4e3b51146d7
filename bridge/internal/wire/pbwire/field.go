// Package pbwire has what every converter between JSON and protobuf's wire form needs: reading a
// field, writing one whose length is not known yet, and JSON as a Struct or Value.
package pbwire

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Field is one field on the wire. With more than four words the compiler would keep it out of registers.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	// Bytes is its content, or a number as it is on the wire.
	Bytes []byte
}

// Next reads the first field of wire. Its size is negative if it is malformed.
func Next(wire []byte) (f Field, size int) {
	// Most fields have a tag of one byte, and then a length of one byte.
	if len(wire) >= 2 && wire[0]|wire[1] < 0x80 && wire[0] >= 1<<3 && protowire.Type(wire[0]&7) == protowire.BytesType {
		if size = 2 + int(wire[1]); size <= len(wire) {
			return Field{Number: protowire.Number(wire[0] >> 3), Type: protowire.BytesType, Bytes: wire[2:size]}, size
		}
	}
	number, kind, tagSize := protowire.ConsumeTag(wire)
	if tagSize < 0 {
		return Field{}, -1
	}
	if f, size = Read(number, kind, wire[tagSize:]); size < 0 {
		return f, -1
	}
	return f, tagSize + size
}

// Read is [Next] for a value with no tag before it, as in a packed list.
func Read(number protowire.Number, kind protowire.Type, wire []byte) (f Field, size int) {
	f.Number, f.Type = number, kind
	switch kind {
	case protowire.BytesType:
		f.Bytes, size = protowire.ConsumeBytes(wire)
	case protowire.StartGroupType:
		f.Bytes, size = protowire.ConsumeGroup(number, wire)
	default:
		size = protowire.ConsumeFieldValue(number, kind, wire)
		f.Bytes = wire[:max(size, 0)]
	}
	return f, size
}

// HasContent reports whether the field is a string, bytes, a message or a packed list, and no number.
func (f Field) HasContent() bool {
	return f.Type == protowire.BytesType || f.Type == protowire.StartGroupType
}

// Scalar returns the bits of a number. They are 0 for any other field.
func (f Field) Scalar() (bits uint64) {
	switch f.Type {
	case protowire.VarintType:
		bits, _ = protowire.ConsumeVarint(f.Bytes)
	case protowire.Fixed64Type:
		bits, _ = protowire.ConsumeFixed64(f.Bytes)
	case protowire.Fixed32Type:
		low, _ := protowire.ConsumeFixed32(f.Bytes)
		bits = uint64(low)
	}
	return bits
}

// AppendBytes appends a field that has a length.
func AppendBytes(out []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), content)
}

// Open starts a field whose length is not known yet. Append its content, and then call [Close].
func Open(out []byte, number protowire.Number) (_ []byte, start int) {
	out = append(protowire.AppendTag(out, number, protowire.BytesType), 0)
	return out, len(out)
}

// Close writes the length of the field whose content runs from start to the end of out.
func Close(out []byte, start int) []byte {
	size := len(out) - start
	if more := protowire.SizeVarint(uint64(size)) - 1; more > 0 {
		out = slices.Grow(out, more)[:len(out)+more]
		copy(out[start+more:], out[start:start+size])
	}
	protowire.AppendVarint(out[:start-1], uint64(size))
	return out
}

// Size returns a size that JSON seldom passes as protobuf, so that its buffer need not grow.
func Size(v rawjson.Value) int {
	count := func(c byte) int { return bytes.Count(v, []byte{c}) }
	return len(v) + len(v)/16 + 9*count(',') + 3*count(':') + 4*(count('[')+count('{')) + 16
}
