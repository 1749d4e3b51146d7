package grpcapi

import (
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // so that callers may compress
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// The fields that the codec handles itself.
const (
	argumentsField         = 3 // of CallToolRequest
	resultField            = 1 // of CallToolResponse
	structuredContentField = 2 // of CallToolResult
)

// Codec returns gRPC's protobuf codec, made faster in one place: a tool call's Struct and
// Value, whose maps and oneofs the protobuf runtime walks by reflection.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(protocodec.Name)} }

type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	response, _ := v.(*pb.CallToolResponse)
	result := response.GetResult()
	value := result.GetStructuredContent()
	if value == nil {
		return c.CodecV2.Marshal(v)
	}
	// A copy, since an interceptor may share the response.
	rest, err := proto.Marshal(&pb.CallToolResult{
		Content: result.Content, StructuredContentJson: result.StructuredContentJson, IsError: result.IsError,
		ServerInfo: result.ServerInfo, Meta: result.Meta, Extra: result.Extra, ExactJson: result.ExactJson,
	})
	if err != nil {
		return nil, err
	}
	size := sizeValue(value)
	out := make([]byte, 0, sizeField(sizeField(size)+len(rest)))
	out = appendField(out, resultField, sizeField(size)+len(rest))
	out = appendField(append(out, rest...), structuredContentField, size)
	out = out[:len(out)+size]
	putValue(out, value)
	return mem.BufferSlice{mem.SliceBuffer(out)}, nil
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	request, ok := v.(*pb.CallToolRequest)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	wire := buffer.ReadOnlyData()
	for rest := wire; len(rest) > 0; {
		number, kind, n := protowire.ConsumeField(rest)
		if n < 0 {
			break
		}
		if number == argumentsField && kind == protowire.BytesType {
			arguments := new(structpb.Struct)
			if _, content, _ := consumeBytes(rest); !readStruct(content, arguments, 0) {
				break
			}
			if err := proto.Unmarshal(wire[:len(wire)-len(rest)], request); err != nil {
				return err
			}
			if request.Arguments = arguments; len(rest) == n {
				return nil
			}
			return proto.UnmarshalOptions{Merge: true}.Unmarshal(rest[n:], request)
		}
		rest = rest[n:]
	}
	return proto.Unmarshal(wire, request) // which also says what is wrong, if anything is
}
