package grpcapi

import (
	"cmp"
	"context"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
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
	// cursor is that of the last message that went out, and unsent why the next did not.
	cursor, reader := m.Cursor, s.reader(m)
	var unsent error
	send := func(response *pb.StreamEventsResponse) error {
		if response.Cursor == nil && response.GetActive() == nil && response.GetGap() == nil {
			response.Cursor = cursor
		}
		if unsent = out.Send(response); unsent == nil {
			cursor = response.Cursor
		}
		return unsent
	}
	_, err := s.watch(mcp.StreamEvents, m, out, func(n core.Notification) error {
		if response := reader.StreamEvent(n); response != nil {
			return send(response)
		}
		return nil
	})
	if err = cmp.Or(unsent, err); err == nil {
		return nil
	}
	ended := *rpcerr.FromStatus(err)
	ended.Cursor = cursor
	return finish(send, &ended)
}
