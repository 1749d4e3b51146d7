package bridge_test

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
)

// eventStream is a StreamEvents call.
type eventStream struct {
	grpc.ServerStreamingClient[pb.StreamEventsResponse]
	t *testing.T
}

func (r *rig) streamEvents(req *pb.StreamEventsRequest, opts ...grpc.DialOption) eventStream {
	return eventStream{must(pb.NewEventServiceClient(r.Dial(r.t, opts...)).StreamEvents(r.ctx, req))(r.t), r.t}
}

// expect reads a message for each word of outlines. It passes over further interruptions after one.
func (s eventStream) expect(outlines string) (last *pb.StreamEventsResponse) {
	s.t.Helper()
	for want := range strings.FieldsSeq(outlines) {
		m := must(s.Recv())(s.t)
		for last.GetInterruption() != nil && m.GetInterruption() != nil {
			m = must(s.Recv())(s.t)
		}
		equal(s.t, outline(m), want)
		last = m
	}
	return last
}

// eachDelivery runs a test with a server that streams and one that can only be polled, with and without a hop.
func eachDelivery(t *testing.T, flags []string, test func(t *testing.T, r *rig, mode string)) {
	t.Parallel()
	for _, mode := range []string{"push", "poll"} {
		for _, way := range []string{"directly", "over a hop"} {
			t.Run(mode+" "+way, func(t *testing.T) {
				t.Parallel()
				r := startOne(t, modern, nil, append([]string{"-events", mode}, flags...)...)
				if way != "directly" {
					r = start(t, harness.One(config.Server{URL: "grpc://" + r.GRPC}))
				}
				test(t, r, mode)
			})
		}
	}
}

func TestAStreamOfEventsFollowsItsServer(t *testing.T) {
	eachDelivery(t, []string{"-backlog", "3"}, func(t *testing.T, r *rig, _ string) {
		s := r.streamEvents(&pb.StreamEventsRequest{Name: "tick"})
		s.expect("active@c3")
		r.say("emit", `{"count":1}`)
		s.expect("e4@c4")
		r.say("emit", `{"count":5,"forget":true}`)
		s.expect("gap@c9")
		// The new process has had only three events, and so does not know the cursor.
		kill(t, integer(r.info(), "pid"))
		m := must(s.Recv())(t)
		for m.GetInterruption() != nil {
			m = must(s.Recv())(t)
		}
		equal(t, strings.HasPrefix(outline(m), "gap@"), true)
		for outline(m) != "e3@c3" {
			m = must(s.Recv())(t)
		}
		r.Stop()
		equal(t, reasonOf(s.expect("error@c3").GetError()), "SHUTTING_DOWN")
		_, err := s.Recv()
		equal(t, wantReason(t, err, "SHUTTING_DOWN").GetCursor(), "c3")
	})
}

func TestWhatAServerSaysOnItsStream(t *testing.T) {
	t.Parallel()
	far := startOne(t, modern, nil, "-events", "push")
	r := start(t, harness.One(config.Server{URL: "grpc://" + far.GRPC}))
	s := r.streamEvents(&pb.StreamEventsRequest{Name: "tick"})
	s.expect("active@c0")
	for _, c := range [][2]string{{"heartbeat", "heartbeat@c0"}, {"error", "interruption@c0"}, {"close", "interruption@c0 active@c0"}, {"terminate", "terminated@c0 error@c0"}} {
		r.say("emit", `{"signal":"`+c[0]+`"}`)
		s.expect(c[1])
	}
	_, err := s.Recv()
	equal(t, status.Code(err), codes.PermissionDenied)
	sameJSON(t, toJSON(detail(err).GetJsonRpc()), `{"code":-32024,"message":"Access revoked","data":{"reason":"revoked"}}`)
}

