package grpcapi

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/structpb"
)

// This file is the wire format of google.protobuf.Struct and Value. Every field number in
// them is below 16, so a tag is one byte.
const (
	tagFirst  = 1<<3 | byte(protowire.BytesType) // Struct.fields, an entry's key, ListValue.values
	tagEntry  = 2<<3 | byte(protowire.BytesType) // an entry's value
	tagNull   = 1<<3 | byte(protowire.VarintType)
	tagNumber = 2<<3 | byte(protowire.Fixed64Type)
	tagString = 3<<3 | byte(protowire.BytesType)
	tagBool   = 4<<3 | byte(protowire.VarintType)
	tagStruct = 5<<3 | byte(protowire.BytesType)
	tagList   = 6<<3 | byte(protowire.BytesType)

	// maxReadDepth is where reading is left to the runtime, which has its own bound.
	maxReadDepth = 32
)

func sizeField(content int) int { return 1 + protowire.SizeBytes(content) }

func appendField(out []byte, number protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.BytesType), uint64(size))
}

func sizeValue(v *structpb.Value) (size int) {
	switch kind := v.GetKind().(type) {
	case *structpb.Value_NullValue, *structpb.Value_BoolValue:
		return 2
	case *structpb.Value_NumberValue:
		return 9
	case *structpb.Value_StringValue:
		return sizeField(len(kind.StringValue))
	case *structpb.Value_StructValue:
		for key, member := range kind.StructValue.GetFields() {
			size += sizeField(sizeField(len(key)) + sizeField(sizeValue(member)))
		}
		return sizeField(size)
	case *structpb.Value_ListValue:
		for _, element := range kind.ListValue.GetValues() {
			size += sizeField(sizeValue(element))
		}
		return sizeField(size)
	}
	return 0
}

// putValue writes v at the end of out, and returns what is left before it. Going backwards,
// each length is known by the time that it is due.
func putValue(out []byte, v *structpb.Value) []byte {
	end := len(out)
	switch kind := v.GetKind().(type) {
	case *structpb.Value_NullValue:
		return put(out, string([]byte{tagNull, 0}))
	case *structpb.Value_BoolValue:
		return put(out, string([]byte{tagBool, byte(protowire.EncodeBool(kind.BoolValue))}))
	case *structpb.Value_NumberValue:
		out[end-9] = tagNumber
		binary.LittleEndian.PutUint64(out[end-8:], math.Float64bits(kind.NumberValue))
		return out[:end-9]
	case *structpb.Value_StringValue:
		return putHeader(put(out, kind.StringValue), tagString, end)
	case *structpb.Value_StructValue:
		for key, member := range kind.StructValue.GetFields() {
			entryEnd := len(out)
			out = putHeader(putValue(out, member), tagEntry, entryEnd)
			out = putHeader(putHeader(put(out, key), tagFirst, len(out)), tagFirst, entryEnd)
		}
		return putHeader(out, tagStruct, end)
	case *structpb.Value_ListValue:
		for elements, i := kind.ListValue.GetValues(), len(kind.ListValue.GetValues())-1; i >= 0; i-- {
			out = putHeader(putValue(out, elements[i]), tagFirst, len(out))
		}
		return putHeader(out, tagList, end)
	}
	return out
}

func put(out []byte, text string) []byte {
	start := len(out) - len(text)
	copy(out[start:], text)
	return out[:start]
}

// putHeader writes the tag and length of the field whose content runs from len(out) to end.
func putHeader(out []byte, tag byte, end int) []byte {
	size := uint64(end - len(out))
	start := len(out) - 1 - protowire.SizeVarint(size)
	protowire.AppendVarint(append(out[:start], tag), size)
	return out[:start]
}

// consumeBytes reads a length-delimited field with a one-byte tag. The tag is 0 if there is none.
func consumeBytes(wire []byte) (tag byte, content, rest []byte) {
	if len(wire) == 0 || wire[0] >= 0x80 {
		return 0, []byte{0}, nil // content that no reader accepts
	}
	content, n := protowire.ConsumeBytes(wire[1:])
	if n < 0 {
		return 0, []byte{0}, nil
	}
	return wire[0], content, wire[1+n:]
}

// readStruct reports false for anything but the encoding that every runtime writes.
func readStruct(wire []byte, into *structpb.Struct, depth int) bool {
	into.Fields = map[string]*structpb.Value{}
	for len(wire) > 0 {
		tag, entry, rest := consumeBytes(wire)
		keyTag, key, entry := consumeBytes(entry)
		valueTag, content, entry := consumeBytes(entry)
		if tag != tagFirst || keyTag != tagFirst || valueTag != tagEntry || len(entry) > 0 || !utf8.Valid(key) {
			return false
		}
		value := readValue(content, depth+1)
		if value == nil {
			return false
		}
		into.Fields[string(key)], wire = value, rest
	}
	return true
}

func readValue(wire []byte, depth int) *structpb.Value {
	switch {
	case len(wire) == 2 && wire[0] == tagNull && wire[1] == 0:
		return structpb.NewNullValue()
	case len(wire) == 2 && wire[0] == tagBool && wire[1] <= 1:
		return structpb.NewBoolValue(wire[1] == 1)
	case len(wire) == 9 && wire[0] == tagNumber:
		return structpb.NewNumberValue(math.Float64frombits(binary.LittleEndian.Uint64(wire[1:])))
	}
	switch tag, content, rest := consumeBytes(wire); {
	case len(rest) > 0 || depth > maxReadDepth:
	case tag == tagString && utf8.Valid(content):
		return structpb.NewStringValue(string(content))
	case tag == tagStruct:
		if s := new(structpb.Struct); readStruct(content, s, depth) {
			return structpb.NewStructValue(s)
		}
	case tag == tagList:
		list := new(structpb.ListValue)
		for len(content) > 0 {
			var element []byte
			tag, element, content = consumeBytes(content)
			value := readValue(element, depth+1)
			if tag != tagFirst || value == nil {
				return nil
			}
			list.Values = append(list.Values, value)
		}
		return structpb.NewListValue(list)
	}
	return nil
}
