package bridge_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
)

const accept = `{"action":"accept","content":{}}`

// guardedPair returns two replicas with the rules of the matrix, whose servers share a journal.
func guardedPair(t *testing.T, revision string) (one, other *rig) {
	journal := harness.NewJournal(t)
	server := harness.Server(revision, "-journal", string(journal))
	server.ConfirmTools = []string{"a.b"}
	cfg := harness.One(server)
	cfg.CallHooks, cfg.Cluster.Keys = startHook(t), []string{strings.Repeat("k", 32)}
	one, other = start(t, cfg, censor(new(atomic.Int64))), start(t, cfg, censor(new(atomic.Int64)))
	one.journal, other.journal = journal, journal
	return one, other
}

func TestAnApprovalIsForOneCallOnAnyReplica(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		one, other := guardedPair(t, revision)
		req, questions := one.ask(request("a.b", `{"tag":"mine secret"}`, formOnly))
		approval := answered(req, questions, accept)
		for name, change := range map[string]func(*pb.CallToolRequest){
			"other arguments": func(req *pb.CallToolRequest) { req.ArgumentsJson = `{"tag":"other"}` },
			"no token":        func(req *pb.CallToolRequest) { req.RequestState = nil },
			"another tool":    func(req *pb.CallToolRequest) { req.Name = "echo" },
		} {
			forged := answered(req, questions, accept)
			change(forged)
			_, err := other.tools.CallTool(other.ctx, forged)
			equal(t, name+reasonOf(detail(err)), name+"INVALID_REQUEST_STATE")
		}
		unasked := request("a.b", "", formOnly)
		unasked.InputResponses = map[string]*pb.InputResponse{"confirm": fromJSON(accept, new(pb.InputResponse))}
		other.ask(unasked)
		equal(t, one.journal.Lines("run "), []string(nil))

		var replays sync.WaitGroup
		for _, r := range []*rig{other, one, other, one} {
			replays.Go(func() {
				if response, err := r.tools.CallTool(r.ctx, approval); textOf(response.GetResult()) != `{"tag":"mine ***"}` {
					t.Errorf("got %v, %v", response, err)
				}
			})
		}
		replays.Wait()
		equal(t, one.journal.Lines("run "), []string{"a.b mine secret"})
		contains(t, other.Log.String(), "decisions=interceptor:allow,hook1:allow,confirm:accept,hook1:allow_outcome,interceptor:replace_result")

		_, id := one.session("")
		other.with("mcp-grpc-session", id).fail("echo", `{"tag":"denied"}`, "PERMISSION_DENIED")
		contains(t, other.Log.String(), "may_have_run=false", "decisions=interceptor:allow,hook1:deny")
	})
}

func TestATasksResultPassesTheHooks(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		one, other := guardedPair(t, revision)
		id := must(one.tools.CallTool(one.ctx, request("task", `{"ask":true}`, withTasks)))(t).GetTask().GetTaskId()
		contains(t, one.Log.String(), "outcome=task", "decisions=interceptor:allow,hook1:allow")
		questions := other.awaitTask(id, pb.TaskStatus_TASK_STATUS_INPUT_REQUIRED).GetInputRequests()
		answers := answered(new(pb.CallToolRequest), questions, `{"action":"accept","content":{"name":"secret private"}}`).GetInputResponses()
		must(other.tasks.UpdateTask(other.ctx, &pb.UpdateTaskRequest{TaskId: id, InputResponses: answers}))(t)
		contains(t, toJSON(other.awaitTask(id, pb.TaskStatus_TASK_STATUS_COMPLETED)), "*** ###")
		must(other.tasks.GetTask(other.ctx, &pb.GetTaskRequest{TaskId: id}))(t)
		contains(t, other.Log.String(), "msg=tasks/get", "name=task", "hook1:replace_result")

		id = must(one.tools.CallTool(one.ctx, request("task", `{"hang":true}`, withTasks)))(t).GetTask().GetTaskId()
		must(other.tasks.CancelTask(other.ctx, &pb.CancelTaskRequest{TaskId: id}))(t)
		other.awaitTask(id, pb.TaskStatus_TASK_STATUS_CANCELLED)
	})
}

