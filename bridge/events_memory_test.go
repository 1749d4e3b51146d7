package bridge_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// Each stream stays far below its own bounds. Only together are they too much.
func TestUnreadStreamsOfEventsCountAgainstTheBudget(t *testing.T) {
	t.Parallel()
	const total = 20
	cfg := withCallers(harness.One(harness.Server(modern, "-events", "push", "-backlog", fmt.Sprint(total))), "idle", "busy")
	cfg.Limits.MaxMessageBytes, cfg.Limits.MaxBufferedBytes = 1<<20, 4<<20
	r := start(t, cfg)
	for range 16 {
		req := &pb.StreamEventsRequest{Name: "tick", Cursor: new("c0"), ArgumentsJson: `{"bytes":200000}`}
		r.as(keyOfCaller("idle")).streamEvents(req, grpc.WithStaticStreamWindowSize(64<<10))
	}
	r.Log.Await(t, "unread notifications leave no room")

	busy := r.as(keyOfCaller("busy"))
	s := busy.streamEvents(&pb.StreamEventsRequest{Name: "tick", Cursor: new("c0"), ArgumentsJson: `{"bytes":20000}`})
	s.expect("active@c0")
	for n := 1; n <= total; n++ {
		s.expect(fmt.Sprintf("e%d@c%d", n, n))
	}
}
