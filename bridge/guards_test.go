package bridge_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testservice"
)

// lenient returns a server that lists some tools and prompts, and runs whatever it is called with.
func lenient(t *testing.T, runs *atomic.Int64, names ...string) config.Server {
	var items []any
	for _, name := range names {
		items = append(items, object{"name": name, "inputSchema": object{"type": "object"}})
	}
	return scripted(t, modern, func(method string, _ any) string {
		switch method {
		case "tools/list", "prompts/list":
			return `"result":` + encode(object{strings.TrimSuffix(method, "/list"): items, "ttlMs": 60000})
		case "tools/call", "prompts/get":
			runs.Add(1)
			return `"result":{"content":[],"messages":[]}`
		}
		return ""
	})
}

func denying(rule config.Rule) []config.Rule {
	rule.Deny = true
	return []config.Rule{{}, rule}
}

// outcomeOf calls a tool, and returns "ok" or the reason why it failed.
func (r *rig) outcomeOf(server, tool string) string {
	if _, err := r.tools.CallTool(r.ctx, &pb.CallToolRequest{Server: server, Name: tool}); err != nil {
		return reasonOf(detail(err))
	}
	return "ok"
}

func TestAGuardFailsClosed(t *testing.T) {
	t.Parallel()
	const hidden, failed, asks = "TOOL_NOT_FOUND ok", "SERVER_UNAVAILABLE SERVER_UNAVAILABLE", "CAPABILITY_REQUIRED ok"
	type list = []string
	for name, c := range map[string]struct {
		exclude, confirm, hook list
		deny                   config.Rule
		// want is the outcome of charge, and that of refund.
		want string
	}{
		"a misspelt exclusion":          {exclude: list{"chrage"}, want: failed},
		"an exclusion of nothing":       {exclude: list{"absent"}, want: failed},
		"a misspelt wildcard":           {exclude: list{"chrage*"}, want: hidden},
		"a precaution":                  {exclude: list{"delete_*"}, confirm: list{"drop*"}, hook: list{"prod-*"}, want: "ok ok"},
		"an exclusion in another case":  {exclude: list{"Charge"}, want: hidden},
		"an editor's name, excluded":    {exclude: list{"pay__charge"}, want: hidden},
		"a misspelt confirmation":       {confirm: list{"chrage"}, want: failed},
		"a misspelt wildcard, to ask":   {confirm: list{"*chrage"}, want: hidden},
		"an editor's name, to ask":      {confirm: list{"mcp__pay__charge"}, want: asks},
		"a misspelt denial":             {deny: config.Rule{Tools: list{"chrage"}}, want: hidden},
		"an editor's name, denied":      {deny: config.Rule{Tools: list{"pay__charge"}}, want: hidden},
		"another server's name, denied": {deny: config.Rule{Tools: list{"other__charge"}}, want: "ok ok"},
		"another server's tool, denied": {deny: config.Rule{Tools: list{"charges"}}, want: "ok ok"},
		"a denial's misspelt server":    {deny: config.Rule{Servers: list{"pya"}, Tools: list{"charge"}}, want: hidden},
		"a denial's disabled server":    {deny: config.Rule{Servers: list{"pay2"}, Tools: list{"charge"}}, want: "ok ok"},
		"a denial's misspelt key":       {deny: config.Rule{Principals: list{"key:alcie"}, Tools: list{"charge"}}, want: hidden},
		"a hook's misspelt server":      {hook: list{"pya"}, want: failed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var runs atomic.Int64
			pay := lenient(t, &runs, "charge", "refund")
			pay.ExcludeTools, pay.ConfirmTools = c.exclude, c.confirm
			cfg := bridge.Config{Servers: map[string]config.Server{
				"pay": pay, "pay2": {Disabled: true}, "other": lenient(t, &runs, "charge", "charges"),
			}}
			withKeys(&cfg, nil)
			if c.deny.Tools != nil {
				cfg.Rules = denying(c.deny)
			}
			if c.hook != nil {
				cfg.CallHooks = startHook(t)
				cfg.CallHooks[0].Servers = c.hook
			}
			r := start(t, cfg).as(aliceKey)
			equal(t, r.outcomeOf("pay", "charge")+" "+r.outcomeOf("pay", "refund"), c.want)
			equal(t, int(runs.Load()), strings.Count(c.want, "ok"))
			switch c.want {
			case hidden:
				equal(t, r.toolNames("pay", ""), list{"refund"})
				equal(t, r.outcomeOf("pay", "CHARGE")+r.outcomeOf("pay", "an_alias"), "TOOL_NOT_FOUNDTOOL_NOT_FOUND")
			case failed:
				equal(t, r.server("pay").GetState(), pb.ServerState_SERVER_STATE_FAILED)
				contains(t, r.server("pay").String(), "which matches no")
				equal(t, r.outcomeOf("other", "charge"), "ok")
			}
		})
	}
}

func TestAMisspeltDenialWithholdsAPrompt(t *testing.T) {
	t.Parallel()
	cfg := harness.One(lenient(t, new(atomic.Int64), "payroll", "greet"))
	cfg.Rules = denying(config.Rule{Prompts: []string{"payrol"}})
	r := start(t, cfg)
	prompts := pb.NewPromptServiceClient(r.Dial(t))
	_, err := prompts.GetPrompt(r.ctx, &pb.GetPromptRequest{Name: "payroll"})
	wantReason(t, err, "PROMPT_NOT_FOUND")
	must(prompts.GetPrompt(r.ctx, &pb.GetPromptRequest{Name: "greet"}))(t)
	contains(t, r.Log.String(), "matches no prompt")
}

