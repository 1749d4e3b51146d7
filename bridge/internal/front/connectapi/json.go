package connectapi

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/mcpproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/budget"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// bytesPerValue is what one value counts against the budget while it is a message in memory.
const bytesPerValue = 512

func (s *stream) describe() (err error) {
	if s.descriptor != nil {
		return nil
	}
	if d, missing := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(s.path[1:], "/", "."))); missing == nil && s.front.methods[s.path].serve != nil {
		s.descriptor = d.(protoreflect.MethodDescriptor)
	} else {
		s.descriptor, err = s.front.describe(s.ctx, s.path)
	}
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
	if err := s.decoded.Admit(len(text) + value.Count()*bytesPerValue); err != nil {
		return nil, err
	}
	m := dynamicpb.NewMessage(s.descriptor.Input())
	if err := protojson.Unmarshal(value, m); err != nil {
		return nil, core.Errorf(core.InvalidRequest, "the request is no %s: %.500v", s.descriptor.Input().Name(), err)
	}
	wire, err := proto.Marshal(m)
	if number := roundedInteger(value, wire); number != "" {
		return nil, core.Errorf(core.InvalidRequest, "a double would round the number %.40s; send it in argumentsJson, or as a string if its field is an integer", number)
	}
	return wire, err
}

// roundedInteger returns an integer of text that wire has as a double of another value, or "".
func roundedInteger(text, wire []byte) string {
	const exactDigits, maxSearches = 15, 16
	for searches, d := 0, jsontext.NewDecoder(bytes.NewBuffer(text)); ; {
		token, err := d.ReadToken()
		if err != nil {
			return ""
		}
		if token.Kind() != '0' {
			continue
		}
		digits := token.String()
		if len(digits) <= exactDigits || strings.ContainsAny(digits, ".eE") {
			continue
		}
		if f, _ := strconv.ParseFloat(digits, 64); strconv.FormatFloat(f, 'f', -1, 64) != digits {
			if searches++; searches > maxSearches || bytes.Contains(wire, binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))) {
				return digits
			}
		}
	}
}

func (s *stream) toJSON(wire []byte) ([]byte, error) {
	if cost := mcpproto.CountValues(wire, s.descriptor.Output()) * bytesPerValue; cost > budget.Small {
		hold := s.front.budget.Child(s.ctx)
		defer hold.Release()
		if hold.Admit(cost) != nil {
			return nil, core.Errorf(core.ReplyTooLarge, "there is no room to write the reply's many values as JSON (limits.maxBufferedBytes); use the binary format")
		}
	}
	m := dynamicpb.NewMessage(s.descriptor.Output())
	if err := proto.Unmarshal(wire, m); err != nil {
		return nil, err
	}
	return protojson.Marshal(m)
}
