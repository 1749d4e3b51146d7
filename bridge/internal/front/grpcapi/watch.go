package grpcapi

import (
	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/mcpproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func (s *service) WatchTools(m *pb.WatchToolsRequest, out grpc.ServerStreamingServer[pb.WatchToolsResponse]) error {
	_, err := s.watch(mcp.WatchTools, m, out, func(n core.Notification) error {
		change := n.Change
		if change == nil {
			return nil
		}
		response := &pb.WatchToolsResponse{
			Snapshot: change.Snapshot, More: change.More, Revision: change.Revision,
			Added:          items[pb.Tool](s.reader(m), change.Added),
			Changed:        items[pb.Tool](s.reader(m), change.Changed),
			MissingServers: missing(change.Missing),
		}
		for _, item := range change.Removed {
			response.Removed = append(response.Removed, &pb.ToolName{Server: item.Server, Name: item.Name})
		}
		return out.Send(response)
	})
	return finish(out.Send, err)
}

func (s *service) WatchTask(m *pb.WatchTaskRequest, out grpc.ServerStreamingServer[pb.WatchTaskResponse]) error {
	// The result only repeats the last notification.
	_, err := s.watch(mcp.WatchTask, m, out, func(n core.Notification) error {
		if n.Method != mcp.NoteTask {
			return nil
		}
		task := new(pb.Task)
		s.reader(m).Read(n.Params, task)
		return out.Send(&pb.WatchTaskResponse{Event: &pb.WatchTaskResponse_Task{Task: task}})
	})
	return finish(out.Send, err)
}

func (s *service) WatchSession(m *pb.WatchSessionRequest, out grpc.ServerStreamingServer[pb.WatchSessionResponse]) error {
	_, err := s.watch(mcp.WatchSession, m, out, func(n core.Notification) error {
		return out.Send(&pb.WatchSessionResponse{Event: &pb.WatchSessionResponse_Notification{Notification: s.notification(m, n)}})
	})
	return finish(out.Send, err)
}

func (s *service) Listen(m *pb.ListenRequest, out grpc.ServerStreamingServer[pb.ListenResponse]) error {
	result, err := s.watch(mcp.Listen, m, out, func(n core.Notification) error {
		return out.Send(&pb.ListenResponse{Event: &pb.ListenResponse_Notification{Notification: s.notification(m, n)}})
	})
	if err == nil {
		end := new(pb.ListenResult)
		s.reader(m).Read(result.Body, end)
		err = out.Send(&pb.ListenResponse{Event: &pb.ListenResponse_Result{Result: end}})
	}
	return finish(out.Send, err)
}

// watch serves a long-lived request. It sends the headers at once, since the first
// message may wait for a server to start, and clients and proxies time out on headers.
func (s *service) watch(method string, m mcpproto.Request, out grpc.ServerStream, send func(core.Notification) error) (core.Result, error) {
	req, err := s.request(out.Context(), method, m)
	if err != nil {
		return core.Result{}, err
	}
	if events, ok := m.(*pb.StreamEventsRequest); ok {
		req.Paced, req.PushOnly = true, events.GetPushOnly()
	}
	_ = out.SendHeader(nil) // an interceptor may have sent them; a broken stream shows in Send
	ctx, stop := req.Caller.WhileAdmitted(out.Context())
	defer stop()
	return core.Stream(ctx, s.handler, req, send)
}

func (s *service) notification(m mcpproto.Request, n core.Notification) *pb.Notification {
	out := new(pb.Notification)
	s.reader(m).Notification(n, out)
	return out
}
