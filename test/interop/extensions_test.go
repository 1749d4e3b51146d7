package interop_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const extensionsServer = "peers/extensions_server.mjs"

// line returns the next line that a script prints, or "" at its end.
func (s script) line() string {
	s.lines.Scan()
	return s.lines.Text()
}

// TestSkillsAndEventsThroughTwoBridges runs: the SDK's client → /mcp of bridge A → bridge B → two of the SDK's servers,
// which have the same skill and the same event. Either bridge may be the one that merges them.
func TestSkillsAndEventsThroughTwoBridges(t *testing.T) {
	const key = "the-api-key-of-the-host"
	for name, hop := range map[string]func(b *harness.Bridge) map[string]config.Server{
		"A merges over gRPC": func(b *harness.Bridge) map[string]config.Server {
			return map[string]config.Server{"local": {URL: "grpc://" + b.GRPC + "/local"}, "remote": {URL: "grpc://" + b.GRPC + "/remote"}}
		},
		"B merges over HTTP": func(b *harness.Bridge) map[string]config.Server {
			return map[string]config.Server{"b": {URL: b.HTTP + "/mcp"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := startScript(t, "peers/extensions_host.mjs", key)
			local := []string{filepath.Join(harness.Root(), "test", extensionsServer), "local", "stdio"}
			cfg := harness.One(config.Server{})
			cfg.Servers = map[string]config.Server{
				"local":  {Command: "node", Args: local, State: config.StateShared},
				"remote": {URL: startScript(t, extensionsServer, "remote", "http", host.line()).line()},
			}
			b := harness.StartReady(t, cfg)
			cfg.Servers, cfg.Auth.APIKeys = hop(b), map[string]string{"host": key}
			must(fmt.Fprintln(host.input, harness.StartReady(t, cfg).HTTP+"/mcp"))(t)
			defer time.AfterFunc(harness.Patience, func() { _ = host.input.Close() }).Stop() // which ends a host that waits in vain
			const want = `modern skill://via.mcp-grpc/local/refunds/SKILL.md true 3 The policy of local.
modern skill://via.mcp-grpc/remote/refunds/SKILL.md true 3 The policy of remote.
local__incident.created poll local__incident.created local 1,2,3
local__incident.created push local__incident.created local 4,5,6
remote__incident.created poll remote__incident.created remote 1,2,3
remote__incident.created push remote__incident.created remote 4,5,6
remote__incident.created webhook incident.created remote 7,8,9
legacy skill://via.mcp-grpc/local/refunds/SKILL.md true 3 The policy of local.
legacy skill://via.mcp-grpc/remote/refunds/SKILL.md true 3 The policy of remote.
`
			for line := range strings.Lines(want) {
				if got := host.line() + "\n"; got != line {
					t.Fatalf("got  %swant %s", got, line)
				}
			}
		})
	}
}

// knownTaskFailures may only shrink: a scenario that passes fails the test.
var knownTaskFailures = map[string]string{
	"tasks-required-task-error":  "for a caller that declares no tasks, the bridge follows the task itself and returns its result",
	"tasks-status-notifications": "the suite skips its only check, for every server",
}

// TestExtensionConformance runs: suite → /mcp of bridge A → gRPC → bridge B → the TypeScript SDK's server. The skills
// scenarios also run with a second server on A. The tasks scenarios cannot, since they call tools by their own names.
func TestExtensionConformance(t *testing.T) {
	b := harness.StartReady(t, harness.One(config.Server{URL: startScript(t, extensionsServer, "s", "http").line()}))
	check := func(t *testing.T, cfg bridge.Config, want int, runs ...[]string) {
		t.Parallel()
		url, out := harness.StartReady(t, cfg).HTTP+"/mcp", t.TempDir()
		for _, which := range runs {
			_, _ = try(t, peer("conformance"), append([]string{"server", "--url", url, "-o", out}, which...)...) // it is judged below
		}
		ran := 0
		for scenario, faults := range faultsIn(t, out) {
			if !strings.HasPrefix(scenario, "tasks-") && !strings.Contains(scenario, "-skills-") {
				continue
			}
			ran++
			if known := knownTaskFailures[scenario] != ""; known && faults == "" {
				t.Errorf("%s passes: take it off the known failures", scenario)
			} else if !known && faults != "" {
				t.Errorf("%s: %s", scenario, faults)
			}
		}
		if ran != want {
			t.Errorf("%d scenarios ran, not %d", ran, want)
		}
	}
	hop := config.Server{URL: "grpc://" + b.GRPC}
	t.Run("one server", func(t *testing.T) { check(t, harness.One(hop), 13, []string{"--suite", "pending"}) })
	t.Run("merged", func(t *testing.T) {
		cfg := harness.One(hop)
		cfg.Servers["demo"] = harness.Demo()
		skills := func(name string) []string { return []string{"--scenario", "sep-2640-skills-" + name} }
		check(t, cfg, 3, skills("enumeration"), skills("manifest"), skills("directory"))
	})
}
