// Sdkproxy is a minimal stdio to Streamable HTTP proxy on the official Go SDK.
// Usage: sdkproxy ADDRESS COMMAND [ARGS…]
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/exec"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	debug.SetGCPercent(400) // at the default, collections take more than half of its time
	ctx, self := context.Background(), &mcp.Implementation{Name: "sdkproxy", Version: "1"}
	child, err := mcp.NewClient(self, nil).Connect(ctx, &mcp.CommandTransport{Command: exec.Command(os.Args[2], os.Args[3:]...)}, nil)
	if err != nil {
		log.Fatal(err)
	}
	server := mcp.NewServer(self, nil)
	for tool, err := range child.Tools(ctx, nil) {
		if err != nil {
			log.Fatal(err)
		}
		// This form of handler neither decodes nor validates the arguments.
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return child.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
		})
	}
	options := &mcp.StreamableHTTPOptions{JSONResponse: true, MaxRequestBodyBytes: 64 << 20}
	log.Fatal(http.ListenAndServe(os.Args[1], mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)))
}
