package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/config/internal/conftree"
)

// sectionKeys are the keys under which programs list servers.
var sectionKeys = []string{"mcpServers", "servers", "context_servers", "mcp_servers", "mcp.servers"}

// withSection puts a file that is only a map of servers, as a Claude plugin's is, under mcpServers.
func withSection(root *node) *node {
	members := slices.DeleteFunc(slices.Clone(root.Children), func(n *node) bool { return isCommentKey(n.Key) })
	other := func(n *node) bool {
		return slices.Contains(sectionKeys, n.Key) || !hasAny(n, []string{"command", "args", "url"})
	}
	if len(members) == 0 || slices.ContainsFunc(members, other) {
		return root
	}
	return &node{Kind: conftree.Map, Line: root.Line, Children: []*node{{Kind: conftree.Map, Key: "mcpServers", Line: root.Line, Children: members}}}
}

// entries returns the servers' entries from every section that has some.
func (l *loader) entries() []*node {
	var entries []*node
	found, read := make(map[string]int), make(map[*node]bool)
	for _, n := range l.root.Children {
		section := serverSection(n, l.root)
		if section == nil {
			continue
		}
		if line, twice := found[n.Key]; twice {
			l.errorf(n.Line, "%s is given twice, here and on line %d; merge the two", n.Key, line)
		}
		if found[n.Key], read[section] = n.Line, true; section.Kind == conftree.Map {
			entries = append(entries, slices.DeleteFunc(slices.Clone(section.Children), func(e *node) bool {
				return n.Key == "powers" && l.root.Get("mcpServers").Get(e.Key) != nil // the user's own entry wins
			})...)
		} else if section.Kind != conftree.Null {
			l.errorf(n.Line, "%s must be a map from each server's name to its settings", n.Key)
		}
	}
	entries = slices.DeleteFunc(entries, func(n *node) bool { return n.Kind != conftree.Map && isCommentKey(n.Key) })
	for _, n := range entries {
		if cause := checkName(n.Key); cause != "" {
			l.errorf(n.Line, "%s", cause)
		}
		l.rejectMisplacedAuth(n)
	}
	unread := l.unreadSections(l.root, "", read)
	if unread != "" {
		unread = "; move those under " + unread + " there"
	}
	if len(found) == 0 && len(l.lines) == 0 && len(l.errs) == 0 {
		l.errorf(l.root.Line, "no servers found: the file has none of mcpServers, servers, context_servers, mcp_servers and mcp at its top%s", unread)
	} else if len(entries) == 0 {
		l.warnf(l.root.Line, "the file lists no servers")
	}
	return entries
}

// unreadSections warns of servers that are listed where the bridge does not look, and returns the first such place.
func (l *loader) unreadSections(n *node, path string, read map[*node]bool) (first string) {
	for _, child := range n.Children {
		if child.Kind != conftree.Map || read[child] || isCommentKey(child.Key) {
			continue
		}
		at := join(path, safeKey(child.Key))
		if (slices.Contains(sectionKeys, child.Key) || strings.HasSuffix(child.Key, ".mcpServers")) && slices.ContainsFunc(child.Children, isEntry) {
			l.warnf(child.Line, "ignored the servers under %s; to serve them, move them to mcpServers at the top", at)
		} else {
			at = l.unreadSections(child, at, read)
		}
		first = cmp.Or(first, at)
	}
	return first
}

// serverSection returns the map of servers in a top-level member, or nil if it is something else.
func serverSection(n, root *node) *node {
	switch {
	case slices.Contains(sectionKeys, n.Key):
		return n
	case n.Key == "powers": // Kiro
		return n.Get("mcpServers")
	case n.Key == "mcp":
		// opencode 2 and VS Code's settings.json nest them. Gemini has other settings here.
		if inner := n.Get("servers"); inner.Is(conftree.Map) && !isEntry(inner) {
			return inner
		}
		if n.Is(conftree.Map) && (slices.ContainsFunc(n.Children, isEntry) || root.Get("mcpServers") == nil && len(n.Children) == 0) {
			return n
		}
	}
	return nil
}

func isEntry(n *node) bool {
	return n.Get("type").Is(conftree.String) || n.Get("url").Is(conftree.String) || n.Get("enabled").Is(conftree.Bool) ||
		n.Get("command").Is(conftree.String) || n.Get("command").Is(conftree.List)
}

func hasAny(n *node, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return n.Get(key) != nil })
}

func textOf(n *node) string {
	if n == nil {
		return ""
	}
	return n.Text
}

func childrenOf(n *node) []*node {
	if n == nil {
		return nil
	}
	return n.Children
}
