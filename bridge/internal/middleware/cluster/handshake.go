package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/seal"
)

// A stream starts with a ticket: a token, good for one replica, that holds a fresh secret.
// The owner greets with a fresh challenge, and both make the pipe's keys from the two. So a
// recorded stream cannot be played again, nothing is said to a listener that lacks the
// cluster key, and a request that fails before the greeting is known not to have run.
const (
	ticketHeader = "mcp-grpc-ticket"
	// ticketLifetime is also how far replicas' clocks may differ.
	ticketLifetime = time.Minute
	// greetingTimeout covers connecting too.
	greetingTimeout = 5 * time.Second
)

var (
	bothWays  = &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}
	errSilent = errors.New("it did not answer in time")
)

// connect opens a pipe to a replica. The caller must call hangUp, unless there is an error.
func (c *Cluster) connect(ctx context.Context, owner, method string) (_ *pipe, hangUp func(), err error) {
	conn, err := c.peers.take(owner)
	if err != nil {
		return nil, nil, err
	}
	streaming, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(c.patience, cancel)
	p, err := c.greet(streaming, conn, method)
	if !timer.Stop() {
		err = errSilent
	}
	if err != nil {
		cancel()
		c.peers.give(conn, ctx.Err() == nil)
		return nil, nil, err
	}
	return p, func() { cancel(); c.peers.give(conn, false) }, nil
}

func (c *Cluster) greet(ctx context.Context, conn *peer, method string) (*pipe, error) {
	secret, path := []byte(rand.Text()), "/"+Service+"/"+method
	ticket := c.sealer.Seal(seal.Token{Kind: seal.Forward, Principal: conn.address + path, Expires: time.Now().Add(ticketLifetime), Payload: secret})
	stream, err := conn.NewStream(metadata.NewOutgoingContext(ctx, metadata.Pairs(ticketHeader, ticket)), bothWays, path)
	if err != nil {
		return nil, err
	}
	var challenge wrapperspb.BytesValue
	if err := stream.RecvMsg(&challenge); err != nil {
		return nil, err
	}
	p := newPipe(stream, secret, challenge.Value, toOwner, toForwarder, c.maxMessageBytes)
	return p, p.receive(new(greeting))
}

// accept is the owner's side of connect.
func (c *Cluster) accept(stream grpc.ServerStream) (*pipe, error) {
	tickets := metadata.ValueFromIncomingContext(stream.Context(), ticketHeader)
	if len(tickets) != 1 {
		return nil, status.Error(codes.Unauthenticated, "this service is for the bridge's own replicas")
	}
	path, _ := grpc.MethodFromServerStream(stream)
	secret, _, err := c.sealer.Open(seal.Forward, c.address+path, tickets[0])
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, "the ticket "+explain(err))
	}
	challenge := []byte(rand.Text())
	if err := stream.SendMsg(wrapperspb.Bytes(challenge)); err != nil {
		return nil, err
	}
	p := newPipe(stream, secret, challenge, toForwarder, toOwner, c.maxMessageBytes)
	return p, p.send(new(greeting))
}

func explain(err error) string {
	switch {
	case errors.Is(err, seal.ErrForeign):
		return "is for another replica: check cluster.advertise"
	case errors.Is(err, seal.ErrExpired):
		return fmt.Sprintf("has expired: the replicas' clocks must be within %s of each other", ticketLifetime)
	}
	return "is not sealed with any of this replica's cluster.keys"
}

// open connects and sends a request. After an error the owner has not got all of it, so it has not run.
func (c *Cluster) open(ctx context.Context, owner, method string, request message) (p *pipe, hangUp func(), err error) {
	if p, hangUp, err = c.connect(ctx, owner, method); err != nil {
		return nil, nil, err
	}
	if err = p.send(request); err != nil {
		if errors.Is(err, io.EOF) { // gRPC gives the cause only to a receiver
			err = p.stream.RecvMsg(new(wrapperspb.BytesValue))
		}
		hangUp()
		return nil, nil, fmt.Errorf("sending the request: %w", err)
	}
	return p, hangUp, nil
}
