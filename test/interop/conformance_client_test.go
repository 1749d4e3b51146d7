package interop_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// TestClientConformance runs every required client scenario but those about interactive OAuth.
func TestClientConformance(t *testing.T) {
	self := must(os.Executable())(t)
	for revision, scenarios := range map[string][]string{
		legacy: {"initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"},
		modern: {
			"tools_call", "request-metadata", "sep-2322-client-request-state", "json-schema-ref-no-deref",
			"http-standard-headers", "http-custom-headers", "http-invalid-tool-headers",
		},
	} {
		for _, scenario := range scenarios {
			t.Run(revision+" "+scenario, func(t *testing.T) {
				out := t.TempDir()
				// The suite's servers bind every interface, so they get a network of their own.
				log, err := try(t, "unshare", "--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh",
					peer("conformance"), "client", "--command", self+" conformance-client", "--scenario", scenario, "--spec-version", revision, "-o", out)
				if faults, ran := faultsIn(t, out)[scenario]; !ran || faults != "" || err != nil {
					t.Errorf("%s\n%s\n%v", faults, log, err)
				}
			})
		}
	}
}

// conformanceClient is the client under test: the bridge, with a host behind it that uses
// all that the server offers, and fills in forms with their defaults.
func conformanceClient(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	b, err := bridge.New(harness.One(config.Server{URL: url, Lazy: true}))
	if err != nil {
		return err
	}
	defer func() { _ = b.Shutdown(ctx) }()
	hostIn, bridgeOut, err1 := os.Pipe()
	bridgeIn, hostOut, err2 := os.Pipe()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	go func() { _ = b.ServeStdio(ctx, bridgeIn, bridgeOut) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, &mcp.ClientOptions{ElicitationHandler: acceptDefaults}).
		Connect(ctx, &mcp.IOTransport{Reader: hostIn, Writer: hostOut}, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	var given struct{ ToolCalls []*mcp.CallToolParams }
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given) // most scenarios give none
	// The suite judges by what its servers receive, so errors from them are not ours to report.
	if tools, err := session.ListTools(ctx, nil); err == nil && given.ToolCalls == nil {
		for _, tool := range tools.Tools {
			arguments := map[string]any{}
			if strings.HasPrefix(tool.Name, "add") {
				arguments = map[string]any{"a": 2, "b": 3}
			}
			given.ToolCalls = append(given.ToolCalls, &mcp.CallToolParams{Name: tool.Name, Arguments: arguments})
		}
	}
	for _, call := range given.ToolCalls {
		_, _ = session.CallTool(ctx, call)
	}
	if resources, err := session.ListResources(ctx, nil); err == nil {
		for _, resource := range resources.Resources {
			_, _ = session.ReadResource(ctx, &mcp.ReadResourceParams{URI: resource.URI})
		}
	}
	if prompts, err := session.ListPrompts(ctx, nil); err == nil {
		for _, prompt := range prompts.Prompts {
			_, _ = session.GetPrompt(ctx, &mcp.GetPromptParams{Name: prompt.Name})
		}
	}
	return nil
}

func acceptDefaults(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	var form struct {
		Properties map[string]struct{ Type, Default any }
	}
	if err := json.Unmarshal([]byte(quote(req.Params.RequestedSchema)), &form); err != nil {
		return nil, err
	}
	content := map[string]any{}
	for name, field := range form.Properties {
		switch {
		case field.Default != nil:
			content[name] = field.Default
		case field.Type == "boolean":
			content[name] = true
		case name == "name":
			content[name] = "Ada"
		}
	}
	return &mcp.ElicitResult{Action: "accept", Content: content}, nil
}
