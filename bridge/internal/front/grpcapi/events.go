package grpcapi

import (
	"context"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func (s *service) ListEvents(ctx context.Context, m *pb.ListEventsRequest) (*pb.ListEventsResponse, error) {
	response, list, err := page[pb.ListEventsResponse](ctx, s, mcp.ListEvents, m)
	if err == nil {
		response.Events, response.MissingServers = items[pb.EventType](s.reader(m), list.Items), missing(list.Missing)
	}
	return response, err
}

func (s *service) PollEvents(ctx context.Context, m *pb.PollEventsRequest) (*pb.PollEventsResponse, error) {
	return unary[pb.PollEventsResponse](ctx, s, mcp.PollEvents, m)
}

func (s *service) SubscribeEvents(ctx context.Context, m *pb.SubscribeEventsRequest) (*pb.SubscribeEventsResponse, error) {
	return unary[pb.SubscribeEventsResponse](ctx, s, mcp.SubscribeEvents, m)
}

func (s *service) UnsubscribeEvents(ctx context.Context, m *pb.UnsubscribeEventsRequest) (*pb.UnsubscribeEventsResponse, error) {
	return unary[pb.UnsubscribeEventsResponse](ctx, s, mcp.UnsubscribeEvents, m)
}

func (s *service) StreamEvents(m *pb.StreamEventsRequest, out grpc.ServerStreamingServer[pb.StreamEventsResponse]) error {
	cursor, reader := m.Cursor, s.reader(m)
	send := func(response *pb.StreamEventsResponse) error {
		response.Cursor = cursor
		return out.Send(response)
	}
	_, err := s.watchWith(mcp.StreamEvents, m, out, func(ctx context.Context, req *core.Request) (core.Result, error) {
		req.PushOnly = m.GetPushOnly()
		return core.StreamPaced(ctx, s.handler, req, func(n core.Notification) error {
			response := reader.StreamEvent(n)
			if response == nil {
				return nil
			}
			if response.Cursor != nil || n.Method == mcp.NoteEventsActive {
				cursor = response.Cursor
			}
			return send(response)
		})
	})
	if err == nil {
		return nil
	}
	ended := *core.AsError(err)
	ended.Cursor = cursor
	return finish(send, &ended)
}
