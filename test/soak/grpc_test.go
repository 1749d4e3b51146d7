//go:build linux

package soak

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

type grpcForm func(context.Context, *grpc.ClientConn, *call) (string, error)

type grpcClient struct {
	*soak
	form    grpcForm
	session string
}

func openGRPC(form grpcForm, inSession bool) func(context.Context, *soak, *server) (client, error) {
	return func(ctx context.Context, s *soak, server *server) (client, error) {
		if !inSession {
			return &grpcClient{s, form, ""}, nil
		}
		created, err := pb.NewSessionServiceClient(s.conn).CreateSession(ctx, &pb.CreateSessionRequest{Server: server.name, Context: canAnswer})
		return &grpcClient{s, form, created.GetSessionId()}, fromStatus(ctx, err)
	}
}

func (g *grpcClient) call(ctx context.Context, c *call) (string, error) {
	if g.session != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "mcp-grpc-session", g.session)
	}
	result, err := g.form(ctx, g.conn, c)
	return result, fromStatus(ctx, err)
}

func (g *grpcClient) leave(abruptly bool) {
	if g.session != "" && !abruptly {
		if _, err := pb.NewSessionServiceClient(g.conn).CloseSession(g.t.Context(), &pb.CloseSessionRequest{SessionId: g.session}); err != nil {
			g.ledger.fault("a session could not be closed", err.Error())
		}
	}
}

func fromProto(e *pb.Error) *failure {
	return &failure{strings.TrimPrefix(e.GetReason().String(), "ERROR_REASON_"), e.GetMessage(), e.GetMayHaveRun()}
}

func fromStatus(ctx context.Context, err error) error {
	if status.Code(err) == codes.Canceled && ctx.Err() != nil {
		return ctx.Err()
	}
	for _, detail := range status.Convert(err).Details() {
		if e, ok := detail.(*pb.Error); ok {
			return fromProto(e)
		}
	}
	return err
}

var canAnswer = &pb.RequestContext{Capabilities: &pb.ClientCapabilities{Elicitation: &pb.ElicitationCapability{Form: new(structpb.Struct)}}}

func (c *call) request() *pb.CallToolRequest {
	arguments, err := structpb.NewStruct(c.arguments)
	if err != nil {
		panic(err)
	}
	request := &pb.CallToolRequest{Server: c.server.name, Name: c.tool, Arguments: arguments}
	if c.tool == "ask" {
		request.Context = canAnswer
	}
	return request
}

func (c *call) answer(question *pb.InputRequest) (*pb.InputResponse, error) {
	content := &structpb.Struct{Fields: map[string]*structpb.Value{"name": structpb.NewStringValue(c.tag)}}
	accepted := &pb.ElicitResult{Action: pb.ElicitAction_ELICIT_ACTION_ACCEPT, Content: content}
	return &pb.InputResponse{Kind: &pb.InputResponse_Elicit{Elicit: accepted}}, c.asked(question.GetElicit().GetMessage())
}

func textOf(result *pb.CallToolResult) (string, error) {
	if len(result.GetContent()) != 1 || result.GetIsError() {
		return "", fmt.Errorf("an unexpected result: %.300s", result.String())
	}
	return result.GetContent()[0].GetText().GetText(), nil
}

type outcome interface {
	GetResult() *pb.CallToolResult
	GetInputRequired() *pb.InputRequired
}

// converse sends the call, and again with answers for as long as it is asked something.
func (c *call) converse(send func(*pb.CallToolRequest) (outcome, error)) (string, error) {
	for request := c.request(); ; c.cameBack = true {
		reply, err := send(request)
		if err != nil {
			return "", err
		}
		asked := reply.GetInputRequired()
		if asked == nil {
			return textOf(reply.GetResult())
		}
		request.RequestState, request.InputResponses = asked.RequestState, map[string]*pb.InputResponse{}
		for id, question := range asked.GetInputRequests() {
			if request.InputResponses[id], err = c.answer(question); err != nil {
				return "", err
			}
		}
	}
}

func unary(ctx context.Context, conn *grpc.ClientConn, c *call) (string, error) {
	return c.converse(func(request *pb.CallToolRequest) (outcome, error) {
		return pb.NewToolServiceClient(conn).CallTool(ctx, request)
	})
}

type event interface {
	comparable
	GetProgress() *pb.Progress
	GetError() *pb.Error
}

// drain reads a stream to its end, and returns the one message that ends the call.
// Aside deals with a message that ends nothing, and says whether it was one.
func drain[E event](c *call, receive func() (E, error), aside func(E) (bool, error)) (last E, _ error) {
	for none := last; ; {
		e, err := receive()
		switch {
		case err == io.EOF && (last == none || last.GetError() != nil): //nolint:errorlint // gRPC returns it bare
			return last, errors.New("the stream ended OK with no result")
		case err == io.EOF: //nolint:errorlint // likewise
			return last, nil
		case err != nil && last != none && last.GetError() == nil && status.Code(err) != codes.Canceled:
			return last, errors.New("a result was followed by " + err.Error())
		case err != nil:
			return last, err
		case last != none:
			return last, fmt.Errorf("%v came after the call's end", e)
		case e.GetProgress() != nil:
			err = c.owns(e.GetProgress().GetMessage())
		default:
			var handled bool
			if handled, err = aside(e); !handled {
				last = e
			}
		}
		if err != nil {
			return last, err
		}
	}
}

func streamed(ctx context.Context, conn *grpc.ClientConn, c *call) (string, error) {
	return c.converse(func(request *pb.CallToolRequest) (outcome, error) {
		stream, err := pb.NewToolServiceClient(conn).CallToolStream(ctx, request)
		if err != nil {
			return nil, err
		}
		return drain(c, stream.Recv, func(*pb.CallToolStreamResponse) (bool, error) { return false, nil })
	})
}

func interactive(ctx context.Context, conn *grpc.ClientConn, c *call) (string, error) {
	stream, err := pb.NewToolServiceClient(conn).CallToolInteractive(ctx)
	if err != nil {
		return "", err
	}
	// Why a Send failed is told by Recv.
	_ = stream.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: c.request()}})
	last, err := drain(c, stream.Recv, func(e *pb.CallToolInteractiveResponse) (bool, error) {
		if e.GetQuestion() == nil {
			return e.GetWithdrawn() != nil, nil
		}
		response, err := c.answer(e.GetQuestion().GetRequest())
		if err == nil {
			answer := &pb.Answer{Id: e.GetQuestion().GetId(), Response: response}
			_ = stream.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Answer{Answer: answer}})
		}
		return true, err
	})
	if err != nil {
		return "", err
	}
	return textOf(last.GetResult())
}

// typed calls Echo with its one field, numbered as docs/typed-tools.md says.
func typed(ctx context.Context, conn *grpc.ClientConn, c *call) (string, error) {
	hash := sha256.Sum256([]byte("tag:string"))
	key := protowire.AppendTag(nil, protowire.Number(20000+binary.BigEndian.Uint32(hash[:])%(1<<28-20000)), protowire.BytesType)
	request, reply := new(emptypb.Empty), new(pb.CallToolResult) // whose content has the same number
	request.ProtoReflect().SetUnknown(protowire.AppendString(key, c.tag))
	if err := conn.Invoke(ctx, "/mcpgrpc.tools."+c.server.name+".v1.Tools/Echo", request, reply); err != nil {
		return "", err
	}
	return textOf(reply)
}
