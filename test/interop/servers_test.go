package interop_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
)

func TestRealServersThroughCurlAndGrpcurl(t *testing.T) {
	dir := t.TempDir()
	note := write(t, dir, "note.txt", "héllo from a file")
	for _, c := range []struct {
		command               []string
		tool, arguments, want string
	}{
		{[]string{peer("mcp-server-everything")}, "get-sum", `{"a":2,"b":40}`, "42"},
		{[]string{peer("mcp-server-filesystem"), dir}, "read_text_file", `{"path":` + quote(note) + `}`, "héllo from a file"},
		{[]string{"env", "MEMORY_FILE_PATH=" + filepath.Join(dir, "memory"), peer("mcp-server-memory")}, "read_graph", `{}`, "entities"},
		{[]string{goServer(t)}, "test_simple_text", `{}`, "simple text"},
	} {
		t.Run(c.tool, func(t *testing.T) {
			b := harness.Serve(t, nil, append([]string{"--"}, c.command...)...).Endpoint
			contains(t, curl(t, b, "/v1/servers/default/tools", ""), `"`+c.tool+`"`)
			contains(t, grpcurl(t, b, "ToolService/ListTools", "{}"), `"`+c.tool+`"`)
			contains(t, curl(t, b, "/v1/servers/-/tools/"+c.tool+":call", `{"arguments":`+c.arguments+`}`), c.want)
			contains(t, curl(t, b, "/tools/default/"+c.tool, c.arguments), c.want)
			contains(t, grpcurl(t, b, "ToolService/CallTool", `{"name":"`+c.tool+`","arguments":`+c.arguments+`}`), c.want)
			contains(t, curl(t, b, "/v1/servers/default/tools/"+c.tool+"x:call", "{}"), "TOOL_NOT_FOUND", `"suggestions":["`+c.tool+`"`)
		})
	}
}

const capabilities = `"context":{"capabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}}`

func answerTo(question *pb.InputRequest) string {
	switch {
	case question.GetCreateMessage() != nil:
		return `{"createMessage":{"role":"ROLE_ASSISTANT","model":"m","content":[{"text":{"text":"Paris"}}]}}`
	case question.GetListRoots() != nil:
		return `{"listRoots":{"roots":[{"uri":"file:///the-root"}]}}`
	case question.GetElicit().GetUrl() != nil:
		return `{"elicit":{"action":"ELICIT_ACTION_ACCEPT"}}`
	}
	content := map[string]string{}
	for _, name := range question.GetElicit().GetForm().GetRequired() {
		content[name] = "Ada"
	}
	return `{"elicit":{"action":"ELICIT_ACTION_ACCEPT","content":` + quote(content) + `}}`
}

