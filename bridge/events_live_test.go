package bridge_test

import (
	"fmt"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// live asks for events that have no cursors. The server keeps one position for all its polls.
const live = `{"live":true}`

func (r *rig) streamLive() eventStream {
	s := r.streamEvents(&pb.StreamEventsRequest{Name: "tick", ArgumentsJson: live})
	s.expect("active@")
	return s
}

func (r *rig) pollLive() (ids []string) {
	for more := true; more; {
		page := must(pb.NewEventServiceClient(r.Dial(r.t)).PollEvents(r.ctx, &pb.PollEventsRequest{Name: "tick", ArgumentsJson: live}))(r.t)
		for _, event := range page.GetEvents() {
			ids = append(ids, event.GetEventId())
		}
		more = page.GetHasMore()
	}
	return ids
}

func TestEachReaderGetsAllEventsThatHaveNoCursors(t *testing.T) {
	t.Parallel()
	const total = 2500
	server := harness.Server(modern, "-events", "poll")
	server.State = config.StateShared
	cfg := harness.One(server)
	withKeys(&cfg, nil)
	r := start(t, cfg)
	alice, bob := r.as(aliceKey), r.as(bobKey)
	streams := []eventStream{alice.streamLive(), alice.streamLive(), bob.streamLive()}
	equal(t, len(bob.pollLive()), 0)
	alice.say("emit", fmt.Sprintf(`{"count":%d}`, total))
	var all []string
	for n := 1; n <= total; n++ {
		all = append(all, fmt.Sprint("e", n))
		for _, s := range streams {
			s.expect(all[n-1] + "@")
		}
	}
	equal(t, bob.pollLive(), all)
}

func TestCallersWithProcessesOfTheirOwnShareNoEvents(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, withKeys, "-events", "poll")
	alice, bob := r.as(aliceKey), r.as(bobKey)
	equal(t, len(alice.pollLive())+len(bob.pollLive()), 0)
	alice.say("emit", `{"count":2}`)
	equal(t, alice.pollLive(), []string{"e1", "e2"})
	equal(t, len(bob.pollLive()), 0)
}

func TestARestartBetweenTwoPollsWithNoCursorIsAGap(t *testing.T) {
	t.Parallel()
	server := harness.Server(modern, "-events", "poll")
	server.State = config.StateShared
	r := start(t, harness.One(server))
	s := r.streamLive()
	server.Env = map[string]string{"GENERATION": "2"}
	equal(t, r.Reload(harness.One(server)), nil)
	pastInterruptions := func() string {
		m := must(s.Recv())(t)
		for m.GetInterruption() != nil {
			m = must(s.Recv())(t)
		}
		return outline(m)
	}
	equal(t, pastInterruptions(), "gap@")
	kill(t, integer(r.info(), "pid"))
	equal(t, pastInterruptions(), "gap@")
	r.say("emit", `{"count":1}`)
	s.expect("e1@")
}
