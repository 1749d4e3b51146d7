// Package policy applies the config's rules: what a caller is denied is neither
// listed nor callable, and looks like something that does not exist. It sits below
// the router, so each request names one server and uses that server's own names.
package policy

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/memo"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxLookupPages bounds how much of a list is read to find a prompt in it.
const maxLookupPages = 100

var private = rawjson.String("private")

// Policy is a set of rules. It is not changed once made.
type Policy struct {
	rules   []*rule
	scopes  map[string]pattern.Scope
	servers []core.Server
	misses  *lru.Cache[missKey, []*miss]
	shown   *memo.Cache[shownKey, core.List]
	log     *slog.Logger
}

// New returns the policy of a config, whose servers are given. With no rules, everything is allowed.
func New(cfg config.Config, servers []core.Server, log *slog.Logger) *Policy {
	p := &Policy{scopes: map[string]pattern.Scope{}, servers: servers, shown: memo.New[shownKey, core.List](maxShownBytes), log: log}
	p.misses, _ = lru.New[missKey, []*miss](maxMisses) // it fails only for a size below 1
	for name, server := range cfg.Servers {
		p.scopes[name] = pattern.ScopeOf(name, server)
	}
	for _, r := range cfg.Rules {
		p.rules = append(p.rules, newRule(r))
	}
	return p
}

// Sees reports whether c may know that server exists.
func (p *Policy) Sees(c *core.Caller, server string) bool {
	return len(p.rules) == 0 || c.Operator || p.access(c, server).sees()
}

// Administers reports whether c may list and cancel what others run on server. That takes a rule.
func (p *Policy) Administers(c *core.Caller, server string) (granted bool) {
	for _, r := range p.access(c, server).rules {
		if r.Deny && (r.Admin || r.wholeServer) {
			return false
		}
		granted = granted || r.Admin
	}
	return granted
}

// Digest is equal for callers to whom the same rules apply on a server, in this policy or another.
func (p *Policy) Digest(c *core.Caller, server string) uint64 {
	if c.Operator {
		return 0
	}
	return p.access(c, server).digest()
}

func (a access) digest() (sum uint64) {
	for _, r := range a.rules {
		sum += r.digest
	}
	return sum
}

func (p *Policy) access(c *core.Caller, server string) (a access) {
	a.scope = p.scopes[server]
	for _, r := range p.rules {
		if r.appliesTo(c, server) {
			a.rules = append(a.rules, r)
		}
	}
	return a
}

// Current holds the policy in force, which a reload replaces.
type Current struct{ atomic.Pointer[Policy] }

// Wrap returns next behind the rules.
func (c *Current) Wrap(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		p := c.Load()
		if len(p.rules) == 0 || req.Caller.Operator || req.Method == mcp.ToolNames {
			return next.Handle(ctx, req)
		}
		g := guard{p.access(req.Caller, req.Server), p, next}
		if !g.sees() {
			return core.Result{}, core.Errorf(core.ServerNotFound, "there is no server %q", req.Server)
		}
		result, err := g.handle(ctx, req)
		if err == nil && mcp.Of(req.Method).Is(mcp.Cacheable) && result.Type() == core.Complete {
			// Even a whole list is private: a shared cache would show it to those who get less.
			result.Body = result.Body.With("cacheScope", private)
		}
		return result, err
	})
}

// guard serves one request of a caller that sees the server.
type guard struct {
	access
	policy *Policy
	next   core.Handler
}

func (g guard) handle(ctx context.Context, req *core.Request) (core.Result, error) {
	method := mcp.Of(req.Method)
	k := kindOf(method)
	if k != events && g.unrestricted() {
		return g.next.Handle(ctx, req)
	}
	req = g.hideUpdates(req)
	var err error
	switch {
	case method.Is(mcp.Open), req.Method == mcp.NoteRootsChanged:
	case method.List != "":
		return g.list(ctx, req, k)
	case k == resources:
		return g.read(ctx, req, method)
	case req.Method == k.Get():
		return g.get(ctx, req, k)
	case method.Subject == "name":
		err = g.check(ctx, req, k, req.Name())
	case req.Method == mcp.CompleteArg:
		return g.complete(ctx, req)
	case req.Method == mcp.Listen:
		req = g.narrowListen(req)
	default: // it might do anything
		err = core.Errorf(core.Unsupported, "the server %q has no method %.200q", req.Server, req.Method)
	}
	if err != nil {
		return core.Result{}, err
	}
	return g.next.Handle(ctx, req)
}

func (g guard) list(ctx context.Context, req *core.Request, k kind) (core.Result, error) {
	result, err := g.next.Handle(ctx, req)
	if err != nil || g.all(k) {
		return result, err
	}
	if result.List == nil {
		return core.Result{}, core.Errorf(core.BadServerReply, "the server %q did not answer %s with a list", req.Server, req.Method)
	}
	if g.withheld, err = g.nearlyDenied(ctx, req, k); err != nil {
		return core.Result{}, err
	}
	list := *result.List
	list.Items, list.Revision = g.shownOf(k, result.List)
	if mcp.Of(req.Method).About == mcp.Skill {
		list.Items = slices.DeleteFunc(slices.Clone(list.Items), func(skill core.Item) bool { return !g.allowsFiles(skill.JSON) })
	}
	result.List = &list
	return result, nil
}

// get replaces the error for a missing tool or event, whose near matches might be denied ones.
func (g guard) get(ctx context.Context, req *core.Request, k kind) (core.Result, error) {
	if g.all(k) {
		return g.next.Handle(ctx, req)
	}
	var err error
	if g.withheld, err = g.nearlyDenied(ctx, req, k); err != nil {
		return core.Result{}, err
	}
	name := req.Name()
	if g.decide(k, name) != refused {
		result, err := g.next.Handle(ctx, req)
		if err == nil && g.finds(result, k, name) || err != nil && !core.Is(err, core.NotFoundReason(k)) {
			return result, err
		}
	}
	return core.Result{}, core.NotFound(k, req.Server, name)
}

// check admits a tool, prompt or event. One that only a pattern grants must be listed, so
// that no alias leads to a denied one, and a missing one gets a denied one's error.
func (g guard) check(ctx context.Context, req *core.Request, k kind, name string) error {
	if g.all(k) {
		return nil
	}
	var err error
	if g.withheld, err = g.nearlyDenied(ctx, req, k); err != nil {
		return err
	}
	switch g.decide(k, name) {
	case allowed:
		return nil
	case refused:
		return core.NotFound(k, req.Server, name)
	}
	lookup := req.Lookup(k.List())
	if k.Get() != "" {
		lookup = req.Lookup(k.Get(), rawjson.M("name", rawjson.String(name)))
	}
	items, err := core.Items(ctx, g.next, lookup, maxLookupPages)
	switch {
	case g.finds(core.Result{List: &core.List{Items: items}}, k, name):
		return nil
	case err == nil, core.Is(err, core.NotFoundReason(k)), core.Is(err, core.ReplyTooLarge) && k == prompts:
		return core.NotFound(k, req.Server, name)
	}
	return core.BeforeStart(err)
}

// finds reports whether result lists name, and everything of that name is allowed.
func (g guard) finds(result core.Result, k kind, name string) (found bool) {
	if result.List == nil {
		return false
	}
	for _, item := range result.List.Items {
		if item.Name == name {
			if found = g.shows(k, item); !found {
				break
			}
		}
	}
	return found
}
