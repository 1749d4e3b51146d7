package policy

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxMisses bounds the pairs of a denial and a list whose misses are kept.
const maxMisses = 4096

type missKey struct {
	rule *rule
	kind kind
	// revision covers the server and its names.
	revision string
}

// miss is a pattern of a denial that nearly names something in one list, and matches nothing there.
type miss struct {
	pattern.Miss
	// elsewhere says that another server has what it names, so that it is no slip.
	elsewhere atomic.Bool
	warn      sync.Once
}

// nearlyDenied returns the tools, prompts or events that a misspelt denial was probably meant for.
func (g guard) nearlyDenied(ctx context.Context, req *core.Request, k kind) (withheld map[string]bool, _ error) {
	if !g.deniesSome(k) {
		return nil, nil
	}
	list, err := namesOf(ctx, g.next, req, k)
	switch {
	case core.IsRefusal(err), core.RPCCode(err) == mcp.CodeMethodNotFound: // it has nothing for this caller
		return nil, nil
	case err != nil:
		return nil, core.BeforeStart(err)
	}
	for _, r := range g.rules {
		if !r.denies(k) {
			continue
		}
		for _, m := range g.policy.missesOf(r, k, g.scope, list) {
			if g.policy.namesAnother(ctx, req, r, k, m) {
				continue
			}
			m.warn.Do(func() {
				rule := fmt.Sprint("rule ", slices.Index(g.policy.rules, r)+1)
				g.policy.log.Warn(m.Describe(rule, k.String())+withheldNote, "server", req.Server)
			})
			if withheld == nil {
				withheld = map[string]bool{}
			}
			for _, name := range m.Near {
				withheld[name] = true
			}
		}
	}
	return withheld, nil
}

// namesOf returns a list with the names of a server's tools, prompts or events.
func namesOf(ctx context.Context, h core.Handler, req *core.Request, k kind) (*core.List, error) {
	if k == tools {
		result, err := h.Handle(ctx, req.Lookup(mcp.ToolNames))
		return result.List, err
	}
	items, err := core.Items(ctx, h, req.Lookup(k.List()), maxLookupPages)
	revision := core.HashItem(req.Server, rawjson.Strings(core.Names(items)))
	return &core.List{Items: items, Revision: fmt.Sprint(revision)}, err
}

func (p *Policy) missesOf(r *rule, k kind, scope pattern.Scope, list *core.List) []*miss {
	key := missKey{r, k, list.Revision}
	misses, known := p.misses.Get(key)
	if known {
		return misses
	}
	for _, m := range r.names[k].Unmatched(withMethods(scope, list.Items), core.Names(list.Items)) {
		if m.Near != nil {
			misses = append(misses, &miss{Miss: m})
		}
	}
	p.misses.Add(key, misses)
	return misses
}

// namesAnother reports whether a pattern matches a tool on another of its rule's servers.
func (p *Policy) namesAnother(ctx context.Context, req *core.Request, r *rule, k kind, m *miss) bool {
	for _, other := range p.servers {
		if k != tools || m.elsewhere.Load() {
			break
		}
		if other.Name == req.Server || !r.covers(other.Name) {
			continue
		}
		lookup := req.Lookup(mcp.ToolNames)
		lookup.Server = other.Name
		items, _ := core.Items(ctx, other.Handler, lookup, 1) // with no list, the tool stays withheld
		scope := withMethods(p.scopes[other.Name], items)
		if slices.ContainsFunc(items, func(tool core.Item) bool { return m.Match(scope, tool.Name) }) {
			m.elsewhere.Store(true)
		}
	}
	return m.elsewhere.Load()
}
