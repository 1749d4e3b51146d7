package bridge_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// watch returns a function that gives each next change.
func (r *rig) watch(server, revision string) func() *pb.WatchToolsResponse {
	req := &pb.WatchToolsRequest{Server: server}
	if revision != "" {
		req.Revision = &revision
	}
	stream := must(r.tools.WatchTools(r.ctx, req))(r.t)
	return func() *pb.WatchToolsResponse {
		r.t.Helper()
		return must(stream.Recv())(r.t)
	}
}

// summary spells a change as "+s/a -s/b ?missing".
func summary(change *pb.WatchToolsResponse) string {
	var parts []string
	for _, tool := range change.GetAdded() {
		parts = append(parts, "+"+tool.GetServer()+"/"+tool.GetName())
	}
	for _, tool := range change.GetChanged() {
		parts = append(parts, "~"+tool.GetServer()+"/"+tool.GetName())
	}
	for _, tool := range change.GetRemoved() {
		parts = append(parts, "-"+tool.GetServer()+"/"+tool.GetName())
	}
	for _, missing := range change.GetMissingServers() {
		parts = append(parts, "?"+missing.GetServer())
	}
	return strings.Join(parts, " ")
}

func (r *rig) listings() int { return integer(r.info(), "counts", "tools/list") }

func TestListChangedHasFourStates(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		for flag, want := range map[string]string{"true": `{"listChanged":true}`, "false": `{"listChanged":false}`, "unstated": `{}`, "null": `{}`, "none": `null`} {
			r := startOne(t, revision, nil, "-list-changed", flag)
			sameJSON(t, at(protoJSON(must(r.servers.Discover(r.ctx, &pb.DiscoverRequest{}))(t)), "capabilities", "tools"), want)
			_, body := r.Fetch(t, http.MethodGet, "/v1/servers/s", "")
			sameJSON(t, at(decode(body), "capabilities", "tools"), want)
			report := must(r.Check(r.ctx))(t)[0]
			equal(t, encode(report.ListChanged), encode(at(decode(want), "listChanged")))
			equal(t, report.State, "ready")
		}
	})
}

func TestAWatcherSeesAToolComeAndGo(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		for name, c := range map[string]struct {
			stated  string
			notices int
			poll    time.Duration
		}{
			"announced":              {"true", 1, time.Hour},
			"not stated, but sent":   {"unstated", 1, time.Hour},
			"not stated, and polled": {"unstated", 0, 20 * time.Millisecond},
			"its lifetime ends":      {"false", 0, 20 * time.Millisecond},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				r := startOne(t, revision, func(_ *bridge.Config, s *config.Server) { s.PollInterval = c.poll }, "-list-changed", c.stated, "-page-size", "7", "-ttl", "20")
				next := r.watch("s", "")
				snapshot := next()
				equal(t, snapshot.GetSnapshot(), true)
				equal(t, len(snapshot.GetAdded()), len(r.toolNames("s", "")))
				r.say("change", fmt.Sprintf(`{"name":"new","present":true,"notices":%d}`, c.notices))
				equal(t, summary(next()), "+s/new")
				r.say("change", fmt.Sprintf(`{"name":"new","notices":%d}`, c.notices))
				gone := next()
				equal(t, summary(gone), "-s/new")
				equal(t, gone.GetRevision(), snapshot.GetRevision())
			})
		}
	})
}

func TestAWatcherFollowsRestarts(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		for _, stated := range []string{"true", "false"} {
			r := startOne(t, revision, nil, "-list-changed", stated)
			r.say("change", `{"name":"mortal","present":true,"notices":1}`)
			next := r.watch("s", "")
			before := next()
			r.fail("die", "", "SERVER_DIED")
			after := next()
			for len(after.GetRemoved()) == 0 { // it may be missing for a moment
				after = next()
			}
			equal(t, summary(after), "-s/mortal")

			restarted := startOne(t, revision, nil, "-list-changed", stated)
			current := restarted.watch("s", after.GetRevision())()
			equal(t, fmt.Sprint(current.GetSnapshot(), summary(current)), "false")
			equal(t, restarted.watch("s", before.GetRevision())().GetSnapshot(), true)
		}
	})
}

func TestManyWatchersAndABurstCostOneReading(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	watchers := make([]func() *pb.WatchToolsResponse, 1000)
	revision := r.watch("s", "")().GetRevision()
	for i := range watchers {
		watchers[i] = r.watch("s", revision)
	}
	for _, next := range watchers {
		next()
	}
	before := r.listings()
	r.say("change", `{"name":"new","present":true,"notices":100}`)
	for _, next := range watchers {
		equal(t, summary(next()), "+s/new")
	}
	equal(t, r.listings()-before <= 10, true) // each pause in the burst splits it, and a busy machine makes several
	equal(t, integer(r.info(), "listens"), 1)
}