func TestAGuardIsCheckedAgainWhenTheListChanges(t *testing.T) {
	t.Parallel()
	var name atomic.Value
	name.Store("charge")
	server := scripted(t, modern, func(method string, _ any) string {
		if method == "tools/list" {
			return `"result":` + encode(object{"ttlMs": 0, "tools": []any{object{"name": name.Load()}, object{"name": "refund"}}})
		}
		return `"result":{"content":[]}`
	})
	server.ExcludeTools = []string{"charge"}
	r := start(t, harness.One(server))
	equal(t, r.toolNames("s", ""), []string{"refund"})
	name.Store("create_payment")
	_, err := r.tools.ListTools(r.ctx, &pb.ListToolsRequest{Server: "s"})
	contains(t, fmt.Sprint(err), `excludeTools has "charge", which matches no tool`)
	equal(t, r.outcomeOf("s", "create_payment"), "SERVER_UNAVAILABLE")
	name.Store("charge")
	equal(t, r.toolNames("s", ""), []string{"refund"})
	equal(t, r.server("s").GetState(), pb.ServerState_SERVER_STATE_READY)
}

func TestAGuardMayNameAToolThatOnlySomeCallersAreShown(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, func(_ *bridge.Config, s *config.Server) { s.ExcludeTools = []string{"for_elicitation"} })
		r.say("echo", "")
		equal(t, slices.Contains(r.toolNames("s", formOnly), "for_elicitation"), false)
	})
}

func TestAMethodIsGuardedUnderEveryName(t *testing.T) {
	t.Parallel()
	service := orders(testservice.Start(t, "v1"))
	service.ConfirmTools = []string{"Echo"}
	cfg := harness.One(service)
	cfg.Rules = denying(config.Rule{Tools: []string{"shop_v1_Orders_Su*"}})
	r := start(t, cfg)
	equal(t, r.outcomeOf("s", "Orders_Sum")+" "+r.outcomeOf("s", "Orders_Echo"), "TOOL_NOT_FOUND CAPABILITY_REQUIRED")
	equal(t, must(r.Check(r.ctx))(t)[0].State, "ready")
	equal(t, strings.Contains(r.Log.String(), "matches no"), false)
}

func TestADenialMayNameMethodsAsTheMethodsKeyDoes(t *testing.T) {
	t.Parallel()
	service := orders(testservice.Start(t, "v1"))
	service.Methods, service.ToolOverrides = []string{"*"}, overrides{"Orders_Sum": {Name: "add"}}
	for text, want := range map[string]string{
		"shop.v1.Orders/Su*": "add", "shop.v1.*": "add Orders_Echo", "shop.v1.Orders/Ehco*": "Orders_Echo warning", "bank.*": "warning",
	} {
		cfg := harness.One(service)
		cfg.Rules = []config.Rule{{Tools: []string{"add", "Orders_*"}}, {Deny: true, Tools: []string{text}}}
		r := start(t, cfg)
		var got []string
		for _, tool := range []string{"add", "Orders_Echo"} {
			denied := r.outcomeOf("s", tool) == "TOOL_NOT_FOUND"
			if equal(t, slices.Contains(r.toolNames("s", ""), tool), !denied); denied {
				got = append(got, tool)
			}
		}
		if must(r.Check(r.ctx))(t); strings.Contains(r.Log.String(), "matches no") {
			got = append(got, "warning")
		}
		equal(t, strings.Join(got, " "), want)
	}
}

func TestRemovingTheLastKeyAdmitsNobody(t *testing.T) {
	t.Parallel()
	cfg := harness.One(lenient(t, new(atomic.Int64), "charge"))
	withKeys(&cfg, nil)
	r := start(t, cfg)
	cfg.Auth.APIKeys = nil
	for range 2 {
		equal(t, r.Reload(cfg), nil)
		equal(t, r.outcomeOf("s", "charge")+" "+r.as(aliceKey).outcomeOf("s", "charge"), "UNAUTHENTICATED UNAUTHENTICATED")
	}
	cfg.Auth.AllowAnonymous = true
	equal(t, r.Reload(cfg), nil)
	equal(t, r.outcomeOf("s", "charge"), "ok")
}

func TestAResourceThatTwoServersHaveMustBeMarked(t *testing.T) {
	t.Parallel()
	notes := func(name string) config.Server {
		return scripted(t, modern, func(method string, params any) string {
			switch uri := str(params, "uri"); {
			case method == "resources/list":
				return `"result":{"resources":[{"uri":"note://1","name":"n"}]}`
			case method != "resources/read":
				return ""
			case uri == "note://1", uri == "note://unlisted", uri == "note://"+name:
				return `"result":` + encode(object{"contents": []any{object{"uri": uri, "text": "from " + name}}})
			}
			return `"error":{"code":-32002,"message":"Resource not found"}`
		})
	}
	r := start(t, bridge.Config{Servers: map[string]config.Server{"a": notes("a"), "b": notes("b")}})
	read := func(uri string) string {
		response, err := pb.NewResourceServiceClient(r.Dial(t)).ReadResource(r.ctx, &pb.ReadResourceRequest{Uri: uri, Context: &pb.RequestContext{Merged: true}})
		return fmt.Sprint(response, err)
	}
	for _, uri := range []string{"note://1", "note://unlisted"} {
		contains(t, read(uri), "several servers", uri+"#mcp-grpc-server=a", uri+"#mcp-grpc-server=b")
		contains(t, read(uri+"#mcp-grpc-server=b"), "from b")
	}
	contains(t, read("note://b"), "from b")
}
