// Service is the plain gRPC service behind the benchmark's subjects that serve one as tools. It is
// also their hook. Usage: service ADDRESS
package main

import (
	"context"
	"log"
	"net"
	"os"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/test/bench/service/echopb"
)

type service struct {
	echopb.UnimplementedEchoServer
	pb.UnimplementedHookServiceServer
}

func (service) Echo(_ context.Context, arguments *echopb.Arguments) (*echopb.Arguments, error) {
	return arguments, nil
}

func (service) BeforeCall(context.Context, *pb.BeforeCallRequest) (*pb.BeforeCallResponse, error) {
	return &pb.BeforeCallResponse{Decision: pb.HookDecision_HOOK_DECISION_ALLOW, WantOutcome: true}, nil
}

func (service) AfterCall(context.Context, *pb.AfterCallRequest) (*pb.AfterCallResponse, error) {
	return &pb.AfterCallResponse{Decision: pb.HookDecision_HOOK_DECISION_ALLOW}, nil
}

func main() {
	debug.SetGCPercent(400)
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.NumStreamWorkers(128))
	echopb.RegisterEchoServer(server, service{})
	pb.RegisterHookServiceServer(server, service{})
	reflection.Register(server)
	log.Fatal(server.Serve(listener))
}
