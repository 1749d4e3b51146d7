package interop_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// TestOfficialClients has each client list tools, follow progress and answer a form, on both MCP
// fronts, with a real server of each era behind a gRPC hop.
func TestOfficialClients(t *testing.T) {
	for era, c := range map[string]struct{ server, asks, counts, arguments string }{
		legacy: {peer("mcp-server-everything"), "trigger-elicitation-request", "trigger-long-running-operation", `{"duration":0.3,"steps":3}`},
		modern: {goServer(t), "test_input_required_result_elicitation", "test_tool_with_progress", `{}`},
	} {
		remote := "grpc://" + harness.Serve(t, nil, "--", c.server).GRPC
		for front, target := range map[string][]string{
			"http":  {harness.Serve(t, nil, "--url", remote).HTTP + "/mcp"},
			"stdio": {harness.Binary(t), "stdio", "--url", remote},
		} {
			clients := map[string]string{"v1": legacy, "v2": legacy, "v2-auto": modern}
			if front == "http" {
				clients["v1-sse"] = legacy
			}
			for client, speaks := range clients {
				t.Run(era+" server "+front+" typescript "+client, func(t *testing.T) {
					script := filepath.Join(harness.Root(), "test", "peers", "host.mjs")
					contains(t, run(t, "node", append([]string{script, client, c.asks, c.counts, c.arguments}, target...)...),
						"revision "+speaks, "listed true", "progress true", "Ada")
				})
			}
			t.Run(era+" server "+front+" go", func(t *testing.T) {
				var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: target[0], HTTPClient: harness.Client}
				if front == "stdio" {
					transport = &mcp.CommandTransport{Command: exec.Command(target[0], target[1:]...)}
				}
				ctx, progressed := harness.Context(t), make(chan struct{}, 16)
				session := must(mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, &mcp.ClientOptions{
					ElicitationHandler:          acceptDefaults,
					ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progressed <- struct{}{} },
				}).Connect(ctx, transport, nil))(t)
				defer session.Close()
				contains(t, session.InitializeResult().ProtocolVersion, modern)
				contains(t, quote(must(session.ListTools(ctx, nil))(t)), c.asks)
				contains(t, quote(must(session.CallTool(ctx, &mcp.CallToolParams{Name: c.asks}))(t)), "Ada")
				must(session.CallTool(ctx, &mcp.CallToolParams{Name: c.counts, Arguments: json.RawMessage(c.arguments), Meta: mcp.Meta{"progressToken": "p"}}))(t)
				select {
				case <-progressed:
				case <-ctx.Done():
					t.Error("no progress came")
				}
			})
		}
	}
}
