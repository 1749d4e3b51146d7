package interop_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// TestLockOnRealSchemas edits the lock of real servers into what an earlier version of them might
// have had, so that each kind of change is found between that and the servers as they are.
func TestLockOnRealSchemas(t *testing.T) {
	t.Parallel()
	type object = map[string]any
	dir := t.TempDir()
	config := write(t, dir, "mcp.json", quote(object{"mcpServers": object{
		"everything": object{"command": peer("mcp-server-everything")},
		"files":      object{"command": peer("mcp-server-filesystem"), "args": []string{dir}},
	}}))
	path := filepath.Join(dir, "mcp-grpc.lock")
	lock := func(flag string, status int) string {
		cmd := exec.CommandContext(t.Context(), harness.Binary(t), "lock", flag, path, "--config", config)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status {
			t.Fatalf("lock %s: %v, want status %d\n%s", flag, cmd.ProcessState, status, out)
		}
		return string(out)
	}
	lock("--out", 0)
	lock("--check", 0)

	var file object
	must(0, json.Unmarshal(must(os.ReadFile(path))(t), &file))(t)
	servers := file["servers"].(object)
	at := func(server, tool string, path ...string) object {
		tools := servers[server].(object)["tools"].([]any)
		found := tools[slices.IndexFunc(tools, func(o any) bool { return o.(object)["name"] == tool })].(object)
		for _, step := range path {
			found = found[step].(object)
		}
		return found
	}
	at("everything", "trigger-elicitation-request")["description"] = "Asks."
	delete(at("files", "read_text_file", "inputSchema", "properties"), "head")
	write(t, dir, "mcp-grpc.lock", quote(file))
	contains(t, lock("--check", 8), `compatible  everything/trigger-elicitation-request: description changed from "Asks."`,
		"compatible  files/read_text_file: input.head: is new", "0 breaking, 2 compatible")

	weather := func(path ...string) object { return at("everything", "get-structured-content", path...) }
	servers["retired"] = object{"tools": []any{}}
	at("files", "read_file")["name"] = "cat"
	at("files", "write_file", "inputSchema")["required"] = []string{"path"}
	at("files", "move_file", "inputSchema", "properties")["force"] = object{"type": "boolean"}
	at("files", "list_directory_with_sizes", "inputSchema", "properties", "sortBy")["enum"] = []string{"name", "size", "age"}
	at("files", "edit_file", "inputSchema", "properties", "dryRun")["default"] = true
	at("files", "edit_file", "inputSchema", "properties", "edits", "items", "properties", "newText")["type"] = []string{"string", "null"}
	delete(at("files", "get_file_info"), "outputSchema")
	at("everything", "get-resource-links", "inputSchema", "properties", "count")["maximum"] = 100
	at("everything", "get-sum", "inputSchema", "properties", "a")["type"] = "integer"
	weather("outputSchema", "properties", "temperature")["type"] = "integer"
	weather("outputSchema", "properties", "humidity")["maximum"] = 100
	weather("outputSchema", "properties")["wind"] = object{"type": "number"}
	write(t, dir, "mcp-grpc.lock", quote(file))
	report := lock("--check", 9)
	for _, line := range []string{
		"retired: the server is gone",
		"files/cat: the tool is gone",
		"files/write_file: input.content: is now required",
		"files/move_file: input.force: is gone",
		`files/list_directory_with_sizes: input.sortBy: the value "age" is gone`,
		"files/edit_file: input.dryRun: default changed from true to false",
		"files/edit_file: input.edits[].newText: may no longer be null",
		"files/get_file_info: outputSchema was added",
		"everything/get-resource-links: input.count: maximum changed from 100 to 10",
		"everything/get-sum: input.a: the type changed from integer to number",
		"everything/get-structured-content: output.temperature: the type changed from integer to number",
		"everything/get-structured-content: output.humidity: maximum was removed",
		"everything/get-structured-content: output.wind: is gone",
	} {
		contains(t, report, "BREAKING    "+line)
	}
	contains(t, report, "13 breaking, 3 compatible")
}
