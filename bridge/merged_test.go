package bridge_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// app is a server with an MCP App. All that it returns has its name.
func app(name string, tools ...string) script {
	return func(method string, params any) string {
		link := `{"type":"resource_link","name":"r","uri":"result://latest"}`
		switch uri := str(params, "uri"); method {
		case "tools/list":
			list := `{"name":"show","inputSchema":{},"_meta":{"ui":{"resourceUri":"ui://app/view.html"},"ui/resourceUri":"ui://app/view.html"}}`
			for _, tool := range tools {
				list += `,{"name":"` + tool + `","inputSchema":{}}`
			}
			return `"result":{"tools":[` + list + `]}`
		case "tools/call":
			return `"result":{"content":[{"type":"text","text":"` + name + ` ran ` + str(params, "name") + str(params, "arguments", "uri") + `"},` + link +
				`,{"type":"resource_link","name":"own","uri":"app://` + name + `"},{"type":"resource_link","name":"web","uri":"https://example.com/"}]}`
		case "prompts/get":
			return `"result":{"messages":[{"role":"user","content":` + link + `}]}`
		case "resources/list":
			return `"result":{"resources":[{"name":"` + name + `","uri":"app://info"},{"name":"own","uri":"app://` + name + `"}]}`
		case "resources/templates/list":
			return `"result":{"resourceTemplates":[{"name":"` + name + `","uriTemplate":"note://{id}"}]}`
		case "resources/read":
			if strings.HasPrefix(uri, "only://") && uri != "only://"+name {
				return `"error":{"code":0,"message":"Unknown resource: ` + uri + `"}`
			}
			return `"result":{"contents":[{"uri":"` + uri + `","text":"` + name + ` read ` + uri + `"}]}`
		}
		return ""
	}
}

func TestAResourceIsReadFromTheServerThatGaveItOut(t *testing.T) {
	t.Parallel()
	cfg := bridge.Config{Servers: map[string]config.Server{
		"a": scripted(t, legacy, app("a", "both")), "b": scripted(t, modern, app("b", "both", "refresh")), "absent": {Command: "no-such-program"},
	}}
	for _, revision := range []string{legacy, modern} {
		h, otherReplica := start(t, cfg).connect("http", revision, "", ""), start(t, cfg).connect("http", revision, "", "")
		read := func(uri string) string {
			t.Helper()
			content := at(otherReplica.result("resources/read", encode(object{"uri": uri})), "contents", 0)
			equal(t, str(content, "uri"), uri)
			return str(content, "text")
		}
		resources, templates, tools := h.result("resources/list", "{}"), h.result("resources/templates/list", "{}"), h.result("tools/list", "{}")
		for i, name := range []string{"a", "b"} {
			equal(t, read(str(resources, "resources", 2*i, "uri")), name+" read app://info")
			equal(t, str(resources, "resources", 2*i+1, "uri"), "app://"+name)
			equal(t, read(strings.Replace(str(templates, "resourceTemplates", i, "uriTemplate"), "{id}", "7", 1)), name+" read note://7")
			meta := at(tools, "tools", 2*i, "_meta")
			view := str(meta, "ui", "resourceUri")
			equal(t, []any{read(view), strings.HasPrefix(view, "ui://"), str(meta, "ui/resourceUri")}, []any{name + " read ui://app/view.html", true, view})

			content := at(h.result("tools/call", `{"name":"`+name+`__show"}`), "content")
			link := str(content, 1, "uri")
			equal(t, []string{read(link), str(content, 2, "uri"), str(content, 3, "uri")}, []string{name + " read result://latest", "app://" + name, "https://example.com/"})
			equal(t, read(str(h.result("prompts/get", `{"name":"`+name+`__p"}`), "messages", 0, "content", "uri")), name+" read result://latest")
			passedBack := h.result("tools/call", encode(object{"name": name + "__show", "arguments": object{"uri": link}}))
			equal(t, str(passedBack, "content", 0, "text"), name+" ran showresult://latest")
		}
		equal(t, read("only://b"), "b read only://b")
		equal(t, str(h.result("tools/call", `{"name":"refresh"}`), "content", 0, "text"), "b ran refresh")
		contains(t, str(h.request(h.ctx, "tools/call", object{"name": "both"}), "error", "message"), `"a__both"`, `"b__both"`)
	}
}

func TestASubscriptionFollowsTheServerOfItsURI(t *testing.T) {
	t.Parallel()
	r := startReady(t, bridge.Config{Servers: map[string]config.Server{"a": harness.Server(legacy), "b": harness.Server(legacy)}})
	h := r.connect("http", legacy, "", "")
	uri := str(h.result("resources/list", "{}"), "resources", 1, "uri")
	h.result("resources/subscribe", encode(object{"uri": uri}))
	equal(t, integer(decode(str(h.result("tools/call", `{"name":"a__info"}`), "content", 0, "text")), "counts", "resources/subscribe"), 0)
	h.result("tools/call", `{"name":"b__touch","arguments":{"uri":"test://`+legacy+`"}}`)
	equal(t, str(h.awaitNote("notifications/resources/updated"), "params", "uri"), uri)
}

func TestModelsAcceptEveryMergedName(t *testing.T) {
	t.Parallel()
	long, server := strings.Repeat("t", 52), strings.Repeat("s", 27)
	own := map[string][]string{server: {long + "1", long + "2"}, "a": {"b__c", "x.y", "x/y", "x_y", "né"}, "a__b": {"c"}, "v1.0": {"d"}}
	cfg := bridge.Config{Servers: map[string]config.Server{}}
	want := map[string]bool{}
	for name, tools := range own {
		cfg.Servers[name] = scripted(t, modern, app(name, tools...))
		for _, tool := range append(tools, "show") {
			want[name+" ran "+tool] = true
		}
	}
	h, otherReplica := start(t, cfg).connect("http", legacy, "", ""), start(t, cfg).connect("http", legacy, "", "")
	call := func(name string) string {
		return str(otherReplica.result("tools/call", encode(object{"name": name})), "content", 0, "text")
	}
	got := map[string]bool{}
	for _, tool := range at(h.result("tools/list", "{}"), "tools").([]any) {
		name := str(tool, "name")
		equal(t, fmt.Sprint(name, regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`).MatchString(name)), name+"true")
		got[call(name)] = true
	}
	equal(t, got, want)
	equal(t, []string{call(server + "__" + long + "1"), call("a__x.y"), call("a__x_y")}, []string{server + " ran " + long + "1", "a ran x.y", "a ran x_y"})
}
