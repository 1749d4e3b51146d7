// Command client calls the demo server through a running bridge.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func main() {
	address := cmp.Or(os.Getenv("MCP_GRPC_ADDR"), "127.0.0.1:50051")
	conn, err := client.Dial(address, client.Options{Token: os.Getenv("MCP_GRPC_API_KEY")})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, step := range []func(context.Context, *grpc.ClientConn) error{listTools, readListChanged, count, book} {
		if err := step(ctx, conn); err != nil {
			log.Fatal(err)
		}
	}
}

func listTools(ctx context.Context, conn *grpc.ClientConn) error {
	var names []string
	for req := (&pb.ListToolsRequest{Server: "demo"}); ; {
		page, err := pb.NewToolServiceClient(conn).ListTools(ctx, req)
		if err != nil {
			return err
		}
		for _, tool := range page.GetTools() {
			names = append(names, tool.GetName())
		}
		if req.Cursor = page.NextCursor; req.Cursor == nil {
			fmt.Println("tools:", strings.Join(names, " "))
			return nil
		}
	}
}

func readListChanged(ctx context.Context, conn *grpc.ClientConn) error {
	servers := pb.NewServerServiceClient(conn)
	list, err := servers.ListServers(ctx, &pb.ListServersRequest{})
	if err != nil {
		return err
	}
	for _, server := range list.GetServers() {
		found, err := servers.Discover(ctx, &pb.DiscoverRequest{Server: server.GetName()})
		if err != nil {
			return err
		}
		// GetListChanged would read "not stated" as false.
		fmt.Printf("%s listChanged: %s\n", server.GetName(), convert.ListChangedOf(found.GetCapabilities().GetTools()))
	}
	return nil
}

func count(ctx context.Context, conn *grpc.ClientConn) error {
	req := &pb.CallToolRequest{Server: "demo", Name: "count", ArgumentsJson: `{"to": 3, "delayMs": 50}`}
	return show(client.Call(ctx, conn, req, client.Callbacks{
		Progress: func(p *pb.Progress) { fmt.Printf("progress: %g/%g\n", p.GetProgress(), p.GetTotal()) },
	}))
}

func book(ctx context.Context, conn *grpc.ClientConn) error {
	req := &pb.CallToolRequest{Server: "demo", Name: "book", ArgumentsJson: `{"city": "Lisbon"}`}
	return show(client.Call(ctx, conn, req, client.Callbacks{
		Answer: func(_ context.Context, q client.Question) (*pb.InputResponse, error) {
			if q.Refusal == nil {
				fmt.Println("question:", q.Request.GetElicit().GetMessage())
				return client.Submit(map[string]any{"name": "Ada", "seats": 99}) // too many
			}
			for _, violation := range q.Refusal.GetViolations() {
				fmt.Println("refused:", violation.GetField())
			}
			return client.Submit(map[string]any{"name": "Ada", "seats": 3})
		},
	}))
}

func show(outcome *pb.CallToolResponse, err error) error {
	for _, block := range outcome.GetResult().GetContent() {
		fmt.Println("result:", block.GetText().GetText())
	}
	return err
}
