package bridge_test

import (
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestToolMetricsNameOnlyListedTools(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		server := harness.Server(revision)
		server.State = config.StateShared
		b := harness.Start(t, harness.One(server))
		// Nobody lists the tools, so the scrape has to.
		harness.Until(t, "echo has a series", func() bool {
			b.Fetch(t, "POST", "/v1/servers/s/tools/echo:call", "{}")
			_, page := b.Fetch(t, "GET", "/metrics", "")
			return strings.Contains(page, `mcp_grpc_tool_calls_total{outcome="ok",server="s",tool="echo"} 1`)
		})
		b.Fetch(t, "POST", "/v1/servers/s/tools/invented:call", "{}")
		b.Fetch(t, "POST", "/v1/servers/invented/tools/echo:call", "{}")
		b.Fetch(t, "POST", "/tools/s/invented", "{}")
		_, page := b.Fetch(t, "GET", "/metrics", "")
		equal(t, strings.Contains(page, "invented"), false)
		contains(t, page, `mcp_grpc_tool_call_duration_seconds_count{server="s",tool="(other)"}`)
	})
}

func TestToolMetricsHideWhatRulesHide(t *testing.T) {
	server := harness.Server(harness.Modern)
	server.ToolOverrides = map[string]config.ToolOverride{"echo": {Name: "repeat"}}
	cfg := harness.One(server)
	cfg.Auth.APIKeys = map[string]string{"app": "the-key-of-the-app", "guest": "the-key-of-the-guest", "monitor": "the-key-of-the-monitor"}
	every := []string{"*"}
	cfg.Rules = []config.Rule{
		{Principals: []string{"key:guest"}, Tools: []string{"info"}},
		{Principals: []string{"key:monitor"}, Admin: true},
		{Principals: []string{"key:monitor"}, Deny: true, Tools: every, Prompts: every, Resources: every},
		{Principals: []string{"key:app"}},
	}
	b := harness.Start(t, cfg)
	for key, want := range map[string]int{"app": 200, "monitor": 404} {
		status, _ := b.Fetch(t, "POST", "/v1/servers/s/tools/repeat:call", "{}", "Authorization", "Bearer the-key-of-the-"+key)
		equal(t, status, want)
	}
	_, page := b.Fetch(t, "GET", "/metrics", "", "Authorization", "Bearer the-key-of-the-monitor")
	contains(t, page, `mcp_grpc_tool_calls_total{outcome="ok",server="s",tool="repeat"} 1`)
	_, page = b.Fetch(t, "GET", "/metrics", "", "Authorization", "Bearer the-key-of-the-guest")
	contains(t, page, "mcp_grpc_requests_total")
	equal(t, strings.Contains(page, "repeat"), false)
}
