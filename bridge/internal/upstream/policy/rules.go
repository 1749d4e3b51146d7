package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
)

// kind is what a pattern names.
type kind = mcp.Kind

const (
	tools, prompts, resources, events = mcp.Tool, mcp.Prompt, mcp.Resource, mcp.Event
	kinds                             = events + 1
)

// kindOf returns the kind of the patterns that apply to a method.
func kindOf(method *mcp.Method) kind {
	if method.About.HasURI() {
		return resources
	}
	return method.About
}

type rule struct {
	config.Rule
	// digest covers what it grants or denies.
	digest uint64
	// wholeServer says that the rule names no tools, prompts, resources or events.
	wholeServer bool
	// patterns are as written, but those of the URIs in a denial are folded.
	patterns [kinds][]string
	// names, servers and principals match as a grant or as a denial does.
	names               [kinds]pattern.Set
	servers, principals pattern.Set
}

var seed = maphash.MakeSeed()

func newRule(c config.Rule) *rule {
	named := map[kind][]string{tools: c.Tools, prompts: c.Prompts, resources: c.Resources, events: c.Events}
	r := &rule{Rule: c, wholeServer: len(c.Tools)+len(c.Prompts)+len(c.Resources)+len(c.Events) == 0}
	r.digest = maphash.String(seed, fmt.Sprintf("%t %t %q", c.Deny, c.ReadOnly, named))
	for k, patterns := range named {
		if r.wholeServer {
			patterns = []string{"*"}
		}
		if !c.Deny || k != resources {
			r.patterns[k], r.names[k] = patterns, patternsOf(c, patterns)
			continue
		}
		for _, uri := range patterns {
			folded, _ := foldURI(uri)
			for _, denied := range meantBy(unmarked(folded)) {
				r.patterns[k] = append(r.patterns[k], denied, plainPath(denied))
			}
		}
	}
	r.servers, r.principals = patternsOf(c, c.Servers), patternsOf(c, c.Principals)
	return r
}

func patternsOf(r config.Rule, texts []string) pattern.Set {
	if r.Deny {
		return pattern.New(texts...)
	}
	return pattern.Exact(texts...)
}

// denies reports whether r is a denial that names tools, prompts or events of a kind.
func (r *rule) denies(k kind) bool { return r.Deny && r.names[k] != nil }

func (r *rule) covers(server string) bool {
	return r.servers == nil || r.servers.Match(pattern.Scope{}, server)
}

func (r *rule) appliesTo(c *core.Caller, server string) bool {
	if !r.covers(server) || r.principals != nil && !r.principals.Match(pattern.Scope{}, cmp.Or(c.Principal, "anonymous")) {
		return false
	}
	for name, want := range r.Claims {
		if !holds(claim(c.Claims, name), want, name == "scope" || name == "scp") {
			return false
		}
	}
	return true
}

// claim returns the claim of that name, or else follows its dots, as in realm_access.roles.
func claim(claims map[string]any, name string) any {
	if value, ok := claims[name]; ok {
		return value
	}
	for i := range len(name) {
		if name[i] == '.' {
			if inner, ok := claims[name[:i]].(map[string]any); ok {
				return claim(inner, name[i+1:])
			}
		}
	}
	return nil
}

func holds(value any, want string, words bool) bool {
	switch value := value.(type) {
	case string:
		return value == want || words && slices.Contains(strings.Fields(value), want)
	case []any:
		return slices.ContainsFunc(value, func(element any) bool { return holds(element, want, false) })
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64) == want
	case bool, json.Number:
		return fmt.Sprint(value) == want
	}
	return false
}

// access is the rules that apply to one caller and one server.
type access struct {
	rules []*rule
	scope pattern.Scope
	// withheld are the names that a denial nearly has.
	withheld map[string]bool
}

func (a access) sees() (granted bool) {
	for _, r := range a.rules {
		if r.Deny && r.wholeServer {
			return false
		}
		granted = granted || !r.Deny
	}
	return granted
}

func (a access) deniesSome(k kind) bool {
	return slices.ContainsFunc(a.rules, func(r *rule) bool { return r.denies(k) })
}

// all reports whether everything of a kind is allowed.
func (a access) all(k kind) (granted bool) {
	for _, r := range a.rules {
		if r.Deny && len(r.patterns[k]) > 0 {
			return false
		}
		granted = granted || slices.Contains(r.patterns[k], "*") && (k != tools || !r.ReadOnly) && a.counts(r, k)
	}
	return granted
}

// counts reports whether a grant counts for a kind. A server's events may tell what any of its tools
// would, so a caller that may use only some tools needs a rule that names events.
func (a access) counts(r *rule, k kind) bool { return k != events || !r.wholeServer || a.all(tools) }

// unrestricted reports whether the caller may send a method that might do anything.
func (a access) unrestricted() bool {
	return a.all(tools) && a.all(prompts) && a.all(resources) &&
		!slices.ContainsFunc(a.rules, func(r *rule) bool { return r.Deny })
}

// verdict is what the rules say of the name of a tool, prompt or event. A later one allows more.
type verdict int

const (
	refused  verdict = iota
	ifSignIn         // nothing grants it, but whoever sees a server may sign in to it
	ifReadOnly
	ifListed // a pattern grants it
	allowed  // a rule grants it by name
)

// decide grants by the exact spelling and denies by any, since a server may read names loosely.
func (a access) decide(k kind, name string) (v verdict) {
	if name == "" || a.withheld[name] {
		return refused
	}
	if k == tools && name == mcp.SignInTool {
		v = ifSignIn
	}
	for _, r := range a.rules {
		switch {
		case r.Deny:
			if r.names[k].Match(a.scope, name) {
				return refused
			}
		case !a.counts(r, k), !r.names[k].Match(pattern.Scope{}, name): // only by the name that callers see
		case k == tools && r.ReadOnly:
			v = max(v, ifReadOnly)
		case slices.Contains(r.patterns[k], name) && !strings.Contains(name, "*"):
			v = allowed
		default:
			v = max(v, ifListed)
		}
	}
	if v == allowed && k == tools && a.mayDenyMethods() {
		return ifListed // only the list tells its method
	}
	return v
}

// shows reports whether the caller may use a listed item.
func (a access) shows(k kind, item core.Item) bool {
	if k == resources {
		return a.allowsURI(item.Name)
	}
	if k == tools && a.mayDenyMethods() {
		a.scope = withMethods(a.scope, []core.Item{item})
	}
	v := a.decide(k, item.Name)
	// A tool that does not state readOnlyHint is not read-only.
	return v >= ifListed || v != refused && item.SignIn || v == ifReadOnly && item.JSON.Get("annotations", "readOnlyHint").IsTrue()
}

func (a access) allowsURI(uri string) bool { return a.allows(uri, uri) }

// allowsDirectory also takes a grant of all that is in a directory for one of the directory.
func (a access) allowsDirectory(uri string) bool { return a.allowsURI(uri) || a.allows(uri, uri+"/") }

// allows reports whether no denial has uri by any spelling, and a grant has the one spelling.
func (a access) allows(uri, spelling string) (granted bool) {
	spellings, safe := spellingsOf(uri)
	if !safe {
		return false
	}
	for _, r := range a.rules {
		for _, pattern := range r.patterns[resources] {
			if !r.Deny {
				granted = granted || grantsURI(pattern, spelling)
			} else if slices.ContainsFunc(spellings, func(s string) bool { return glob.Match(pattern, s) }) {
				return false
			}
		}
	}
	return granted
}