func TestEachKindOfQuestion(t *testing.T) {
	type call struct{ tool, arguments, want string }
	for name, c := range map[string]struct {
		args  []string
		calls []call
	}{
		"everything": {[]string{"--", peer("mcp-server-everything")}, []call{
			{"trigger-elicitation-request", `{}`, "Ada"},
			{"trigger-url-elicitation", `{"url":"https://example.com/a"}`, "accept"},
			{"trigger-url-elicitation", `{"url":"https://example.com/b","errorPath":true}`, "accept"},
			{"trigger-sampling-request", `{"prompt":"Capital?"}`, "Paris"},
			{"get-roots-list", `{}`, "the-root"},
		}},
		"go modern": {[]string{"--", goServer(t)}, []call{
			{"test_input_required_result_elicitation", `{}`, "Ada"},
			{"test_input_required_result_sampling", `{}`, "Paris"},
			{"test_input_required_result_list_roots", `{}`, "the-root"},
			{"test_input_required_result_multiple_inputs", `{}`, "Ada"},
			{"test_input_required_result_multi_round", `{}`, "Ada"},
		}},
		"go legacy": {[]string{"--protocol", legacy, "--", goServer(t)}, []call{
			{"test_elicitation", `{"message":"Who?"}`, "Ada"},
			{"test_sampling", `{"prompt":"Capital?"}`, "Paris"},
			{"test_input_required_result_list_roots", `{}`, "the-root"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := harness.Serve(t, nil, append([]string{"--allow-caller-roots"}, c.args...)...).Endpoint
			for _, call := range c.calls {
				body := `{"name":"` + call.tool + `","arguments":` + call.arguments + `,` + capabilities
				contains(t, comeBack(t, body, func(body string) string { return curl(t, b, "/v1/servers/-/tools/"+call.tool+":call", body) }), call.want)
				contains(t, comeBack(t, body, func(body string) string { return grpcurl(t, b, "ToolService/CallTool", body) }), call.want)
				contains(t, stay(t, b, body+"}"), call.want)
			}
		})
	}
}

// comeBack answers a unary call's questions, and returns its result.
func comeBack(t *testing.T, openBody string, send func(string) string) string {
	t.Helper()
	for reply, asked := send(openBody+"}"), false; ; asked = true {
		var response pb.CallToolResponse
		if err := protojson.Unmarshal([]byte(reply), &response); err != nil || response.GetResult().GetIsError() {
			t.Fatalf("%v: %s", err, reply)
		}
		if response.GetInputRequired() == nil {
			if !asked {
				t.Fatalf("nothing was asked: %s", reply)
			}
			return reply
		}
		answers := map[string]json.RawMessage{}
		for key, question := range response.GetInputRequired().GetInputRequests() {
			answers[key] = json.RawMessage(answerTo(question))
		}
		reply = send(openBody + `,"inputResponses":` + quote(answers) + `,"requestState":` + quote(response.GetInputRequired().GetRequestState()) + `}`)
	}
}

// stay answers a call's questions on the stream, and returns its result.
func stay(t *testing.T, b harness.Endpoint, body string) string {
	t.Helper()
	stream := must(pb.NewToolServiceClient(b.Dial(t)).CallToolInteractive(harness.Context(t)))(t)
	send := func(step string) {
		var req pb.CallToolInteractiveRequest
		if err := protojson.Unmarshal([]byte(step), &req); err != nil || stream.Send(&req) != nil {
			t.Fatalf("%s was not sent: %v", step, err)
		}
	}
	for send(`{"call":` + body + `}`); ; {
		switch event := must(stream.Recv())(t); {
		case event.GetQuestion() != nil:
			send(`{"answer":{"id":` + quote(event.GetQuestion().GetId()) + `,"response":` + answerTo(event.GetQuestion().GetRequest()) + `}}`)
		case event.GetResult() != nil, event.GetRefused() != nil:
			return protojson.Format(event)
		}
	}
}

func TestEverythingServerListsTasksAndProgress(t *testing.T) {
	b := harness.Serve(t, nil, "--", peer("mcp-server-everything")).Endpoint
	for body, want := range map[string]int{`{}`: 16, `{` + capabilities + `}`: 17} {
		if got := strings.Count(grpcurl(t, b, "ToolService/ListTools", body), `"inputSchema"`); got != want {
			t.Errorf("%s: got %d tools, want %d", body, got, want)
		}
	}
	contains(t, curl(t, b, "/v1/servers/-/tools/trigger-long-running-operation:stream", `{"arguments":{"duration":0.1,"steps":2}}`, "-H", "Accept: text/event-stream"),
		`data: {"result":{"progress":{"progress":1,"total":2}}}`, "completed")

	const research = "/v1/servers/-/tools/simulate-research-query:call"
	var created pb.CallToolResponse
	reply := curl(t, b, research, `{"arguments":{"topic":"bridges"},"context":{"capabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}}`)
	if err := protojson.Unmarshal([]byte(reply), &created); err != nil || created.GetTask() == nil {
		t.Fatalf("want a task, got %s", reply)
	}
	contains(t, curl(t, b, research, `{"arguments":{"topic":"tunnels"}}`), "Research Report: tunnels")
	contains(t, curl(t, b, "/v1/servers/-/tasks/"+created.GetTask().GetTaskId()+":watch", ""), "TASK_STATUS_COMPLETED", "Research Report: bridges")
}

func TestTheMemoryServerKeepsFortyConcurrentWrites(t *testing.T) {
	b := harness.Serve(t, nil, "--env", "MEMORY_FILE_PATH="+filepath.Join(t.TempDir(), "memory"), "--", peer("mcp-server-memory"))
	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() {
			body := fmt.Sprintf(`{"entities":[{"name":"e%d","entityType":"thing","observations":[]}]}`, i)
			if code, reply := b.Fetch(t, http.MethodPost, "/tools/default/create_entities", body); code != http.StatusOK {
				t.Error(reply)
			}
		})
	}
	writers.Wait()
	if got := strings.Count(curl(t, b.Endpoint, "/tools/default/read_graph", "{}"), `"entityType"`); got != 40 {
		t.Errorf("%d were stored", got)
	}
}