func TestAStreamOfEventsThatCannotBegin(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil, "-events", "webhook")
	rounded := must(structpb.NewStruct(object{"id": 9007199254740993}))(t)
	for req, want := range map[*pb.StreamEventsRequest]codes.Code{
		{Name: "tick"}: codes.FailedPrecondition, {Name: "tock"}: codes.NotFound, {Name: "tick", Arguments: rounded}: codes.InvalidArgument,
	} {
		s := r.streamEvents(req)
		s.expect("error@")
		_, err := s.Recv()
		equal(t, status.Code(err), want)
	}
}

func TestASlowReaderOfEventsIsEndedWithItsCursor(t *testing.T) {
	const total = 400
	eachDelivery(t, []string{"-backlog", strconv.Itoa(total)}, func(t *testing.T, r *rig, _ string) {
		req := &pb.StreamEventsRequest{Name: "tick", Cursor: new("c0"), ArgumentsJson: `{"bytes":30000}`, HeartbeatInterval: durationpb.New(time.Second)}
		s := r.streamEvents(req, grpc.WithStaticStreamWindowSize(64<<10))
		r.Log.Await(t, "outcome=slow_reader")
		seen := 0
		m, err := s.Recv()
		for ; err == nil; m, err = s.Recv() {
			if m.GetEvent() != nil {
				seen++
			}
		}
		req.Cursor, req.HeartbeatInterval = wantReason(t, err, "SLOW_READER").Cursor, nil
		next := must(strconv.Atoi(req.GetCursor()[1:]))(t) + 1
		equal(t, next <= seen+1 && seen < total, true)
		s = r.streamEvents(req)
		for s.expect("active@" + req.GetCursor()); next <= total; next++ {
			equal(t, must(s.Recv())(t).GetEvent().GetEventId(), fmt.Sprint("e", next))
		}
	})
}

// The polls of one stream are no further requests, and their replies do not add up.
func TestAPolledStreamCountsOnce(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, _ *config.Server) {
		cfg.Limits = config.Limits{RequestsPerMinute: 1, Burst: 1, MaxMessageBytes: 256 << 10, MaxBufferedBytes: 2 << 20}
	}, "-events", "poll", "-backlog", "3000")
	s := r.streamEvents(&pb.StreamEventsRequest{Name: "tick", Cursor: new("c0"), ArgumentsJson: `{"bytes":2000}`})
	s.expect("active@c0")
	for n := 1; n <= 3000; n++ {
		equal(t, must(s.Recv())(t).GetEvent().GetEventId(), fmt.Sprint("e", n))
	}
}

// doorbell is a server with only the two services, whose events have no cursors.
type doorbell struct {
	pb.UnimplementedEventServiceServer
	pb.UnimplementedSkillServiceServer
}

func (doorbell) ListSkills(context.Context, *pb.ListSkillsRequest) (*pb.ListSkillsResponse, error) {
	return &pb.ListSkillsResponse{Skills: []*pb.Skill{{Uri: "skill://door/SKILL.md", Dynamic: true}}}, nil
}

func (doorbell) ListEvents(context.Context, *pb.ListEventsRequest) (*pb.ListEventsResponse, error) {
	return &pb.ListEventsResponse{Events: []*pb.EventType{{Name: "ring", Delivery: []pb.DeliveryMode{pb.DeliveryMode_DELIVERY_MODE_PUSH}}}}, nil
}

func (doorbell) StreamEvents(_ *pb.StreamEventsRequest, out pb.EventService_StreamEventsServer) error {
	_ = out.Send(&pb.StreamEventsResponse{Kind: &pb.StreamEventsResponse_Active{Active: new(pb.EventsActive)}})
	_ = out.Send(&pb.StreamEventsResponse{Kind: &pb.StreamEventsResponse_Event{Event: &pb.Event{EventId: "ding", Name: "ring"}}})
	<-out.Context().Done()
	return nil
}

var withDoorbell = bridge.WithServer("door", func(r grpc.ServiceRegistrar) {
	pb.RegisterEventServiceServer(r, doorbell{})
	pb.RegisterSkillServiceServer(r, doorbell{})
})

