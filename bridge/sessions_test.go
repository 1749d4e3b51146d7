package bridge_test

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestASessionHasItsOwnProcess(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, func(cfg *bridge.Config, s *config.Server) { withKeys(cfg, s); s.State = config.StateSession })
		alice := r.as(aliceKey)
		alice.fail("info", "", "SESSION_REQUIRED")
		contains(t, fmt.Sprint(alice.toolNames("s", "")), "echo")
		one, id := alice.session("")
		two, _ := alice.session("")
		pid := integer(one.info(), "pid")
		equal(t, integer(one.info(), "pid"), pid)
		equal(t, integer(two.info(), "pid") != pid, true)
		contains(t, r.as(bobKey).with("mcp-grpc-session", id).fail("info", "", "SESSION_NOT_FOUND").GetMessage(), "another principal")

		watch := must(one.sessions.WatchSession(one.ctx, &pb.WatchSessionRequest{}))(t)
		equal(t, must(watch.Recv())(t).GetNotification().GetAcknowledged() != nil, true)
		two.say("touch", `{"uri":"test://x","log":"not yours"}`)
		one.say("touch", `{"uri":"test://x","log":"idle"}`)
		equal(t, must(watch.Recv())(t).GetNotification().GetLog().GetData().GetStringValue(), "idle")

		must(alice.sessions.CloseSession(alice.ctx, &pb.CloseSessionRequest{SessionId: id}))(t)
		equal(t, reasonOf(must(watch.Recv())(t).GetError()), "SESSION_NOT_FOUND")
		one.fail("info", "", "SESSION_NOT_FOUND")
		harness.Until(t, "its process ends", func() bool { return !harness.Alive(pid) })

		two.fail("die", "", "SERVER_DIED")
		for range 2 {
			contains(t, two.fail("info", "", "SESSION_LOST").GetMessage(), "exit status 3")
		}
	})
}

func TestAHostIsToldOnceOfLostState(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	c := mcpFront("stdio", legacy)(r, "", "")
	equal(t, c.call(r.ctx, call{tool: "die"}).reason, "SERVER_DIED")
	pid := integer(decode(c.call(r.ctx, call{tool: "info"}).text()), "pid")
	r.journal.Await(t, "start", 3) // the shared process, and the session's two
	kill(t, pid)
	r.journal.Await(t, "start", 4) // the host's watch reconnects
	equal(t, c.call(r.ctx, call{tool: "echo"}).reason, "SESSION_LOST")
	equal(t, c.call(r.ctx, call{tool: "echo"}).text(), "{}")
}

func TestAbandonedSessionsAreBoundedAndReclaimed(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(cfg *bridge.Config, s *config.Server) {
		cfg.Limits.QueueTimeout, s.MaxSessions, s.Lazy = 20*time.Millisecond, 4, true
	})
	var callers sync.WaitGroup
	reasons := make([]string, 50)
	for i := range reasons {
		callers.Go(func() {
			_, err := r.sessions.CreateSession(r.ctx, &pb.CreateSessionRequest{Server: "s"})
			reasons[i] = reasonOf(detail(err))
		})
	}
	callers.Wait()
	counts := map[string]int{}
	for _, reason := range reasons {
		counts[reason]++
	}
	equal(t, counts, map[string]int{"UNSPECIFIED": 4, "SERVER_BUSY": 46})
	equal(t, len(r.journal.Lines("start")), 4)

	r = startOne(t, legacy, func(cfg *bridge.Config, s *config.Server) {
		cfg.Limits.SessionIdleTimeout, cfg.Limits.QueueTimeout, s.MaxSessions, s.Lazy = 50*time.Millisecond, harness.Patience, 1, true
	})
	first, _ := r.session("")
	r.session("") // which gets the place once the first has expired
	first.fail("echo", "", "SESSION_NOT_FOUND")
}

func TestQuestionsInOneSessionReachTheirOwnCall(t *testing.T) {
	t.Parallel()
	for _, state := range []config.State{config.StateSession, config.StateSingle} {
		r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.State, s.Lazy = state, true })
		if state == config.StateSession {
			r, _ = r.session(formOnly)
		}
		var callers sync.WaitGroup
		for i := range 12 {
			callers.Go(func() {
				tag, capabilities := fmt.Sprint("caller", i), formOnly
				if i%3 == 0 && state == config.StateSingle {
					capabilities = "" // its server asks anyway, and must not reach another caller
				}
				o := typedFront(unaryRound)(r, capabilities, "").call(r.ctx, call{tool: "ask", arguments: `{"tag":"` + tag + `"}`, answer: func(question any) any {
					if asked := str(question, "params", "message"); asked != tag {
						t.Errorf("%s was asked %s", tag, asked)
					}
					return oblige(question)
				}})
				if got := str(decode(o.text()), 0, "content", "name"); (got == tag) != (capabilities != "") {
					t.Errorf("%s got %+v", tag, o)
				}
			})
		}
		callers.Wait()
		equal(t, len(r.journal.Lines("start")), 1)
	}
}