func TestACallersRootsWidenTheFilesystemOnlyIfAllowed(t *testing.T) {
	allowed, other := t.TempDir(), t.TempDir()
	read := `{"arguments":{"path":` + quote(write(t, other, "secret.txt", "the secret")) + `}`
	withRoots := read + `,"context":{"capabilities":{"roots":{}},"roots":{"roots":[{"uri":` + quote("file://"+other) + `}]}}}`
	const path = "/v1/servers/-/tools/read_text_file:call"
	b := harness.Serve(t, nil, "--", peer("mcp-server-filesystem"), allowed).Endpoint
	contains(t, curl(t, b, path, withRoots), "Access denied")
	b = harness.Serve(t, nil, "--allow-caller-roots", "--", peer("mcp-server-filesystem"), allowed).Endpoint
	contains(t, curl(t, b, path, withRoots), "the secret")
	contains(t, curl(t, b, path, read+"}"), "Access denied")
}

// httpServer starts the Go SDK's server on HTTP, and returns its URL.
func httpServer(t *testing.T, flags ...string) string {
	return listening(t, func(address string) *exec.Cmd { return exec.Command(goServer(t), append(flags, "-http="+address)...) })
}

// listening starts a command on a free address, and returns its URL.
func listening(t *testing.T, command func(address string) *exec.Cmd) string {
	address := testport.Reserve(t)
	cmd := command(address)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	harness.Until(t, "it listens", func() bool {
		resp, err := harness.Client.Get("http://" + address)
		return err == nil && resp.Body.Close() == nil
	})
	return "http://" + address
}

func TestEditorsFilesWithRealServers(t *testing.T) {
	dir := t.TempDir()
	entries := func(kind func(string) string) string {
		return `"everything": {` + kind("stdio") + `"command": ` + quote(peer("mcp-server-everything")) + `},
			"go": {` + kind("stdio") + `"command": ` + quote(goServer(t)) + `},
			"new-http": {"type": "http", "url": "` + httpServer(t) + `"},
			"old-http": {"type": "http", "url": "` + httpServer(t, "-stateless=false") + `"},
			"broken": {` + kind("stdio") + `"command": "not-installed"}`
	}
	for name, text := range map[string]string{
		"claude_desktop_config.json": `{"globalShortcut": "", "mcpServers": {` + entries(func(string) string { return "" }) + `}}`,
		"mcp.json":                   "\uFEFF{\r\n// VS Code\r\n\"servers\": {" + entries(func(kind string) string { return `"type": "` + kind + `", ` }) + `,},}`,
	} {
		t.Run(name, func(t *testing.T) {
			file := write(t, dir, name, text)
			report, err := try(t, harness.Binary(t), "check", "--config", file)
			contains(t, fmt.Sprint(err), "exit status 1", `1 of 5 servers failed: "broken"`)
			contains(t, strings.Join(strings.Fields(report), " "), "everything ready stdio 2025-11-25 true 16", "go ready stdio 2026-07-28 true",
				"new-http ready http 2026-07-28", "old-http ready http 2025-11-25", `"not-installed" was not found`)

			b := harness.Serve(t, nil, "--config", file).Endpoint
			contains(t, curl(t, b, "/tools/everything/echo", `{"message":"hi"}`), "Echo: hi")
			for _, server := range []string{"go", "new-http", "old-http"} {
				contains(t, comeBack(t, `{`+capabilities, func(body string) string {
					return curl(t, b, "/v1/servers/"+server+"/tools/test_input_required_result_elicitation:call", body)
				}), "Ada")
			}
			contains(t, curl(t, b, "/v1/servers/-/tools", ""), `"server":"everything"`, `"server":"old-http"`, `"missingServers":[{"server":"broken"`)
		})
	}
}
