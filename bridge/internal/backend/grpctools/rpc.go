package grpctools

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// serviceError is a status that the service itself sent.
type serviceError struct{ *status.Status }

func (e serviceError) Error() string { return codeName(e.Code()) + ": " + e.Message() }

// rpc is one call of a method. Its messages are in wire form.
type rpc struct {
	path     string
	desc     grpc.StreamDesc
	requests [][]byte
	// receive, if set, takes each response, and returns false to end the call.
	receive func([]byte) bool
}

// invoke makes a call, once. Its errors are [serviceError] or [*core.Error] values.
func (c *conn) invoke(ctx context.Context, req *core.Request, call rpc) error {
	for _, request := range call.requests {
		if len(request) > c.MaxMessageBytes {
			return core.Errorf(core.RequestTooLarge, "the request is larger than %d bytes", c.MaxMessageBytes)
		}
	}
	streamCtx, header, err := c.outgoing(ctx, req)
	if err != nil {
		return err
	}
	var sender sync.WaitGroup
	defer sender.Wait()
	var gotTrailer atomic.Bool
	streamCtx, cancel := context.WithCancel(context.WithValue(streamCtx, trailerKey{}, &gotTrailer))
	defer cancel()
	// An error at this step is the only proof that the request never left.
	stream, err := c.channel.NewStream(streamCtx, &call.desc, call.path)
	if err != nil {
		return c.notSent(ctx, err)
	}
	if call.desc.ClientStreams && call.desc.ServerStreams {
		// The service may not read on until its responses have been read.
		sender.Go(func() { send(stream, call.requests) })
	} else {
		send(stream, call.requests)
	}
	for {
		var response emptypb.Empty
		if err = stream.RecvMsg(&response); err != nil {
			break
		}
		if call.receive != nil && !call.receive(response.ProtoReflect().GetUnknown()) || !call.desc.ServerStreams {
			return nil
		}
	}
	if deadline, has := ctx.Deadline(); has && !time.Now().Before(deadline) {
		<-ctx.Done() // the service's timer has fired before ours
	}
	err = hideToken(err, header)
	switch message := status.Convert(err).Message(); {
	case errors.Is(err, io.EOF) && call.desc.ServerStreams:
		return nil
	case ctx.Err() != nil:
		return core.Ended(ctx).Ran()
	case c.IsReplyTooLarge(err):
		return core.Errorf(core.ReplyTooLarge, "the reply of %v is too large: %s", c, message).Ran()
	case !gotTrailer.Load():
		return core.Errorf(core.ServerDied, "%v was lost during the call: %s", c, message).Ran()
	}
	if refusal := c.refusal(ctx, err, header); refusal != nil {
		return refusal.Ran()
	}
	return serviceError{status.Convert(err)}
}

// hideToken takes the token in the sent header out of a status: out of its message, and with any detail that has it.
func hideToken(err error, sent http.Header) error {
	s, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err
	}
	hidden := s.Proto()
	hidden.Message = outbound.HideToken(hidden.GetMessage(), sent)
	hidden.Details = slices.DeleteFunc(hidden.Details, func(detail *anypb.Any) bool {
		value := string(detail.GetValue())
		return outbound.HideToken(value, sent) != value
	})
	return status.ErrorProto(hidden)
}

// send writes each request as the unknown fields of an empty message, which gRPC's codec passes on as they are.
func send(stream grpc.ClientStream, requests [][]byte) {
	for _, request := range requests {
		var m emptypb.Empty
		if m.ProtoReflect().SetUnknown(request); stream.SendMsg(&m) != nil {
			return // receiving tells why
		}
	}
	_ = stream.CloseSend() // it never fails
}

// refusal returns the error for a status that refuses the credentials, or nil, and has the next call
// get a new token. This one is not made again: a handler may return any status after it has done its work.
func (c *conn) refusal(ctx context.Context, err error, header http.Header) *core.Error {
	if status.Code(err) != codes.Unauthenticated {
		return nil
	}
	c.Credentials.Refused(ctx, c.identity.For(ctx), header)
	return core.Errorf(core.Unauthenticated, "%v wants other credentials (%s)", c, status.Convert(err).Message())
}

type trailerKey struct{}

// trailerWatcher tells a status that the service sent from one that gRPC made up for a lost
// connection. Their codes are the same.
type trailerWatcher struct{}

func (trailerWatcher) HandleRPC(ctx context.Context, event stats.RPCStats) {
	if _, isTrailer := event.(*stats.InTrailer); isTrailer {
		if got, ok := ctx.Value(trailerKey{}).(*atomic.Bool); ok {
			got.Store(true)
		}
	}
}

func (trailerWatcher) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (trailerWatcher) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (trailerWatcher) HandleConn(context.Context, stats.ConnStats)                       {}
