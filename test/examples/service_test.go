package examples

import (
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestPlainServiceIsCalledByAHost(t *testing.T) {
	t.Parallel()
	address, _ := listen(t, "python", inRepo("examples/service/orders.py"), "127.0.0.1:0")
	command := exec.Command(harness.Binary(t), "stdio", "--url", "grpc://"+address, "--method", "shop.v1.Orders/*", "--descriptors", inRepo("examples/service"))
	ctx := harness.Context(t)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, nil).Connect(ctx, &mcp.CommandTransport{Command: command}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	list, err := session.ListTools(ctx, nil)
	if err != nil || len(list.Tools) != 2 || list.Tools[1].Description != "Finds an order by its id." || !list.Tools[1].Annotations.ReadOnlyHint {
		t.Fatalf("the list is %+v, %v", list, err)
	}
	for _, c := range []struct {
		tool      string
		arguments map[string]any
		want      string
	}{
		{"Orders_PlaceOrder", map[string]any{"item": "tea", "quantity": 2}, `{"id":"1","item":"tea","quantity":2}`},
		{"Orders_GetOrder", map[string]any{"id": "1"}, `{"id":"1","item":"tea","quantity":2}`},
		{"Orders_GetOrder", map[string]any{"id": "2"}, `{"code":"NOT_FOUND","message":"there is no order 2"}`},
	} {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: c.tool, Arguments: c.arguments})
		if err != nil {
			t.Fatal(err)
		}
		wantIn(t, result.Content[0].(*mcp.TextContent).Text, c.want)
	}
}
