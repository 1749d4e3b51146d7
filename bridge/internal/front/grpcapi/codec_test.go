package grpcapi_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/grpcapi"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func TestCodecWritesEveryFieldAndChangesNone(t *testing.T) {
	sent := parse(new(pb.CallToolResponse), `{"result": {"content": [{}], "structuredContent": 1, "structuredContentJson": "1",
		"isError": true, "serverInfo": {}, "meta": {}, "extra": {}, "exactJson": "{}"}}`)
	result := sent.GetResult().ProtoReflect()
	for fields, i := result.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		if !result.Has(fields.Get(i)) {
			t.Errorf("this test lacks %s, and so may the codec", fields.Get(i).Name())
		}
	}
	var writers sync.WaitGroup
	for range 2 {
		writers.Go(func() {
			encoded, err := grpcapi.Codec().Marshal(sent)
			received := new(pb.CallToolResponse)
			if err != nil || proto.Unmarshal(encoded.Materialize(), received) != nil || !proto.Equal(received, sent) {
				t.Errorf("got %v, %v", received, err)
			}
		})
	}
	writers.Wait()
}

func TestACallerMayCompress(t *testing.T) {
	conn := serve(t, func(context.Context, *core.Request) (core.Result, error) { return core.Result{}, nil })
	is(t, `{"result": {}}`)(pb.NewToolServiceClient(conn).CallTool(t.Context(), &pb.CallToolRequest{Name: "t"}, grpc.UseCompressor("gzip")))
}

func FuzzCodecAgreesWithTheRuntime(f *testing.F) {
	arguments, _ := structpb.NewStruct(map[string]any{"": "", "long": strings.Repeat("é", 200), "l": []any{nil, true, false, 1.5, []any{}, map[string]any{}}})
	for _, request := range []*pb.CallToolRequest{{Name: "a"}, {Arguments: new(structpb.Struct)}, {Server: "s", Arguments: arguments, Context: &pb.RequestContext{JsonOnly: true}}} {
		wire, _ := proto.Marshal(request)
		f.Add(wire)
		f.Add(append(wire, wire...))
		f.Add(wire[:len(wire)-1])
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		got, want := new(pb.CallToolRequest), new(pb.CallToolRequest)
		err, wantErr := grpcapi.Codec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(wire)}, got), proto.Unmarshal(wire, want)
		if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v, %v", got, err, want, wantErr)
		}
		// A reply's value comes from JSON, so it has no unknown fields.
		value, invalid := structpb.NewValue(want.GetArguments().AsMap())
		if err != nil || invalid != nil {
			return
		}
		sent := &pb.CallToolResponse{Outcome: &pb.CallToolResponse_Result{Result: &pb.CallToolResult{StructuredContent: value, IsError: new(true)}}}
		encoded, err := grpcapi.Codec().Marshal(sent)
		received := new(pb.CallToolResponse)
		if err != nil || proto.Unmarshal(encoded.Materialize(), received) != nil || !proto.Equal(received, sent) {
			t.Fatalf("%v became %v, %v", sent, received, err)
		}
	})
}
