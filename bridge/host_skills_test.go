package bridge_test

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// hostKinds are the transports and eras that the extensions are tried on.
var hostKinds = [][2]string{{"http", modern}, {"http", legacy}, {"stdio", modern}, {"stdio", legacy}}

// withExtensions returns a config of a server of each era with the same skills and events, and one with neither.
func withExtensions() bridge.Config {
	cfg := harness.One(harness.Server(modern))
	cfg.Servers["new"] = harness.Server(modern, "-skills", "new", "-events", "push,poll,webhook", "-backlog", "2", "-page-size", "1")
	cfg.Servers["old one"] = harness.Server(legacy, "-skills", "old one", "-events", "push,poll", "-backlog", "3")
	return cfg
}

// all returns one member of each item on each page of a list.
func (h *host) all(method, list, member string) (values []string) {
	h.t.Helper()
	for params := "{}"; params != ""; {
		page := h.result(method, params)
		equal(h.t, at(page, "_meta", "mcpgrpc/missingServers"), nil)
		values = append(values, membersOf(at(page, list), member)...)
		if params = ""; at(page, "nextCursor") != nil {
			params = encode(object{"cursor": at(page, "nextCursor")})
		}
	}
	return values
}

func membersOf(array any, member string) (values []string) {
	items, _ := array.([]any)
	for _, item := range items {
		values = append(values, str(item, member))
	}
	return values
}

// refusal makes a request that must fail, and returns its error.
func (h *host) refusal(method, params string) any {
	h.t.Helper()
	response := h.request(h.ctx, method, decode(params).(object))
	if at(response, "error") == nil {
		h.t.Fatalf("%s %s: want an error, got %v", method, params, response)
	}
	return at(response, "error")
}

func uriParams(uri string) string { return encode(object{"uri": uri}) }

func TestMergedSkillsAreReadFromTheirOwnServers(t *testing.T) {
	t.Parallel()
	r := startReady(t, withExtensions())
	const ofNew, ofOld = "skill://via.mcp-grpc/new/", "skill://via.mcp-grpc/old%20one/"
	for _, kind := range hostKinds {
		h := r.connect(kind[0], kind[1], "", "")
		equal(t, h.all("skills/list", "skills", "uri"),
			[]string{ofNew + "refunds/SKILL.md", ofNew + "live/SKILL.md", ofOld + "refunds/SKILL.md", ofOld + "live/SKILL.md"})
		for root, label := range map[string]string{ofNew: "new", ofOld: "old one"} {
			skill := at(h.result("skills/get", uriParams(root+"refunds/SKILL.md")), "skill")
			relative := must(must(url.Parse(str(skill, "uri")))(t).Parse("references/policy.md"))(t)
			equal(t, membersOf(at(skill, "resources"), "uri"), []string{root + "refunds/SKILL.md", relative.String()})
			for _, file := range at(skill, "resources").([]any) {
				content := at(h.result("resources/read", uriParams(str(file, "uri"))), "contents", 0)
				equal(t, str(content, "uri"), str(file, "uri"))
				contains(t, str(content, "text"), label)
				equal(t, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(str(content, "text")))), str(file, "digest"))
			}
			children := at(h.result("resources/directory/read", uriParams(root+"refunds")), "resources")
			equal(t, membersOf(children, "uri"), []string{root + "refunds/SKILL.md", root + "refunds/references"})
			equal(t, str(h.result("skills/get", uriParams(root+"hidden/SKILL.md")), "skill", "uri"), root+"hidden/SKILL.md")
			equal(t, str(h.result("skills/get", uriParams(root+"live/SKILL.md")), "skill", "frontmatter", "metadata", "build"), "9007199254740993")
		}
		contains(t, str(h.refusal("skills/get", uriParams("skill://refunds/SKILL.md")), "message"), ofNew+"refunds/SKILL.md", ofOld+"refunds/SKILL.md")
		for _, root := range []string{ofNew, "skill://", "skill://via.mcp-grpc/s/", "skill://via.mcp-grpc/nobody/"} {
			equal(t, integer(h.refusal("skills/get", uriParams(root+"none/SKILL.md")), "code"), -32602)
		}
	}
	said := r.connect("http", modern, "", "").result("tools/call", `{"name":"new__echo","arguments":{"file":"`+ofNew+`refunds/SKILL.md"}}`)
	sameJSON(t, str(said, "content", 0, "text"), `{"file":"skill://refunds/SKILL.md"}`)
}

