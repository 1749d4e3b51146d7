package cluster

import (
	"context"
	"errors"
	"io"
	"net"

	"google.golang.org/grpc"

	pb "github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/cluster/clusterpb"
)

const (
	maxChunk = 32 << 10
	// chunkOverhead is more than what protobuf adds to a chunk.
	chunkOverhead = 16
)

// channels is the owner's end of the streams that carry connections to its replica server.
type channels struct {
	pb.UnimplementedChannelServiceServer
	*Cluster
}

func (c channels) Open(stream pb.ChannelService_OpenServer) error {
	conn, err := c.listener.DialContext(stream.Context())
	if err != nil {
		return errors.New("the replica is shutting down")
	}
	defer conn.Close()
	defer context.AfterFunc(c.closed, func() { _ = conn.Close() })() // in case its other end does not leave when told to
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	go receiveChunks(stream, conn) // until Open returns, which ends the stream
	c.sendChunks(stream, conn)
	return nil
}

// dial opens a channel on a connection to another replica's gRPC port.
func (c *Cluster) dial(ctx context.Context, port *grpc.ClientConn) (net.Conn, error) {
	open, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	stream, err := accepted(pb.NewChannelServiceClient(port).Open(open))
	if err != nil {
		cancel()
		return nil, err
	}
	conn, far := net.Pipe()
	go receiveChunks(stream, far) // closing either end of the pipe ends both goroutines
	go func() { defer cancel(); c.sendChunks(stream, far) }()
	return conn, nil
}

// accepted waits for the headers by which the owner shows that it serves a stream.
func accepted[S grpc.ClientStream](stream S, err error) (S, error) {
	if err != nil {
		return stream, err
	}
	if header, _ := stream.Header(); header == nil {
		return stream, cause(stream, io.EOF)
	}
	return stream, nil
}

// cause returns why a stream ended, which gRPC tells only to a receiver.
func cause(stream grpc.ClientStream, err error) error {
	if errors.Is(err, io.EOF) {
		if why := stream.RecvMsg(new(pb.Chunk)); why != nil {
			return why
		}
	}
	return err
}

type chunkStream interface {
	Send(*pb.Chunk) error
	Recv() (*pb.Chunk, error)
}

func (c *Cluster) sendChunks(stream chunkStream, conn net.Conn) {
	buffer := make([]byte, min(maxChunk, c.maxMessageBytes-chunkOverhead))
	for {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		// A failure is left to receiveChunks, which first passes on all that has arrived.
		_ = stream.Send(&pb.Chunk{Data: append([]byte(nil), buffer[:n]...)})
	}
}

func receiveChunks(stream chunkStream, conn net.Conn) {
	for {
		chunk, err := stream.Recv()
		if err != nil {
			_ = conn.Close()
			return
		}
		_, _ = conn.Write(chunk.Data) // a failure is left to sendChunks, likewise
	}
}
