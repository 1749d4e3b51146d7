package policy

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func accessOf(rules ...config.Rule) access { return policyOf(rules).access(&core.Caller{}, "s") }

func TestURISpellings(t *testing.T) {
	denying := accessOf(config.Rule{}, config.Rule{Deny: true, Resources: []string{"file:///secret/*", "*.env", "https://host/Caf%C3%A9", "*:token"}})
	granting := accessOf(config.Rule{Resources: []string{"file:///docs/*.md"}})
	folders := accessOf(config.Rule{}, config.Rule{Deny: true, Resources: []string{"skill://payroll", "file:///secret/", "Hiring", "note://a"}})
	for _, c := range []struct {
		access
		want bool
		uris []string
	}{
		{denying, true, []string{"file:///docs/a", "file:///secrets/a", "file:///docs/100%", "file:///docs/a..b", "file:///a.env.md", "https://host/cafe"}},
		{denying, false, []string{
			"", "file:///secret/a", "file:///secret", "FILE:///Secret/a", "file:///%73ecret/a", "file:///%2573ecret%2fa%", "file:///docs/../secret/a",
			"file:///docs/%2e%2E/secret/a", `file:///docs\..\secret\a`, "file:///./secret/a", "file:////secret//a", "file:/secret/a", "file:secret/a",
			"file://localhost/secret/a", " file:///secret/a", "file:///sec\tret/a", "file:///secret./a", "file:///a.env%00.md", "file:///a.env?x",
			"file:///a%3F.env#x", "file:///a.env/", "file:///%c0%ae%c0%ae/a", "https://u@HOST.:443/cafe\u0301", "urn:a:TOKEN",
		}},
		{folders, true, []string{"skill://payroll-faq/SKILL.md", "file:///secrets/a", "skill://rehiring/SKILL.md", "note://a/b"}},
		{folders, false, []string{"skill://payroll/SKILL.md", "skill://via.mcp-grpc/s/payroll/a/b", "file:/secret//a", "skill://hiring/SKILL.md", "file:///a/hiring"}},
		{granting, true, []string{"file:///docs/a.md", "file:///docs/a%20b.md"}},
		{granting, false, []string{"file:///docs/x/a.md", "file:///docs/x%2Fa.md", "file:///docs/../a.md", "file:///docs/%252e%252e/a.md", "file:///DOCS/a.md", "file:///docs/key#.md", "file:///docs/key?.md"}},
	} {
		for _, uri := range c.uris {
			if got := c.allowsURI(uri); got != c.want {
				t.Errorf("%q: allowed is %v", uri, got)
			}
		}
	}
}

func TestAURIWithAServersNameInARuleIsWarnedOf(t *testing.T) {
	for deny, want := range map[bool]string{true: "is denied on each of the rule's servers", false: "grants nothing"} {
		_, warnings := FailClosed(config.Config{
			Servers: map[string]config.Server{"a": {}},
			Rules:   []config.Rule{{}, {Deny: deny, Resources: []string{"skill://via.mcp-grpc/a/payroll/*", "skill://via.mcp-grpc/far/payroll/*"}}},
		})
		if len(warnings) != 1 || !strings.Contains(warnings[0], want) || !strings.Contains(warnings[0], `write "skill://payroll/*", with servers: [a]`) {
			t.Errorf("got %q", warnings)
		}
	}
}

// FuzzURI compares the rules with how an ordinary file server reads a URI.
func FuzzURI(f *testing.F) {
	for _, seed := range []string{"a", "../secret/a", "%2e%2e/x", "./private//a", "private/a?b#c", "a%3f/%", "%70rivate/a"} {
		f.Add(seed)
	}
	a := accessOf(config.Rule{Resources: []string{"file:///docs/*"}}, config.Rule{Deny: true, Resources: []string{"file:///docs/private/*"}})
	f.Fuzz(func(t *testing.T, rest string) {
		uri := "file:///docs/" + rest
		if u, err := url.Parse(uri); a.allowsURI(uri) && err == nil {
			if name := path.Clean(u.Path) + "/"; !strings.HasPrefix(name, "/docs/") || strings.HasPrefix(name, "/docs/private/") {
				t.Errorf("%q is allowed, and leads to %s", uri, name)
			}
		}
	})
}
