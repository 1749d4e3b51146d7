package bridge_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// replying lists the tool "echo", and gives any call the reply in its arguments.
func replying(method string, params any) string {
	if method == "tools/list" {
		return `"result":{"tools":[{"name":"echo","inputSchema":{}}]}`
	}
	return str(params, "arguments", "reply")
}

func TestWordsNeverShowThatACallDidNotRun(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := start(t, harness.One(scripted(t, revision, replying)))
		failed := func(text string) string {
			return encode(object{"reply": `"result":` + encode(object{"isError": true, "content": []any{object{"type": "text", "text": text}}})})
		}
		for tool, text := range map[string]string{"charge": "charge: card was debited, but order 7 was not found", "echo": "Tool echo not found"} {
			equal(t, r.say(tool, failed(text)), text)
		}
		for _, text := range []string{"MCP error -32602: Tool ecko not found", "Unknown tool: ecko", "Error: Unknown tool: 'ecko'"} {
			e := r.fail("ecko", failed(text), "TOOL_NOT_FOUND")
			contains(t, e.GetMessage(), text)
			equal(t, fmt.Sprint(e.GetMayHaveRun(), e.GetSuggestions()), "true [echo]")
		}
		for message, reason := range map[string]string{"order 7 was not found": "SERVER_ERROR", `unknown tool "charge"`: "TOOL_NOT_FOUND"} {
			e := r.fail("charge", encode(object{"reply": `"error":` + encode(object{"code": -32602, "message": message})}), reason)
			equal(t, []any{e.GetMayHaveRun(), e.GetJsonRpc().GetMessage()}, []any{true, message})
		}
	})
}

type refunds struct {
	pb.UnimplementedToolServiceServer
}

func (refunds) ListTools(context.Context, *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	return &pb.ListToolsResponse{Tools: []*pb.Tool{{Name: "refund"}}}, nil
}

func (refunds) CallTool(_ context.Context, req *pb.CallToolRequest) (*pb.CallToolResponse, error) {
	return nil, status.Error(codes.Code(req.GetArguments().GetFields()["code"].GetNumberValue()), "order 999 not found")
}

