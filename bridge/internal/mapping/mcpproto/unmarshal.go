package mcpproto

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// A value that is decoded into a message takes up to a few hundred bytes, however short it was.
// So a message may have freeValues of them, and one more for each bytesPerValue of its size.
const freeValues, bytesPerValue = 16 << 10, 32

// CheckValues refuses a request with too many values outside its arguments for its size.
func CheckValues(values, size int) error {
	if limit := freeValues + size/bytesPerValue; values > limit {
		return core.Errorf(core.RequestTooLarge, "the request has %d values outside a tool's arguments, past the limit of %d for its size; send them as text in exactJson", values, limit)
	}
	return nil
}

// tooDense reports whether a large reply's list or object has elements too short to be MCP's.
// As messages they would take up to a hundred times their size, so they travel as text.
func (r Reader) tooDense(v rawjson.Value) bool {
	const few, shortest = 8, 24
	if !r.large {
		return false
	}
	count := v.Len()
	return count > few && count > len(v)/shortest
}

// UnmarshalRequest is [proto.Unmarshal] within [CheckValues]. It turns a tool call's arguments
// straight into arguments_json, with no tree of Values between. Its own errors are [*core.Error] values.
func UnmarshalRequest(wire []byte, m proto.Message) error {
	switch m := m.(type) {
	case *pb.CallToolRequest:
		if done, err := unmarshalCall(wire, m); done {
			return err
		}
	case *pb.CallToolInteractiveRequest:
		const callNumber = 1
		if call, before, after := cutField(wire, callNumber); call != nil && len(before)+len(after) == 0 {
			m.Step = &pb.CallToolInteractiveRequest_Call{Call: new(pb.CallToolRequest)}
			return UnmarshalRequest(call, m.GetCall())
		}
	}
	return unmarshal(wire, m, len(wire))
}

func unmarshal(wire []byte, m proto.Message, size int) error {
	if len(wire) > freeValues {
		if err := CheckValues(countValues(wire, m.ProtoReflect().Descriptor(), 0), size); err != nil {
			return err
		}
	}
	return proto.Unmarshal(wire, m)
}

// unmarshalCall leaves anything unusual or wrong in the arguments to the plain path, which says what it is.
func unmarshalCall(wire []byte, m *pb.CallToolRequest) (done bool, err error) {
	const argumentsNumber = 3
	arguments, before, after := cutField(wire, argumentsNumber)
	if arguments == nil {
		return false, nil
	}
	text, ok := toolproto.ArgumentsJSON(arguments)
	if !ok {
		return false, nil
	}
	if len(after) > 0 {
		before = append(before[:len(before):len(before)], after...)
	}
	if err := unmarshal(before, m, len(wire)); err != nil || m.Arguments != nil || m.ArgumentsJson != "" {
		return err != nil, err
	}
	m.ArgumentsJson = text.View()
	return true, nil
}

// cutField returns the content of the first field with a number, or nil, and the wire around it.
func cutField(wire []byte, want protowire.Number) (content, before, after []byte) {
	for at := 0; at < len(wire); {
		field, size := pbwire.Next(wire[at:])
		if size < 0 {
			break
		}
		if field.Number == want && field.Type == protowire.BytesType {
			return field.Bytes, wire[:at], wire[at+size:]
		}
		at += size
	}
	return nil, nil, nil
}

// countValues returns how many messages and elements decoding would make. It stops at what is malformed.
func countValues(wire []byte, message protoreflect.MessageDescriptor, depth int) (count int) {
	for len(wire) > 0 && depth < protowire.DefaultRecursionLimit {
		found, size := pbwire.Next(wire)
		if size < 0 {
			break
		}
		if field := message.Fields().ByNumber(found.Number); field != nil && field.Message() != nil && found.HasContent() {
			count += 1 + countValues(found.Bytes, field.Message(), depth+1)
		} else if field != nil && field.IsList() {
			count++
		}
		wire = wire[size:]
	}
	return count
}
