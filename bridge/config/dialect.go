package config

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config/internal/conftree"
)

// dialect is what a file shows of the program that it was written for.
type dialect struct {
	own                          bool // the bridge's own, where a likely typo is an error
	gemini, opencode, codex, zed bool
	// timeoutUnit is the unit of a timeout that is a bare number, or 0 if nothing tells.
	timeoutUnit time.Duration
	// workspace is the project's directory: the file's, or the one above .vscode and its like.
	workspace string
}

var (
	projectDirs = []string{".vscode", ".cursor", ".gemini", ".zed", ".codex", ".roo", ".opencode"}

	geminiTopKeys = []string{
		"theme", "selectedAuthType", "contextFileName", "coreTools", "general", "ui", "ide", "security", "privacy", "advanced",
	}
	// hostTopKeys are hosts' settings, which are not misspellings of ours however near.
	hostTopKeys = slices.Concat(geminiTopKeys, []string{
		"inputs", "sandbox", "globalShortcut", "preferences", "projects", "oauthAccount", "tools", "model", "context",
		"telemetry", "hooks", "output", "experimental", "logLevel", "lsp", "tui", "server", "permission", "permissions", "env",
	})
	geminiEntryKeys = []string{"httpUrl", "trust", "authProviderType"}
	clineEntryKeys  = []string{"autoApprove", "alwaysAllow", "transportType"}
)

// serverSection returns the map of servers in a top-level member, or nil if it is something else.
func serverSection(n, root *node) *node {
	switch n.Key {
	case "mcpServers", "servers", "context_servers", "mcp_servers", "mcp.servers":
		return n
	case "mcp":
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

func detect(path string, syntax conftree.Syntax, root *node) dialect {
	dir, name := filepath.Dir(path), filepath.Base(path)
	d := dialect{workspace: dir, zed: root.Get("context_servers") != nil, codex: root.Get("mcp_servers") != nil && syntax == conftree.TOML}
	if slices.Contains(projectDirs, filepath.Base(dir)) {
		d.workspace = filepath.Dir(dir)
	}
	d.own = syntax == conftree.YAML || strings.Contains(textOf(root.Get("$schema")), "mcp-grpc") ||
		slices.ContainsFunc(root.Children, func(n *node) bool { return d.isSetting(n.Key) })

	mcp := root.Get("mcp")
	d.opencode = mcp != nil && serverSection(mcp, root) != nil
	cline := strings.HasSuffix(name, "mcp_settings.json") || filepath.Base(dir) == ".roo"
	gemini := filepath.Base(dir) == ".gemini" || hasAny(mcp, []string{"allowed", "excluded"})
	for _, entry := range childrenOf(root.Get("mcpServers")) {
		cline = cline || hasAny(entry, clineEntryKeys) || textOf(entry.Get("type")) == "streamableHttp"
		gemini = gemini || hasAny(entry, geminiEntryKeys)
	}
	d.gemini = gemini || !cline && root.Get("mcpServers") != nil && hasAny(root, geminiTopKeys)

	if millis := d.gemini || d.opencode || name == ".mcp.json" || name == ".claude.json"; millis && !cline {
		d.timeoutUnit = time.Millisecond
	} else if cline && !millis {
		d.timeoutUnit = time.Second
	}
	return d
}

// isSetting reports whether a top-level key is one of the bridge's settings. They
// count in any file: to ignore auth in one would leave the bridge open.
func (d dialect) isSetting(key string) bool {
	return key != "mcpServers" && slices.Contains(topKeys, key) && (key != "log" || !d.zed)
}

// excludedByHost reports whether Gemini's mcp.allowed or mcp.excluded leaves a server out.
func (l *loader) excludedByHost(name string) bool {
	names := func(n *node) bool { return n.Text == name }
	allowed := childrenOf(l.root.Get("mcp").Get("allowed"))
	return l.gemini && (len(allowed) > 0 && !slices.ContainsFunc(allowed, names) ||
		slices.ContainsFunc(childrenOf(l.root.Get("mcp").Get("excluded")), names))
}
