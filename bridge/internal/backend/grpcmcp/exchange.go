package grpcmcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// statusTimeout is how long the status may lag behind a stream's last message.
const statusTimeout = 250 * time.Millisecond

// reply is the receiving side of one request.
type reply struct {
	grpc.ClientStream
	cancel context.CancelFunc
	// begun says that the remote has shown signs of work, so no later error is a refusal.
	begun bool
}

// status reads what follows a stream's last message, so that the remote does not see
// a finished call as cancelled.
func (r *reply) status(example proto.Message) error {
	defer time.AfterFunc(statusTimeout, r.cancel).Stop()
	return r.RecvMsg(newLike(example))
}

// receiver reads a reply. Its errors are statuses or [*core.Error] values.
type receiver func(*reply) (rawjson.Object, error)

// exchange sends m and reads the reply. It sends m again only after the remote has
// refused a token that can be renewed. Its errors are [*core.Error] values.
func (c *conn) exchange(ctx context.Context, req *core.Request, path string, desc *grpc.StreamDesc, m proto.Message, receive receiver) (rawjson.Object, error) {
	id := c.identity.For(ctx)
	for renewed := false; ; renewed = true {
		header, err := c.Credentials.Header(ctx, id)
		if err != nil {
			return nil, err
		}
		body, e := c.attempt(ctx, req, header, path, desc, m, receive)
		switch {
		case e == nil:
			return outbound.HideTokenInResult(body, header), nil
		case e.Reason != core.Unauthenticated:
			return nil, hideToken(*e, header)
		case renewed || !c.Credentials.Refused(ctx, id, header) || e.MayHaveRun:
			refusal := core.Errorf(core.Unauthenticated, "%v wants other credentials (%s)", c, outbound.HideToken(e.Message, header))
			refusal.MayHaveRun = e.MayHaveRun
			return nil, refusal
		}
	}
}

// hideToken returns e without the token of the request. An MCP caller is shown e.RPC in place of the message.
func hideToken(e core.Error, sent http.Header) *core.Error {
	if e.Message = outbound.HideToken(e.Message, sent); e.RPC != nil {
		rpc := *e.RPC
		rpc.Message, rpc.Data = outbound.HideToken(rpc.Message, sent), outbound.HideTokenInJSON(rpc.Data, sent)
		e.RPC = &rpc
	}
	return &e
}

// attempt opens the stream itself, for unary RPCs too: an error at that step is the
// only proof that the request never left.
func (c *conn) attempt(ctx context.Context, req *core.Request, header http.Header, path string, desc *grpc.StreamDesc, m proto.Message, receive receiver) (rawjson.Object, *core.Error) {
	md := backend.Metadata(header)
	if c.session != "" {
		md.Set(core.SessionHeader, c.session)
	}
	if path == pb.TransportService_Connect_FullMethodName && c.Server != "" {
		md.Set(core.ServerHeader, c.Server)
	}
	streamCtx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, md))
	defer cancel()
	stream, err := c.channel.NewStream(streamCtx, desc, path)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, core.Ended(ctx)
	case err != nil:
		return nil, backend.Unreachable(c, err)
	}
	var body rawjson.Object
	r := &reply{ClientStream: stream, cancel: cancel}
	switch err = stream.SendMsg(m); {
	case err == nil, errors.Is(err, io.EOF): // after EOF the status tells why
		body, err = receive(r)
	case backend.IsTooLarge(err):
		return nil, core.Errorf(core.RequestTooLarge, "the request is larger than %d bytes", c.MaxMessageBytes)
	}
	switch {
	case err == nil:
		return body, nil
	case ctx.Err() != nil:
		return nil, core.Ended(ctx).Ran()
	}
	e := c.failure(req.Method, path, err)
	if (r.begun || e.MayHaveRun) && !mcp.IsLongLived(req.Method) {
		e = core.AfterStart(e)
	}
	return nil, e
}

// notFound says what a plain NOT_FOUND is about, or returns "".
func notFound(method string) core.Reason {
	switch row := mcp.Of(method); {
	case method == mcp.WatchSession, method == mcp.CloseSession:
		return core.SessionNotFound
	case row.Subject != "":
		return core.NotFoundReason(row.About)
	}
	return ""
}

// failure reads the error of a request that has left.
func (c *conn) failure(method, path string, err error) *core.Error {
	e := rpcerr.FromStatus(err)
	s, isStatus := status.FromError(err)
	if !isStatus || rpcerr.Detail(err) != nil {
		return e
	}
	// A handler may return any code, whatever it has done by then. Only credentials are refused before it.
	e.MayHaveRun = s.Code() != codes.Unauthenticated
	switch {
	case s.Code() == codes.Unimplemented:
		e.Message = fmt.Sprintf("%v does not offer %s: %s", c, path[1:], e.Message)
	case s.Code() == codes.Unavailable, s.Code() == codes.Canceled:
		return core.Errorf(core.ServerDied, "%v was lost during the call: %s", c, e.Message).Ran()
	case s.Code() == codes.NotFound:
		if e.Reason = notFound(method); e.Reason == "" {
			e.Reason = core.ServerError
		}
	case c.IsReplyTooLarge(err):
		return core.Errorf(core.ReplyTooLarge, "the reply of %v is too large: %s", c, s.Message()).Ran()
	case backend.IsTooLarge(err): // a limit on receiving that is not ours
		e.Reason = core.RequestTooLarge
	}
	return e
}
