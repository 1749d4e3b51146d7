// Service is the plain gRPC service behind the benchmark's subjects that serve one as tools.
// Usage: service ADDRESS
package main

import (
	"context"
	"log"
	"net"
	"os"
	"runtime/debug"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/reflection"
)

type service struct {
	pb.UnimplementedTestServiceServer
}

// UnaryCall returns the text of its request.
func (service) UnaryCall(_ context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Username: req.GetResponseStatus().GetMessage()}, nil
}

func main() {
	debug.SetGCPercent(400)
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.NumStreamWorkers(128))
	pb.RegisterTestServiceServer(server, service{})
	reflection.Register(server)
	log.Fatal(server.Serve(listener))
}
