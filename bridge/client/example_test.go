package client_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// serveDemo stands for `MCP_GRPC_API_KEY=… mcp-grpc serve`.
func serveDemo() (address string, stop func()) { return serve("demo", harness.Demo()) }

func serve(name string, s config.Server) (address string, stop func()) {
	b, err := bridge.New(bridge.Config{
		Servers:  map[string]config.Server{name: s},
		Auth:     config.Auth{APIKeys: map[string]string{"example": apiKey}},
		Log:      config.Log{Level: "error"},
		StateDir: os.Getenv("MCP_GRPC_STATE_DIR"),
	})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(b.ServerOptions()...)
	b.Register(server)
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), func() {
		_ = b.Shutdown(context.Background())
		server.Stop()
	}
}

const apiKey = "the-key-of-these-examples"

func ExampleDial() {
	address, stop := serveDemo()
	defer stop()

	conn, err := client.Dial(address, client.Options{Token: apiKey})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	found, err := mcpgrpcv1.NewToolServiceClient(conn).GetTool(context.Background(), &mcpgrpcv1.GetToolRequest{Name: "echo"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.GetTool().GetDescription())
	// Output: Returns its message.
}

func ExampleCall() {
	address, stop := serveDemo()
	defer stop()
	conn, err := client.Dial(address, client.Options{Token: apiKey})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	req := &mcpgrpcv1.CallToolRequest{Name: "book", ArgumentsJson: `{"city": "Lisbon"}`}
	outcome, err := client.Call(context.Background(), conn, req, client.Callbacks{
		Answer: func(_ context.Context, q client.Question) (*mcpgrpcv1.InputResponse, error) {
			if q.Refusal == nil {
				fmt.Println(q.Request.GetElicit().GetMessage())
				return client.Submit(map[string]any{"name": "Ada", "seats": 99})
			}
			fmt.Println("Wrong:", q.Refusal.GetViolations()[0].GetField())
			return client.Submit(map[string]any{"name": "Ada", "seats": 3})
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.GetResult().GetContent()[0].GetText().GetText())
	// Output:
	// Your name?
	// Wrong: content.seats
	// Booked.
}

func ExampleRetry() {
	address, stop := serveDemo()
	defer stop()
	conn, err := client.Dial(address, client.Options{Token: apiKey})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	ctx, tools := context.Background(), mcpgrpcv1.NewToolServiceClient(conn)
	req := &mcpgrpcv1.CallToolRequest{Name: "echo", ArgumentsJson: `{"message": "once"}`}
	reply, err := client.Retry(ctx, func(ctx context.Context) (*mcpgrpcv1.CallToolResponse, error) {
		return tools.CallTool(ctx, req)
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.GetResult().GetContent()[0].GetText().GetText())
	// Output: once
}

func ExampleErrorOf() {
	address, stop := serveDemo()
	defer stop()
	conn, err := client.Dial(address, client.Options{Token: apiKey})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	_, err = client.Call(context.Background(), conn, &mcpgrpcv1.CallToolRequest{Name: "ecko"}, client.Callbacks{})
	fmt.Println(client.ErrorOf(err).GetReason(), client.ErrorOf(err).GetSuggestions())
	// Output: ERROR_REASON_TOOL_NOT_FOUND [echo]
}

func ExampleEvents() {
	address, stop := serve("shop", harness.Server(harness.Modern, "-events", "poll", "-event", "order.placed", "-backlog", "3", "-forgotten", "1"))
	defer stop()
	conn, err := client.Dial(address, client.Options{Token: apiKey})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	loadCursor := func() *string { return new("c0") }
	saveCursor := func(cursor *string) {
		if fmt.Println("at", *cursor); *cursor == "c3" {
			cancel()
		}
	}
	ship := func(id string, order *structpb.Struct) error {
		_, err := fmt.Println("shipping", id, order.AsMap())
		return err
	}
	reloadOpenOrders := func() error {
		_, err := fmt.Println("reloading")
		return err
	}
	follow := func() error {
		req := &mcpgrpcv1.StreamEventsRequest{Server: "shop", Name: "order.placed", Cursor: loadCursor()}
		req.ArgumentsJson = `{"region": "eu"}`
		for m, err := range client.Events(ctx, conn, req) {
			if err != nil {
				return err
			}
			switch {
			case m.GetEvent() != nil:
				err = ship(m.GetEvent().GetEventId(), m.GetEvent().GetData())
			case m.GetGap() != nil:
				err = reloadOpenOrders() // events may have been lost
			}
			if err != nil {
				return err
			}
			saveCursor(m.Cursor)
		}
		return nil
	}
	fmt.Println(status.Code(follow()))
	// Output:
	// reloading
	// at c0
	// shipping e2 map[n:2]
	// at c0
	// shipping e3 map[n:3]
	// at c3
	// Canceled
}
