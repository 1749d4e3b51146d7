// Command inprocess serves a tool that is written in Go, behind an interceptor, to an MCP host on stdio.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/server"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

type trips struct {
	pb.UnimplementedToolServiceServer
}

func (trips) ListTools(context.Context, *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	schema := `{"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}`
	return &pb.ListToolsResponse{Tools: []*pb.Tool{{Name: "book", InputSchemaJson: schema}}}, nil
}

func (trips) CallTool(_ context.Context, req *pb.CallToolRequest) (*pb.CallToolResponse, error) {
	if req.GetName() != "book" {
		return nil, status.Error(codes.NotFound, "no such tool")
	}
	var trip struct{ City, Name string }
	if err := server.Arguments(req, &trip); err != nil {
		return nil, err
	}
	who := server.Form("who", "Who travels?", server.StringField("name", "Name"))
	switch action, err := who.Answer(req, &trip); {
	case err != nil:
		return nil, err
	case action == pb.ElicitAction_ELICIT_ACTION_UNSPECIFIED:
		return server.Ask(who), nil
	case action != pb.ElicitAction_ELICIT_ACTION_ACCEPT:
		return server.Failure("Nothing was booked."), nil
	}
	return server.Text("Booked %s for %s.", trip.City, trip.Name), nil
}

func noAtlantis(next bridge.CallFunc) bridge.CallFunc {
	return func(ctx context.Context, call *bridge.Call) (json.RawMessage, error) {
		var trip struct{ City string }
		if err := json.Unmarshal(call.Arguments, &trip); err != nil || trip.City == "Atlantis" {
			return nil, status.Error(codes.PermissionDenied, "we do not go there")
		}
		return next(ctx, call)
	}
}

func main() {
	b, err := bridge.New(bridge.Config{},
		bridge.WithServer("trips", func(s grpc.ServiceRegistrar) { pb.RegisterToolServiceServer(s, trips{}) }),
		bridge.WithInterceptor(noAtlantis))
	if err == nil {
		ctx := context.Background()
		err = errors.Join(b.ServeStdio(ctx, os.Stdin, os.Stdout), b.Shutdown(ctx))
	}
	if err != nil {
		log.Fatal(err)
	}
}
