package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const (
	noteEvent      = "notifications/events/event"
	subscriptionID = "io.modelcontextprotocol/subscriptionId"
	webhookSecret  = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
)

// stream opens a stream of events. It returns the stream's id, and a channel that gets its response.
func (h *host) stream(params string) (id string, response <-chan any) {
	h.t.Helper()
	ended := make(chan any, 1)
	h.workers.Go(func() { ended <- h.request(h.t.Context(), "events/stream", decode(params).(object)) })
	return str(h.awaitNote("notifications/events/active"), "params", "_meta", subscriptionID), ended
}

// withCallers gives each caller an API key, which is [keyOfCaller].
func withCallers(cfg bridge.Config, callers ...string) bridge.Config {
	cfg.Auth.APIKeys = map[string]string{}
	for _, name := range callers {
		cfg.Auth.APIKeys[name] = keyOfCaller(name)
	}
	return cfg
}

func keyOfCaller(name string) string { return "the-long-api-key-of-" + name }

func webhook(name, url, more string) string {
	return fmt.Sprintf(`{"name":%q,"delivery":{"mode":"webhook","url":%q,"secret":%q}%s}`, name, url, webhookSecret, more)
}

func TestMergedEventsReachTheirOwnServers(t *testing.T) {
	t.Parallel()
	for _, kind := range hostKinds {
		t.Run(kind[0]+" "+kind[1], func(t *testing.T) {
			t.Parallel()
			h := startReady(t, withExtensions()).connect(kind[0], kind[1], "", "")
			equal(t, h.all("events/list", "events", "name"), []string{"new__tick", "new__alarm.raised", "old_one__tick", "old_one__alarm.raised"})
			for server, backlog := range map[string]int{"new__": 2, "old_one__": 3} {
				name := server + "alarm.raised"
				polled := h.result("events/poll", `{"name":"`+name+`","cursor":"c0"}`)
				equal(t, len(at(polled, "events").([]any)), backlog)
				equal(t, str(polled, "events", 0, "name"), name)

				id, response := h.stream(encode(object{"name": name, "cursor": at(polled, "cursor")}))
				h.result("tools/call", `{"name":"`+server+`emit","arguments":{"count":1,"signal":"close"}}`)
				event := at(h.awaitNote(noteEvent), "params")
				equal(t, []string{str(event, "name"), str(event, "cursor")}, []string{name, fmt.Sprint("c", backlog+1)})
				end := <-response
				equal(t, []string{str(event, "_meta", subscriptionID), str(end, "id"), str(end, "result", "_meta", subscriptionID)}, []string{id, id, id})
			}
			subscribed := h.result("events/subscribe", webhook("new__tick", "https://hooks.example/a", `,"ttlMs":null`))
			sameJSON(t, at(subscribed, "x-params"), webhook("tick", "https://hooks.example/a", `,"ttlMs":null`))
			h.result("events/unsubscribe", webhook("new__tick", "https://hooks.example/a", ""))
			for _, name := range []string{"tick", "new__none"} {
				equal(t, integer(h.refusal("events/poll", `{"name":"`+name+`"}`), "code"), -32023)
			}
		})
	}
}

func TestAStreamOfEventsOutlastsTheCallTimeout(t *testing.T) {
	t.Parallel()
	server := harness.Server(modern, "-events", "push")
	server.Timeout, server.Concurrency = 500*time.Millisecond, 1
	cfg := harness.One(server)
	cfg.CallHooks, cfg.Limits.MaxStreams = startHook(t), 1
	r := start(t, cfg)
	<-r.Ready()
	h := r.connect("http", modern, "", "")
	h.stream(`{"name":"tick","heartbeatMs":700}`)
	h.awaitNote("notifications/events/heartbeat")
	r.patient().say("emit", `{"count":1}`)
	h.awaitNote(noteEvent)
	contains(t, str(h.refusal("events/stream", `{"name":"tick"}`), "message"), "limits.maxStreams")
}

func TestAHostGetsABurstWholeAndResumesOnAnotherReplica(t *testing.T) {
	t.Parallel()
	const burst = 10_000
	cfg := harness.One(harness.Server(modern, "-events", "push", "-backlog", fmt.Sprint(burst)))
	cfg.Servers["other"] = harness.Server(modern)
	cursor := "c0"
	for _, span := range [][2]int{{1, burst - 5}, {burst - 4, burst}} {
		h := start(t, cfg).connect("http", modern, "", "")
		h.stream(`{"name":"s__tick","cursor":"` + cursor + `"}`)
		for n := span[0]; n <= span[1]; n++ {
			event := at(h.awaitNote(noteEvent), "params")
			equal(t, integer(event, "data", "n"), n)
			cursor = str(event, "cursor")
		}
	}
}

