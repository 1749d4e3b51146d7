//go:build linux

package main

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// front is one way in which a caller calls.
type front struct {
	name, title string
	connect     func(p *process, c toolCall) (*link, error)
}

// toolCall is what each caller sends.
type toolCall struct {
	payload
	// tool is the name on the server "s", and listed the name that a host sees.
	tool, listed string
	// header has further lines for each HTTP request.
	header string
	// message, if set, takes the place of the call on an MCP front: its method, its params, and marks of its reply.
	method, params string
	marks          []string
}

const (
	callTool   = pb.ToolService_CallTool_FullMethodName
	tag        = "#" + serial
	jsonTag    = `"tag":"` + tag + `"`
	structured = `"structuredContent"`
	mcpAccept  = "Accept: application/json, text/event-stream\r\n"
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":` +
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	modernMeta  = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}`
)

var (
	structFront = &front{"struct", "gRPC, `Struct`", func(p *process, c toolCall) (*link, error) {
		request := &pb.CallToolRequest{Server: "s", Name: c.tool, Arguments: c.structure()}
		return grpcLink(p, callTool, c.script(encode(request), string(encode(structpb.NewStringValue(tag)))))
	}}
	jsonFront = &front{"json", "gRPC, JSON text", func(p *process, c toolCall) (*link, error) {
		request := &pb.CallToolRequest{Server: "s", Name: c.tool, ArgumentsJson: c.arguments(), Context: &pb.RequestContext{JsonOnly: true}}
		return grpcLink(p, callTool, c.script(encode(request), jsonTag))
	}}
	typedFront = &front{"typed", "gRPC, typed method", typedLink}
	restFront  = &front{"rest", "REST `/v1`", func(p *process, c toolCall) (*link, error) {
		request := p.post("/v1/servers/s/tools/"+c.tool+":call", c.header, `{"arguments":`+c.arguments()+`}`)
		return httpLink(p, c.script(request, jsonTag, structured)), nil
	}}
	toolsFront = &front{"tools", "REST `/tools`", func(p *process, c toolCall) (*link, error) {
		return httpLink(p, c.script(p.post("/tools/s/"+c.tool, c.header, c.arguments()), jsonTag)), nil
	}}
	connectFront = &front{"connect", "Connect, JSON", func(p *process, c toolCall) (*link, error) {
		request := p.post(callTool, c.header+"Connect-Protocol-Version: 1\r\n", `{"server":"s","name":"`+c.tool+`","arguments":`+c.arguments()+`}`)
		return httpLink(p, c.script(request, tag, structured)), nil
	}}
	mcpFront    = &front{"mcp", "`/mcp` 2025-11-25", legacyLink}
	modernFront = &front{"modern", "`/mcp` 2026-07-28", func(p *process, c toolCall) (*link, error) {
		header := c.header + mcpAccept + "MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: " + c.listed + "\r\n"
		s := c.message(modernMeta)
		s.request = p.post("/mcp", header, string(s.request))
		return httpLink(p, s), nil
	}}
	stdioFront = &front{"stdio", "stdio", stdioLink}

	fronts = []*front{structFront, jsonFront, typedFront, restFront, toolsFront, connectFront, mcpFront, modernFront, stdioFront}

	// The bare relays take the arguments alone.
	grpcRelayFront = &front{"", "", func(p *process, c toolCall) (*link, error) {
		return grpcLink(p, "/Baseline/Echo", c.script([]byte(c.arguments()), jsonTag))
	}}
	httpRelayFront = &front{"", "", func(p *process, c toolCall) (*link, error) {
		return httpLink(p, c.script(p.post("/", "", c.arguments()), jsonTag, structured)), nil
	}}
)

func typedLink(p *process, c toolCall) (*link, error) {
	tagField := protowire.AppendString(field(nil, "tag:string", protowire.BytesType), tag)
	request := protowire.AppendVarint(field(tagField, "count:integer", protowire.VarintType), 3)
	request = protowire.AppendVarint(field(request, "exact:boolean", protowire.VarintType), 1)
	request = protowire.AppendString(field(request, "text:string", protowire.BytesType), c.text)
	if c.document != "" {
		request = protowire.AppendString(field(request, "document:string", protowire.BytesType), c.document)
	}
	method := strings.ToUpper(c.tool[:1]) + strings.ReplaceAll(c.tool[1:], "_", "")
	return grpcLink(p, "/mcpgrpc.tools.s.v1.Tools/"+method, c.script(request, string(tagField)))
}

// message returns the call as JSON-RPC, with more at the end of its params.
func (c toolCall) message(more string) script {
	envelope := func(method, params string) []byte {
		return []byte(`{"jsonrpc":"2.0","id":` + serial + `,"method":"` + method + `","params":{` + params + more + `}}`)
	}
	if c.method != "" {
		return script{request: envelope(c.method, c.params), marks: append(c.marks, `"id":`+serial)}
	}
	return c.script(envelope("tools/call", `"name":"`+c.listed+`","arguments":`+c.arguments()), jsonTag, structured, `"id":`+serial)
}

// legacyLink opens one session, which all callers share.
func legacyLink(p *process, c toolCall) (*link, error) {
	conn := p.dial()
	defer conn.close()
	var reply []byte
	if err := conn.exchange(p.post("/mcp", mcpAccept, initialize), &reply); err != nil {
		return nil, err
	}
	header := mcpAccept + "MCP-Protocol-Version: 2025-11-25\r\nMcp-Session-Id: " + string(conn.session) + "\r\n"
	err := conn.exchange(p.post("/mcp", header, initialized), &reply)
	s := c.message("")
	s.request = p.post("/mcp", c.header+header, string(s.request))
	return httpLink(p, s), err
}

func structOf(count int, text string) *structpb.Struct {
	return &structpb.Struct{Fields: map[string]*structpb.Value{
		"tag": structpb.NewStringValue(tag), "count": structpb.NewNumberValue(float64(count)),
		"exact": structpb.NewBoolValue(true), "text": structpb.NewStringValue(text),
	}}
}

func encode(m proto.Message) []byte {
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		panic(err)
	}
	return wire
}

// field appends the key of a typed method's field, numbered as docs/typed-tools.md says.
func field(wire []byte, nameAndType string, kind protowire.Type) []byte {
	hash := sha256.Sum256([]byte(nameAndType))
	return protowire.AppendTag(wire, protowire.Number(20000+binary.BigEndian.Uint32(hash[:])%(1<<28-20000)), kind)
}
