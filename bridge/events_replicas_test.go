package bridge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestAStreamOfEventsFollowsItsSessionToAnotherReplica(t *testing.T) {
	t.Parallel()
	const burst = 3000
	for _, mode := range []string{"push", "poll"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			replica := func() *rig {
				listener := harness.Listen(t)
				cfg := harness.One(harness.Server(modern, "-events", mode))
				cfg.Cluster = config.Cluster{Keys: []string{strings.Repeat("k", 32)}, Advertise: listener.Addr().String()}
				return rigFor(t, harness.StartAt(t, listener, cfg))
			}
			holder, id := replica().session("")
			// Only the session's own process has had these events.
			holder.say("emit", `{"count":2}`)
			s := replica().with("mcp-grpc-session", id).streamEvents(&pb.StreamEventsRequest{Name: "tick"})
			s.expect("active@c2")
			holder.say("emit", fmt.Sprintf(`{"count":%d}`, burst))
			for n := 3; n <= 2+burst; n++ {
				equal(t, must(s.Recv())(t).GetEvent().GetEventId(), fmt.Sprint("e", n))
			}
			must(holder.sessions.CloseSession(holder.ctx, &pb.CloseSessionRequest{SessionId: id}))(t)
			_, err := s.Recv()
			for err == nil { // the process may end first, which is an interruption
				_, err = s.Recv()
			}
			equal(t, wantReason(t, err, "SESSION_NOT_FOUND").GetCursor(), fmt.Sprint("c", 2+burst))
		})
	}
}