// A heartbeat would otherwise move the host's cursor past an event that it never got.
func TestAHookThatFailsEndsAStreamOfEvents(t *testing.T) {
	t.Parallel()
	cfg := harness.One(harness.Server(modern, "-events", "push", "-backlog", "1"))
	cfg.CallHooks = startHook(t)
	h := start(t, cfg).connect("http", modern, "", "")
	_, response := h.stream(`{"name":"tick","cursor":"c0","heartbeatMs":1,"arguments":{"exact":"crash"}}`)
	equal(t, str(<-response, "error", "data", "reason"), "HOOK_FAILED")
	equal(t, len(h.notes), 0)
}

func TestEventsNeedARule(t *testing.T) {
	t.Parallel()
	cfg := withCallers(withExtensions(), "all", "some", "reader", "less", "named", "denied")
	only := func(name string, rule config.Rule) {
		rule.Principals, rule.Servers = []string{"key:" + name}, []string{"new"}
		cfg.Rules = append(cfg.Rules, rule)
	}
	only("all", config.Rule{})
	only("some", config.Rule{Tools: []string{"echo"}})
	only("reader", config.Rule{ReadOnly: true})
	only("less", config.Rule{})
	only("less", config.Rule{Deny: true, Tools: []string{"echo"}})
	only("named", config.Rule{Events: []string{"alarm.*"}})
	only("denied", config.Rule{})
	only("denied", config.Rule{Deny: true, Events: []string{"tick"}})
	r := startReady(t, cfg)
	for caller, want := range map[string][]string{
		"all": {"new__tick", "new__alarm.raised"}, "some": nil, "reader": nil, "less": nil,
		"named": {"new__alarm.raised"}, "denied": {"new__alarm.raised"},
	} {
		h := r.connect("http", modern, "", keyOfCaller(caller))
		equal(t, h.all("events/list", "events", "name"), want)
		for _, name := range want {
			h.result("events/poll", `{"name":"`+name+`"}`)
		}
		for _, method := range []string{"events/poll", "events/stream", "events/subscribe", "events/unsubscribe"} {
			for _, name := range []string{"new__tick", "new__TICK", "old_one__tick"} {
				if caller != "all" {
					if e := h.refusal(method, webhook(name, "https://hooks.example", "")); integer(e, "code") != -32023 {
						t.Errorf("%s of %s by %s: got %v", method, name, caller, e)
					}
				}
			}
		}
	}
	equal(t, r.connect("http", modern, "", keyOfCaller("named")).all("tools/list", "tools", "name"), nil)
	contains(t, r.Log.String(), "events/poll", "principal=key:some server=new name=tick")
}

func TestAReloadThatDeniesAnEventEndsItsStreams(t *testing.T) {
	t.Parallel()
	cfg := harness.One(harness.Server(modern, "-events", "push"))
	r := start(t, cfg)
	denied, kept := r.connect("http", modern, "", ""), r.connect("http", modern, "", "")
	_, response := denied.stream(`{"name":"tick"}`)
	kept.stream(`{"name":"alarm.raised"}`)
	service := r.streamEvents(&pb.StreamEventsRequest{Name: "tick"})
	service.expect("active@c0")
	cfg.Rules = []config.Rule{{}, {Deny: true, Events: []string{"tick"}}}
	equal(t, r.Reload(cfg), nil)
	r.say("emit", `{"count":1}`)
	kept.awaitNote(noteEvent)
	<-response
	last := <-denied.notes
	equal(t, str(last, "method"), "notifications/events/terminated")
	equal(t, integer(last, "params", "error", "code"), -32024)
	equal(t, len(denied.notes), 0)
	equal(t, reasonOf(service.expect("terminated@c0 error@c0").GetError()), "PERMISSION_DENIED")
}

func TestCallersOfOneProcessKeepTheirEventsApart(t *testing.T) {
	t.Parallel()
	server := harness.Server(modern, "-events", "push,webhook")
	server.State = config.StateShared
	r := start(t, withCallers(harness.One(server), "ada", "bob"))
	ada, bob := r.connect("http", modern, "", keyOfCaller("ada")), r.connect("http", modern, "", keyOfCaller("bob"))
	_, adasEnd := ada.stream(`{"name":"tick"}`)
	_, bobsEnd := bob.stream(`{"name":"alarm.raised"}`)
	ada.result("tools/call", `{"name":"emit","arguments":{"count":1,"signal":"close"}}`)
	<-adasEnd
	<-bobsEnd
	equal(t, []string{str(<-ada.notes, "params", "name"), str(<-bob.notes, "params", "name")}, []string{"tick", "alarm.raised"})
	equal(t, len(ada.notes)+len(bob.notes), 0)

	const url = "https://hooks.example/ada"
	sent := at(ada.result("events/subscribe", webhook("tick", url, `,"ttlMs":null`)), "x-params")
	equal(t, integer(sent, "ttlMs"), 86_400_000)
	marked := str(sent, "delivery", "url")
	contains(t, marked, url+"#")
	for _, guess := range []string{url, marked} {
		equal(t, str(bob.refusal("events/unsubscribe", webhook("tick", guess, "")), "data", "kind"), "subscription")
		equal(t, at(bob.result("events/subscribe", webhook("tick", guess, "")), "deliveryStatus"), nil)
	}
	equal(t, at(ada.result("events/subscribe", webhook("tick", url, "")), "deliveryStatus", "active"), true)
	ada.result("events/unsubscribe", webhook("tick", url, ""))
	contains(t, str(ada.refusal("events/subscribe", `{"name":"tick"}`), "message"), "delivery.url")
}

