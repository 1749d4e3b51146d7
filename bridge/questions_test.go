package bridge_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const aliceKey, bobKey = "alice-0123456789", "bob-0123456789ab"

func withKeys(cfg *bridge.Config, _ *config.Server) {
	cfg.Auth.APIKeys = map[string]string{"alice": aliceKey, "bob": bobKey}
}

func (r *rig) finish(req *pb.CallToolRequest) string {
	r.t.Helper()
	return textOf(must(r.tools.CallTool(r.ctx, req))(r.t).GetResult())
}

func TestTheDemoExchange(t *testing.T) {
	t.Parallel()
	r := start(t, bridge.Config{Servers: map[string]config.Server{"demo": harness.Demo()}})
	const call = `{"arguments": {"city": "Lisbon"}, "context": {"capabilities": {"elicitation": {"form": {}}}}`
	_, body := r.Fetch(t, http.MethodPost, "/v1/servers/demo/tools/book:call", call+"}")
	equal(t, str(decode(body), "inputRequired", "inputRequests", "1", "elicit", "message"), "Your name?")
	_, body = r.Fetch(t, http.MethodPost, "/v1/servers/demo/tools/book:call", call+
		`, "inputResponses": {"1": {"elicit": {"action": "ELICIT_ACTION_ACCEPT", "content": {"name": "Ada"}}}}, "requestState": "`+
		str(decode(body), "inputRequired", "requestState")+`"}`)
	sameJSON(t, body, `{"result": {"content": [{"text": {"text": "Booked."}}], "structuredContent": {"seats": 2}}}`)
	_, body = r.Fetch(t, http.MethodGet, "/v1/servers/demo/resources:read?uri=demo://bookings", "")
	contains(t, body, "Lisbon", "Ada")
}

func TestAWrongAnswerLeavesTheQuestionOpen(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, nil)
		for kind, wrongs := range map[string]map[string]string{
			"form": {
				`{"action":"accept"}`:                                      "content",
				`{"action":"accept","content":{}}`:                         "content.name",
				`{"action":"accept","content":{"name":"A","age":-1}}`:      "content.age",
				`{"action":"accept","content":{"name":{"first":"A"}}}`:     "content.name",
				`{"action":"accept","content":{"name":"A","likes":["x"]}}`: "content.likes[0]",
				`{"action":"shrug"}`:                                       "action",
				`{"roots":[]}`:                                             "action",
			},
			"url":      {`{"action":"accept","content":{}}`: "content"},
			"sampling": {ada: "role"},
		} {
			req, questions := r.ask(request("ask", `{"kinds":"`+kind+`"}`, everything))
			for wrong, field := range wrongs {
				_, err := r.tools.CallTool(r.ctx, answered(req, questions, wrong))
				equal(t, status.Code(err), codes.InvalidArgument)
				equal(t, wantReason(t, err, "INVALID_ANSWER").GetViolations()[0].GetField(), field)
			}
			for _, question := range questions {
				right := encode(oblige(decode(toJSON(question))))
				sameJSON(t, r.finish(answered(req, questions, right)), "["+right+"]")
			}
		}
		equal(t, len(r.journal.Lines("run ask")), 3)

		stream := must(r.tools.CallToolInteractive(r.ctx))(t)
		equal(t, stream.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: request("ask", "", formOnly)}}), nil)
		id := must(stream.Recv())(t).GetQuestion().GetId()
		equal(t, stream.Send(answerStep(id, fromJSON(`{"action":"accept","content":{"name":7}}`, new(pb.InputResponse)))), nil)
		contains(t, must(stream.Recv())(t).GetRefused().GetError().GetMessage(), "content.name")
		equal(t, stream.Send(answerStep(id, fromJSON(ada, new(pb.InputResponse)))), nil)
		sameJSON(t, textOf(must(stream.Recv())(t).GetResult()), "["+ada+"]")
	})
}

func TestUnknownKeysAreIgnoredAndMissingOnesAskedAgain(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, nil)
		req, questions := r.ask(request("ask", "", formOnly))
		req, again := r.ask(answered(req, map[string]*pb.InputRequest{"other": nil}, `{"action":"shrug"}`))
		equal(t, len(again), len(questions))
		sameJSON(t, r.finish(answered(req, again, ada)), "["+ada+"]")
		equal(t, len(r.journal.Lines("run ask")), 1)
	})
}

func TestAnswersWithNoToken(t *testing.T) {
	t.Parallel()
	const unchecked = `{"action":"accept","content":{"age":-1}}`
	r := startOne(t, modern, nil)
	sameJSON(t, r.finish(answered(request("ask", "", formOnly), map[string]*pb.InputRequest{"q0": nil}, unchecked)), "["+unchecked+"]")

	r = startOne(t, legacy, nil)
	_, questions := r.ask(request("ask", "", formOnly))
	_, err := r.tools.CallTool(r.ctx, answered(request("ask", "", formOnly), questions, ada))
	wantReason(t, err, "INVALID_REQUEST_STATE")
	equal(t, len(r.journal.Lines("run ask")), 1)
}