// A server's instructions name its skills by their own URIs.
func TestASkillThatOneServerHasNeedsNoMark(t *testing.T) {
	t.Parallel()
	cfg := withExtensions()
	delete(cfg.Servers, "old one")
	h := startReady(t, cfg).connect("http", modern, "", "")
	skill := at(h.result("skills/get", uriParams("skill://refunds/SKILL.md")), "skill")
	equal(t, membersOf(at(skill, "resources"), "uri"), []string{"skill://refunds/SKILL.md", "skill://refunds/references/policy.md"})
	contains(t, str(h.result("resources/read", uriParams("skill://refunds/references/policy.md")), "contents", 0, "text"), "new")
}

func TestADeniedResourceIsNoSkill(t *testing.T) {
	t.Parallel()
	inner := startReady(t, withExtensions())
	behindBridge := harness.One(config.Server{URL: inner.HTTP + "/mcp"})
	for name, cfg := range map[string]bridge.Config{"merged": withExtensions(), "behind a bridge": behindBridge} {
		t.Run(name, func(t *testing.T) {
			cfg.Rules = []config.Rule{{}, {Deny: true, Resources: []string{"skill://live/*", "skill://via.mcp-grpc/new/refunds/references/*"}}}
			h := startReady(t, cfg).connect("http", modern, "", "")
			const root = "skill://via.mcp-grpc/new/"
			equal(t, h.all("skills/list", "skills", "uri"), nil)
			equal(t, str(h.result("skills/get", uriParams(root+"hidden/SKILL.md")), "cacheScope"), "private")
			only := []string{root + "refunds/SKILL.md"}
			equal(t, membersOf(at(h.result("resources/directory/read", uriParams(root+"refunds")), "resources"), "uri"), only)

			for method, paths := range map[string][]string{
				"skills/get":               {"refunds/SKILL.md", "live/SKILL.md", "LIVE/SKILL.md", "%6cive/SKILL.md", "refunds/../live/SKILL.md"},
				"resources/read":           {"live/SKILL.md", "refunds/references/policy.md"},
				"resources/directory/read": {"live", "live/", "refunds/references"},
			} {
				for _, path := range paths {
					for _, uri := range []string{root + path, "skill://" + path, "skill://" + path + "#mcp-grpc-server=new"} {
						denied := encode(h.refusal(method, uriParams(uri)))
						// It reads as one that does not exist.
						missing := encode(h.refusal(method, uriParams(strings.Replace(uri, path, "none", 1))))
						equal(t, strings.ReplaceAll(denied, path, "none"), missing)
					}
				}
			}
		})
	}
}

func TestAGrantOfASkillsFilesCoversItsDirectories(t *testing.T) {
	t.Parallel()
	cfg := harness.One(harness.Server(modern, "-skills", "s"))
	cfg.Rules = []config.Rule{{Resources: []string{"skill://refunds/*"}}}
	h := start(t, cfg).connect("http", modern, "", "")
	equal(t, h.all("skills/list", "skills", "uri"), []string{"skill://refunds/SKILL.md"})
	children := at(h.result("resources/directory/read", uriParams("skill://refunds")), "resources")
	equal(t, membersOf(children, "uri"), []string{"skill://refunds/SKILL.md", "skill://refunds/references"})
	h.refusal("resources/directory/read", uriParams("skill://hidden"))
	h.refusal("skills/get", uriParams("skill://hidden/SKILL.md"))
}