func TestTasks(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, withKeys)
		bob := r.as(bobKey)
		r = r.as(aliceKey)
		create := func(arguments string) string {
			task := must(r.tools.CallTool(r.ctx, request("task", arguments, withTasks)))(t).GetTask()
			equal(t, task.GetTtl().AsDuration(), time.Minute)
			return task.GetTaskId()
		}
		id := create(`{"ask":true,"tag":"mine"}`)
		_, err := bob.tasks.GetTask(bob.ctx, &pb.GetTaskRequest{TaskId: id})
		wantReason(t, err, "TASK_NOT_FOUND")

		watch := must(r.tasks.WatchTask(r.ctx, &pb.WatchTaskRequest{TaskId: id}))(t)
		task := must(watch.Recv())(t).GetTask()
		for task.GetStatus() != pb.TaskStatus_TASK_STATUS_INPUT_REQUIRED {
			task = must(watch.Recv())(t).GetTask()
		}
		equal(t, task.GetTaskId(), id)
		update := func(answer string) error {
			answers := answered(new(pb.CallToolRequest), task.GetInputRequests(), answer).GetInputResponses()
			_, err := r.tasks.UpdateTask(r.ctx, &pb.UpdateTaskRequest{TaskId: id, InputResponses: answers})
			return err
		}
		wantReason(t, update(`{"action":"accept","content":{}}`), "INVALID_ANSWER")
		equal(t, update(ada), nil)
		for e, err := watch.Recv(); !errors.Is(err, io.EOF); e, err = watch.Recv() {
			task = must(e, err)(t).GetTask()
		}
		sameJSON(t, textOf(task.GetResult()), "["+ada+"]")
		equal(t, must(r.tasks.GetTask(r.ctx, &pb.GetTaskRequest{TaskId: id}))(t).GetTask().GetStatus(), pb.TaskStatus_TASK_STATUS_COMPLETED)

		id = create(`{"hang":true}`)
		must(r.tasks.CancelTask(r.ctx, &pb.CancelTaskRequest{TaskId: id}))(t)
		r.journal.Await(t, "task cancelled", 1)
		equal(t, must(r.tasks.GetTask(r.ctx, &pb.GetTaskRequest{TaskId: id}))(t).GetTask().GetStatus(), pb.TaskStatus_TASK_STATUS_CANCELLED)

		h := r.connect("http", modern, withTasks, aliceKey)
		id = str(h.result("tools/call", `{"name":"task"}`), "taskId")
		h.workers.Go(func() {
			h.request(h.ctx, "subscriptions/listen", object{"notifications": object{"taskIds": []string{id}}})
		})
		for note := any(nil); str(note, "params", "status") != "completed"; {
			note = h.awaitNote("notifications/tasks")
			equal(t, str(note, "params", "taskId"), id)
		}

		h = r.connect("http", legacy, formOnly, aliceKey)
		h.answerWith(oblige)
		about := `{"taskId":"` + str(h.result("tools/call", `{"name":"task","task":{},"arguments":{"ask":true,"tag":"old"}}`), "task", "taskId") + `"}`
		harness.Until(t, "it needs input", func() bool { return str(h.result("tasks/get", about), "status") == "input_required" })
		contains(t, str(h.result("tasks/result", about), "content", 0, "text"), `"old"`)
		equal(t, str(h.result("tasks/list", "{}"), "tasks", 0, "status"), "completed")
		about = `{"taskId":"` + str(h.result("tools/call", `{"name":"task","task":{},"arguments":{"hang":true}}`), "task", "taskId") + `"}`
		equal(t, str(h.result("tasks/cancel", about), "status"), "cancelled")
	})
}

func TestAModernHostsCallsGetTheirOwnQuestions(t *testing.T) {
	t.Parallel()
	far := startOne(t, legacy, nil)
	for _, r := range []*rig{far, start(t, harness.One(config.Server{URL: "grpc://" + far.GRPC}))} {
		h := r.connect("stdio", modern, formOnly, "")
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				tag := fmt.Sprint("call", i)
				response := h.callTool(r.ctx, call{tool: "ask", arguments: `{"tag":"` + tag + `"}`, answer: func(any) any {
					return object{"action": "accept", "content": object{"name": tag}}
				}})
				if got := str(decode(str(response, "result", "content", 0, "text")), 0, "content", "name"); got != tag {
					t.Errorf("%s got %v", tag, response)
				}
			})
		}
		callers.Wait()
	}
}

func TestALaterRoundNeverLooksSafeToRepeat(t *testing.T) {
	t.Parallel()
	far := startOne(t, modern, nil)
	r := start(t, harness.One(config.Server{URL: far.HTTP + "/mcp"}))
	stream := must(r.tools.CallToolInteractive(r.ctx))(t)
	equal(t, stream.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: request("ask", "", formOnly)}}), nil)
	id := must(stream.Recv())(t).GetQuestion().GetId()
	far.Stop()
	equal(t, stream.Send(answerStep(id, fromJSON(ada, new(pb.InputResponse)))), nil)
	failure := must(stream.Recv())(t).GetError()
	equal(t, []any{reasonOf(failure), failure.GetMayHaveRun()}, []any{"SERVER_DIED", true})
}
