package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

const withheldNote = " What it nearly names is withheld"

// FailClosed returns a config in which a misspelt server or API key lets nothing through: a denial
// covers what it nearly names, and a server that a hook nearly names fails. The config must still
// have its disabled servers. The warnings are about each pattern that matches nothing.
func FailClosed(cfg config.Config) (_ config.Config, warnings []string) {
	cfg.Rules, cfg.Servers = slices.Clone(cfg.Rules), maps.Clone(cfg.Servers)
	servers := slices.Sorted(maps.Keys(cfg.Servers))
	var keys []string
	for _, name := range slices.Sorted(maps.Keys(cfg.Auth.APIKeys)) {
		keys = append(keys, "key:"+name)
	}
	for i, r := range cfg.Rules {
		widen := func(patterns []string, kind string, misses []pattern.Miss) []string {
			for _, miss := range misses {
				text := miss.Describe(fmt.Sprint("rule ", i+1), kind)
				if r.Deny && miss.Near != nil {
					patterns, text = slices.Concat(patterns, miss.Near), text+withheldNote
				}
				warnings = append(warnings, text)
			}
			return patterns
		}
		for _, uri := range r.Resources {
			if own, server := mcp.UnmarkPath(uri); slices.Contains(servers, server) {
				effect := map[bool]string{true: "is denied on each of the rule's servers", false: "grants nothing of that server"}[r.Deny]
				warnings = append(warnings, fmt.Sprintf("rule %d: %q has a server's name in it, and %s; write %q, with servers: [%s]", i+1, uri, effect, own, server))
			}
		}
		named := slices.DeleteFunc(slices.Clone(r.Principals), func(p string) bool { return !strings.HasPrefix(p, "key:") })
		cfg.Rules[i].Servers = widen(r.Servers, "server", unmatched(patternsOf(r, r.Servers), servers))
		cfg.Rules[i].Principals = widen(r.Principals, "API key", unmatched(patternsOf(r, named), keys))
	}
	for text, miss := range hookMisses(cfg) {
		warnings = append(warnings, text)
		for _, name := range miss.Near {
			server := cfg.Servers[name]
			server.Problem = text
			cfg.Servers[name] = server
		}
	}
	if len(cfg.Rules) > 0 && !slices.ContainsFunc(cfg.Rules, func(r config.Rule) bool { return !r.Deny }) {
		warnings = append(warnings, `every rule is a denial, so nothing is allowed; add a rule such as {principals: ["*"]}`)
	}
	return cfg, warnings
}

func unmatched(patterns pattern.Set, names []string) []pattern.Miss {
	return patterns.Unmatched(pattern.Scope{}, names)
}

// hookMisses returns each pattern of a hook that matches no server, under the words for it.
func hookMisses(cfg config.Config) map[string]pattern.Miss {
	misses := map[string]pattern.Miss{}
	for i, hook := range cfg.CallHooks {
		for _, miss := range unmatched(pattern.New(hook.Servers...), slices.Sorted(maps.Keys(cfg.Servers))) {
			if !miss.IsPrecaution() {
				misses[miss.Describe(fmt.Sprint("hook ", i+1), "server")] = miss
			}
		}
	}
	return misses
}

// UnmatchedHooks returns a warning for each hook's pattern that matches no server, and is no precaution.
func UnmatchedHooks(cfg config.Config) []string { return slices.Sorted(maps.Keys(hookMisses(cfg))) }

// UnmatchedTools returns a warning for each rule's pattern that matches no tool of the rule's servers.
func UnmatchedTools(ctx context.Context, cfg config.Config, h core.Handler, operator *core.Caller) (warnings []string) {
	for i, c := range cfg.Rules {
		left, all, hasService := patternsOf(c, c.Tools), []string(nil), false
		for name, server := range cfg.Servers {
			if len(left) == 0 || !newRule(c).covers(name) {
				continue
			}
			req := &core.Request{Caller: operator, Server: name}
			tools, _ := core.Items(ctx, h, req.Lookup(mcp.ToolNames), 1) // a server that fails is reported by itself
			names, scope := core.Names(tools), withMethods(pattern.ScopeOf(name, server), tools)
			hasService = hasService || scope.Service
			if !c.Deny {
				scope = pattern.Scope{}
			}
			all = append(all, names...)
			left = slices.DeleteFunc(left, func(p pattern.Pattern) bool { return pattern.Set{p}.Unmatched(scope, names) == nil })
		}
		slices.Sort(all)
		for _, miss := range left.Unmatched(pattern.Scope{}, slices.Compact(all)) {
			if !c.Deny || !miss.IsPrecaution() || hasService && miss.MayNameMethods() {
				warnings = append(warnings, miss.Describe(fmt.Sprint("rule ", i+1), "tool"))
			}
		}
	}
	return warnings
}
