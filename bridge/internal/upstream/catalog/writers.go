package catalog

import (
	"context"
	"maps"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// WritesLocally reports whether a call's tool states that it changes something, and nothing outside its
// own world. It goes by the latest list that had the tool, whoever that was read for.
func (c *Catalog) WritesLocally(ctx context.Context, call *core.Request) bool {
	if known := c.writers.Load(); known != nil {
		if writes, listed := (*known)[call.Params.Get("name").SharedText()]; listed {
			return writes
		}
	}
	t, _, _ := c.tool(ctx, call.Lookup(mcp.GetTool), call.Name(), 0) // a tool that is not listed states nothing
	return t != nil && t.writesLocally
}

// HasListed reports whether any list has had a tool.
func (c *Catalog) HasListed(tool string) (listed bool) {
	if known := c.writers.Load(); known != nil {
		_, listed = (*known)[tool]
	}
	return listed
}

func (c *Catalog) noteWriters(l *list) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var known map[string]bool
	if before := c.writers.Load(); before != nil && len(*before) < maxTools {
		known = *before
	}
	var changed map[string]bool
	for name, t := range l.byName {
		if writes, listed := known[name]; listed && writes == t.writesLocally {
			continue
		}
		if changed == nil {
			changed = map[string]bool{}
			maps.Copy(changed, known)
		}
		changed[name] = t.writesLocally
	}
	if changed != nil {
		c.writers.Store(&changed)
	}
}

func isFalse(v rawjson.Value) bool { return v.IsBool() && !v.IsTrue() }
