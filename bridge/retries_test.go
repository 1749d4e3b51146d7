package bridge_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const annsKey, bobsKey, rootsKey = "the-key-of-ann-0123", "the-key-of-bob-0123", "the-key-of-root-0123"

func threeCallers(cfg *bridge.Config, _ *config.Server) {
	cfg.Auth.APIKeys = map[string]string{"ann": annsKey, "bob": bobsKey, "root": rootsKey}
	cfg.Rules = []config.Rule{{}, {Principals: []string{"key:root"}, Admin: true}}
}

func (r *rig) keyed(key string) *rig { return r.with("idempotency-key", key) }

func (r *rig) runs(what string) int { return len(r.journal.Lines("run " + what)) }

func TestAKeyedCallOutlivesItsCaller(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, nil)
		ctx, hangUp := context.WithCancel(client.WithIdempotencyKey(r.ctx, "k"))
		var callers sync.WaitGroup
		callers.Go(func() { _, _ = r.tools.CallTool(ctx, request("gated", `{"a":1,"b":9007199254740993}`, "")) })
		r.journal.Await(t, "run gated", 1)
		hangUp()
		callers.Wait()
		var got [8]string
		for i := range got {
			callers.Go(func() { got[i] = r.keyed(`"k"`).say("gated", `{"b":9007199254740993, "a":1}`) })
		}
		r.keyed("k").fail("gated", `{"a":1,"b":9007199254740992}`, "IDEMPOTENCY_KEY_REUSED")
		r.say("open", "")
		callers.Wait()
		for _, text := range got {
			sameJSON(t, text, `{"a":1,"b":9007199254740993}`)
		}
		equal(t, r.runs("gated"), 1)
		r.Log.Await(t, "decisions=replayed")
	})
}

func TestAKeyHoldsOnEveryHTTPRoute(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`
	mcp := []string{"Mcp-Protocol-Version", modern, "Mcp-Method", "tools/call", "Mcp-Name", "echo", "Accept", "application/json, text/event-stream"}
	for _, try := range []struct {
		path, body string
		headers    []string
	}{
		{"/tools/s/echo", `{"tag":"once"}`, []string{"Idempotency-Key", "k"}},
		{"/v1/servers/s/tools/echo:call", `{"arguments":{"tag":"once"}}`, []string{"Idempotency-Key", "k"}},
		{"/mcp/s", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"tag":"once"},` + meta + `}}}`, append(mcp, "Idempotency-Key", "k")},
		{"/mcp/s", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"tag":"once"},` + meta + `,"mcpgrpc/idempotencyKey":"k"}}}`, mcp},
	} {
		status, text := r.Fetch(t, "POST", try.path, try.body, try.headers...)
		equal(t, status, http.StatusOK)
		contains(t, text, "once")
	}
	equal(t, r.runs("echo once"), 1)
	for key, want := range map[string]int{"k": 422, "": 400, `"k`: 400, "é": 400, strings.Repeat("k", 256): 400} {
		status, _ := r.Fetch(t, "POST", "/tools/s/echo", `{"tag":"other"}`, "Idempotency-Key", key)
		equal(t, status, want)
	}
	equal(t, r.runs("echo other"), 0)
}

func TestWhatAKeyKeeps(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, threeCallers)
		ann, bob := r.as(annsKey), r.as(bobsKey)
		ann.keyed("own").say("echo", `{"tag":"own"}`)
		bob.keyed("own").say("echo", `{"tag":"own"}`)
		equal(t, r.runs("echo own"), 2)

		_, err := r.tools.CallTool(ann.keyed("free").ctx, &pb.CallToolRequest{Server: "none", Name: "echo"})
		wantReason(t, err, "SERVER_NOT_FOUND")
		ann.keyed("free").say("echo", "")

		asking := ann.keyed("asking")
		second, questions := asking.ask(request("ask", `{"tag":"asking"}`, formOnly))
		asking.ask(request("ask", `{"tag":"asking"}`, formOnly))
		for range 2 {
			contains(t, textOf(must(r.tools.CallTool(asking.ctx, answered(second, questions, ada)))(t).GetResult()), "Ada")
		}
		equal(t, r.runs("ask asking"), 1)

		for range 2 {
			equal(t, ann.keyed("died").fail("die", "", "SERVER_DIED").GetMayHaveRun(), true)
		}
		equal(t, r.runs("die"), 1)
	})
}

func TestAFullStoreRefusesNewKeys(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, _ *config.Server) {
		cfg.Limits.MaxIdempotencyKeys, cfg.Limits.MaxIdempotencyBytes = 2, 64<<10
	})
	r.keyed("small").say("echo", "")
	r.keyed("large").say("big", `{"bytes":10000}`)
	equal(t, r.keyed("third").fail("echo", "", "TOO_MANY_CALLS").GetMayHaveRun(), false)
	r.keyed("small").say("echo", "")
	equal(t, r.keyed("large").fail("big", `{"bytes":10000}`, "REPLY_TOO_LARGE").GetMayHaveRun(), true)
	equal(t, []int{r.runs("echo"), r.runs("big")}, []int{1, 1})
}

