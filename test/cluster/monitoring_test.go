//go:build linux

package cluster_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

type prometheus struct {
	harness.Endpoint
	t *testing.T
}

// startPrometheus runs the example's config, at a quicker pace and with the bridge's address.
func startPrometheus(t *testing.T, bridge harness.Endpoint) prometheus {
	dir, address := t.TempDir(), freeAddress()
	quick := strings.NewReplacer("15s", "200ms", "127.0.0.1:8080", strings.TrimPrefix(bridge.HTTP, "http://"))
	write(t, filepath.Join(dir, "prometheus.yaml"), quick.Replace(monitoringFile("prometheus.yaml")))
	write(t, filepath.Join(dir, "alerts.yaml"), regexp.MustCompile(`(?m)^ +for: .*\n`).ReplaceAllString(monitoringFile("alerts.yaml"), ""))
	write(t, filepath.Join(dir, "metrics-key"), apiKey+"\n")
	cmd := exec.Command("prometheus", "--config.file=prometheus.yaml", "--web.listen-address="+address)
	cmd.Dir = dir
	run(t, cmd).await(t, "Server is ready", 1)
	return prometheus{harness.Endpoint{HTTP: "http://" + address}, t}
}

func monitoringFile(name string) string {
	return string(must(os.ReadFile(deployFile("monitoring/" + name))))
}

func (p prometheus) get(path, query string, data any) {
	p.t.Helper()
	status, text := p.Fetch(p.t, "GET", "/api/v1/"+path+"?query="+url.QueryEscape(query), "")
	if status != 200 {
		p.t.Fatalf("%s: %s", query, text)
	}
	check(p.t, json.Unmarshal([]byte(text), &struct{ Data any }{data}))
}

func (p prometheus) finds(query string) bool {
	p.t.Helper()
	var data struct{ Result []any }
	p.get("query", query, &data)
	return len(data.Result) > 0
}

var (
	groupings = regexp.MustCompile(`\bby ?\(([^)]*)\)`)
	// A name in a query is a metric's, unless it is a function's or a unit in a range.
	names    = regexp.MustCompile(`\[\w+\]|([a-zA-Z_]\w*)(?:( *\()|\{([^}]*)\})?`)
	matchers = regexp.MustCompile(`(\w+)(=~|!~|!=|=)"([^"]*)"`)
)

// faults returns what a query names that no series has: a metric, a label or a label's value. A
// query that gives nothing may be right, as an alert's usually is, so each part is tried alone.
func (p prometheus) faults(query string) (faults []string) {
	p.finds(query)
	need := func(format string, args ...any) {
		if selector := fmt.Sprintf(format, args...); !p.finds(selector) {
			faults = append(faults, selector)
		}
	}
	for _, name := range names.FindAllStringSubmatch(groupings.ReplaceAllString(query, ""), -1) {
		metric := name[1]
		if metric == "" || name[2] != "" {
			continue
		}
		need("%s", metric)
		for _, grouping := range groupings.FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(grouping[1], ",") {
				need(`%s{%s!=""}`, metric, label)
			}
		}
		for _, matcher := range matchers.FindAllStringSubmatch(name[3], -1) {
			for value := range strings.SplitSeq(matcher[3], "|") {
				// Not every failure can be staged, but each has a name in the contract.
				if _, isReason := pb.ErrorReason_value["ERROR_REASON_"+strings.ToUpper(value)]; isReason && metric == "mcp_grpc_requests_total" {
					value = ".+"
				}
				need(`%s{%s%s%q}`, metric, matcher[1], strings.NewReplacer("!=", "=", "!~", "=~").Replace(matcher[2]), value)
			}
		}
	}
	return faults
}

// dashboardQueries returns the panels' queries, and the variables' as the same kind of query.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	filled := strings.NewReplacer("$job", "mcp-grpc", "$server", ".*", "$__rate_interval", "1m").Replace(monitoringFile("dashboard.json"))
	check(t, json.Unmarshal([]byte(filled), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(variable.Query, "count by ($2) ($1)"))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

func TestTheDashboardAndTheAlerts(t *testing.T) {
	server, file := harness.Server(harness.Modern), filepath.Join(t.TempDir(), "config.json")
	write(t, file, string(must(json.Marshal(object{"mcpServers": object{
		"good":   object{"command": server.Command, "args": server.Args, "timeout": "100ms"},
		"broken": object{"command": "false"},
	}}))))
	b := harness.Serve(t, []string{"MCP_GRPC_API_KEY=" + apiKey}, "--config", file)
	p := startPrometheus(t, b.Endpoint)
	firing := func(alert string) string { return fmt.Sprintf(`ALERTS{alertname=%q, alertstate="firing"}`, alert) }
	queries := dashboardQueries(t)
	if len(queries) < 10 {
		t.Fatalf("the dashboard has the queries %q", queries)
	}
	awaited := append([]string{firing("McpGrpcServerFailed"), firing("McpGrpcRequestsFailing"), firing("McpGrpcToolFailing")}, queries...)
	defer func() {
		if t.Failed() {
			t.Logf("these gave nothing: %q", awaited)
		}
	}()
	harness.Until(t, "each panel has data, and the alerts fire", func() bool {
		for _, tool := range []string{"echo", "hang", "invented"} {
			b.Fetch(t, "POST", "/v1/servers/good/tools/"+tool+":call", "{}", "Authorization", "Bearer "+apiKey)
		}
		awaited = slices.DeleteFunc(awaited, p.finds)
		return len(awaited) == 0
	})

	var loaded struct {
		Groups []struct {
			Rules []struct{ Name, Query, Health string }
		}
	}
	p.get("rules", "", &loaded)
	for _, rule := range loaded.Groups[0].Rules {
		if queries = append(queries, rule.Query); rule.Health != "ok" {
			t.Errorf("%s is %s", rule.Name, rule.Health)
		}
	}
	for _, query := range queries {
		if faults := p.faults(query); faults != nil {
			t.Errorf("no series is %q, in %s", faults, query)
		}
	}
	for _, wrong := range []string{
		`rate(mcp_grpc_tool_call_total[1m]) > 0`,
		`sum by (tools) (mcp_grpc_tool_calls_total)`,
		`mcp_grpc_server_state{status="failed"} == 1`,
		`1 < mcp_grpc_requests_total{outcome=~"server_died|server_dead"}`,
	} {
		if p.faults(wrong) == nil {
			t.Errorf("the check passes %s", wrong)
		}
	}

	if p.finds(firing("McpGrpcDown")) {
		t.Error("a bridge that runs is said to be down")
	}
	check(t, b.Cmd.Process.Kill())
	harness.Until(t, "the bridge is said to be down", func() bool { return p.finds(firing("McpGrpcDown")) })
}
