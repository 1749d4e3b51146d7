package cluster_test

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestAnAnswerReachesItsCallOnceAndAsItsPrincipal(t *testing.T) {
	cfg := replica(harness.Legacy, oldKey)
	cfg.Auth.APIKeys = map[string]string{"ada": "the-api-key-of-ada", "bob": "the-api-key-of-bob"}
	cfg.Limits = config.Limits{RequestsPerMinute: 1, Burst: 2}
	asAda, asBob := []string{"Authorization", "Bearer the-api-key-of-ada"}, []string{"Authorization", "Bearer the-api-key-of-bob"}
	owner, other := pair(t, cfg)
	answer := ask(t, owner, asAda...)
	expect(t, owner, 200, "", "POST", tools+"echo:call", "{}", asAda...) // the last that the owner allows her
	expect(t, other, 400, "another principal", "POST", tools+"ask:call", answer, asBob...)
	expect(t, other, 400, "INVALID_ANSWER", "POST", tools+"ask:call", strings.Replace(answer, `"Ada"`, "7", 1), asAda...)
	expect(t, other, 200, "Ada", "POST", "/v1/servers/-/tools/ask:call", answer, asAda...)
	expect(t, other, 429, "RATE_LIMITED", "POST", tools+"ask:call", answer, asAda...)
	const audited = "ada server=s tool=ask outcome=ok"
	if here, there := strings.Count(other.Log.String(), audited), strings.Count(owner.Log.String(), audited); here != 1 || there != 0 {
		t.Errorf("the answer was audited %d times where it came in, and %d times by its owner", here, there)
	}
}

func TestAModernServersQuestionOutlivesItsReplica(t *testing.T) {
	owner, other := pair(t, replica(harness.Modern, oldKey))
	answer := ask(t, owner)
	owner.Stop()
	expect(t, other, 200, "Ada", "POST", tools+"ask:call", answer)
}

func TestASessionWorksFromAnyReplica(t *testing.T) {
	cfg := replica(harness.Legacy, oldKey)
	cfg.Limits.MaxMessageBytes = 1 << 20
	owner, other := pair(t, cfg)
	in := session(t, owner)
	watch := open(t, other, "GET", "/v1/servers/s/tools:watch", "", in...)
	watch.until("snapshot")
	expect(t, owner, 200, "changed", "POST", tools+"change:call", `{"arguments": {"name": "fresh", "present": true, "notices": 1}}`, in...)
	watch.until("fresh")

	for _, r := range [][3]string{
		{"GET", "/v1/servers/s/tools", ""},
		{"POST", tools + "echo:call", `{"arguments": {"n": 9007199254740993, "x": 1.50}}`},
		{"POST", tools + "echo:call", `{"arguments": {"tag": "` + strings.Repeat("x", 400<<10) + `"}}`},
		{"POST", tools + "big:call", fmt.Sprintf(`{"arguments": {"bytes": %d}}`, 1<<20-200)},
		{"POST", tools + "chatter:stream", `{"arguments": {"steps": 20}}`},
		{"POST", tools + "ecoh:call", "{}"},
		{"POST", tools + "reply:call", `{"arguments": {"text": "\"error\": {\"code\": -7, \"message\": \"no\", \"data\": [1]}"}}`},
		{"POST", "/tools/s/strict", `{"n": 10}`},
	} {
		in := append([]string{"X-Request-Id", "the-same"}, in...)
		wantStatus, want := owner.Fetch(t, r[0], r[1], r[2], in...)
		if status, got := other.Fetch(t, r[0], r[1], r[2], in...); status != wantStatus || got != want {
			t.Errorf("%s: got %d %.300s\nwant %d %.300s", r[1], status, got, wantStatus, want)
		}
	}
	expect(t, other, 200, "Ada", "POST", tools+"ask:call", ask(t, other, in...), in...)
	expect(t, other, 504, "DEADLINE_EXCEEDED", "POST", tools+"hang:call", "{}", append(in, "Grpc-Timeout", "50m")...)
	expect(t, other, 200, "", "DELETE", "/v1/sessions/"+in[1], "")
	expect(t, owner, 404, "SESSION_NOT_FOUND", "POST", tools+"echo:call", "{}", in...)
}

