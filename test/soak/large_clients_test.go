//go:build linux

package soak

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/test/bench/rawcodec"
)

// A caller encodes a tool call once, and returns how to make it. Replies are never decoded, which
// would cost the test more than it does the bridge.
type caller func(tool string, arguments []byte) begin

// begin sends a call, and returns when its reply has begun to arrive. Finish reads that, and
// returns its size.
type begin func(ctx context.Context, t *testing.T, e harness.Endpoint) (finish func() (int, error))

var reasonPattern = regexp.MustCompile(`"reason":"(?:ERROR_REASON_)?(\w+)"`)

// outcomeOf returns the size of a reply in JSON, or the error that it holds.
func outcomeOf(text []byte) (int, error) {
	if found := reasonPattern.FindSubmatch(text[:min(len(text), 16<<10)]); found != nil {
		return 0, &failure{reason: string(found[1]), mayHaveRun: bytes.Contains(text, []byte(`"mayHaveRun":true`))}
	}
	return len(text), nil
}

func postTo(path string, body []byte, header http.Header) begin {
	return func(ctx context.Context, _ *testing.T, e harness.Endpoint) func() (int, error) {
		resp, err := send(ctx, http.MethodPost, e.HTTP+path, body, header.Clone())
		return func() (int, error) {
			if err != nil {
				return 0, err
			}
			defer func() { _ = resp.Body.Close() }()
			start, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10))
			rest, err := io.Copy(io.Discard, resp.Body)
			if _, failed := outcomeOf(start); failed != nil || err != nil || resp.StatusCode == http.StatusOK {
				return len(start) + int(rest), cmp.Or(failed, err)
			}
			return 0, &failure{reason: fmt.Sprint(resp.StatusCode)}
		}
	}
}

func viaTools(tool string, arguments []byte) begin { return postTo("/tools/s/"+tool, arguments, nil) }

func viaREST(tool string, arguments []byte) begin {
	return postTo("/v1/servers/s/tools/"+tool+":call", fmt.Appendf(nil, `{"arguments":%s}`, arguments), nil)
}

func modernCall(id int, tool string, arguments []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,`+
		`"_meta":{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`, id, tool, arguments, harness.Modern)
}

func viaMCP(tool string, arguments []byte) begin {
	return postTo("/mcp/s", modernCall(1, tool, arguments), http.Header{
		"Mcp-Protocol-Version": {harness.Modern}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {tool}, "Accept": {"application/json, text/event-stream"},
	})
}

// rawCall sends one message on a connection of its own, which takes 64 KiB of the reply unasked.
func rawCall(method string, wire []byte, read func([]byte) (int, error)) begin {
	return func(ctx context.Context, t *testing.T, e harness.Endpoint) func() (int, error) {
		conn := e.Dial(t, grpc.WithStaticStreamWindowSize(64<<10))
		stream, err := conn.NewStream(ctx, new(grpc.StreamDesc), method, grpc.ForceCodecV2(rawcodec.Codec{}), grpc.MaxCallRecvMsgSize(1<<30))
		if err == nil {
			// RecvMsg tells why either of these failed.
			_ = stream.SendMsg(&wire)
			_, _ = stream.Header()
		}
		return func() (int, error) {
			var reply []byte
			if err == nil {
				err = stream.RecvMsg(&reply)
			}
			if err != nil {
				return 0, fromStatus(ctx, err)
			}
			return read(reply)
		}
	}
}

func sizeOf(reply []byte) (int, error) { return len(reply), nil }

func wireOf(m proto.Message) []byte {
	wire, err := proto.Marshal(m)
	if err != nil {
		panic(err)
	}
	return wire
}

func viaGRPC(tool string, arguments []byte) begin {
	return rawCall(pb.ToolService_CallTool_FullMethodName, wireOf(&pb.CallToolRequest{Name: tool, ArgumentsJson: string(arguments)}), sizeOf)
}

func viaTransport(tool string, arguments []byte) begin {
	return rawCall(pb.TransportService_Connect_FullMethodName, wireOf(&pb.Frame{Json: string(modernCall(1, tool, arguments))}), outcomeOf)
}

// structWire returns JSON as the wire bytes of a Struct. An object {"v": [x, x, …]} is encoded with no tree of Values.
func structWire(arguments []byte) []byte {
	field := func(number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	if list, isList := bytes.CutPrefix(arguments, []byte(`{"v":[`)); isList {
		item, element := list[:bytes.IndexByte(list, ',')+1], new(structpb.Value)
		if err := json.Unmarshal(item[:len(item)-1], element); err != nil {
			panic(err)
		}
		elements := bytes.Repeat(field(1, wireOf(element)), len(list)/len(item))
		return field(1, append(field(1, []byte("v")), field(2, field(6, elements))...))
	}
	s := new(structpb.Struct)
	if err := json.Unmarshal(arguments, s); err != nil {
		panic(err)
	}
	return wireOf(s)
}

func viaStruct(tool string, arguments []byte) begin {
	request := &pb.CallToolRequest{Name: tool, Arguments: new(structpb.Struct)}
	request.Arguments.ProtoReflect().SetUnknown(structWire(arguments))
	return rawCall(pb.ToolService_CallTool_FullMethodName, wireOf(request), sizeOf)
}

// viaTyped calls a tool whose schema names no property, so that all go in additional_properties.
func viaTyped(tool string, arguments []byte) begin {
	const additionalProperties = 61734367 // the same in every typed message
	wire := protowire.AppendBytes(protowire.AppendTag(nil, additionalProperties, protowire.BytesType), structWire(arguments))
	return rawCall("/mcpgrpc.tools.s.v1.Tools/"+map[string]string{"make": "Make", "take": "Take"}[tool], wire, sizeOf)
}
