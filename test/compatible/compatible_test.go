// Package compatible_test runs the last release's binary against this one. `make test-compatible`
// builds that, and names it in MCPGRPC_RELEASED_BINARY.
package compatible_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type object = map[string]any

const (
	apiKey  = "the-api-key-of-this-test"
	canForm = `"context": {"capabilities": {"elicitation": {"form": {}}}}`
	hello   = `{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": %q, "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"}}}`
)

func releasedBinary(t *testing.T) string {
	released := os.Getenv("MCPGRPC_RELEASED_BINARY")
	if released == "" {
		t.Skip("run `make test-compatible`")
	}
	return released
}

// bothWays runs a test with the released binary in each of two roles, and this one in the other.
func bothWays(t *testing.T, role string, test func(t *testing.T, first, second string)) {
	released := releasedBinary(t)
	t.Run("released "+role, func(t *testing.T) { test(t, released, harness.Binary(t)) })
	t.Run("current "+role, func(t *testing.T) { test(t, harness.Binary(t), released) })
}

// bridge is a running binary, and the test that calls it.
type bridge struct {
	*harness.Process
	t *testing.T
}

func serve(t *testing.T, binary string, servers object, env ...string) bridge {
	text, _ := json.Marshal(object{"mcpServers": servers})
	file := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return bridge{harness.ServeBinary(t, binary, append(env, "MCP_GRPC_API_KEY="+apiKey), "--config", file), t}
}

// eras returns a server of each era, named legacy and modern.
func eras(flags ...string) object {
	legacy, modern := harness.Server(harness.Legacy, flags...), harness.Server(harness.Modern, flags...)
	return object{"legacy": object{"command": legacy.Command, "args": legacy.Args}, "modern": object{"command": modern.Command, "args": modern.Args}}
}

func authorized(headers []string) []string {
	return append([]string{"Authorization", "Bearer " + apiKey}, headers...)
}

// expect makes a request, and checks its status and that its body has a text.
func (b bridge) expect(status int, part, method, path, body string, headers ...string) string {
	b.t.Helper()
	got, text := b.Fetch(b.t, method, path, body, authorized(headers)...)
	if got != status || !strings.Contains(text, part) {
		b.t.Fatalf("%s %.60s: got %d %.500s, want %d with %.100q", method, path, got, text, status, part)
	}
	return text
}

// open makes a request, and returns its session id and a function that reads on to a line with a text.
func (b bridge) open(method, path, body string, headers ...string) (session string, until func(string) string) {
	b.t.Helper()
	resp, err := b.Do(harness.Context(b.t), method, path, body, authorized(headers)...)
	if err != nil || resp.StatusCode != 200 {
		b.t.Fatalf("%s %.60s: %v, %v", method, path, resp, err)
	}
	b.t.Cleanup(func() { _ = resp.Body.Close() })
	lines := bufio.NewScanner(resp.Body)
	return resp.Header.Get("Mcp-Session-Id"), func(part string) string {
		b.t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), part) {
				return strings.TrimPrefix(lines.Text(), "data: ")
			}
		}
		b.t.Fatalf("the response ended without %q: %v", part, lines.Err())
		return ""
	}
}

// get returns the JSON at a path in text.
func get(text string, path ...string) string {
	for _, name := range path {
		var members map[string]json.RawMessage
		_ = json.Unmarshal([]byte(text), &members) // what is missing fails the request that needs it
		text = string(members[name])
	}
	return text
}

// ask starts a call, and returns the body that answers its question.
func (b bridge) ask(server string, headers ...string) string {
	b.t.Helper()
	asked := get(b.expect(200, "inputRequired", "POST", server+"/tools/ask:call", "{"+canForm+"}", headers...), "inputRequired")
	key := strings.Split(get(asked, "inputRequests"), `"`)[1]
	return fmt.Sprintf(`{%s, "requestState": %s, "inputResponses": {%q: {"elicit": {"action": "ELICIT_ACTION_ACCEPT", "content": {"name": "Ada"}}}}}`, canForm, get(asked, "requestState"), key)
}

// task starts one that waits to be cancelled, and returns its path.
func (b bridge) task(server string) string {
	b.t.Helper()
	created := b.expect(200, "taskId", "POST", server+"/tools/task:call", `{"arguments": {"hang": true}, "context": {"capabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}}}}`)
	return server + "/tasks/" + strings.Trim(get(created, "task", "taskId"), `"`)
}

func (b bridge) cancel(task string) {
	b.t.Helper()
	b.expect(200, "TASK_STATUS_WORKING", "GET", task, "")
	_, until := b.open("GET", task+":watch", "")
	until("TASK_STATUS_WORKING")
	b.expect(200, "", "POST", task+":cancel", "{}")
	until("TASK_STATUS_CANCELLED")
}

func TestAsAClient(t *testing.T) {
	bothWays(t, "client", func(t *testing.T, client, server string) {
		b := serve(t, server, eras())
		for _, name := range []string{"legacy", "modern"} {
			for _, c := range []struct {
				args, want string
				status     int
			}{
				{"tools", "The test tool strict.", 0},
				{"call echo n:=9007199254740993", `{"n":9007199254740993}`, 0},
				{"call task", "task done", 0},
				{"call ecoh", `did you mean "echo"`, 4},
				{"call hang --timeout 200ms", "", 7},
				{"call echo --token wrong", "bearer token", 6},
			} {
				cmd := exec.CommandContext(harness.Context(t), client, append(strings.Fields(c.args), "--addr", b.GRPC, "-s", name)...)
				cmd.Env = append(os.Environ(), "MCP_GRPC_API_KEY="+apiKey)
				if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(out), c.want) {
					t.Errorf("%s on %s: %v, want status %d and %q in\n%s", c.args, name, err, c.status, c.want, out)
				}
			}
		}
	})
}

