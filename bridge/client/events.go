package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

const codeInternal = -32603 // JSON-RPC's

// Events yields the messages of StreamEvents until the loop is left, or yields one error and ends.
// Store each message's Cursor once it is handled, and put the last in req to resume.
//
// Once the stream has begun, it outlasts restarts of the bridge and a loop that falls behind:
// it yields an Interruption, and opens the stream again from the cursor. If there is no cursor,
// it then yields a Gap.
func Events(ctx context.Context, conn grpc.ClientConnInterface, req *mcpgrpcv1.StreamEventsRequest) iter.Seq2[*mcpgrpcv1.StreamEventsResponse, error] {
	return func(yield func(*mcpgrpcv1.StreamEventsResponse, error) bool) {
		s := &eventStream{req: proto.CloneOf(req), yield: yield}
		for start := time.Now(); ; {
			err := s.follow(ctx, conn)
			switch {
			case err == nil:
				return
			case s.terminated || s.pause == 0 || !passes(err):
				yield(nil, err)
				return
			case !s.interrupt(err):
				return
			}
			select {
			case <-time.After(max(s.pause/2+rand.N(s.pause/2), ErrorOf(err).GetRetryAfter().AsDuration())):
				s.pause = min(2*s.pause, maxRedialDelay)
			case <-ctx.Done(): // the next try says so
			}
			if req.MaxAge != nil { // the oldest event that is wanted stays the same
				s.req.MaxAge = durationpb.New(req.GetMaxAge().AsDuration() + time.Since(start))
			}
		}
	}
}

type eventStream struct {
	// req has the cursor of the last message.
	req   *mcpgrpcv1.StreamEventsRequest
	yield func(*mcpgrpcv1.StreamEventsResponse, error) bool
	// pause is the wait before the next try. It is 0 until the stream has begun.
	pause                   time.Duration
	interrupted, terminated bool
}

// follow yields the messages of one stream. It returns nil if no more are wanted, or none will come.
func (s *eventStream) follow(ctx context.Context, conn grpc.ClientConnInterface) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := mcpgrpcv1.NewEventServiceClient(conn).StreamEvents(ctx, s.req)
	if err != nil {
		return err
	}
	var fullError *mcpgrpcv1.Error
	for {
		m, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && fullError != nil: // the status's own copy may have been cut
			return statusError(status.Code(err), fullError, status.Convert(err).Details())
		case err != nil:
			return err
		case m.GetError() != nil:
			fullError = m.GetError()
			continue
		}
		if active := m.GetActive(); active != nil && s.interrupted && s.req.Cursor == nil {
			active.Truncated, m.Kind = new(true), &mcpgrpcv1.StreamEventsResponse_Gap{Gap: active}
		}
		s.req.Cursor, s.pause = m.Cursor, firstPause
		s.interrupted, s.terminated = false, m.GetTerminated() != nil
		if !s.yield(m, nil) {
			return nil
		}
	}
}

// interrupt yields the first of a run of failures, and reports whether more messages are wanted.
func (s *eventStream) interrupt(cause error) bool {
	if s.interrupted {
		return true
	}
	s.interrupted = true
	problem := &mcpgrpcv1.EventsProblem{Error: &mcpgrpcv1.JsonRpcError{Code: codeInternal, Message: status.Convert(cause).Message()}}
	kind := &mcpgrpcv1.StreamEventsResponse_Interruption{Interruption: problem}
	return s.yield(&mcpgrpcv1.StreamEventsResponse{Kind: kind, Cursor: s.req.Cursor}, nil)
}

// passes reports whether a stream may work when it is opened again.
func passes(err error) bool {
	switch ErrorOf(err).GetReason() {
	case mcpgrpcv1.ErrorReason_ERROR_REASON_UNSPECIFIED: // a connection that broke, or a proxy that reset it
		return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Internal
	case mcpgrpcv1.ErrorReason_ERROR_REASON_REPLY_TOO_LARGE, mcpgrpcv1.ErrorReason_ERROR_REASON_REQUEST_TOO_LARGE:
		return false
	case mcpgrpcv1.ErrorReason_ERROR_REASON_SERVER_DIED:
		return true
	}
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.ResourceExhausted
}