func TestAKeyExpires(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, _ *config.Server) {
		cfg.Limits.MaxIdempotencyKeys, cfg.Limits.IdempotencyTTL = 1, 20*time.Millisecond
	})
	harness.Until(t, "the key is free again", func() bool {
		_, _ = r.tools.CallTool(r.keyed("k").ctx, request("echo", "", ""))
		return r.runs("echo") > 1
	})
}

func TestAFailureIsFoundByItsID(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, _ *config.Server) { cfg.Log.Frames, cfg.Log.Level = "s", "debug" })
	var trailer metadata.MD
	_, err := r.tools.CallTool(r.ctx, request("reply", encode(object{"text": `"error":{"code":7,"message":"the ledger is locked"}`}), ""), grpc.Trailer(&trailer))
	id := wantReason(t, err, "SERVER_ERROR").GetRequestId()
	equal(t, trailer.Get("x-request-id"), []string{id})
	r.Log.Await(t, "request_id="+id+` cause="JSON-RPC error 7: the ledger is locked"`)
	r.Log.Await(t, `msg="frame sent"`)
	r.Log.Await(t, `msg="frame received"`)

	for sent, isKept := range map[string]bool{"mine-1": true, "two words": false, strings.Repeat("x", 129): false} {
		response := must(r.Do(r.ctx, "POST", "/tools/none/echo", "{}", "X-Request-Id", sent))(t)
		_ = response.Body.Close()
		id := response.Header.Get("X-Request-Id")
		equal(t, id == sent, isKept)
		r.Log.Await(t, "request_id="+id+" cause=")
	}
}

func asTask(tool, arguments, capabilities string) *pb.CallToolRequest {
	req := request(tool, arguments, capabilities)
	req.Context.Meta = &structpb.Struct{Fields: map[string]*structpb.Value{"mcpgrpc/asTask": structpb.NewBoolValue(true)}}
	return req
}

func TestAnyToolAsATask(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, func(_ *bridge.Config, s *config.Server) { s.ConfirmTools = []string{"echo"} })
		begin := func(tool, arguments string) string {
			return must(r.tools.CallTool(r.ctx, asTask(tool, arguments, withTasks)))(t).GetTask().GetTaskId()
		}
		_, err := r.tools.CallTool(r.ctx, asTask("chatter", "", formOnly))
		wantReason(t, err, "INVALID_REQUEST")
		equal(t, textOf(r.awaitTask(begin("chatter", `{"steps":3,"tag":"t"}`), pb.TaskStatus_TASK_STATUS_COMPLETED).GetResult()), "t")
		equal(t, textOf(r.awaitTask(begin("task", ""), pb.TaskStatus_TASK_STATUS_COMPLETED).GetResult()), "task done")

		id := begin("hang", `{"tag":"half way"}`)
		harness.Until(t, "progress is the task's status", func() bool {
			return r.awaitTask(id, pb.TaskStatus_TASK_STATUS_WORKING).GetStatusMessage() == "half way"
		})
		must(r.tasks.CancelTask(r.ctx, &pb.CancelTaskRequest{TaskId: id}))(t)
		r.journal.Await(t, "cancelled", 1)

		id = begin("ask", "")
		answers := answered(request("ask", "", withTasks), r.awaitTask(id, pb.TaskStatus_TASK_STATUS_INPUT_REQUIRED).GetInputRequests(), ada)
		must(r.tasks.UpdateTask(r.ctx, &pb.UpdateTaskRequest{TaskId: id, InputResponses: answers.GetInputResponses()}))(t)
		contains(t, textOf(r.awaitTask(id, pb.TaskStatus_TASK_STATUS_COMPLETED).GetResult()), "Ada")

		r.awaitTask(begin("echo", ""), pb.TaskStatus_TASK_STATUS_INPUT_REQUIRED) // to be confirmed
		equal(t, r.runs("echo"), 0)
	})
}