func TestTheSmallestMessageLimitStillForwards(t *testing.T) {
	cfg := replica(harness.Modern, oldKey)
	cfg.Limits.MaxMessageBytes = 1 << 10
	owner, other := pair(t, cfg)
	in := []string{"mcp-grpc-session", expect(t, owner, 200, "", "POST", "/v1/sessions", "{}").Get("sessionId").Text()}
	expect(t, other, 200, "", "DELETE", "/v1/sessions/"+in[1], "", "baggage", "a="+strings.Repeat("b", 4000))
}

func TestATwoWayStreamAnswersInASessionHeldElsewhere(t *testing.T) {
	owner, other := pair(t, replica(harness.Legacy, oldKey))
	id := expect(t, owner, 200, "", "POST", "/v1/servers/s/sessions", "{"+canForm+"}").Get("sessionId").Text()
	stream, err := pb.NewToolServiceClient(other.Dial(t)).CallToolInteractive(metadata.AppendToOutgoingContext(harness.Context(t), "mcp-grpc-session", id))
	if err != nil {
		t.Fatal(err)
	}
	next := &pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: &pb.CallToolRequest{Name: "ask", ArgumentsJson: `{"rounds": 2}`}}}
	for round := range 3 {
		_ = stream.Send(next) // Recv has the error
		event, err := stream.Recv()
		if err != nil || (round < 2) != (event.GetQuestion() != nil) || round == 2 && strings.Count(event.GetResult().String(), "decline") != 2 {
			t.Fatalf("round %d: %v, %v", round, event, err)
		}
		next.Step = &pb.CallToolInteractiveRequest_Answer{Answer: &pb.Answer{Id: event.GetQuestion().GetId(), Response: &pb.InputResponse{
			Kind: &pb.InputResponse_Elicit{Elicit: &pb.ElicitResult{Action: pb.ElicitAction_ELICIT_ACTION_DECLINE}},
		}}}
	}
}

func TestATaskIsFoundFromAnyReplica(t *testing.T) {
	for _, revision := range []string{harness.Legacy, harness.Modern} {
		owner, other := pair(t, replica(revision, oldKey))
		task := "/v1/servers/s/tasks/" + expect(t, owner, 200, "taskId", "POST", tools+"task:call", `{"arguments": {"hang": true},
			"context": {"capabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}}}}`).Get("task", "taskId").Text()
		expect(t, other, 200, "TASK_STATUS_WORKING", "GET", task, "")
		watch := open(t, other, "GET", task+":watch", "")
		watch.until("TASK_STATUS_WORKING")
		expect(t, other, 200, "", "POST", task+":cancel", "{}")
		watch.until("TASK_STATUS_CANCELLED")
	}
}

func TestDisconnectingCancelsTheCallOnItsOwner(t *testing.T) {
	journal := harness.NewJournal(t)
	cfg := harness.One(harness.Server(harness.Legacy, "-journal", string(journal)))
	cfg.Cluster.Keys = []string{oldKey}
	owner, other := pair(t, cfg)
	ctx, cancel := context.WithCancel(harness.Context(t))
	defer cancel()
	resp, err := other.Do(ctx, "POST", tools+"hang:stream", "{}", session(t, owner)...)
	if err != nil {
		t.Fatal(err)
	}
	journal.Await(t, "run hang", 1)
	_ = resp.Body.Close()
	journal.Await(t, "cancel", 1)
}

func TestADrainingOwnerEndsStreamsAndTakesAnswers(t *testing.T) {
	owner, other := pair(t, replica(harness.Legacy, oldKey))
	answer, in := ask(t, owner), session(t, owner)
	watch := open(t, other, "GET", "/v1/servers/s/tools:watch", "", in...)
	watch.until("snapshot")
	go owner.Stop()
	watch.until("SHUTTING_DOWN")
	expect(t, other, 200, "Ada", "POST", tools+"ask:call", answer)
	owner.Stop()

	if text := expect(t, other, 410, "OWNER_GONE", "POST", tools+"echo:call", "{}", in...); strings.Contains(string(text), `"mayHaveRun":true`) || strings.Contains(string(text), owner.GRPC) {
		t.Errorf("a call that never left got %s", text)
	}
	expect(t, other, 410, `"mayHaveRun":true`, "POST", tools+"ask:call", answer)
	expect(t, other, 200, "result", "POST", tools+"echo:call", "{}")
}

