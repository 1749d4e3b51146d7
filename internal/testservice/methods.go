package testservice

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
)

// job has the fields of any request that the handlers read.
type job struct {
	Tag, Name          string
	ID                 int64 `json:",string"`
	Count, Code, Bytes int
	Hang               bool
}

// call is one call of a method.
type call struct {
	*Service
	stream grpc.ServerStream
	method protoreflect.MethodDescriptor
}

func (c call) receive() (request *dynamicpb.Message, j job, err error) {
	request = dynamicpb.NewMessage(c.method.Input())
	if err = c.stream.RecvMsg(request); err == nil {
		text, _ := protojson.Marshal(request) // an order with an unknown Any is only echoed
		_ = json.Unmarshal(text, &j)
	}
	return request, j, err
}

func (c call) send(format string, args ...any) error {
	response := dynamicpb.NewMessage(c.method.Output())
	if err := (protojson.UnmarshalOptions{Resolver: dynamicpb.NewTypes(c.current())}).Unmarshal(fmt.Appendf(nil, format, args...), response); err != nil {
		return err
	}
	return c.stream.SendMsg(response)
}

func (s *Service) serve(_ any, stream grpc.ServerStream) error {
	path, _ := grpc.MethodFromServerStream(stream)
	found, err := s.current().FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(path[1:], "/", ".")))
	if err != nil {
		return status.Error(codes.Unimplemented, "unknown method")
	}
	c := call{s, stream, found.(protoreflect.MethodDescriptor)}
	if c.method.IsStreamingClient() {
		return c.serveRequests()
	}
	request, j, err := c.receive()
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.metadata[j.Tag+j.Name], _ = metadata.FromIncomingContext(stream.Context())
	s.mu.Unlock()
	if _, has := stream.Context().Deadline(); has {
		s.note("deadline " + j.Tag)
	}
	s.note(fmt.Sprintf("%s %s", c.method.Name(), j.Tag+j.Name))
	switch c.method.Name() {
	case "List":
		for i := range j.Count {
			if err := c.send(`{"id":%d,"displayName":%q}`, i+1, strings.Repeat("x", j.Bytes)); err != nil {
				return err
			}
		}
		return c.end(j)
	case "Fail":
		return c.end(j)
	case "Hang":
		return c.end(job{Tag: j.Tag, Hang: true})
	case "Export":
		s.mu.Lock()
		s.operations[j.Tag] = &j
		s.mu.Unlock()
		return c.poll(j.Tag)
	case "GetOperation":
		return c.poll(j.Name)
	case "CancelOperation":
		s.mu.Lock()
		s.operations[j.Name] = &job{Code: int(codes.Canceled)}
		s.mu.Unlock()
		return c.send("{}")
	}
	return stream.SendMsg(request)
}

func (c call) serveRequests() error {
	for sum := int64(0); ; {
		request, j, err := c.receive()
		switch {
		case errors.Is(err, io.EOF) && c.method.IsStreamingServer():
			return nil
		case errors.Is(err, io.EOF):
			return c.send(`{"id":%d}`, sum)
		case err == nil && c.method.IsStreamingServer():
			err = c.stream.SendMsg(request)
		}
		if sum += j.ID; err != nil {
			return err
		}
	}
}

func (c call) end(j job) error {
	if j.Hang {
		<-c.stream.Context().Done()
		c.note("cancelled " + j.Tag)
		return status.FromContextError(c.stream.Context().Err()).Err()
	}
	if j.Code == 0 {
		return nil
	}
	failure := status.New(codes.Code(j.Code), "no luck").Proto()
	known, err := anypb.New(&errdetails.ErrorInfo{Reason: "SOLD_OUT"})
	if err != nil {
		return err
	}
	failure.Details = []*anypb.Any{
		known,
		{TypeUrl: "type.googleapis.com/shop.v1.OutOfStock", Value: []byte("\n\x03tea")},
		{TypeUrl: "type.googleapis.com/nobody.Knows", Value: []byte("\x08\x01")},
	}
	return status.ErrorProto(failure)
}

func (c call) poll(name string) error {
	c.mu.Lock()
	var j job
	found := c.operations[name]
	if found != nil {
		j = *found
		found.Count--
	}
	c.mu.Unlock()
	switch {
	case found == nil:
		return status.Error(codes.NotFound, "no such operation")
	case j.Hang, j.Count > 0:
		return c.send(`{"name":%q,"metadata":{"@type":"type.googleapis.com/shop.v1.Job","count":%d}}`, name, j.Count)
	case j.Code != 0:
		return c.send(`{"name":%q,"done":true,"error":{"code":%d,"message":"no luck"}}`, name, j.Code)
	}
	return c.send(`{"name":%q,"done":true,"response":{"@type":"type.googleapis.com/shop.v1.Order","id":7}}`, name)
}
