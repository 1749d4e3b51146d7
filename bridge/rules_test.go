package bridge_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// typedFronts call a tool by its own method or route, with no arguments.
var typedFronts = []front{
	{name: "typed method", open: func(r *rig, _, key string) caller {
		conn := r.Dial(r.t)
		if key != "" {
			r = r.as(key)
		}
		return caller{
			call: func(_ context.Context, c call) (o outcome) {
				method := "/mcpgrpc.tools.s.v1.Tools/" + strings.ToUpper(c.tool[:1]) + c.tool[1:]
				if err := conn.Invoke(r.ctx, method, new(emptypb.Empty), new(emptypb.Empty)); err != nil {
					return outcome{reason: reasonOf(detail(err))}
				}
				return outcome{result: object{}}
			},
			list: func() (names []string) {
				stream := must(reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(r.ctx))(r.t)
				equal(r.t, stream.Send(&reflectionv1.ServerReflectionRequest{
					MessageRequest: &reflectionv1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "mcpgrpc.tools.s.v1.Tools"},
				}), nil)
				file := string(slices.Concat(must(stream.Recv())(r.t).GetFileDescriptorResponse().GetFileDescriptorProto()...))
				return slices.DeleteFunc([]string{"echo", "info"}, func(name string) bool { return !strings.Contains(file, strings.ToUpper(name[:1])+name[1:]+"Request") })
			},
		}
	}},
	{name: "plain rest", open: func(r *rig, _, key string) caller {
		var headers []string
		if key != "" {
			headers = []string{"Authorization", "Bearer " + key}
		}
		return caller{
			call: func(_ context.Context, c call) outcome {
				if code, body := r.Fetch(r.t, http.MethodPost, "/tools/s/"+c.tool, "{}", headers...); code != http.StatusOK {
					return outcome{reason: strings.TrimPrefix(str(decode(body), "details", 0, "reason"), "ERROR_REASON_")}
				}
				return outcome{result: object{}}
			},
			list: func() (names []string) {
				_, body := r.Fetch(r.t, http.MethodGet, "/openapi.json", "", headers...)
				for path := range at(decode(body), "paths").(object) {
					names = append(names, strings.TrimPrefix(path, "/tools/s/"))
				}
				return names
			},
		}
	}},
}

// TestEachRuleHoldsOnEachFront gives each front a bridge of its own, since limits are counted.
func TestEachRuleHoldsOnEachFront(t *testing.T) {
	t.Parallel()
	key := func(name string) string { return name + "-0123456789abcdef" }
	for _, f := range slices.Concat(fronts, typedFronts) {
		if strings.HasPrefix(f.name, "stdio") {
			continue // its one caller started the process, and is anonymous
		}
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			var cfg *bridge.Config
			r := startOne(t, modern, func(c *bridge.Config, _ *config.Server) {
				cfg, c.Auth.APIKeys = c, map[string]string{}
				for _, name := range []string{"all", "named", "denied", "reader", "elsewhere", "hasty", "busy"} {
					c.Auth.APIKeys[name] = key(name)
				}
				c.Rules = []config.Rule{
					{Principals: []string{"key:all", "key:denied", "key:hasty", "key:busy"}},
					{Principals: []string{"key:named"}, Tools: []string{"ec*"}},
					{Principals: []string{"key:denied"}, Tools: []string{"info"}, Deny: true},
					{Principals: []string{"key:reader"}, ReadOnly: true},
					{Principals: []string{"key:elsewhere"}, Servers: []string{"other"}},
				}
			})
			try := func(c caller, tool string) string {
				if o := c.call(r.ctx, call{tool: tool}); o.result == nil {
					return o.reason
				}
				return "ok"
			}
			if f.name != "mcp sse" { // whose refusal comes before there is a client
				equal(t, try(f.open(r, "", ""), "info"), "UNAUTHENTICATED")
				equal(t, try(f.open(r, "", key("wrong")), "info"), "UNAUTHENTICATED")
			}
			equal(t, try(f.open(r, "", key("elsewhere")), "info") != "ok", true)
			for _, name := range []string{"named", "denied", "reader"} {
				c := f.open(r, "", key(name))
				listed := c.list()
				equal(t, fmt.Sprint(name, slices.Contains(listed, "echo"), slices.Contains(listed, "info")), name+"true false")
				equal(t, try(c, "echo"), "ok")
				equal(t, try(c, "info"), try(c, "nothing")) // which looks just like a tool that does not exist
				equal(t, try(c, "info") != "ok", true)
			}
			equal(t, r.journal.Lines("run info"), nil)
			equal(t, try(f.open(r, "", key("all")), "info"), "ok")
			r.Log.Await(t, "principal=key:all server=s tool=info outcome=ok")
			r.Log.Await(t, "principal=key:reader server=s tool=echo outcome=ok")

			busy, hasty := f.open(r, "", key("busy")), f.open(r, "", key("hasty"))
			equal(t, try(hasty, "echo"), "ok")
			equal(t, try(busy, "echo"), "ok")
			cfg.Limits.CallsPerPrincipal = 1
			equal(t, r.Reload(*cfg), nil)
			must(must(r.tools.CallToolStream(r.as(key("busy")).ctx, request("hang", "", "")))(t).Recv())(t)
			equal(t, try(busy, "echo"), "TOO_MANY_CALLS")
			cfg.Limits.RequestsPerMinute = 1
			equal(t, r.Reload(*cfg), nil)
			harness.Until(t, "the rate is limited", func() bool { return try(hasty, "echo") == "RATE_LIMITED" })
		})
	}
}

