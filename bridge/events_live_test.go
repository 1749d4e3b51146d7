package bridge_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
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

func TestSessionsOnOneAccountOfARemoteServerLoseNothingUnseen(t *testing.T) {
	t.Parallel()
	for serverSession, want := range map[string]string{"": "1 false", "kept": "0 true"} {
		var happened atomic.Bool
		server := scripted(t, legacy, func(string, any) string {
			if happened.Swap(false) {
				return `"result":{"events":[{"eventId":"e1"}],"cursor":null}`
			}
			return `"result":{"events":[],"cursor":null}`
		})
		proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(server.URL))(t))
		proxy.ModifyResponse = func(response *http.Response) error {
			response.Header.Set("Mcp-Session-Id", serverSession)
			return nil
		}
		front := httptest.NewServer(proxy)
		t.Cleanup(front.Close)
		server.URL = front.URL
		r := start(t, harness.One(server))
		first, _ := r.session("")
		second, _ := r.session("")
		equal(t, len(first.pollLive())+len(second.pollLive()), 0)
		happened.Store(true)
		equal(t, first.pollLive(), []string{"e1"})
		page := must(pb.NewEventServiceClient(r.Dial(t)).PollEvents(second.ctx, &pb.PollEventsRequest{Name: "tick", ArgumentsJson: live}))(t)
		equal(t, fmt.Sprint(len(page.GetEvents()), page.GetTruncated()), want)
	}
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
