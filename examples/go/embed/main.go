// Command embed mounts the bridge on a gRPC server of its own, beside a service of its own.
//
//	go run ./examples/go/embed -- npx -y @modelcontextprotocol/server-memory
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func main() {
	address := flag.String("listen", "127.0.0.1:50051", "the address to serve gRPC at")
	flag.Parse()
	if err := run(*address, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(address string, command []string) error {
	if len(command) == 0 {
		return errors.New("give the command of an MCP server, such as: mcp-grpc demo")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cfg := bridge.Config{Servers: map[string]config.Server{"tools": {Command: command[0], Args: command[1:]}}}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := bridge.CheckAddress(cfg, listener.Addr()); err != nil { // no auth, so loopback only
		return err
	}
	b, err := bridge.New(cfg)
	if err != nil {
		return err
	}

	// Without ServerOptions there are no typed methods, and requests stop at 4 MiB.
	server := grpc.NewServer(b.ServerOptions()...)
	own := health.NewServer() // stands for your services
	own.SetServingStatus("example.Own", healthv1.HealthCheckResponse_SERVING)
	healthv1.RegisterHealthServer(server, own)
	b.Register(server)

	fmt.Println("listening on", listener.Addr())
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err = <-served:
	case <-ctx.Done():
	}
	// The bridge drains first: its streams would hold up GracefulStop.
	err = errors.Join(err, b.Shutdown(context.Background()))
	server.GracefulStop()
	return err
}
