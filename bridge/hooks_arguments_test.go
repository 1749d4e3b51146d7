package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testservice"
)

func TestRulesSeeOneSpellingOfAServicesRequest(t *testing.T) {
	t.Parallel()
	var seen atomic.Value
	r := start(t, harness.One(orders(testservice.Start(t, "v1"))), bridge.WithInterceptor(func(next bridge.CallFunc) bridge.CallFunc {
		return func(ctx context.Context, call *bridge.Call) (json.RawMessage, error) {
			seen.Store(string(call.Arguments))
			return next(ctx, call)
		}
	}))
	const extra = `"extra":{"@type":"x.test/nobody.Knows","value":{"base64":"CAE="}}`
	for _, c := range []struct{ tool, given, want string }{
		{"Orders_Echo", `{"id":9007199254740993,"display_name":"","state":2,"parent":{"id":1e1,` + extra + `}}`,
			`{"id":"9007199254740993","displayName":"","state":"PAID","parent":{"id":"10",` + extra + `}}`},
		{"Orders_Echo", ``, `{}`},
		{"Orders_Sum", `{"requests":[{"id":1},{"id":0}]}`, `{"requests":[{"id":"1"},{}]}`},
		{"Orders_Sum", `{"requests":[]}`, `{"requests":[]}`},
		{"Orders_List", `{"count":"2","_maxResponses":"1","_maxSeconds":"60.5"}`, `{"count":2,"_maxResponses":1,"_maxSeconds":60.5}`},
	} {
		result := must(r.tools.CallTool(r.ctx, request(c.tool, c.given, "")))(t).GetResult()
		equal(t, []any{seen.Load(), result.GetIsError()}, []any{c.want, false})
	}
	seen.Store("nothing")
	result := must(r.tools.CallTool(r.ctx, request("Orders_Echo", `{"state":"PAYD"}`, "")))(t).GetResult()
	contains(t, textOf(result), `did you mean "PAID"`)
	equal(t, []any{seen.Load(), result.GetIsError()}, []any{"nothing", true})
}

func TestAConfirmationShowsReplacedArgumentsInTheOneSpelling(t *testing.T) {
	t.Parallel()
	service := orders(testservice.Start(t, "v1"))
	service.ConfirmTools = []string{"Orders_Echo"}
	r := start(t, harness.One(service), bridge.WithInterceptor(func(next bridge.CallFunc) bridge.CallFunc {
		return func(ctx context.Context, call *bridge.Call) (json.RawMessage, error) {
			call.Arguments = []byte(`{"display_name":"x"}`)
			return next(ctx, call)
		}
	}))
	_, questions := r.ask(request("Orders_Echo", "", formOnly))
	contains(t, questions["1"].GetElicit().GetMessage(), `"displayName": "x"`)
}

func TestAStreamsProgressDoesNotShowWhatAHookBlanks(t *testing.T) {
	t.Parallel()
	cfg := harness.One(orders(testservice.Start(t, "v1")))
	cfg.CallHooks = startHook(t)
	eachFront(t, start(t, cfg), func(t *testing.T, s scene) {
		o := s.all.call(s.ctx, call{tool: "Orders_Chat", arguments: `{"requests":[{"displayName":"private"}]}`, logs: true})
		if contains(t, o.text(), "###"); s.front.streams {
			equal(t, o.progress, []string{""})
		}
	})
}

func TestAnArgumentInAnotherCaseDoesNotPassTheRules(t *testing.T) {
	t.Parallel()
	r := start(t, harness.One(harness.Server(modern)), censor(new(atomic.Int64)))
	contains(t, r.fail("strict", `{"N":1}`, "INVALID_ARGUMENTS").GetMessage(), `must be spelt "n"`)
}

func TestOnlyAGuardThatMatchesNothingIsWarnedOf(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(c *bridge.Config, s *config.Server) {
		c.CallHooks = []config.CallHook{{URL: "grpc://127.0.0.1:1", Servers: []string{"fils"}}}
		s.ConfirmTools = []string{"A.B", "absent*", "ehco*"}
	})
	r.say("info", "")
	r.Log.Await(t, "ehco*")
	contains(t, r.Log.String(), `hook 1 has \"fils\", which matches no server`)
	equal(t, strings.Contains(r.Log.String(), "A.B") || strings.Contains(r.Log.String(), "absent"), false)
	_, err := r.Check(r.ctx)
	contains(t, fmt.Sprint(err), `"fils"`)
	for pattern, want := range map[string]string{"ECHO": "ready ", "ehco": `failed server "s": confirmTools has "ehco", which matches no tool; did you mean "echo"`} {
		report := must(startOne(t, modern, func(_ *bridge.Config, s *config.Server) { s.ConfirmTools = []string{pattern} }).Check(r.ctx))(t)[0]
		contains(t, report.State+" "+report.Error, want)
	}
}
