// Package server has helpers for an MCP server that is written in Go against the services of
// mcpgrpc.v1, such as one for bridge.WithServer.
package server

import (
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// Caller returns the principal that is calling, and the claims of its token. Both are empty for an
// anonymous caller, and unless the server was mounted with bridge.WithServer.
// A list that depends on them must say that its cache scope is private.
func Caller(ctx context.Context) (principal string, claims map[string]any) {
	if caller := core.CallerFrom(ctx); caller != nil {
		return caller.Principal, caller.Claims
	}
	return "", nil
}

// Arguments reads a call's arguments into v, as [json.Unmarshal] does. Its error is a gRPC status.
func Arguments(req *pb.CallToolRequest, v any) error {
	text, err := convert.ToJSON(&pb.CallToolRequest{Arguments: req.GetArguments(), ArgumentsJson: req.GetArgumentsJson()})
	if err == nil {
		err = json.Unmarshal(text, &struct{ Arguments any }{v})
	}
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the arguments cannot be read: %v", err)
	}
	return nil
}

// Text returns the response of a tool that says something. It formats as [fmt.Sprintf] does.
func Text(format string, args ...any) *pb.CallToolResponse {
	text := &pb.ContentBlock{Kind: &pb.ContentBlock_Text{Text: &pb.TextContent{Text: fmt.Sprintf(format, args...)}}}
	return &pb.CallToolResponse{Outcome: &pb.CallToolResponse_Result{Result: &pb.CallToolResult{Content: []*pb.ContentBlock{text}}}}
}

// Failure returns the response of a tool that ran and failed. The model gets to read it.
func Failure(format string, args ...any) *pb.CallToolResponse {
	response := Text(format, args...)
	response.GetResult().IsError = new(true)
	return response
}

// Structured returns the response of a tool whose result is v as JSON, which it has as text too.
func Structured(v any) (*pb.CallToolResponse, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	response := Text("%s", text)
	response.GetResult().StructuredContentJson = string(text)
	return response, nil
}
