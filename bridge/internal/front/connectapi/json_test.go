package connectapi

import (
	"math"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/transcode"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func TestValuesAreWrittenAsByTheirDescriptors(t *testing.T) {
	plain := transcoder
	plain.ValueJSON = nil
	for _, content := range []any{
		nil, true, "é\n<\u2028", 0, math.Copysign(0, -1), 1.5, 1e21, 1e-7, 1 << 60, []any{}, map[string]any{},
		map[string]any{"b": []any{1, nil, map[string]any{"": "x"}}, "a": false, "é": 2, "ab": 3},
		map[string]any{"finite": 1, "not": []any{math.Inf(1), 2}}, // which the faster way refuses
	} {
		value, err := structpb.NewValue(content)
		if err != nil {
			t.Fatal(err)
		}
		result := &pb.CallToolResult{StructuredContent: value, Meta: &structpb.Struct{Fields: map[string]*structpb.Value{"k": value}}}
		wire, _ := proto.Marshal(result)
		got, err := transcoder.ToJSON(result.ProtoReflect().Descriptor(), wire, new(transcode.Losses))
		want, _ := plain.ToJSON(result.ProtoReflect().Descriptor(), wire, new(transcode.Losses))
		if err != nil || string(got) != string(want) {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}
