package main

import (
	"context"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

const bridgeProbeTimeout = 5 * time.Second

// isBridge reports whether the gRPC server may be shown the user's key for a bridge: it is the one
// that MCP_GRPC_ADDR names, or it answers a request with no key as only a bridge does.
func isBridge(server config.Server) bool {
	target, err := url.Parse(server.URL)
	if err != nil {
		return false
	}
	address := strings.ToLower(target.Scheme + "://" + target.Host)
	named := strings.TrimSpace(os.Getenv("MCP_GRPC_ADDR"))
	isNamed := strings.EqualFold(named, address) || strings.EqualFold(named, target.Host)
	if socket.IsAddress(server.URL) {
		address, _, _ = strings.Cut(server.URL, "#")
		isNamed = named == address
	}
	if isNamed {
		return named != ""
	}
	conn, err := client.Dial(address, client.Options{CAFile: server.TLS.CAFile, CertFile: server.TLS.CertFile, KeyFile: server.TLS.KeyFile})
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), bridgeProbeTimeout)
	defer cancel()
	var trailer metadata.MD
	_, err = pb.NewServerServiceClient(conn).ListServers(ctx, new(pb.ListServersRequest), grpc.Trailer(&trailer))
	return client.ErrorOf(err).GetRequestId() != "" || err == nil && trailer.Get("x-request-id") != nil
}