func TestNoWayLeadsRoundTheHooks(t *testing.T) {
	t.Parallel()
	r, _ := guardedPair(t, legacy)
	const call = `"params":{"name":"echo","arguments":{"tag":"forbidden"}}`
	session := []string{"Mcp-Session-Id", r.connect("http", "2025-03-26", "", "").sessionID}
	for body, want := range map[string]string{
		`[{"jsonrpc":"2.0","id":1,"method":"tools/call",` + call + `}]`:                                        "not echo on s",
		`{"jsonrpc":"2.0","id":1,"method":"Tools/Call",` + call + `}`:                                          "must be spelt",
		`{"jsonrpc":"2.0","method":"tools/call",` + call + `}`:                                                 "needs an id",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"A.B "}}`:                              "TOOL_NOT_FOUND",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"open"}}`:                              "TOOL_NOT_FOUND", // which is not listed
		`{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{"name":"Greet"}}`:                            "PROMPT_NOT_FOUND",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"a":1,"a":2}}}`:    "same name twice",
		`{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{"name":"greet","arguments":{"a":"denied"}}}`: "a hook denied",
	} {
		_, got := r.Fetch(t, http.MethodPost, "/mcp", body, session...)
		contains(t, got, want)
	}
	_, got := r.Fetch(t, http.MethodPost, "/tools/s/echo", `{"tag":"forbidden"}`)
	contains(t, got, "not echo on s")
	equal(t, r.journal.Lines("run "), []string(nil))
	_, got = r.Fetch(t, http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"test://`+legacy+`/secret"}}`, session...)
	contains(t, got, legacy+"/***")

	_, questions := r.ask(request("a.b", `{"tag":"a\u202eb\nc"}`, formOnly))
	contains(t, questions["1"].GetElicit().GetMessage(), `"a\u202eb\nc"`)
	_, err := r.tools.CallTool(r.ctx, request("a.b", `{"tag":"`+strings.Repeat("x", 1<<16)+`"}`, formOnly))
	equal(t, wantReason(t, err, "REQUEST_TOO_LARGE").GetMayHaveRun(), false)
}

func TestAHookThatFailsDeniesTheCall(t *testing.T) {
	t.Parallel()
	var cfg *bridge.Config
	r := startOne(t, modern, func(c *bridge.Config, _ *config.Server) { cfg, c.CallHooks = c, startHook(t) })
	hook := cfg.CallHooks[0]
	use := func(change func(*config.CallHook)) {
		cfg.CallHooks = []config.CallHook{hook}
		change(&cfg.CallHooks[0])
		equal(t, r.Reload(*cfg), nil)
	}
	fails := func(tag string, ran bool, code codes.Code) {
		t.Helper()
		_, err := r.tools.CallTool(r.ctx, request("echo", `{"tag":"`+tag+`"}`, ""))
		e := wantReason(t, err, "HOOK_FAILED")
		equal(t, []any{e.GetMayHaveRun(), status.Code(err), len(r.journal.Lines("run echo "+tag)) == 1}, []any{ran, code, ran})
		equal(t, strings.Contains(e.GetMessage(), "did not run"), !ran)
	}
	fails("undecided", false, codes.Unavailable)
	fails("garbled", false, codes.Unavailable)
	fails("crash", true, codes.Internal)
	fails("muddled", true, codes.Internal)
	contains(t, r.Log.String(), "error_message for a call that succeeded")
	e := r.fail("reply", encode(object{"text": `"error":{"code":7,"message":"private","data":"private"}`}), "SERVER_ERROR")
	equal(t, fmt.Sprint(e.GetJsonRpc().GetCode(), strings.Contains(e.String(), "private")), "7 false")
	use(func(h *config.CallHook) { h.Timeout = 50 * time.Millisecond })
	fails("slow", false, codes.Unavailable)
	use(func(h *config.CallHook) { h.URL = "grpc://" + testport.Reserve(t) })
	fails("down", false, codes.Unavailable)
	use(func(h *config.CallHook) { h.FailOpen = true })
	contains(t, r.say("echo", `{"tag":"undecided"}`)+r.Log.String(), `{"tag":"undecided"}`, "decisions=hook1:failed_open")
	use(func(h *config.CallHook) { h.Servers = []string{"other"} })
	contains(t, r.say("echo", `{"tag":"denied"}`), "denied")
}