func TestARefusalByAFrontHasItsRequestID(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, s *config.Server) {
		threeCallers(cfg, s)
		s.ConfirmTools = []string{"echo"}
	})
	for _, c := range []struct{ path, body, key, want string }{
		{"/tools/s/echo", "{}", annsKey, "a person's confirmation"},
		{"/tools/s/echo", "{", annsKey, "INVALID_REQUEST"},
		{"/tools/s/echo", "{}", "wrong", "UNAUTHENTICATED"},
		{"/v1/servers/s/nothing", "{}", annsKey, "ROUTE_NOT_FOUND"},
		{pb.ToolService_CallTool_FullMethodName, `{"nmae":1}`, annsKey, "INVALID_REQUEST"},
		{pb.ToolService_CallTool_FullMethodName, "{}", "wrong", "UNAUTHENTICATED"},
	} {
		_, text := r.Fetch(t, "POST", c.path, c.body, "Authorization", "Bearer "+c.key, "Content-Type", "application/json", "X-Request-Id", "mine")
		contains(t, strings.ReplaceAll(text, `": `, `":`), c.want, `"requestId":"mine"`)
		equal(t, strings.Contains(text, "mayHaveRun\":true"), false)
	}
	equal(t, r.with("x-request-id", "mine").fail("echo", "", "UNAUTHENTICATED").GetRequestId(), "mine")
	equal(t, r.as(annsKey).with("x-request-id", "mine").fail("echo", "{", "INVALID_REQUEST").GetRequestId(), "mine")
}

func TestListAndCancelWhatRuns(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, threeCallers)
	ann, bob, root, service := r.as(annsKey), r.as(bobsKey), r.as(rootsKey), pb.NewActivityServiceClient(r.Dial(t))
	list := func(who *rig, everyone bool) []*pb.Activity {
		return must(service.ListActivity(who.ctx, &pb.ListActivityRequest{Everyone: everyone}))(t).GetActivities()
	}
	inSession, _ := ann.session("")
	task := must(r.tools.CallTool(ann.ctx, asTask("hang", "", withTasks)))(t).GetTask().GetTaskId()
	ended := make(chan error, 1)
	go func() {
		_, err := r.tools.CallTool(ann.keyed("k").ctx, request("hang", "", ""))
		ended <- err
	}()
	r.journal.Await(t, "run hang", 2)

	own, all := list(ann, false), list(root, true)
	if len(own) != 3 || len(all) != 3 {
		t.Fatalf("want a session, a task and a call, got %v and %v", own, all)
	}
	equal(t, []string{own[1].GetTaskId(), all[1].GetTaskId(), all[2].GetPrincipal(), all[2].GetName()}, []string{task, "", "key:ann", "hang"})
	contains(t, ann.with("mcp-grpc-session", own[0].GetId()).fail("echo", "", "SESSION_NOT_FOUND").GetMessage(), "only cancels")
	equal(t, len(list(bob, false))+len(list(root, false)), 0)
	_, err := service.ListActivity(bob.ctx, &pb.ListActivityRequest{Everyone: true})
	wantReason(t, err, "PERMISSION_DENIED")
	for _, a := range all {
		_, err := service.CancelActivity(bob.ctx, &pb.CancelActivityRequest{Id: a.GetId()})
		wantReason(t, err, "ACTIVITY_NOT_FOUND")
		status, _ := r.Fetch(t, "POST", "/v1/activity/"+a.GetId()+":cancel", "{}", "Authorization", "Bearer "+rootsKey)
		equal(t, status, http.StatusOK)
	}
	contains(t, wantReason(t, <-ended, "CANCELLED").GetMessage(), "administrator")
	ann.awaitTask(task, pb.TaskStatus_TASK_STATUS_CANCELLED)
	inSession.fail("echo", "", "SESSION_NOT_FOUND")
	equal(t, len(list(root, true)), 0)
}

func TestAMergedCallIsListedUnderItsServer(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, s *config.Server) {
		threeCallers(cfg, s)
		cfg.Servers["other"] = harness.Server(modern)
		cfg.Rules = append(cfg.Rules, config.Rule{Principals: []string{"key:bob"}, Admin: true}, config.Rule{Principals: []string{"key:bob"}, Servers: []string{"s"}, Deny: true})
	})
	ctx, hangUp := context.WithCancel(r.as(annsKey).ctx)
	var caller sync.WaitGroup
	defer caller.Wait()
	defer hangUp()
	caller.Go(func() {
		_, _ = r.tools.CallTool(ctx, &pb.CallToolRequest{Name: "s__hang", Context: &pb.RequestContext{Merged: true}})
	})
	r.journal.Await(t, "run hang", 1)
	list := func(key, server string) int {
		return len(must(pb.NewActivityServiceClient(r.Dial(t)).ListActivity(r.as(key).ctx, &pb.ListActivityRequest{Everyone: true, Server: server}))(t).GetActivities())
	}
	equal(t, []int{list(rootsKey, "s"), list(rootsKey, "other"), list(bobsKey, "")}, []int{1, 0, 0})
}

func TestStrangersShareNoActivity(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, _ *config.Server) { cfg.Auth.AllowAnonymous = true })
	r.session("")
	equal(t, len(must(pb.NewActivityServiceClient(r.Dial(t)).ListActivity(r.ctx, &pb.ListActivityRequest{}))(t).GetActivities()), 0)
}