func TestTokensAreBound(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, withKeys)
		alice := r.as(aliceKey)
		req, questions := alice.ask(request("ask", `{"tag":"a","rounds":1}`, formOnly))
		req = answered(req, questions, ada)
		refused := func(who *rig, says string, change func(*pb.CallToolRequest)) {
			t.Helper()
			other := proto.CloneOf(req)
			change(other)
			_, err := who.tools.CallTool(who.ctx, other)
			contains(t, wantReason(t, err, "INVALID_REQUEST_STATE").GetMessage(), says)
		}
		refused(alice, "was changed", func(req *pb.CallToolRequest) { *req.RequestState += "A" })
		refused(r.as(bobKey), "another principal", func(*pb.CallToolRequest) {})
		refused(alice, "another request", func(req *pb.CallToolRequest) { req.ArgumentsJson = `{"tag":"b","rounds":1}` })
		refused(alice, "another request", func(req *pb.CallToolRequest) { req.Name = "echo" })
		req.ArgumentsJson = `{ "rounds": 1, "tag": "\u0061" }` // the same in other words
		sameJSON(t, alice.finish(req), "["+ada+"]")
	})
}

func TestAnAnswerSentTwiceRunsOnce(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	req, questions := r.ask(request("ask", `{"rounds":2}`, formOnly))
	first := answered(req, questions, ada)
	req, questions = r.ask(first)
	_, again := r.ask(first)
	equal(t, fmt.Sprint(again), fmt.Sprint(questions))
	last := answered(req, questions, `{"action":"decline"}`)
	for range 2 {
		sameJSON(t, r.finish(last), "["+ada+`,{"action":"decline"}]`)
	}
	equal(t, len(r.journal.Lines("run ask")), 1)
}

func TestAnUnansweredCallIsCancelled(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(cfg *bridge.Config, _ *config.Server) { cfg.Limits.AnswerTimeout = 100 * time.Millisecond })
	req, questions := r.ask(request("ask", "", formOnly))
	r.journal.Await(t, "cancelled", 1)
	harness.Until(t, "its process is stopped", func() bool { return len(r.journal.Running()) == 1 })
	_, err := r.tools.CallTool(r.ctx, answered(req, questions, ada))
	wantReason(t, err, "REQUEST_STATE_EXPIRED")

	o := typedFront(nil)(r, formOnly, "").call(r.ctx, call{tool: "ask", answer: func(any) any {
		r.journal.Await(t, "cancelled", 2)
		return decode(ada)
	}})
	equal(t, o.reason, "DEADLINE_EXCEEDED")

	r = startOne(t, modern, func(cfg *bridge.Config, _ *config.Server) { cfg.Limits.AnswerTimeout = time.Millisecond })
	req, _ = r.ask(request("ask", "", formOnly))
	harness.Until(t, "a modern server's token expires too", func() bool {
		_, err := r.tools.CallTool(r.ctx, req)
		return reasonOf(detail(err)) == "REQUEST_STATE_EXPIRED"
	})
}

func TestAWithdrawnQuestionYieldsTheOutcome(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	req, questions := r.ask(request("ask", `{"gated":true}`, formOnly))
	r.say("open", "")
	r.journal.Await(t, "answered", 1)
	equal(t, r.finish(answered(req, questions, ada)), "[null]")

	stream := must(r.tools.CallToolInteractive(r.ctx))(t)
	equal(t, stream.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: request("ask", `{"gated":true}`, formOnly)}}), nil)
	id := must(stream.Recv())(t).GetQuestion().GetId()
	r.say("open", "")
	for e := must(stream.Recv())(t); e.GetResult() == nil; e = must(stream.Recv())(t) {
		equal(t, e.GetWithdrawn().GetId(), id)
	}
}

func TestAFullPool(t *testing.T) {
	t.Parallel()
	server := harness.Server(legacy)
	server.MaxLeases, server.State = 2, config.StateShared
	cfg := harness.One(server)
	cfg.Limits.QueueTimeout = 50 * time.Millisecond
	r := start(t, cfg)
	r.ask(request("ask", "", formOnly))
	req, _ := r.ask(request("ask", "", formOnly))
	_, err := r.tools.CallTool(r.ctx, request("ask", "", formOnly))
	equal(t, status.Code(err), codes.ResourceExhausted)
	contains(t, wantReason(t, err, "SERVER_BUSY").GetMessage(), "maxLeases")
	r.say("echo", "")
	contains(t, fmt.Sprint(r.toolNames("s", formOnly)), "for_elicitation")

	// An abandoned call frees its lease after the reply, so the next call may have to queue.
	cfg.Limits.QueueTimeout = harness.Patience
	equal(t, r.Reload(cfg), nil)
	req.Abandon = true
	_, err = r.tools.CallTool(r.ctx, req)
	wantReason(t, err, "CANCELLED")
	r.ask(request("ask", "", formOnly))
}

