package bridge_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// call is a tool call in no front's terms.
type call struct {
	tool, arguments string
	// answer, if set, answers a question; both are MCP's JSON.
	answer func(question any) any
	// logs asks for progress and for logs from info upward.
	logs bool
	// once is an idempotency key, which goes in _meta.
	once string
}

// outcome is what a caller saw.
type outcome struct {
	result         any // an MCP CallToolResult
	progress, logs []string
	// reason is the bridge's, where the front has it; rpc is a server's JSON-RPC error.
	reason string
	rpc    any
}

func (o outcome) text() string { return str(o.result, "content", 0, "text") }

// caller makes calls and lists tools on one front.
type caller struct {
	call func(context.Context, call) outcome
	list func() []string
}

// front makes a caller with some capabilities and an API key, which may be "".
type front struct {
	name    string
	streams bool
	open    func(r *rig, capabilities, key string) caller
}

var fronts = []front{
	{"grpc unary", false, typedFront(unaryRound)},
	{"grpc stream", true, typedFront(streamRound)},
	{"grpc interactive", true, typedFront(nil)},
	{"connect", false, typedFront(connectRound(false))},
	{"connect json stream", true, typedFront(connectRound(true, connect.WithProtoJSON()))},
	{"grpc-web stream", true, typedFront(connectRound(true, connect.WithGRPCWeb()))},
	{"rest", false, typedFront(restRound(":call"))},
	{"rest stream", true, typedFront(restRound(":stream"))},
	{"mcp http modern", true, mcpFront("http", modern)},
	{"mcp http legacy", true, mcpFront("http", legacy)},
	{"mcp sse", true, mcpFront("sse", legacy)},
	{"transport modern", true, mcpFront("grpc", modern)},
	{"transport legacy", true, mcpFront("grpc", legacy)},
	{"stdio modern", true, mcpFront("stdio", modern)},
	{"stdio legacy", true, mcpFront("stdio", legacy)},
}

// round sends one request, and returns its questions if it has any.
type round func(ctx context.Context, r *rig, key string, req *pb.CallToolRequest, o *outcome) *pb.InputRequired

func (o *outcome) fail(e *pb.Error) {
	if o.reason = reasonOf(e); e.GetJsonRpc() != nil {
		o.rpc = object{"code": e.GetJsonRpc().GetCode(), "message": e.GetJsonRpc().GetMessage(), "data": e.GetJsonRpc().GetData().AsInterface()}
	}
}

type event interface {
	GetResult() *pb.CallToolResult
	GetProgress() *pb.Progress
	GetLog() *pb.LogMessage
	GetError() *pb.Error
}

func (o *outcome) take(e event) {
	switch {
	case e.GetResult() != nil:
		o.result = decode(toJSON(e.GetResult()))
	case e.GetProgress() != nil:
		o.progress = append(o.progress, e.GetProgress().GetMessage())
	case e.GetLog() != nil:
		o.logs = append(o.logs, e.GetLog().GetData().GetStringValue())
	case e.GetError() != nil:
		o.fail(e.GetError())
	}
}

func unaryRound(ctx context.Context, r *rig, _ string, req *pb.CallToolRequest, o *outcome) *pb.InputRequired {
	response, err := r.tools.CallTool(ctx, req)
	if err != nil {
		o.fail(detail(err))
	} else if response.GetResult() != nil {
		o.result = decode(toJSON(response.GetResult()))
	}
	return response.GetInputRequired()
}

func streamRound(ctx context.Context, r *rig, _ string, req *pb.CallToolRequest, o *outcome) (questions *pb.InputRequired) {
	stream, err := r.tools.CallToolStream(ctx, req)
	for err == nil {
		var e *pb.CallToolStreamResponse
		if e, err = stream.Recv(); err == nil {
			o.take(e)
			questions = e.GetInputRequired()
		}
	}
	if !errors.Is(err, io.EOF) {
		o.fail(detail(err))
	}
	return questions
}

func restRound(verb string) round {
	return func(ctx context.Context, r *rig, key string, req *pb.CallToolRequest, o *outcome) (questions *pb.InputRequired) {
		body := protoJSON(req).(object)
		if req.GetArgumentsJson() != "" {
			body["arguments"] = decode(req.GetArgumentsJson())
		}
		delete(body, "argumentsJson")
		delete(body["context"].(object), "jsonOnly")
		var headers []string
		if key != "" {
			headers = []string{"Authorization", "Bearer " + key}
		}
		resp, err := r.Do(ctx, http.MethodPost, "/v1/servers/s/tools/"+url.PathEscape(req.GetName())+verb, encode(body), headers...)
		if err != nil {
			return nil
		}
		defer resp.Body.Close()
		for lines := bufio.NewReader(resp.Body); err == nil; {
			var line string
			line, err = lines.ReadString('\n')
			value, _ := decode(line).(object)
			if status, ok := value["error"].(object); ok { // a stream sends its headers after a quiet second
				value = status
			}
			if failure, ok := at(value, "details", 0).(object); ok {
				delete(failure, "@type")
				value = object{"error": failure}
			} else if verb == ":stream" {
				value, _ = value["result"].(object)
			}
			if result, ok := value["result"].(object); ok && result["structuredContent"] != nil {
				result["structuredContentJson"] = encode(result["structuredContent"])
				delete(result, "structuredContent")
			}
			if e := new(pb.CallToolStreamResponse); value != nil && protojson.Unmarshal([]byte(encode(value)), e) == nil {
				o.take(e)
				questions = e.GetInputRequired()
			}
		}
		return questions
	}
}

