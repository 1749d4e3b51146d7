package grpcmcp

import (
	"errors"
	"io"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/mcpproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// readEvents is [readStream] for StreamEvents.
func readEvents(r *reply, req *core.Request) (rawjson.Object, error) {
	for ; ; r.begun = true {
		response := new(pb.StreamEventsResponse)
		switch err := r.RecvMsg(response); {
		case errors.Is(err, io.EOF):
			return rawjson.Object{}, nil
		case err != nil:
			return nil, err
		case response.GetError() != nil:
			return nil, rpcerr.FromStream(response.GetError(), r.status(response))
		}
		n, err := mcpproto.FromStreamEvent(response)
		if err != nil {
			return nil, badReply(err)
		}
		if n.Method != "" {
			req.Send(n.Method, n.Params)
		}
		if n.Method == mcp.NoteEventsTerminated { // whatever follows it
			return rawjson.Object{}, nil
		}
	}
}
