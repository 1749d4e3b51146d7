// Package rawcodec is a gRPC codec that passes bytes through.
package rawcodec

import (
	"slices"

	"google.golang.org/grpc/mem"
)

// Codec sends a *[]byte as it is, and receives into one, reusing its capacity.
type Codec struct{}

// Name is protobuf's, since that is what the bytes are to the other end.
func (Codec) Name() string { return "proto" }

// Marshal returns the bytes without copying them.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*v.(*[]byte))}, nil
}

// Unmarshal copies the bytes.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	into := v.(*[]byte)
	*into = slices.Grow((*into)[:0], data.Len())[:data.Len()]
	data.CopyTo(*into)
	return nil
}
