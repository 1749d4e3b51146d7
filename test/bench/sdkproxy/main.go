//go:build linux

// Sdkproxy is a minimal Streamable HTTP proxy on the official Go SDK. Its server is a command, an
// http:// URL, or the benchmark's gRPC service at grpc://HOST:PORT. With the address "-" it serves on stdio.
// Usage: sdkproxy ADDRESS SERVER [ARGUMENT...]
package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/mcp-grpc/mcp-grpc/test/bench/profile"
	"github.com/mcp-grpc/mcp-grpc/test/bench/service/echopb"
)

func main() {
	debug.SetGCPercent(400) // at the default, collections take more than half of its time
	profile.OnSignals()
	self := &mcp.Implementation{Name: "sdkproxy", Version: "1"}
	server := mcp.NewServer(self, nil)
	if address, ok := strings.CutPrefix(os.Args[2], "grpc://"); ok {
		addMethod(server, address)
	} else {
		addTools(server, self)
	}
	if os.Args[1] == "-" {
		log.Fatal(server.Run(context.Background(), new(mcp.StdioTransport)))
	}
	options := &mcp.StreamableHTTPOptions{JSONResponse: true, MaxRequestBodyBytes: 64 << 20}
	log.Fatal(http.ListenAndServe(os.Args[1], mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)))
}

// addMethod adds one method as a tool, with generated messages and protojson.
func addMethod(server *mcp.Server, address string) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	client := echopb.NewEchoClient(conn)
	tool := &mcp.Tool{Name: "Echo_Echo", InputSchema: json.RawMessage(`{"type":"object"}`)}
	server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		request := new(echopb.Arguments)
		if err := protojson.Unmarshal(req.Params.Arguments, request); err != nil {
			return nil, err
		}
		response, err := client.Echo(ctx, request)
		if err != nil {
			return nil, err
		}
		text, err := protojson.Marshal(response)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}, StructuredContent: json.RawMessage(text)}, err
	})
}

func addTools(server *mcp.Server, self *mcp.Implementation) {
	ctx := context.Background()
	var transport mcp.Transport = &mcp.CommandTransport{Command: exec.Command(os.Args[2], os.Args[3:]...)}
	if strings.HasPrefix(os.Args[2], "http://") { // by default only two connections would be kept
		pooled := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
		transport = &mcp.StreamableClientTransport{Endpoint: os.Args[2], HTTPClient: &http.Client{Transport: pooled}}
	}
	child, err := mcp.NewClient(self, nil).Connect(ctx, transport, nil)
	if err != nil {
		log.Fatal(err)
	}
	template := &mcp.ResourceTemplate{Name: "echo", URITemplate: "echo://{serial}/{size}"}
	server.AddResourceTemplate(template, func(ctx context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return child.ReadResource(ctx, &mcp.ReadResourceParams{URI: req.Params.URI})
	})
	for tool, err := range child.Tools(ctx, nil) {
		if err != nil {
			log.Fatal(err)
		}
		// This form of handler neither decodes nor validates the arguments.
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return child.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
		})
	}
}