func TestListsHonourLifetimeAndScope(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		revision string
		flags    []string
		want     int
	}{
		"public":           {modern, []string{"-ttl", "600000"}, 1},
		"private":          {modern, []string{"-ttl", "600000", "-scope", "private"}, 2},
		"stale at once":    {modern, nil, 4},
		"legacy announced": {"2025-06-18", nil, 1},
		"legacy unstated":  {"2025-06-18", []string{"-list-changed", "unstated"}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			r := startOne(t, c.revision, func(cfg *bridge.Config, s *config.Server) {
				withKeys(cfg, s)
				cfg.Auth.AllowAnonymous = true // whose process is the one that lists
			}, c.flags...)
			for _, key := range []string{aliceKey, bobKey, aliceKey, bobKey} {
				r.as(key).toolNames("s", "")
			}
			equal(t, r.listings(), c.want)
			r = r.as(aliceKey)
			r.say("change", `{"name":"new","present":true,"notices":1}`)
			equal(t, slices.Contains(r.toolNames("s", ""), "new"), true)
		})
	}
}

func TestToolsCanBeLeftOut(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) {
		s.IncludeTools, s.ExcludeTools = []string{"d*", "echo"}, []string{"die"}
	})
	equal(t, r.toolNames("s", ""), []string{"echo", "deafen"})
	r.fail("die", "", "TOOL_NOT_FOUND")
	r.fail("info", "", "TOOL_NOT_FOUND")
	equal(t, r.journal.Lines("run"), nil)
}

func TestArgumentsAreCheckedWhereAsked(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string][2]int{"": {400, 200}, "all": {400, 400}, "none": {200, 200}} {
		r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.ValidateArguments = mode })
		typed, body := r.Fetch(t, http.MethodPost, "/tools/s/strict", `{"n":10}`)
		general, _ := r.Fetch(t, http.MethodPost, "/v1/servers/s/tools/strict:call", `{"arguments":{"n":10}}`)
		if equal(t, [2]int{typed, general}, want); typed == 400 {
			equal(t, str(decode(body), "details", 0, "violations", 0, "field"), "n")
		}
	}
}

func TestUnknownNamesGetNearMatches(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := start(t, bridge.Config{Servers: map[string]config.Server{"files": harness.Server(revision)}})
		for path, want := range map[string]string{
			"POST /v1/servers/file/tools/echo:call":                "SERVER_NOT_FOUND files",
			"POST /v1/servers/files/tools/ecko:call":               "TOOL_NOT_FOUND echo",
			"GET /v1/servers/-/tools/Chater":                       "TOOL_NOT_FOUND chatter",
			"POST /v1/servers/files/prompts/great:get":             "PROMPT_NOT_FOUND greet",
			"GET /v1/servers/files/resources:read?uri=test://none": "RESOURCE_NOT_FOUND ",
		} {
			method, path, _ := strings.Cut(path, " ")
			code, body := r.Fetch(t, method, path, "")
			equal(t, fmt.Sprint(code, " ", str(decode(body), "details", 0, "reason"), " ", str(decode(body), "details", 0, "suggestions", 0)), "404 ERROR_REASON_"+want)
		}
	})
}

func TestSubscriptionsSurviveARestart(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		far := startOne(t, revision, nil)
		for _, r := range []*rig{far, start(t, harness.One(config.Server{URL: "grpc://" + far.GRPC}))} {
			ctx, cancel := context.WithCancel(r.ctx)
			stream := must(pb.NewSubscriptionServiceClient(r.Dial(t)).Listen(ctx, &pb.ListenRequest{
				Server: "s", Notifications: &pb.SubscriptionFilter{ResourceSubscriptions: []string{"test://a"}},
			}))(t)
			next := func() *pb.Notification { return must(stream.Recv())(t).GetNotification() }
			equal(t, next().GetAcknowledged().GetNotifications().GetResourceSubscriptions(), []string{"test://a"})
			for range 2 {
				r.say("change", `{"notices":1}`)
				r.say("touch", `{"uri":"test://other"}`)
				r.say("touch", `{"uri":"test://a"}`)
				equal(t, next().GetResourceUpdated().GetUri(), "test://a")
				r.fail("die", "", "SERVER_DIED")
				equal(t, next().GetResourceUpdated().GetUri(), "test://a") // it may have changed meanwhile
			}
			cancel()
		}
	})
}