func TestEachStepOfAKeyRotationWorksWithTheOneBefore(t *testing.T) {
	var before *harness.Bridge
	for _, keys := range [][]string{{oldKey}, {oldKey, newKey}, {newKey, oldKey}, {newKey}} {
		b := harness.Start(t, replica(harness.Legacy, keys...))
		if before != nil {
			expect(t, b, 200, "Ada", "POST", tools+"ask:call", ask(t, before))
			expect(t, before, 200, "Ada", "POST", tools+"ask:call", ask(t, b))
		}
		before = b
	}
	expect(t, harness.Start(t, replica(harness.Legacy, oldKey)), 400, "INVALID_REQUEST_STATE", "POST", tools+"ask:call", ask(t, before))
}

func TestASkippedRotationStepIsExplainedInTheLog(t *testing.T) {
	owner, other := harness.Start(t, replica(harness.Legacy, oldKey)), harness.Start(t, replica(harness.Legacy, newKey, oldKey))
	expect(t, other, 410, "OWNER_GONE", "POST", tools+"ask:call", ask(t, owner))
	other.Log.Await(t, "cluster.keys")
}

func TestReflectionLeavesTheServiceOut(t *testing.T) {
	stream, err := reflectionv1.NewServerReflectionClient(harness.Start(t, replica(harness.Modern, oldKey)).Dial(t)).ServerReflectionInfo(harness.Context(t))
	if err != nil {
		t.Fatal(err)
	}
	_ = stream.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}) // Recv has the error
	if got, err := stream.Recv(); err != nil || !strings.Contains(got.String(), "ToolService") || strings.Contains(got.String(), "internal") {
		t.Fatal(got, err)
	}
	for _, ask := range []*reflectionv1.ServerReflectionRequest{
		{MessageRequest: &reflectionv1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "mcpgrpc.internal.cluster.v1.ChannelService"}},
		{MessageRequest: &reflectionv1.ServerReflectionRequest_FileByFilename{FileByFilename: "mcpgrpc/internal/cluster/v1/replica.proto"}},
	} {
		_ = stream.Send(ask)
		if got, err := stream.Recv(); err != nil || got.GetErrorResponse() == nil {
			t.Errorf("%v: %v", ask, err)
		}
	}
}

func TestAnEmbeddedBridgeIsAReplica(t *testing.T) {
	cfg, port := replica(harness.Legacy, oldKey), harness.Listen(t)
	other := harness.Start(t, cfg)
	cfg.Cluster.Advertise = port.Addr().String()
	b, err := bridge.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	server, web := grpc.NewServer(b.ServerOptions()...), httptest.NewServer(b.Handler())
	b.Register(server)
	go func() { _ = server.Serve(port) }() // GracefulStop ends it
	defer web.Close()
	defer server.GracefulStop()
	defer func() { _ = b.Shutdown(t.Context()) }() // which fails only if hurried
	embedded := &harness.Bridge{Endpoint: harness.Endpoint{HTTP: web.URL}}
	expect(t, other, 200, "Ada", "POST", tools+"ask:call", ask(t, embedded))
	expect(t, embedded, 200, "Ada", "POST", tools+"ask:call", ask(t, other))
}

func TestClientsAreAskedToReconnect(t *testing.T) {
	cfg := replica(harness.Modern, oldKey)
	cfg.Cluster.MaxConnectionAge = 50 * time.Millisecond
	var dials atomic.Int64
	conn := harness.Start(t, cfg).Dial(t, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}))
	ctx := harness.Context(t)
	harness.Until(t, "the client has connected again", func() bool {
		_, err := pb.NewToolServiceClient(conn).ListTools(ctx, &pb.ListToolsRequest{})
		return err == nil && dials.Load() > 1
	})
}

func TestForwardingOutlastsTheAgeOfConnections(t *testing.T) {
	cfg := replica(harness.Legacy, oldKey)
	cfg.Cluster.MaxConnectionAge = 100 * time.Millisecond
	owner, other := pair(t, cfg)
	in, conn := session(t, owner), owner.Dial(t)
	for range 3 { // a client's connection is the clock
		if _, err := pb.NewToolServiceClient(conn).ListTools(harness.Context(t), &pb.ListToolsRequest{}); err != nil {
			t.Fatal(err)
		}
		for conn.GetState() == connectivity.Ready {
			expect(t, other, 200, "result", "POST", tools+"echo:call", "{}", in...)
		}
	}
}