func TestAnInterceptorSeesEachEvent(t *testing.T) {
	t.Parallel()
	blank := func(text []byte) []byte { return []byte(strings.ReplaceAll(string(text), "xxxx", "****")) }
	r := start(t, harness.One(harness.Server(modern, "-events", "push,poll", "-backlog", "1")), bridge.WithInterceptor(func(next bridge.CallFunc) bridge.CallFunc {
		return func(ctx context.Context, call *bridge.Call) (json.RawMessage, error) {
			call.Filter = func(_ context.Context, _ string, content []byte) ([]byte, error) { return blank(content), nil }
			result, err := next(ctx, call)
			return blank(result), err
		}
	}))
	h := r.connect("http", modern, "", "")
	const params = `{"name":"tick","cursor":"c0","arguments":{"bytes":4}}`
	equal(t, str(h.result("events/poll", params), "events", 0, "data", "padding"), "****")
	h.stream(params)
	equal(t, str(h.awaitNote(noteEvent), "params", "data", "padding"), "****")
}

// serverOnHTTP is a modern server with some capabilities. Reply returns the member of a response that holds its outcome.
func serverOnHTTP(t *testing.T, capabilities string, reply func(w http.ResponseWriter, request any) string) config.Server {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request any
		_ = json.NewDecoder(r.Body).Decode(&request) // what is no request gets "method not found"
		outcome := `"result":{"supportedVersions":["` + modern + `"],"capabilities":` + capabilities + `}`
		w.Header().Set("Content-Type", "application/json")
		if str(request, "method") != "server/discover" {
			outcome = reply(w, request)
		}
		if outcome == "" {
			outcome = `"error":{"code":-32601,"message":"Method not found"}`
		}
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, encode(at(request, "id")), outcome)
	}))
	t.Cleanup(s.Close)
	return config.Server{URL: s.URL}
}

func TestAWebhooksSecretStaysOutOfTheLog(t *testing.T) {
	t.Parallel()
	cfg := harness.One(serverOnHTTP(t, `{"events":{}}`, func(_ http.ResponseWriter, request any) string {
		return `"error":{"code":-32602,"message":` + encode("refused "+encode(at(request, "params"))) + `}`
	}))
	cfg.Log.Level, cfg.Log.Audit, cfg.Log.Frames = "debug", "arguments", "s"
	r := start(t, cfg)
	refusal := encode(r.connect("http", modern, "", "").refusal("events/subscribe", webhook("tick", "https://hooks.example", "")))
	contains(t, r.Log.String(), "events/subscribe", "name=tick", "refused", "frame sent")
	equal(t, strings.Contains(r.Log.String()+refusal, strings.TrimPrefix(webhookSecret, "whsec_")), false)
}

func TestTheMergedEndpointDeclaresWhatItCanRoute(t *testing.T) {
	t.Parallel()
	const skills, events = "io.modelcontextprotocol/skills", "io.modelcontextprotocol/events"
	cfg := withExtensions()
	cfg.Servers["draft"] = serverOnHTTP(t, `{"events":{},"extensions":{"com.example/x":{},"`+skills+`":{},"io.modelcontextprotocol/ui":{}}}`,
		func(_ http.ResponseWriter, request any) string {
			return map[string]string{"events/list": `"result":{"events":[{"name":"e"}]}`}[str(request, "method")]
		})
	cfg.Servers["odd"] = serverOnHTTP(t, `{}`, func(http.ResponseWriter, any) string { return `"error":{"code":-32602,"message":"Invalid request"}` })
	r := startReady(t, cfg)
	h := r.connect("http", modern, "", "")
	capabilities := at(h.result("server/discover", "{}"), "capabilities")
	sameJSON(t, at(capabilities, "events"), `{"listChanged":true}`)
	delete(at(capabilities, "extensions").(object), "io.modelcontextprotocol/tasks")
	sameJSON(t, at(capabilities, "extensions"), `{"io.modelcontextprotocol/ui":{},"`+skills+`":{},"`+events+`":{"listChanged":true}}`)
	equal(t, h.all("events/list", "events", "name")[0], "draft__e")

	h.workers.Go(func() {
		h.request(t.Context(), "subscriptions/listen", object{"notifications": object{"eventsListChanged": true}})
	})
	sameJSON(t, at(h.awaitNote("notifications/subscriptions/acknowledged"), "params", "notifications"), `{"eventsListChanged":true}`)
	delete(cfg.Servers, "draft")
	equal(t, r.Reload(cfg), nil)
	h.awaitNote("notifications/events/list_changed")
}