func TestOnlyProbesAndStaticFilesAreOpen(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, withKeys)
	<-r.Ready()
	for path, want := range map[string]int{
		"/healthz": 200, "/readyz": 200, "/docs": 200,
		"/metrics": 401, "/openapi.json": 401, "/v1/openapi.json": 401, "/v1/servers": 401, "/mcp": 401, "/docs/../metrics": 401,
	} {
		if code, _ := r.Fetch(t, http.MethodGet, path, ""); code != want {
			t.Errorf("%s: got %d, want %d", path, code, want)
		}
	}
	stream := must(reflectionv1.NewServerReflectionClient(r.Dial(t)).ServerReflectionInfo(r.ctx))(t)
	_, err := stream.Recv()
	equal(t, status.Code(err), codes.Unauthenticated)
	r.as(aliceKey).say("echo", "")
	_, metrics := r.Fetch(t, http.MethodGet, "/metrics", "", "Authorization", "Bearer "+aliceKey)
	contains(t, metrics, `method="tools/call"`, `server="s"`)
}

func TestForeignOriginsAndHosts(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	for _, path := range []string{"/v1/servers/s/tools/echo:call", "/tools/s/echo", "/mcp"} {
		for _, header := range [][]string{{"Origin", "https://elsewhere.example"}, {"Host", "elsewhere.example"}} {
			code, _ := r.Fetch(t, http.MethodPost, path, "{}", header...)
			equal(t, code, http.StatusForbidden)
		}
	}
	equal(t, r.journal.Lines("run"), nil)
}

func TestCredentialsAreForwardedOnlyWhenNamed(t *testing.T) {
	t.Parallel()
	far := startOne(t, legacy, func(cfg *bridge.Config, s *config.Server) {
		withKeys(cfg, s)
		cfg.Rules = []config.Rule{{Principals: []string{"key:alice"}}, {Principals: []string{"key:bob"}, Tools: []string{"echo"}}}
	})
	for _, remote := range []config.Server{{URL: far.HTTP + "/mcp"}, {URL: far.HTTP + "/mcp", Protocol: legacy}, {URL: "grpc://" + far.GRPC}} {
		unnamed := start(t, harness.One(remote)).as(aliceKey)
		_, err := unnamed.tools.CallTool(unnamed.ctx, request("echo", "", ""))
		equal(t, err != nil, true)

		remote.ForwardHeaders = []string{"Authorization"}
		r := start(t, harness.One(remote))
		for range 2 {
			equal(t, len(r.as(aliceKey).toolNames("s", "")) > 1, true)
			equal(t, r.as(bobKey).toolNames("s", ""), []string{"echo"})
		}
		r.as(aliceKey).say("info", "")
		r.as(bobKey).fail("info", "", "TOOL_NOT_FOUND")
	}
}
