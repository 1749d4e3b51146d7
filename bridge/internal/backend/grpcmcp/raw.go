package grpcmcp

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// rawID is the id and the progress token of the one request on a raw stream.
var rawID = rawjson.Int(1)

// raw serves a method that has no RPC, on a stream of TransportService of its own.
func (c *conn) raw(ctx context.Context, req *waist.Request) (rawjson.Object, error) {
	if req.Abandon { // JSON-RPC has no way to say it, so the remote's call expires
		return nil, waist.Errorf(waist.Cancelled, "the call was given up").Ran()
	}
	m := &jsonrpc.Message{ID: rawID, Method: req.Method, Params: modernParams(req)}
	if req.OneWay {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, farewellTimeout)
		defer cancel()
		m.ID = nil
	}
	desc := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	return c.exchange(ctx, req, pb.TransportService_Connect_FullMethodName, desc, &pb.Frame{Json: string(m.JSON())},
		func(s grpc.ClientStream) (rawjson.Object, error) { return readFrames(s, req) })
}

func modernParams(req *waist.Request) rawjson.Object {
	capabilities := req.Capabilities.JSON
	if capabilities == nil {
		capabilities = rawjson.EmptyObject
	}
	meta := req.Meta.With(waist.MetaVersion, rawjson.String(waist.Modern)).
		With(waist.MetaCapabilities, capabilities).With(waist.MetaClientInfo, req.ClientInfo)
	if req.LogLevel != "" {
		meta = meta.With(waist.MetaLogLevel, rawjson.String(req.LogLevel))
	}
	if req.Progress {
		meta = meta.With(waist.MetaProgressToken, rawID)
	}
	params := req.Params.With("_meta", meta.JSON())
	if req.Answers != nil {
		params = params.With("inputResponses", req.Answers.JSON())
	}
	if req.State != "" {
		params = params.With("requestState", rawjson.String(req.State))
	}
	return params
}

func readFrames(s grpc.ClientStream, req *waist.Request) (rawjson.Object, error) {
	if req.OneWay {
		_ = s.CloseSend() // it never fails; the remote ends the stream when it has read all
	}
	for {
		frame := new(pb.Frame)
		switch err := s.RecvMsg(frame); {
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
			return nil, badReply(errors.New("it sent a request, which revision " + waist.Modern + " does not allow"))
		case m.Method == waist.NoteProgress:
			req.Send(m.Method, m.Params.Without(waist.MetaProgressToken))
		case !m.IsResponse():
			req.Send(m.Method, m.Params)
		case m.Error != nil:
			return nil, waist.FromServer(m.Error, "")
		default:
			return m.Result, nil
		}
	}
}
