// Package grpcapi is the typed gRPC front: the contract's services over a [core.Handler].
//
// The REST front calls the same services in-process, so nothing here relies on
// interceptors or on a gRPC transport in the context.
package grpcapi

import (
	"context"

	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // so that callers may compress
	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/mcpproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// Register adds every service of the contract but TransportService.
func Register(r grpc.ServiceRegistrar, h core.Handler, admit core.Admit) {
	register(r, &service{handler: h, admit: admit})
}

// RegisterWire is [Register] for a registrar that does nothing with replies but encode them,
// so that they may be read as by [mcpproto.Reader.Wire].
func RegisterWire(r grpc.ServiceRegistrar, h core.Handler, admit core.Admit) {
	register(r, &service{handler: h, admit: admit, wire: true})
}

func register(r grpc.ServiceRegistrar, s *service) {
	pb.RegisterServerServiceServer(r, s)
	pb.RegisterResourceServiceServer(r, s)
	pb.RegisterPromptServiceServer(r, s)
	pb.RegisterCompletionServiceServer(r, s)
	pb.RegisterTaskServiceServer(r, s)
	pb.RegisterSessionServiceServer(r, s)
	pb.RegisterSubscriptionServiceServer(r, s)
	pb.RegisterSkillServiceServer(r, s)
	pb.RegisterEventServiceServer(r, s)
	pb.RegisterActivityServiceServer(r, s)
	pb.RegisterToolServiceServer(r, s) // REST tries the last routes first
}

// service embeds the Unsafe interfaces so that a new RPC fails the build until it is written.
type service struct {
	pb.UnsafeServerServiceServer
	pb.UnsafeToolServiceServer
	pb.UnsafeResourceServiceServer
	pb.UnsafePromptServiceServer
	pb.UnsafeCompletionServiceServer
	pb.UnsafeTaskServiceServer
	pb.UnsafeSessionServiceServer
	pb.UnsafeSubscriptionServiceServer
	pb.UnsafeSkillServiceServer
	pb.UnsafeEventServiceServer
	pb.UnsafeActivityServiceServer

	handler core.Handler
	admit   core.Admit
	wire    bool
}

// message is a pointer to the generated message T.
type message[T any] interface {
	*T
	proto.Message
}

// reader returns the reader for replies to m.
func (s *service) reader(m mcpproto.Request) mcpproto.Reader {
	return mcpproto.Reader{JSONOnly: m.GetContext().GetJsonOnly(), Wire: s.wire}
}

// request admits the caller and returns the [core.Request] for m.
func (s *service) request(ctx context.Context, method string, m mcpproto.Request) (*core.Request, error) {
	caller, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	req, err := requestOf(caller, method, m)
	return req, core.WithRequestID(err, caller.RequestID)
}

func requestOf(caller *core.Caller, method string, m mcpproto.Request) (*core.Request, error) {
	req, err := mcpproto.ToRequest(method, m)
	if err != nil {
		return nil, err
	}
	req.Caller = caller
	if named, ok := m.(interface{ GetSessionId() string }); ok && named.GetSessionId() != "" {
		req.Caller = caller.WithSession(named.GetSessionId())
	}
	if (method == mcp.WatchSession || method == mcp.CloseSession) && req.Caller.SessionID == "" {
		return nil, core.Errorf(core.InvalidRequest, "name the session in session_id, or as %s metadata", core.SessionHeader)
	}
	return req, nil
}

// handle serves a request that has no notifications. Its errors are statuses.
func (s *service) handle(ctx context.Context, method string, m mcpproto.Request) (core.Result, error) {
	req, err := s.request(ctx, method, m)
	if err != nil {
		return core.Result{}, rpcerr.ToStatus(err)
	}
	result, err := s.handler.Handle(ctx, req)
	return result, rpcerr.ToStatus(err)
}

// unary serves an RPC whose response has the result's members as fields.
func unary[T any, P message[T]](ctx context.Context, s *service, method string, m mcpproto.Request) (*T, error) {
	result, err := s.handle(ctx, method, m)
	if err != nil {
		return nil, err
	}
	response := new(T)
	s.reader(m).Read(result.Body, P(response))
	return response, nil
}
