package bridge_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testservice"
)

// censor refuses "forbidden", turns "short" into "long" in arguments, and blanks "secret" in results.
func censor(calls *atomic.Int64) bridge.Option {
	return bridge.WithInterceptor(func(next bridge.CallFunc) bridge.CallFunc {
		return func(ctx context.Context, call *bridge.Call) (json.RawMessage, error) {
			if calls.Add(1); bytes.Contains(call.Arguments, []byte("forbidden")) {
				return nil, status.Errorf(codes.PermissionDenied, "not %s on %s", call.Name, call.Server)
			}
			call.Arguments = bytes.ReplaceAll(call.Arguments, []byte("short"), []byte("long"))
			result, err := next(ctx, call)
			return bytes.ReplaceAll(result, []byte("secret"), []byte("***")), err
		}
	})
}

// hook does what a word in the arguments says, turns "long" into "longer", and blanks "private".
type hook struct {
	pb.UnimplementedHookServiceServer
}

func (hook) BeforeCall(ctx context.Context, req *pb.BeforeCallRequest) (*pb.BeforeCallResponse, error) {
	arguments := req.GetCall().GetArgumentsJson()
	response := &pb.BeforeCallResponse{Decision: pb.HookDecision_HOOK_DECISION_ALLOW, WantOutcome: true, Reason: "because of " + req.GetCall().GetPrincipal()}
	switch has := func(word string) bool { return strings.Contains(arguments, word) }; {
	case has("denied"):
		response.Decision = pb.HookDecision_HOOK_DECISION_DENY
	case has("risky"):
		response.Decision = pb.HookDecision_HOOK_DECISION_CONFIRM
	case has("undecided"):
		response.Decision = pb.HookDecision_HOOK_DECISION_UNSPECIFIED
	case has("garbled"):
		response.ArgumentsJson = new("[")
	case has("slow"):
		<-ctx.Done()
	case has("long"):
		response.ArgumentsJson = new(strings.ReplaceAll(arguments, "long", "longer"))
	}
	return response, ctx.Err()
}

func (hook) AfterCall(_ context.Context, req *pb.AfterCallRequest) (*pb.AfterCallResponse, error) {
	response := &pb.AfterCallResponse{Decision: pb.HookDecision_HOOK_DECISION_ALLOW}
	switch {
	case strings.Contains(req.GetResultJson(), "crash"):
		return nil, status.Error(codes.Internal, "crashed")
	case strings.Contains(req.GetResultJson(), "private"):
		response.Outcome = &pb.AfterCallResponse_ResultJson{ResultJson: strings.ReplaceAll(req.GetResultJson(), "private", "###")}
	case strings.Contains(req.GetErrorMessage(), "private"), strings.Contains(req.GetResultJson(), "muddled"):
		response.Outcome = &pb.AfterCallResponse_ErrorMessage{ErrorMessage: "###"}
	}
	return response, nil
}

func startHook(t testing.TB) []config.CallHook {
	listener, server := harness.Listen(t), grpc.NewServer()
	pb.RegisterHookServiceServer(server, hook{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return []config.CallHook{{URL: "grpc://" + listener.Addr().String(), Timeout: harness.Patience}}
}

// guard is a bridge with an interceptor, a hook and tools to confirm, before one back end.
type guard struct {
	// echo and confirmed are tools that return their arguments, in which field takes any text.
	echo, confirmed, field string
	calls                  *atomic.Int64
}

func (g guard) call(s scene, c caller, tool, text string, answer func(any) any) outcome {
	return c.call(s.ctx, call{tool: tool, arguments: encode(object{g.field: text}), answer: answer})
}

func (g guard) check(t *testing.T, s scene) {
	before := g.calls.Load()
	contains(t, g.call(s, s.plain, g.echo, "short secret private", nil).text(), "longer *** ###")
	equal(t, g.calls.Load(), before+1)
	for _, word := range []string{"forbidden", "denied"} {
		equal(t, g.call(s, s.all, g.echo, word, nil).reason, "PERMISSION_DENIED")
	}
	equal(t, g.call(s, s.plain, g.echo, "undecided", nil).reason, "HOOK_FAILED")

	if g.confirm(t, s, g.echo, "risky"); g.confirmed != "" {
		g.confirm(t, s, g.confirmed, "short")
	}
}

func (g guard) confirm(t *testing.T, s scene, tool, text string) {
	equal(t, integer(decode(encode(g.call(s, s.plain, tool, text, nil).rpc)), "code"), -32021)
	for action, want := range map[string]string{"accept": strings.Replace(text, "short", "longer", 1), "decline": "declined", "cancel": "cancelled"} {
		before := g.calls.Load()
		var shown []string
		o := g.call(s, s.all, tool, text, func(question any) any {
			shown = append(shown, str(question, "params", "message"))
			return object{"action": action, "content": object{}}
		})
		contains(t, o.text(), want)
		equal(t, []any{len(shown), g.calls.Load()}, []any{1, before + 1})
		contains(t, shown[0], `"`+tool+`"`, `"`+g.field+`": "`+strings.Replace(text, "short", "longer", 1)+`"`)
	}
}

func guarded(t *testing.T, server config.Server, g guard, opts ...bridge.Option) *rig {
	server.ConfirmTools = strings.Fields(g.confirmed)
	cfg := harness.One(server)
	cfg.CallHooks = startHook(t)
	return start(t, cfg, append(opts, censor(g.calls))...)
}

// TestMatrixOfHooks holds an interceptor, a hook and a confirmation to every front and every back end.
func TestMatrixOfHooks(t *testing.T) {
	t.Parallel()
	for _, back := range backEnds {
		t.Run(back.name, func(t *testing.T) {
			t.Parallel()
			journal := harness.NewJournal(t)
			server := harness.Server(back.revision, "-journal", string(journal))
			if back.via != nil {
				server = back.via(start(t, harness.One(server)))
			}
			g := guard{"echo", "a.b", "tag", new(atomic.Int64)}
			eachFront(t, guarded(t, server, g), func(t *testing.T, s scene) {
				runs := len(journal.Lines("run "))
				g.check(t, s)
				equal(t, len(journal.Lines("run ")), runs+3)

				// A server's own questions and tasks pass each rule once, and their results too.
				before, tell := g.calls.Load(), func(any) any { return decode(`{"action":"accept","content":{"name":"secret private"}}`) }
				contains(t, s.all.call(s.ctx, call{tool: "ask", arguments: `{"rounds":2}`, answer: tell}).text(), "*** ###")
				contains(t, s.all.call(s.ctx, call{tool: "task", arguments: `{"ask":true}`, answer: tell}).text(), "*** ###")
				equal(t, g.calls.Load(), before+2)
			})
		})
	}
	t.Run("grpc service", func(t *testing.T) {
		t.Parallel()
		g, service := guard{"Orders_Echo", "", "displayName", new(atomic.Int64)}, orders(testservice.Start(t, "v1"))
		eachFront(t, guarded(t, service, g), g.check)
		g.confirmed = g.echo
		eachFront(t, guarded(t, service, g), func(t *testing.T, s scene) { g.confirm(t, s, g.confirmed, "short") })
	})
	t.Run("in process", func(t *testing.T) {
		t.Parallel()
		g := guard{"echo", "echo2", "tag", new(atomic.Int64)}
		eachFront(t, guarded(t, config.Server{}, g, mountNotes("s")), g.check)
	})
}
