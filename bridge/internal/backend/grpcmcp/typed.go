package grpcmcp

import (
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/mcpproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// form is one RPC, with an example of its response.
type form struct {
	path     string
	response proto.Message
}

// rpc is the RPCs for one MCP method. One of its forms may be missing.
type rpc struct {
	request       mcpproto.Request
	unary, stream form
}

func unary(request mcpproto.Request, path string, response proto.Message) *rpc {
	return &rpc{request: request, unary: form{path, response}}
}

var rpcs = map[string]*rpc{
	mcp.Discover:      unary(&pb.DiscoverRequest{}, pb.ServerService_Discover_FullMethodName, &pb.DiscoverResponse{}),
	mcp.ListTools:     unary(&pb.ListToolsRequest{}, pb.ToolService_ListTools_FullMethodName, &pb.ListToolsResponse{}),
	mcp.ListPrompts:   unary(&pb.ListPromptsRequest{}, pb.PromptService_ListPrompts_FullMethodName, &pb.ListPromptsResponse{}),
	mcp.ListResources: unary(&pb.ListResourcesRequest{}, pb.ResourceService_ListResources_FullMethodName, &pb.ListResourcesResponse{}),
	mcp.ListTemplates: unary(&pb.ListResourceTemplatesRequest{}, pb.ResourceService_ListResourceTemplates_FullMethodName, &pb.ListResourceTemplatesResponse{}),
	mcp.CompleteArg:   unary(&pb.CompleteRequest{}, pb.CompletionService_Complete_FullMethodName, &pb.CompleteResponse{}),
	mcp.GetTask:       unary(&pb.GetTaskRequest{}, pb.TaskService_GetTask_FullMethodName, &pb.GetTaskResponse{}),
	mcp.UpdateTask:    unary(&pb.UpdateTaskRequest{}, pb.TaskService_UpdateTask_FullMethodName, &pb.UpdateTaskResponse{}),
	mcp.CancelTask:    unary(&pb.CancelTaskRequest{}, pb.TaskService_CancelTask_FullMethodName, &pb.CancelTaskResponse{}),
	mcp.CreateSession: unary(&pb.CreateSessionRequest{}, pb.SessionService_CreateSession_FullMethodName, &pb.CreateSessionResponse{}),
	mcp.CloseSession:  unary(&pb.CloseSessionRequest{}, pb.SessionService_CloseSession_FullMethodName, &pb.CloseSessionResponse{}),
	mcp.WatchSession:  {request: &pb.WatchSessionRequest{}, stream: form{pb.SessionService_WatchSession_FullMethodName, &pb.WatchSessionResponse{}}},
	mcp.Listen:        {request: &pb.ListenRequest{}, stream: form{pb.SubscriptionService_Listen_FullMethodName, &pb.ListenResponse{}}},
	mcp.ListSkills:    unary(&pb.ListSkillsRequest{}, pb.SkillService_ListSkills_FullMethodName, &pb.ListSkillsResponse{}),
	mcp.GetSkill:      unary(&pb.GetSkillRequest{}, pb.SkillService_GetSkill_FullMethodName, &pb.GetSkillResponse{}),
	mcp.ReadDirectory: unary(&pb.ReadDirectoryRequest{}, pb.SkillService_ReadDirectory_FullMethodName, &pb.ReadDirectoryResponse{}),

	mcp.ListEvents:        unary(&pb.ListEventsRequest{}, pb.EventService_ListEvents_FullMethodName, &pb.ListEventsResponse{}),
	mcp.PollEvents:        unary(&pb.PollEventsRequest{}, pb.EventService_PollEvents_FullMethodName, &pb.PollEventsResponse{}),
	mcp.SubscribeEvents:   unary(&pb.SubscribeEventsRequest{}, pb.EventService_SubscribeEvents_FullMethodName, &pb.SubscribeEventsResponse{}),
	mcp.UnsubscribeEvents: unary(&pb.UnsubscribeEventsRequest{}, pb.EventService_UnsubscribeEvents_FullMethodName, &pb.UnsubscribeEventsResponse{}),
	mcp.StreamEvents:      {request: &pb.StreamEventsRequest{}, stream: form{pb.EventService_StreamEvents_FullMethodName, &pb.StreamEventsResponse{}}},

	mcp.CallTool: {
		&pb.CallToolRequest{},
		form{pb.ToolService_CallTool_FullMethodName, &pb.CallToolResponse{}},
		form{pb.ToolService_CallToolStream_FullMethodName, &pb.CallToolStreamResponse{}},
	},
	mcp.ReadResource: {
		&pb.ReadResourceRequest{},
		form{pb.ResourceService_ReadResource_FullMethodName, &pb.ReadResourceResponse{}},
		form{pb.ResourceService_ReadResourceStream_FullMethodName, &pb.ReadResourceStreamResponse{}},
	},
	mcp.GetPrompt: {
		&pb.GetPromptRequest{},
		form{pb.PromptService_GetPrompt_FullMethodName, &pb.GetPromptResponse{}},
		form{pb.PromptService_GetPromptStream_FullMethodName, &pb.GetPromptStreamResponse{}},
	},
}

func newLike[M proto.Message](example M) M { return example.ProtoReflect().New().Interface().(M) }

// typed serves a request by its RPC.
func (c *conn) typed(ctx context.Context, req *core.Request) (rawjson.Object, error) {
	rpc := rpcs[req.Method]
	m := c.message(req, rpc)
	_, unaryOnly := c.unaryOnly.Load(req.Method)
	var noStream bool
	if rpc.unary.path == "" || rpc.stream.path != "" && req.Notify != nil && !unaryOnly {
		body, err := c.exchange(ctx, req, rpc.stream.path, &grpc.StreamDesc{ServerStreams: true}, m, func(r *reply) (rawjson.Object, error) {
			body, err := readStream(r, req, rpc.stream.response)
			noStream = !r.begun && isMissingRPC(err)
			return body, err
		})
		if !noStream || rpc.unary.path == "" {
			return body, err
		}
	}
	return c.exchange(ctx, req, rpc.unary.path, &grpc.StreamDesc{}, m, func(r *reply) (rawjson.Object, error) {
		response := newLike(rpc.unary.response)
		if err := r.RecvMsg(response); err != nil {
			return nil, err
		}
		if noStream { // only now is it sure: a proxy that has lost its route lacks both forms
			c.unaryOnly.Store(req.Method, true)
		}
		if req.Method == mcp.Discover {
			header, _ := r.Header() // it came before the response
			c.takesText.Store(slices.Contains(header.Get(mcpproto.ArgumentsHeader), mcpproto.ArgumentsAsText))
		}
		return resultOf(response)
	})
}

// isMissingRPC recognises gRPC's own refusal of a method, which no handler has seen.
func isMissingRPC(err error) bool {
	return status.Code(err) == codes.Unimplemented && rpcerr.Detail(err) == nil
}

func (c *conn) message(req *core.Request, rpc *rpc) mcpproto.Request {
	m := newLike(rpc.request)
	if req.Method == mcp.WatchSession {
		req = req.Clone()
		req.Params = nil // its message has no room for any
	}
	mcpproto.Reader{JSONOnly: c.takesText.Load(), Wire: true}.Request(req, m)
	m.ProtoReflect().Set(m.ProtoReflect().Descriptor().Fields().ByName("server"), protoreflect.ValueOfString(c.Server))
	context := m.GetContext()
	context.JsonOnly, context.Merged, context.Progress = true, c.Server == "", new(req.Progress)
	switch m := m.(type) {
	case *pb.WatchSessionRequest:
		m.SessionId = c.session
	case *pb.StreamEventsRequest:
		m.PushOnly = true
	case *pb.CloseSessionRequest:
		m.SessionId = c.session
	}
	return m
}

// readStream passes on a stream's notifications, and returns its result.
func readStream(r *reply, req *core.Request, example proto.Message) (rawjson.Object, error) {
	if req.Method == mcp.StreamEvents {
		return readEvents(r, req)
	}
	for ; ; r.begun = true {
		response := newLike(example)
		switch err := r.RecvMsg(response); {
		case errors.Is(err, io.EOF) && mcp.IsLongLived(req.Method):
			return rawjson.Object{}, nil
		case errors.Is(err, io.EOF):
			return nil, badReply(errors.New("the stream ended with no result"))
		case err != nil:
			return nil, err
		}
		switch event := mcpproto.Variant(response).(type) {
		case nil: // an event from a later version of the contract
		case *pb.Progress, *pb.LogMessage, *pb.Notification:
			n, err := mcpproto.ToNotification(event)
			if err != nil {
				return nil, badReply(err)
			}
			if n.Method != "" && (n.Method != mcp.NoteProgress || req.Progress) {
				req.Send(n.Method, n.Params)
			}
		case *pb.Error:
			return nil, rpcerr.FromStream(event, r.status(example))
		default:
			_ = r.status(example) // the result stands, whatever follows it
			if end, ok := event.(*pb.ListenResult); ok {
				return resultOf(end)
			}
			return resultOf(response)
		}
	}
}

func resultOf(response proto.Message) (rawjson.Object, error) {
	task, isTask := response.(*pb.GetTaskResponse)
	if isTask {
		if task.GetTask() == nil {
			return nil, badReply(errors.New("task is not set"))
		}
		response = task.GetTask()
	}
	body, err := mcpproto.Write(response)
	if err != nil {
		return nil, badReply(err)
	}
	if isTask {
		body = body.With("resultType", rawjson.String(core.Complete))
	}
	if _, paged := response.(interface{ GetNextCursor() string }); paged && body.Get("nextCursor").Is("") {
		body = body.Without("nextCursor") // in the contract it would ask for the first page again
	}
	if list, ok := response.(interface{ GetMissingServers() []*pb.MissingServer }); ok && len(list.GetMissingServers()) > 0 {
		var missing rawjson.Object
		for _, m := range list.GetMissingServers() {
			missing = append(missing, rawjson.M(m.GetServer(), rawjson.String(m.GetError().GetMessage())))
		}
		body = body.With("_meta", body.Get("_meta").Object().With(mcp.MetaMissing, missing.JSON()).JSON())
	}
	return body, nil
}

func badReply(err error) error {
	return core.Errorf(core.BadServerReply, "the server's reply cannot be read: %v", err).Ran()
}
