package grpcmcp

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// rawID is the id and the progress token of the one request on a raw stream.
var rawID = rawjson.Int(1)

// rawAlone is raw for a connection with no session. The remote would open one for the stream
// and end it with the stream, and any question with it. So the call gets a session that lasts
// through all its rounds, and whose id travels in the request state.
func (c *conn) rawAlone(ctx context.Context, req *core.Request) (rawjson.Object, error) {
	// The call's own view of the channel. It has no life, and is never closed.
	call := &conn{dialer: c.dialer, channel: c.channel, identity: c.identity, opts: backend.Options{
		ClientInfo: req.ClientInfo, Roots: req.Roots, Session: &core.Session{Capabilities: req.Capabilities},
	}}
	resumed := req.State != ""
	if resumed {
		state, err := rawjson.Clean([]byte(req.State))
		if err != nil {
			return nil, core.Errorf(core.InvalidRequestState, "the request state is not from %v", c)
		}
		req = req.Clone()
		call.session, req.State = state.Get("session").Text(), state.Get("state").Text()
	} else if err := call.openSession(ctx); err != nil {
		return nil, err
	}
	body, err := call.raw(ctx, req)
	switch {
	case (core.Result{Body: body}).Type() == core.InputRequired:
		state := rawjson.Obj(rawjson.M("session", rawjson.String(call.session)), rawjson.M("state", body.Get("requestState")))
		return body.With("requestState", rawjson.String(string(state))), nil
	case resumed && err != nil && !core.AsError(err).MayHaveRun: // the answers can be sent again
	default:
		call.closeSession()
	}
	return body, err
}

// raw serves a method that has no RPC, on a stream of TransportService of its own.
func (c *conn) raw(ctx context.Context, req *core.Request) (rawjson.Object, error) {
	if !req.Abandon {
		return c.sendFrame(ctx, req)
	}
	if c.session != "" { // a remote with no sessions is no bridge, and would take it for another round
		_, _ = c.sendFrame(ctx, req) // if this fails, the call expires by itself
	}
	return nil, core.Errorf(core.Cancelled, "the call was given up").Ran()
}

func (c *conn) sendFrame(ctx context.Context, req *core.Request) (rawjson.Object, error) {
	m := &jsonrpc.Message{ID: rawID, Method: req.Method, Params: req.ModernParams(rawID, nil)}
	if req.OneWay {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeTimeout)
		defer cancel()
		m.ID = nil
	}
	desc := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	return c.exchange(ctx, req, pb.TransportService_Connect_FullMethodName, desc, &pb.Frame{Json: string(m.JSON())},
		func(r *reply) (rawjson.Object, error) { return readFrames(r, req) })
}

func readFrames(r *reply, req *core.Request) (rawjson.Object, error) {
	if req.OneWay {
		_ = r.CloseSend() // it never fails; the remote ends the stream when it has read all
	}
	for ; ; r.begun = true {
		frame := new(pb.Frame)
		switch err := r.RecvMsg(frame); {
		case errors.Is(err, io.EOF) && req.OneWay:
			return nil, nil
		case errors.Is(err, io.EOF):
			return nil, badReply(errors.New("the stream ended with no response"))
		case err != nil:
			return nil, err
		}
		text, err := rawjson.Clean([]byte(frame.GetJson()))
		if err != nil {
			return nil, badReply(err)
		}
		switch m, err := jsonrpc.Parse(text); {
		case err != nil:
			return nil, badReply(err)
		case m.IsRequest():
			return nil, badReply(errors.New("it sent a request, which revision " + mcp.Modern + " does not allow"))
		case m.Method == mcp.NoteProgress:
			req.Send(m.Method, m.Params.Without(mcp.MetaProgressToken))
		case !m.IsResponse():
			meta := m.Params.Get("_meta").Object().Without(mcp.MetaSubscriptionID)
			req.Send(m.Method, m.Params.With("_meta", meta.OrNil()))
		case m.Error != nil:
			return nil, core.FromServer(m.Error, "")
		default:
			return m.Result, nil
		}
	}
}
