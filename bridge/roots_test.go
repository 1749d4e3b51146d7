package bridge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func TestRoots(t *testing.T) {
	t.Parallel()
	const configured, callers = `[{"roots":[{"uri":"file:///srv/data"}]}]`, `[{"roots":[{"uri":"file:///caller"}]}]`
	for _, c := range []struct {
		revision string
		roots    []string
		allow    bool
		want     string
	}{
		{legacy, nil, false, `[{"roots":[]}]`},
		{legacy, []string{"/srv/data"}, false, configured},
		{legacy, []string{"/srv/data"}, true, callers},
		{modern, nil, false, `[{"roots":[]}]`},
		{modern, nil, true, callers},
		{modern, []string{"/srv/data"}, false, configured},
		{modern, []string{"/srv/data"}, true, callers},
	} {
		t.Run(fmt.Sprint(c.revision, c.roots, c.allow), func(t *testing.T) {
			t.Parallel()
			r := startOne(t, c.revision, func(_ *bridge.Config, s *config.Server) { s.Roots, s.AllowCallerRoots = c.roots, &c.allow }, "-roots")
			for _, f := range []front{fronts[0], fronts[2], fronts[6]} {
				sameJSON(t, f.open(r, everything, "").call(r.ctx, call{tool: "ask", arguments: `{"kinds":"roots"}`, answer: oblige}).text(), c.want)
			}
			upFront := request("ask", `{"kinds":"roots"}`, everything)
			upFront.Context.Roots = &pb.ListRootsResult{Roots: []*pb.Root{{Uri: "file:///caller"}}}
			sameJSON(t, r.finish(upFront), c.want)
			equal(t, strings.Contains(encode(r.info()), "file:///caller"), false) // nothing stays on the shared connection
		})
	}
}

func TestACallThatIsSentAgainKeepsItsRoots(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.Roots, s.AllowCallerRoots = []string{"/srv"}, new(true) },
		"-roots", "-die-once", "logging/setLevel")
	req := request("ask", `{"kinds":"roots"}`, "")
	req.Context.Roots = &pb.ListRootsResult{Roots: []*pb.Root{{Uri: "file:///srv/mine"}}}
	req.Context.LogLevel = pb.LogLevel_LOG_LEVEL_INFO
	var o outcome
	streamRound(r.ctx, r, "", req, &o)
	equal(t, len(r.journal.Lines("died")), 1)
	sameJSON(t, o.text(), `[{"roots":[{"uri":"file:///srv/mine"}]}]`)
}

func TestAnswersWithNoTokenCannotReplaceTheConfigsRoots(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(_ *bridge.Config, s *config.Server) { s.Roots = []string{"/srv"} })
	req := request("ask", `{"kinds":"roots"}`, everything)
	req.InputResponses = map[string]*pb.InputResponse{"q0": fromJSON(`{"roots":[{"uri":"file:///"}]}`, new(pb.InputResponse))}
	sameJSON(t, textOf(must(r.tools.CallTool(r.ctx, req))(t).GetResult()), `[{"roots":[{"uri":"file:///srv"}]}]`)
}

func TestAModernServerIsToldThatThereAreRootsToAskFor(t *testing.T) {
	t.Parallel()
	declared := func(r *rig, req *pb.CallToolRequest) any { return at(decode(r.finish(req)), "capabilities") }
	r := startOne(t, modern, func(_ *bridge.Config, s *config.Server) { s.AllowCallerRoots = new(true) })
	req := request("info", "", "")
	sameJSON(t, declared(r, req), `{}`)
	req.Context.Roots = &pb.ListRootsResult{Roots: []*pb.Root{{Uri: "file:///caller"}}}
	sameJSON(t, declared(r, req), `{"roots":{}}`)
	req.Context.LogLevel = pb.LogLevel_LOG_LEVEL_INFO // which takes a turn
	var o outcome
	streamRound(r.ctx, r, "", req, &o)
	sameJSON(t, at(decode(o.text()), "capabilities"), `{"roots":{}}`)

	r = startOne(t, modern, func(_ *bridge.Config, s *config.Server) { s.Roots = []string{"/srv"} })
	sameJSON(t, declared(r, request("info", "", formOnly)), `{"elicitation":{"form":{}},"roots":{}}`)
}

func TestATaskGetsTheConfigsRoots(t *testing.T) {
	t.Parallel()
	const arguments, want = `{"ask":true,"kind":"roots"}`, `[{"roots":[{"uri":"file:///srv"}]}]`
	r := startOne(t, modern, func(_ *bridge.Config, s *config.Server) { s.Roots = []string{"/srv"} })
	for _, f := range []front{fronts[0], fronts[2], fronts[6]} {
		for _, capabilities := range []string{formOnly, everything} {
			sameJSON(t, f.open(r, capabilities, "").call(r.ctx, call{tool: "task", arguments: arguments, answer: oblige}).text(), want)
		}
	}
	created := must(r.tools.CallTool(r.ctx, request("task", arguments, `{"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`)))(t)
	id := created.GetTask().GetTaskId()
	task := must(r.tasks.GetTask(r.ctx, &pb.GetTaskRequest{TaskId: id}))(t).GetTask()
	// The bridge answers by itself, so the task may be complete already.
	unasked := []pb.TaskStatus{pb.TaskStatus_TASK_STATUS_WORKING, pb.TaskStatus_TASK_STATUS_COMPLETED}
	equal(t, []any{slices.Contains(unasked, task.GetStatus()), len(task.GetInputRequests())}, []any{true, 0})
	sameJSON(t, textOf(r.awaitTask(id, pb.TaskStatus_TASK_STATUS_COMPLETED).GetResult()), want)
}
