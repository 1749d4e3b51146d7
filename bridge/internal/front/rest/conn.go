package rest

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// conn is a [grpc.ClientConnInterface] that runs handlers on the caller's goroutine.
type conn map[string]method

type method struct {
	impl   any
	unary  grpc.MethodHandler
	stream grpc.StreamHandler
}

func unregistered(name string) error {
	return core.Errorf(core.Unsupported, "%s is not served", name)
}

func (c conn) Invoke(ctx context.Context, name string, request, reply any, _ ...grpc.CallOption) error {
	m := c[name]
	if m.unary == nil {
		return unregistered(name)
	}
	if err := exchangeOf(ctx).complete(reflectOn(request)); err != nil {
		return err
	}
	result, err := m.unary(m.impl, ctx, func(into any) error { return hand(request, into) }, nil)
	if err != nil {
		return err
	}
	return hand(result, reply)
}

func (c conn) NewStream(ctx context.Context, _ *grpc.StreamDesc, name string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	if c[name].stream == nil {
		return nil, unregistered(name)
	}
	return &clientStream{ctx: ctx, method: c[name]}, nil
}

func reflectOn(message any) protoreflect.Message { return message.(proto.Message).ProtoReflect() }

// hand gives one message the fields of another, without copying what they hold.
func hand(from, to any) error {
	target := reflectOn(to)
	reflectOn(from).Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		target.Set(field, value)
		return true
	})
	return nil
}

// complete adds to a request what the gateway was not shown.
func (x *exchange) complete(request protoreflect.Message) error {
	if !x.bodyRead && len(x.body.Object()) > 0 {
		return core.Errorf(core.InvalidRequest, "this route reads no body: send its fields as query parameters")
	}
	if err := x.readQuery(request); err != nil {
		return err
	}
	// Replies are written from the twins, which spares making a Struct and keeps every digit.
	if field := request.Descriptor().Fields().ByName("context"); field != nil {
		if c, ok := request.Mutable(field).Message().Interface().(*mcpgrpcv1.RequestContext); ok {
			c.JsonOnly = true
		}
	}
	return nil
}

// errStreamed tells the gateway that the reply has been sent. Its own forwarding of
// streams has no early headers, heartbeats or events.
var errStreamed = errors.New("the stream has been served")

// clientStream is the gateway's end of a server stream. Its one SendMsg runs the
// whole call, and the handler's messages go straight to the HTTP response.
type clientStream struct {
	ctx    context.Context
	method method
}

func (c *clientStream) SendMsg(request any) error {
	x := exchangeOf(c.ctx)
	if err := x.complete(reflectOn(request)); err != nil {
		return err
	}
	s := &serverStream{ctx: c.ctx, request: request, out: newOutput(x.w, x.request.Header)}
	defer s.out.close()
	if err := c.method.stream(c.method.impl, s); err != nil && s.failure == nil {
		s.failure = rpcerr.FromStatus(err)
	}
	s.out.finish(s.failure)
	return errStreamed
}

func (c *clientStream) Context() context.Context   { return c.ctx }
func (*clientStream) Header() (metadata.MD, error) { return nil, nil }
func (*clientStream) Trailer() metadata.MD         { return nil }
func (*clientStream) CloseSend() error             { return nil }
func (*clientStream) RecvMsg(any) error            { return io.EOF }

// serverStream is the handler's end.
type serverStream struct {
	ctx     context.Context
	request any
	out     *output
	failure *core.Error
}

func (s *serverStream) RecvMsg(into any) error {
	request := s.request
	if s.request = nil; request == nil {
		return io.EOF
	}
	return hand(request, into)
}

func (s *serverStream) SendMsg(message any) error {
	// A stream's last message may hold its error, uncut. That is said once, at the end.
	if last, ok := message.(interface{ GetError() *mcpgrpcv1.Error }); ok && last.GetError() != nil {
		s.failure = rpcerr.FromProto(last.GetError())
		return nil
	}
	text, err := appendMessage([]byte(`{"result":`), reflectOn(message))
	if err != nil {
		return err
	}
	return s.out.send("", append(text, '}'))
}

func (s *serverStream) Context() context.Context   { return s.ctx }
func (*serverStream) SetHeader(metadata.MD) error  { return nil }
func (*serverStream) SendHeader(metadata.MD) error { return nil }
func (*serverStream) SetTrailer(metadata.MD)       {}