func typedFront(next round) func(*rig, string, string) caller {
	return func(r *rig, capabilities, key string) caller {
		if key != "" {
			r = r.as(key)
		}
		credentials, _ := metadata.FromOutgoingContext(r.ctx)
		return caller{
			list: func() []string { return r.toolNames("s", capabilities) },
			call: func(ctx context.Context, c call) (o outcome) {
				ctx = metadata.NewOutgoingContext(ctx, credentials)
				req := request(c.tool, c.arguments, capabilities)
				if c.logs {
					req.Context.LogLevel = pb.LogLevel_LOG_LEVEL_INFO
				}
				if c.once != "" {
					req.Context.Meta = &structpb.Struct{Fields: map[string]*structpb.Value{"mcpgrpc/idempotencyKey": structpb.NewStringValue(c.once)}}
				}
				reply := func(question *pb.InputRequest) *pb.InputResponse {
					return fromJSON(encode(c.answer(decode(toJSON(question)))), new(pb.InputResponse))
				}
				if next == nil {
					interact(ctx, r, req, reply, &o)
					return o
				}
				for questions := next(ctx, r, key, req, &o); questions != nil; questions = next(ctx, r, key, req, &o) {
					req.RequestState, req.InputResponses = questions.RequestState, map[string]*pb.InputResponse{}
					for key, question := range questions.GetInputRequests() {
						req.InputResponses[key] = reply(question)
					}
				}
				return o
			},
		}
	}
}

func interact(ctx context.Context, r *rig, req *pb.CallToolRequest, reply func(*pb.InputRequest) *pb.InputResponse, o *outcome) {
	stream, err := r.tools.CallToolInteractive(ctx)
	if err == nil {
		_ = stream.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: req}})
	}
	for err == nil {
		var e *pb.CallToolInteractiveResponse
		if e, err = stream.Recv(); e.GetQuestion() != nil {
			_ = stream.Send(answerStep(e.GetQuestion().GetId(), reply(e.GetQuestion().GetRequest())))
		}
		o.take(e)
	}
	if !errors.Is(err, io.EOF) {
		o.fail(detail(err))
	}
}

func answerStep(id string, response *pb.InputResponse) *pb.CallToolInteractiveRequest {
	return &pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Answer{Answer: &pb.Answer{Id: id, Response: response}}}
}

func mcpFront(transport, revision string) func(*rig, string, string) caller {
	return func(r *rig, capabilities, key string) caller {
		h := r.connect(transport, revision, capabilities, key)
		return caller{
			list: func() (names []string) {
				for _, tool := range at(h.result("tools/list", "{}"), "tools").([]any) {
					names = append(names, str(tool, "name"))
				}
				return names
			},
			call: func(ctx context.Context, c call) (o outcome) {
				response := h.handshake
				if at(response, "error") == nil {
					response = h.callTool(ctx, c)
				}
				if o.result, o.reason = at(response, "result"), str(response, "error", "data", "reason"); o.reason == "" {
					o.rpc = at(response, "error")
				}
				for len(h.notes) > 0 {
					switch note := <-h.notes; str(note, "method") {
					case "notifications/progress":
						o.progress = append(o.progress, strings.TrimPrefix(str(note, "params", "progressToken")+str(note, "params", "message"), "1"))
					case "notifications/message":
						o.logs = append(o.logs, str(note, "params", "data"))
					}
				}
				return o
			},
		}
	}
}

func (h *host) callTool(ctx context.Context, c call) any {
	h.answerWith(c.answer)
	params := object{"name": c.tool}
	if c.arguments != "" {
		params["arguments"] = decode(c.arguments)
	}
	if c.once != "" {
		params["_meta"] = object{"mcpgrpc/idempotencyKey": c.once}
	}
	if c.logs {
		params["_meta"] = object{"progressToken": 1, "io.modelcontextprotocol/logLevel": "info"}
		if h.revision != modern {
			h.request(ctx, "logging/setLevel", object{"level": "info"})
		}
	}
	for {
		response := h.request(ctx, "tools/call", params)
		if str(response, "result", "resultType") != "input_required" {
			return response
		}
		answers := object{}
		for key, question := range at(response, "result", "inputRequests").(object) {
			answers[key] = c.answer(question)
		}
		params["inputResponses"], params["requestState"] = answers, at(response, "result", "requestState")
	}
}
