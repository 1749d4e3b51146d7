package examples

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const transcript = `tools: echo add count book sign_in toggle
demo listChanged: true
fixed listChanged: false
silent listChanged: not stated
toolless listChanged: no tools
progress: 1/3
progress: 2/3
progress: 3/3
result: Counted to 3.
question: Your name?
refused: content.seats
result: Booked.
`

const typedLine = "typed sum: 9007199254740993\n"

func TestClients(t *testing.T) {
	t.Parallel()
	const key = "the-key-of-the-examples"
	b := harness.Start(t, bridge.Config{
		Auth: config.Auth{APIKeys: map[string]string{"examples": key}},
		Servers: map[string]config.Server{
			"demo":     harness.Demo(),
			"fixed":    harness.Server(harness.Legacy, "-list-changed", "false"),
			"silent":   harness.Server(harness.Modern, "-list-changed", "unstated"),
			"toolless": harness.Server(harness.Legacy, "-list-changed", "none"),
		},
	})
	for _, c := range []struct {
		language, want string
		command        []string
	}{
		{"Java", transcript, []string{"sh", "examples/java/run.sh"}},
		{"Go", transcript, []string{"go", "run", "./examples/go/client"}},
		{"Python", transcript + typedLine, []string{"python", "examples/python/client.py"}},
		{"TypeScript", transcript + typedLine, []string{"node", "examples/typescript/client.ts"}},
	} {
		t.Run(c.language, func(t *testing.T) {
			t.Parallel()
			if got := run(t, []string{"MCP_GRPC_ADDR=" + b.GRPC, "MCP_GRPC_API_KEY=" + key}, c.command[0], c.command[1:]...); got != c.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, c.want)
			}
		})
	}
}

func TestEmbeddedBridge(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "embed")
	run(t, nil, "go", "build", "-o", program, "./examples/go/embed")
	address, stop := listen(t, program, "-listen", "127.0.0.1:0", "--", harness.Binary(t), "demo")
	wantIn(t, run(t, nil, harness.Binary(t), "call", "--addr", address, "echo", "message=mounted"), "mounted")
	wantIn(t, grpcurl(t, address, "mcpgrpc.tools.tools.v1.Tools/Add", `{"a": 40, "b": 2}`), `"sum": "42"`)
	wantIn(t, grpcurl(t, address, "grpc.health.v1.Health/Check", `{"service": "example.Own"}`), `"SERVING"`)
	if err := stop(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
}

func TestPythonServerIsAWholeMCPServer(t *testing.T) {
	t.Parallel()
	address, _ := listen(t, "python", inRepo("examples/python/server.py"), "127.0.0.1:0")
	host := &mcp.CommandTransport{Command: exec.Command(harness.Binary(t), "stdio", "--url", "grpc://"+address)}
	ctx := harness.Context(t)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, nil).Connect(ctx, host, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	list, err := session.ListTools(ctx, nil)
	if err != nil || len(list.Tools) != 1 || list.Tools[0].Name != "count_words" || !list.Tools[0].Annotations.ReadOnlyHint {
		t.Fatalf("the list is %+v, %v", list, err)
	}
	for text, want := range map[any]string{"one two three": "3 words", 7: "text must be a string"} {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "count_words", Arguments: map[string]any{"text": text}})
		if err != nil {
			t.Fatal(err)
		}
		if got := result.Content[0].(*mcp.TextContent).Text; got != want || result.IsError != (text == 7) {
			t.Errorf("%v gave %q, isError %v", text, got, result.IsError)
		}
	}
	if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "none"}); err == nil {
		t.Error("an unknown tool was no error")
	}
}
