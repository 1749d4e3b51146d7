package methodtool

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/transcode"
)

func TestJSONIsRefusedJustPastItsDepth(t *testing.T) {
	m := mapSource(t, `syntax = "proto3"; message Tree { repeated Tree trees = 1; repeated bytes leaves = 2; }
		service S { rpc Call(Tree) returns (Tree); }`)
	const trees, leaves protowire.Number = 1, 2
	wire := pbwire.AppendBytes(nil, leaves, []byte("x"))
	for depth := 3; depth < rawjson.MaxDepth+4; depth += 2 {
		text, err := transcode.Codec{TaggedBytes: true}.ToJSON(m.tools["S_Call"].Result, wire, new(transcode.Losses))
		if errors.Is(err, rawjson.ErrTooDeep) != (depth > rawjson.MaxDepth) || err == nil && text.Depth() != depth {
			t.Fatalf("at %d levels: %d, %v", depth, text.Depth(), err)
		}
		wire = pbwire.AppendBytes(nil, trees, wire)
	}
}