func TestAsABackEnd(t *testing.T) {
	bothWays(t, "back end", func(t *testing.T, behind, inFront string) {
		far, auth, servers := serve(t, behind, eras()), object{"Authorization": "Bearer " + apiKey}, object{}
		for name := range eras() {
			servers["grpc-"+name] = object{"url": "grpc://" + far.GRPC + "/" + name, "headers": auth}
			servers["http-"+name] = object{"url": far.HTTP + "/mcp/" + name, "headers": auth}
		}
		near := serve(t, inFront, servers)
		for name := range servers {
			server := "/v1/servers/" + name
			near.expect(200, "The test tool strict.", "GET", server+"/tools", "")
			near.expect(200, "9007199254740993", "POST", server+"/tools/echo:call", `{"argumentsJson": "{\"n\": 9007199254740993}"}`)
			near.expect(200, `"progress"`, "POST", server+"/tools/chatter:stream", `{"arguments": {"steps": 3}}`)
			near.expect(404, "TOOL_NOT_FOUND", "POST", server+"/tools/ecoh:call", "{}")
			near.expect(200, "Ada", "POST", server+"/tools/ask:call", near.ask(server))
			near.cancel(near.task(server))
		}
	})
}

func TestAsAReplica(t *testing.T) {
	bothWays(t, "owner", func(t *testing.T, ownerBinary, otherBinary string) {
		const key, server = "MCP_GRPC_CLUSTER_KEY=the-cluster-key-of-this-test", "/v1/servers/legacy"
		journal := harness.NewJournal(t)
		owner, other := serve(t, ownerBinary, eras("-journal", string(journal)), key), serve(t, otherBinary, eras(), key)

		for _, server := range []string{server, "/v1/servers/modern"} {
			other.expect(200, "Ada", "POST", server+"/tools/ask:call", owner.ask(server))
			other.cancel(owner.task(server))
		}
		other.expect(400, "INVALID_ANSWER", "POST", server+"/tools/ask:call", strings.Replace(owner.ask(server), `"Ada"`, "7", 1))
		other.Log.Await(t, "server=legacy tool=ask outcome=ok")

		id := strings.Trim(get(owner.expect(200, "sessionId", "POST", server+"/sessions", "{}"), "sessionId"), `"`)
		in := []string{"mcp-grpc-session", id}
		_, watch := other.open("GET", server+"/tools:watch", "", in...)
		watch("snapshot")
		other.expect(200, "changed", "POST", server+"/tools/change:call", `{"arguments": {"name": "fresh", "present": true, "notices": 1}}`, in...)
		watch("fresh")
		other.expect(200, "fresh", "GET", server+"/tools", "", in...)
		long := strings.Repeat("x", 700<<10)
		other.expect(200, long, "POST", server+"/tools/echo:call", `{"arguments": {"tag": "`+long+`"}}`, in...)
		other.expect(200, `"progress"`, "POST", server+"/tools/chatter:stream", `{"arguments": {"steps": 3}}`, in...)
		other.expect(404, `did you mean \"echo\"`, "POST", server+"/tools/ecoh:call", "{}", in...)
		other.expect(200, "Ada", "POST", server+"/tools/ask:call", other.ask(server, in...), in...)
		other.expect(200, "", "DELETE", "/v1/sessions/"+id, "")
		owner.expect(404, "SESSION_NOT_FOUND", "POST", server+"/tools/echo:call", "{}", in...)

		const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": %q, "arguments": {"tag": "through"}}}`
		id, _ = owner.open("POST", "/mcp/legacy", fmt.Sprintf(hello, harness.Legacy))
		in = []string{"Mcp-Session-Id", id, "Accept", "application/json, text/event-stream"}
		other.expect(202, "", "POST", "/mcp/legacy", `{"jsonrpc": "2.0", "method": "notifications/initialized"}`, in...)
		_, asking := other.open("POST", "/mcp/legacy", fmt.Sprintf(call, "ask"), in...)
		other.expect(202, "", "POST", "/mcp/legacy", fmt.Sprintf(`{"jsonrpc": "2.0", "id": %s, "result": {"action": "accept", "content": {"name": "Ada"}}}`, get(asking("elicitation/create"), "id")), in...)
		asking("Ada")
		other.expect(204, "", "DELETE", "/mcp/legacy", "", in...)

		_, events := owner.open("GET", "/mcp/legacy", "", "Accept", "text/event-stream")
		endpoint := "/mcp/legacy" + strings.TrimPrefix(events("?stream="), "/mcp/legacy") // it may be relative
		other.expect(202, "", "POST", endpoint, fmt.Sprintf(hello, "2024-11-05"))
		events("serverInfo")
		other.expect(202, "", "POST", endpoint, fmt.Sprintf(call, "echo"))
		events("through")

		if runs := len(journal.Lines("run echo")); runs != 2 {
			t.Errorf("two calls of echo ran %d times", runs)
		}
	})
}
