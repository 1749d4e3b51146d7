package connectapi

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/transcode"
)

// bytesPerValue is what one value counts against the budget while it is a message in memory.
const bytesPerValue = 512

var transcoder = transcode.Codec{Types: protoregistry.GlobalTypes, ValueJSON: toolproto.ValueJSON}

func (s *stream) describe() (err error) {
	if s.descriptor != nil {
		return nil
	}
	s.descriptor, err = s.front.describe(s.ctx, s.path)
	return err
}

// fromJSON returns a request's wire bytes. A field that the method lacks is an error, and is not dropped.
func (s *stream) fromJSON(text []byte) ([]byte, error) {
	if err := s.describe(); err != nil {
		return nil, err
	}
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); len(text) == 0 {
		return nil, nil
	}
	value, err := rawjson.Clean(text)
	if err != nil {
		return nil, core.Errorf(core.InvalidRequest, "the request is not JSON: %v", err)
	}
	var arguments rawjson.Value
	if s.descriptor.Input().FullName() == "mcpgrpc.v1.CallToolRequest" {
		if members := value.Object(); members.Get("arguments").IsObject() && members.Get("argumentsJson") == nil && members.Get("arguments_json") == nil {
			value, arguments = members.Without("arguments").JSON(), members.Get("arguments") // they stay text, and so exact
		}
	}
	if err := s.decoded.Admit(len(text) + value.Count()*bytesPerValue); err != nil {
		return nil, err
	}
	wire, violations := transcoder.ToWire(s.descriptor.Input(), value, "")
	if violations != nil {
		return nil, core.Violated(core.InvalidRequest, "the request is no "+string(s.descriptor.Input().Name()), violations)
	}
	if arguments != nil {
		wire = protowire.AppendBytes(protowire.AppendTag(wire, s.descriptor.Input().Fields().ByName("arguments_json").Number(), protowire.BytesType), arguments)
	}
	return wire, nil
}

func (s *stream) toJSON(wire []byte) ([]byte, error) {
	return transcoder.ToJSON(s.descriptor.Output(), wire, new(transcode.Losses))
}
