package grpcmcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// serverHeader names the server on a stream of TransportService.
const serverHeader = "mcp-grpc-server"

// errNoSuchRPC is gRPC's own refusal of a method, which no handler has seen.
var errNoSuchRPC = waist.Errorf(waist.Unsupported, "the gRPC server does not offer this method")

func isMissingRPC(err error) bool {
	return status.Code(err) == codes.Unimplemented && rpcerr.Detail(err) == nil
}

// receiver reads the reply to a request. Its errors are statuses or the waist's.
type receiver func(grpc.ClientStream) (rawjson.Object, error)

// exchange sends m and reads the reply. It sends m again only after the remote has
// refused a token that can be renewed. Its errors are [*waist.Error] values.
func (c *conn) exchange(ctx context.Context, req *waist.Request, path string, desc *grpc.StreamDesc, m proto.Message, receive receiver) (rawjson.Object, error) {
	for renewed := false; ; renewed = true {
		body, e := c.attempt(ctx, req, path, desc, m, receive)
		switch {
		case e == nil:
			return body, nil
		case e.Reason != waist.Unauthenticated || e.MayHaveRun || c.opts.Header.Get("Authorization") != "":
			return nil, e
		}
		c.credentials.Refused()
		if renewed || !c.credentials.Renewable(c.opts.Header) {
			// The caller's own credentials are not at fault, so it must not be told to renew them.
			return nil, waist.Errorf(waist.ServerUnavailable, "%v refused the bridge's credentials: %s", c, e.Message)
		}
	}
}

// attempt opens the stream itself, for unary RPCs too: an error at that step is the
// only proof that the request never left.
func (c *conn) attempt(ctx context.Context, req *waist.Request, path string, desc *grpc.StreamDesc, m proto.Message, receive receiver) (rawjson.Object, *waist.Error) {
	header, err := c.credentials.Header(ctx, c.opts.Header)
	if err != nil {
		return nil, waist.AsError(err)
	}
	md := make(metadata.MD, len(header)+1)
	for name, values := range header {
		md.Set(name, values...)
	}
	if c.session != "" {
		md.Set(waist.SessionHeader, c.session)
	}
	if path == pb.TransportService_Connect_FullMethodName && c.server != "" {
		md.Set(serverHeader, c.server)
	}
	streamCtx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, md))
	defer cancel()
	stream, err := c.channel.NewStream(streamCtx, desc, path)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, waist.Ended(ctx)
	case err != nil:
		return nil, waist.Errorf(waist.ServerUnavailable, "%v cannot be reached: %s", c, status.Convert(err).Message())
	}
	var body rawjson.Object
	switch err = stream.SendMsg(m); {
	case err == nil, errors.Is(err, io.EOF): // after EOF the status tells why
		body, err = receive(stream)
	case isTooLarge(err):
		return nil, waist.Errorf(waist.RequestTooLarge, "the request is larger than %d bytes", c.maxMessageBytes)
	}
	switch {
	case err == nil:
		return body, nil
	case ctx.Err() != nil:
		return nil, waist.Ended(ctx).Ran()
	}
	return nil, c.failure(req.Method, err)
}

// notFound says what a plain NOT_FOUND is about.
var notFound = map[string]waist.Reason{
	waist.CallTool: waist.ToolNotFound, waist.GetPrompt: waist.PromptNotFound, waist.ReadResource: waist.ResourceNotFound,
	waist.GetTask: waist.TaskNotFound, waist.UpdateTask: waist.TaskNotFound, waist.CancelTask: waist.TaskNotFound,
	waist.WatchSession: waist.SessionNotFound, waist.CloseSession: waist.SessionNotFound,
}

// failure reads the error of a request that has left.
func (c *conn) failure(method string, err error) *waist.Error {
	e := rpcerr.FromStatus(err)
	s, isStatus := status.FromError(err)
	if !isStatus || rpcerr.Detail(err) != nil {
		return e
	}
	switch {
	case s.Code() == codes.Unimplemented:
		return errNoSuchRPC
	case s.Code() == codes.Unavailable, s.Code() == codes.Canceled:
		return waist.Errorf(waist.ServerDied, "%v was lost during the call: %s", c, e.Message).Ran()
	case s.Code() == codes.NotFound:
		if e.Reason = notFound[method]; e.Reason == "" {
			e.Reason = waist.ServerError
		}
	case isTooLarge(err) && (strings.Contains(s.Message(), "send") || strings.HasSuffix(s.Message(), fmt.Sprintf(" %d)", c.maxMessageBytes))):
		return waist.Errorf(waist.ReplyTooLarge, "the reply of %v is too large: %s", c, s.Message()).Ran()
	case isTooLarge(err): // a limit on receiving that is not ours
		e.Reason = waist.RequestTooLarge
	}
	return e
}

// isTooLarge recognises the size limits of gRPC, which have no code of their own.
func isTooLarge(err error) bool {
	s := status.Convert(err)
	return s.Code() == codes.ResourceExhausted && strings.Contains(s.Message(), "larger than max")
}