func TestAGRPCServerWithSkillsAndEventsServesHosts(t *testing.T) {
	t.Parallel()
	h := start(t, bridge.Config{}, withDoorbell).connect("http", modern, "", "")
	extensions := at(h.result("server/discover", `{}`), "capabilities", "extensions")
	sameJSON(t, []any{at(extensions, "io.modelcontextprotocol/skills"), at(extensions, "io.modelcontextprotocol/events")}, `[{},{}]`)
	equal(t, str(h.result("skills/list", `{}`), "skills", 0, "resources"), "dynamic")
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	h.workers.Go(func() { h.request(ctx, "events/stream", object{"name": "ring"}) })
	equal(t, integer(h.awaitNote("notifications/events/active"), "params", "heartbeatMs"), 30000)
	sameJSON(t, at(h.awaitNote("notifications/events/event"), "params", "data"), `{}`)
}

func TestTheClientReportsAGapWhenItCannotResume(t *testing.T) {
	t.Parallel()
	first := harness.StartAt(t, testport.Listen(t, testport.Reserve(t)), bridge.Config{}, withDoorbell)
	next, stop := iter.Pull2(client.Events(harness.Context(t), first.Dial(t), &pb.StreamEventsRequest{Name: "ring"}))
	defer stop()
	expect := func(outlines ...string) {
		for _, want := range outlines {
			m, err, _ := next()
			equal(t, outline(must(m, err)(t)), want)
		}
	}
	expect("active@", "ding@")
	first.Stop()
	harness.StartAt(t, testport.Listen(t, first.GRPC), bridge.Config{}, withDoorbell)
	expect("interruption@", "gap@", "ding@")
}

// A replay comes faster than any host reads, and is longer than what may wait for one.
func TestAHostGetsALongReplayOnOneStream(t *testing.T) {
	t.Parallel()
	const total = 20_000
	h := startOne(t, modern, nil, "-events", "push", "-backlog", strconv.Itoa(total)).connect("http", modern, "", "")
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	h.workers.Go(func() {
		if response := h.request(ctx, "events/stream", object{"name": "tick", "cursor": "c0"}); ctx.Err() == nil {
			t.Errorf("the stream ended with %v", response)
		}
	})
	for n := 1; n <= total; n++ {
		equal(t, integer(h.awaitNote("notifications/events/event"), "params", "data", "n"), n)
	}
}

func TestAnEventThatCannotBeDeliveredIsNotHidden(t *testing.T) {
	t.Parallel()
	limited := func(cfg *bridge.Config, _ *config.Server) { cfg.Limits.MaxMessageBytes = 64 << 10 }
	flags := []string{"-events", "push", "-backlog", "3"}
	overStdio := startOne(t, modern, limited, flags...)
	cfg := harness.One(config.Server{URL: startOne(t, modern, nil, flags...).HTTP + "/mcp"})
	limited(&cfg, nil)
	for _, r := range []*rig{overStdio, start(t, cfg)} {
		for second, want := range map[string]string{
			`{"open":"[","close":"]","times":300}`:                                      "gap@c1 e3@c3", // too deep
			`{"open":"[\"` + strings.Repeat("x", 9000) + `\",","close":"]","times":10}`: "gap@c1 e3@c3", // too large
			`{"open":"[` + strings.Repeat("0,", 1000) + `","close":"]","times":10}`:     "error@c1",     // too large as a Struct
		} {
			s := r.streamEvents(&pb.StreamEventsRequest{Name: "tick", Cursor: new("c0"), ArgumentsJson: `{"second":` + second + `}`})
			if e := s.expect("active@c0 e1@c1 " + want).GetError(); e != nil {
				equal(t, []string{reasonOf(e), e.GetCursor()}, []string{"REPLY_TOO_LARGE", "c1"})
			}
		}
	}
}
