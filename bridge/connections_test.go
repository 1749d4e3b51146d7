package bridge_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// neverAsked makes a call that could answer in place, and fails the test if it has to.
func (r *rig) neverAsked(ctx context.Context, tool, arguments string) outcome {
	return typedFront(nil)(r, formOnly, "").call(ctx, call{tool: tool, arguments: arguments, answer: func(question any) any {
		r.t.Errorf("%s was asked %.200s", tool, encode(question))
		return oblige(question)
	}})
}

// inBackground runs calls until the function that it returns has cancelled them.
func (r *rig) inBackground(calls func(context.Context)) (cancel func()) {
	ctx, stop := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { calls(ctx) })
	cancel = func() { stop(); running.Wait() }
	r.t.Cleanup(cancel)
	return cancel
}

func TestAModernServersRequestReachesNoCaller(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	r.inBackground(func(ctx context.Context) { r.neverAsked(ctx, "hang", "") })
	r.journal.Await(t, "run hang", 1)
	contains(t, r.say("misask", `{"tag":"secret"}`), `"error"`)
}

func TestAQuestionOfAnotherTaskReachesNoCaller(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	contains(t, r.neverAsked(r.ctx, "misask", `{"task":"earlier"}`).text(), `"error"`)
}

func TestAnUnreadableQuestionGetsAnError(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(cfg *bridge.Config, _ *config.Server) { cfg.Limits.MaxMessageBytes = 1 << 20 })
	contains(t, r.neverAsked(r.ctx, "misask", `{"bytes":2000000}`).text(), `"error"`, "maxMessageBytes")
	contains(t, r.neverAsked(r.ctx, "misask", `{"garbled":true}`).text(), `"error"`, "params must be an object")
}

func TestACancelledCallsQuestionMissesTheNextInItsSession(t *testing.T) {
	t.Parallel()
	r, _ := startOne(t, legacy, nil).session(formOnly)
	cancel := r.inBackground(func(ctx context.Context) { r.neverAsked(ctx, "misask", `{"late":true}`) })
	r.journal.Await(t, "run misask", 1)
	turnEnds := time.Now().Add(time.Second) // a question that comes later than that is not promised anything
	cancel()
	r.inBackground(func(ctx context.Context) {
		typedFront(nil)(r, formOnly, "").call(ctx, call{tool: "hang", answer: func(question any) any {
			if time.Now().Before(turnEnds) {
				t.Error("the next call was asked the cancelled call's question")
			}
			return oblige(question)
		}})
	})
	r.journal.Await(t, "misasked", 1)
	r.journal.Await(t, "run hang", 1)
}

func TestAParkedCallEndsWithItsSession(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.State = config.StateSingle })
	inSession, id := r.session(formOnly)
	inSession.ask(request("ask", "", formOnly))
	must(r.sessions.CloseSession(r.ctx, &pb.CloseSessionRequest{SessionId: id}))(t)
	equal(t, r.say("echo", ""), "{}")
	r.journal.Await(t, "cancelled", 1)
}

func TestACancelledTaskFreesItsLease(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(_ *bridge.Config, s *config.Server) { s.MaxLeases = 1 })
	req := request("task", `{"hang":true}`, withTasks)
	req.Context.LogLevel = pb.LogLevel_LOG_LEVEL_INFO
	for range 2 {
		created := must(must(r.tools.CallToolStream(r.ctx, req))(t).Recv())(t)
		if created.GetTask() == nil {
			t.Fatalf("want a task, got %v", created)
		}
		must(r.tasks.CancelTask(r.ctx, &pb.CancelTaskRequest{TaskId: created.GetTask().GetTaskId()}))(t)
	}
	equal(t, len(r.journal.Lines("task cancelled")), 2)
}

func TestATaskThatIsCreatedForNobodyIsCancelled(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	cancel := r.inBackground(func(ctx context.Context) {
		_, err := r.tools.CallTool(ctx, request("task", `{"gated":true,"hang":true}`, ""))
		if err == nil || !strings.Contains(err.Error(), "Canceled") {
			t.Errorf("want it cancelled, got %v", err)
		}
	})
	r.journal.Await(t, "run task", 1)
	cancel()
	r.say("open", "")
	r.journal.Await(t, "task cancelled", 1)
}

func TestATaskMayAskAsSoonAsItExists(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	for range 10 {
		o := typedFront(nil)(r, formOnly, "").call(r.ctx, call{tool: "task", arguments: `{"eager":true,"tag":"mine"}`, answer: oblige})
		sameJSON(t, o.text(), `[{"action":"accept","content":{"name":"mine"}}]`)
	}
}