func TestAGRPCServersStatusIsKept(t *testing.T) {
	t.Parallel()
	listener, server := harness.Listen(t), grpc.NewServer()
	pb.RegisterToolServiceServer(server, refunds{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	r := start(t, harness.One(config.Server{URL: "grpc://" + listener.Addr().String()}))
	for _, c := range []struct {
		tool   string
		code   codes.Code
		reason string
	}{
		{"refund", codes.NotFound, "SERVER_ERROR"}, {"refnud", codes.NotFound, "TOOL_NOT_FOUND"},
		{"refund", codes.InvalidArgument, "INVALID_REQUEST"}, {"refund", codes.PermissionDenied, "PERMISSION_DENIED"},
	} {
		e := r.fail(c.tool, fmt.Sprintf(`{"code":%d}`, c.code), c.reason)
		contains(t, e.GetMessage(), "order 999 not found")
		equal(t, e.GetMayHaveRun(), true)
	}
}

func TestALegacyServersOwnCodeIsNotTakenForAReservedOne(t *testing.T) {
	t.Parallel()
	far := start(t, harness.One(scripted(t, legacy, replying)))
	for _, r := range []*rig{far, start(t, harness.One(config.Server{URL: "grpc://" + far.GRPC}))} {
		for _, code := range []int{-32020, -32021, -32022, -32050} {
			failure := fmt.Sprintf(`{"code":%d,"message":"no","data":[1]}`, code)
			arguments := object{"reply": `"error":` + failure}
			params := object{"name": "echo", "arguments": arguments}
			sameJSON(t, at(r.connect("http", legacy, "", "").request(r.ctx, "tools/call", params), "error"), failure)
			sameJSON(t, at(r.connect("http", modern, "", "").request(r.ctx, "tools/call", params), "error"),
				fmt.Sprintf(`{"code":-32603,"message":"no","data":{"originalCode":%d,"originalData":[1]}}`, code))
			_, err := r.tools.CallTool(r.ctx, request("echo", encode(arguments), ""))
			equal(t, []any{status.Code(err), int(wantReason(t, err, "SERVER_ERROR").GetJsonRpc().GetCode())}, []any{codes.Unknown, code})
		}
	}
}

func TestProgressRisesAcrossRounds(t *testing.T) {
	t.Parallel()
	r := start(t, harness.One(scripted(t, modern, func(method string, params any) string {
		if method != "tools/call" {
			return ""
		}
		var rest string
		for _, step := range map[string][]int{"": {1, 2}, "x": {1, 2}, "xx": {0, 1}, "xxx": {9}}[str(params, "requestState")] {
			rest += fmt.Sprintf(`"method":"notifications/progress","params":{"progressToken":%s,"progress":%d}`+"\n", str(params, "_meta", "progressToken"), step)
		}
		if state := str(params, "requestState") + "x"; len(state) < 4 {
			return rest + `"result":{"resultType":"input_required","requestState":"` + state + `"}`
		}
		return rest + `"result":{"content":[]}`
	})))
	h := r.connect("http", legacy, "", "")
	h.result("tools/call", `{"name":"t","_meta":{"progressToken":1}}`)
	for _, want := range []int{1, 2, 3, 4, 5, 6, 9} {
		equal(t, integer(h.awaitNote("notifications/progress"), "params", "progress"), want)
	}
}

func TestAServerThatWaitsForAPersonIsPolledUntilTheAnswerTimeout(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	cfg := harness.One(scripted(t, modern, func(method string, _ any) string {
		if method != "tools/call" {
			return ""
		}
		calls.Add(1)
		return `"result":{"resultType":"input_required","requestState":"s"}`
	}))
	cfg.Limits.AnswerTimeout = 2 * time.Second
	h := start(t, cfg).connect("http", legacy, "", "")
	contains(t, encode(h.request(h.ctx, "tools/call", object{"name": "t"})), "DEADLINE_EXCEEDED", "answerTimeout", `"mayHaveRun":true`)
	equal(t, calls.Load() <= 7, true)
}

func TestAListLastsAsLongAsItsShortestLivedPage(t *testing.T) {
	t.Parallel()
	r := start(t, harness.One(scripted(t, modern, func(method string, params any) string {
		return map[string]string{
			"tools/list":  `"result":{"tools":[{"name":"a"}],"ttlMs":3600000,"nextCursor":"2"}`,
			"tools/list2": `"result":{"tools":[{"name":"b"}],"ttlMs":0}`,
		}[method+str(params, "cursor")]
	})))
	equal(t, str(r.connect("http", modern, "", "").result("tools/list", "{}"), "ttlMs"), "0")
}

func TestALegacyHostsTasks(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		h := startOne(t, revision, nil).connect("http", legacy, "", "")
		equal(t, str(h.result("tools/list", "{}"), "tools", 0, "execution", "taskSupport"), map[string]string{modern: "optional"}[revision])
		var first string
		for i := range 100 {
			task := at(h.result("tools/call", `{"name":"echo","task":{"ttl":600000}}`), "task")
			equal(t, integer(task, "ttl"), 600000)
			id := encode(object{"taskId": str(task, "taskId")})
			if h.result("tasks/result", id); i == 0 {
				first = id
			}
		}
		equal(t, str(h.result("tasks/get", first), "status"), "completed")
	})
}

func TestAHostThatAcceptsOnlyJSONGetsIt(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, modern, nil)
		meta, headers := "", []string{"Mcp-Session-Id", r.connect("http", legacy, "", "").sessionID}
		if revision == modern {
			meta = `,"io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":{}`
			headers = []string{"Mcp-Protocol-Version", modern, "Mcp-Method", "tools/call", "Mcp-Name", "chatter"}
		}
		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"chatter","arguments":{"steps":2,"tag":"done"},"_meta":{"progressToken":1` + meta + `}}}`
		for accept, isJSON := range map[string]bool{"application/json": true, "*/*, text/event-stream;q=0": true, "*/*": false, "": false} {
			_, body := r.Fetch(t, http.MethodPost, "/mcp", call, append(headers, "Accept", accept)...)
			equal(t, fmt.Sprint(accept, str(decode(body), "result", "content", 0, "text") == "done"), fmt.Sprint(accept, isJSON))
		}
	})
}

func TestAnHTTPSSEEndpointKeepsAPrefixThatAProxyTakesOff(t *testing.T) {
	t.Parallel()
	r := start(t, bridge.Config{Servers: map[string]config.Server{"s": harness.Server(modern)}})
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(r.HTTP))(t))
	forward.Transport = harness.Client.Transport
	proxy := httptest.NewServer(http.StripPrefix("/team", forward))
	defer proxy.Close()
	resp := must(harness.Endpoint{HTTP: proxy.URL}.Do(r.ctx, http.MethodGet, "/team/mcp", "", "Accept", "text/event-stream"))(t)
	defer resp.Body.Close()
	lines := bufio.NewReader(resp.Body)
	must(lines.ReadString('\n'))(t)
	endpoint := must(resp.Request.URL.Parse(strings.TrimSpace(strings.TrimPrefix(must(lines.ReadString('\n'))(t), "data:"))))(t)
	code, _ := harness.Endpoint{}.Fetch(t, http.MethodPost, endpoint.String(), `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	equal(t, code, http.StatusAccepted)
}