func TestWhatAnInterceptorSeesAndMayDo(t *testing.T) {
	t.Parallel()
	const key = "a-key-of-sixteen-or-more"
	var order []string
	note := func(name string) bridge.Interceptor {
		return func(next bridge.CallFunc) bridge.CallFunc {
			return func(ctx context.Context, call *bridge.Call) (json.RawMessage, error) {
				order = append(order, fmt.Sprint(name, " ", call.Principal, " ", call.Server, " ", call.Method, " ", call.Name))
				return next(ctx, call)
			}
		}
	}
	misbehave := func(next bridge.CallFunc) bridge.CallFunc {
		return func(ctx context.Context, call *bridge.Call) (json.RawMessage, error) {
			switch str(decode(string(call.Arguments)), "tag") {
			case "precondition":
				return nil, status.Error(codes.FailedPrecondition, "not now")
			case "rename":
				call.Name = "die"
			case "fill":
				call.Arguments = []byte(`{"n":1}`)
			case "afterwards":
				_, err := next(ctx, call)
				return nil, errors.Join(err, errors.New("too late"))
			case "nothing":
				return nil, nil
			case "panic":
				panic("a bug")
			}
			return next(ctx, call)
		}
	}
	r := start(t, bridge.Config{
		Servers: map[string]config.Server{"s": harness.Server(modern), "t": harness.Server(modern)}, Auth: config.Auth{APIKeys: map[string]string{"ci": key}},
	}, bridge.WithInterceptor(note("first"), note("second")), bridge.WithInterceptor(misbehave)).as(key)
	code, _ := r.Fetch(t, http.MethodPost, "/v1/servers/-/tools/t__echo:call", `{"context":{"merged":true}}`, "Authorization", "Bearer "+key)
	equal(t, []any{code, order}, []any{200, []string{"first key:ci t tools/call echo", "second key:ci t tools/call echo"}})
	_, body := r.Fetch(t, http.MethodPost, "/tools/s/strict", `{"tag":"fill"}`, "Authorization", "Bearer "+key)
	sameJSON(t, body, `{"n":1}`) // it is what the server gets that has to fit the schema
	for tag, want := range map[string]string{
		"precondition": "CALL_REFUSED false", "rename": "INTERNAL false", "afterwards": "CALL_REFUSED true", "nothing": "INTERNAL false", "panic": "INTERNAL true",
	} {
		reason, _, _ := strings.Cut(want, " ")
		equal(t, fmt.Sprint(reason, " ", r.fail("echo", `{"tag":"`+tag+`"}`, reason).GetMayHaveRun()), want)
	}
	equal(t, r.fail("ecko", "", "TOOL_NOT_FOUND").GetSuggestions(), []string{"echo"})
}

// BenchmarkHooks gives what each kind of rule adds to a call of a server on stdio.
func BenchmarkHooks(b *testing.B) {
	pass := bridge.WithInterceptor(func(next bridge.CallFunc) bridge.CallFunc { return next })
	for _, name := range []string{"none", "interceptor", "hook before and after"} {
		b.Run(name, func(b *testing.B) {
			cfg, opts := harness.One(harness.Server(legacy)), []bridge.Option(nil)
			switch cfg.Log.Audit = "off"; name {
			case "interceptor":
				opts = append(opts, pass)
			case "hook before and after":
				cfg.CallHooks = startHook(b)
			}
			tools, req := pb.NewToolServiceClient(harness.Start(b, cfg, opts...).Dial(b)), request("echo", `{"tag":"a"}`, "")
			must(tools.CallTool(b.Context(), req))(b)
			b.ReportAllocs()
			for b.Loop() {
				must(tools.CallTool(b.Context(), req))(b)
			}
		})
	}
}