func TestLeasesAreKeyed(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(cfg *bridge.Config, s *config.Server) { withKeys(cfg, s); s.Processes = 2 })
	pid := func(key, capabilities string) any {
		return at(decode(r.as(key).finish(request("info", "", capabilities))), "pid")
	}
	leased := pid(aliceKey, formOnly)
	equal(t, pid(aliceKey, `{"elicitation":{}}`), leased) // the same capabilities in other words
	for _, other := range []any{pid(bobKey, formOnly), pid(aliceKey, everything), pid(aliceKey, "")} {
		equal(t, other != leased, true)
	}
}

func TestTwoHundredCallersSeeOnlyTheirOwnQuestion(t *testing.T) {
	t.Parallel()
	t.Run("on leases", func(t *testing.T) { askTwoHundredCallers(t, config.StateShared, 20) })
	t.Run("in turns", func(t *testing.T) { askTwoHundredCallers(t, config.StateNone, 100) }) // a cancelled call keeps its turn for a second
}

func askTwoHundredCallers(t *testing.T, state config.State, cancelEvery int) {
	r := startOne(t, legacy, func(cfg *bridge.Config, s *config.Server) { cfg.Limits.QueueTimeout, s.State = harness.Patience, state })
	var callers sync.WaitGroup
	for i := range 200 {
		next, cancels := []round{unaryRound, streamRound, nil, restRound(":call")}[i%4], i%cancelEvery == 2
		callers.Go(func() {
			tag := fmt.Sprint("caller", i, ".")
			ctx, cancel := context.WithCancel(r.ctx)
			defer cancel()
			o := typedFront(next)(r, formOnly, "").call(ctx, call{tool: "ask", arguments: `{"tag":"` + tag + `"}`, answer: func(question any) any {
				if asked := str(question, "params", "message"); asked != tag {
					t.Errorf("%s was asked %s", tag, asked)
				}
				if running := len(r.journal.Running()); running > 1+8 {
					t.Errorf("%d processes are running", running)
				}
				if cancels {
					cancel()
				}
				return oblige(question)
			}})
			if got := str(decode(o.text()), 0, "content", "name"); !cancels && got != tag {
				t.Errorf("%s got %+v", tag, o)
			}
		})
	}
	callers.Wait()
	equal(t, len(r.journal.Lines("run ask")), 200)
	r.Stop()
	equal(t, r.journal.Running(), nil)
}

func TestAVisitComesBeforeTheCall(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	req, questions := r.ask(request("visit", "", everything))
	equal(t, questions["1"].GetElicit().GetUrl().GetUrl(), "https://example.com/visit")
	equal(t, r.finish(answered(req, questions, `{"action":"accept"}`)), "visited") // only the same process says so

	equal(t, r.fail("visit", "", "SERVER_ERROR").GetJsonRpc().GetCode(), -32042)
	r.say("visit", "")
	equal(t, integer(mcpFront("http", modern)(r, "", "").call(r.ctx, call{tool: "visit"}).rpc, "code"), -32021)
	exact := mcpFront("http", legacy)(r, everything, "").call(r.ctx, call{tool: "visit"}).rpc
	sameJSON(t, exact, `{"code":-32042,"message":"Visit first","data":{"elicitations":[{"mode":"url","elicitationId":"e1","url":"https://example.com/visit","message":"Visit this"}]}}`)
}

func TestPromptsAndResourcesAskToo(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, nil)
		for path, subject := range map[string]string{"/v1/servers/s/prompts/ask:get": "", "/v1/servers/s/resources:read": `"uri":"test://ask",`} {
			call := `{` + subject + `"context":{"capabilities":` + formOnly + `}`
			_, body := r.Fetch(t, http.MethodPost, path, call+"}")
			for key := range at(decode(body), "inputRequired", "inputRequests").(object) {
				call += `,"inputResponses":{"` + key + `":{"elicit":{"action":"ELICIT_ACTION_ACCEPT","content":{"name":"Ada"}}}}`
			}
			_, body = r.Fetch(t, http.MethodPost, path, call+`,"requestState":"`+str(decode(body), "inputRequired", "requestState")+`"}`)
			contains(t, body, `{"result":`, "Ada")
		}
	})
}
