package config

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/mcp-grpc/mcp-grpc/bridge/config/internal/conftree"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
)

var (
	topKeys    = keysOf(reflect.TypeFor[Config]())
	serverKeys = keysOf(reflect.TypeFor[Server]())
	// criticalKeys are those that it is dangerous to ignore, or useless to go on without.
	criticalKeys = []string{"auth", "rules", "tls", "mcpServers"}
	// guardKeys are refused in any spelling that comes near, and in the wrong place: to ignore one would let calls through.
	guardKeys = []string{"callHooks", "confirmTools", "toolLock", "toolOverrides"}
	authKeys  = []string{"apiKeys", "apiKey", "jwt", "oidc"}
)

// isCommentKey reports the keys that people use for comments and YAML anchors.
func isCommentKey(key string) bool {
	return slices.ContainsFunc([]string{"//", "#", "$", "_", "x-"}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// soundsLikeLimit matches the keys with which other programs hold a server back.
var soundsLikeLimit = regexp.MustCompile(`(?i)^((dis)?allow|den[yi]|block|forbid|(en|dis)able|(in|ex)clude|hid).*tools?$|^read[_-]?only$|^tool[_-]?(filter|(allow|deny|block)list)$`)

// A count in the pattern would copy the table of all letters that many times, at each start.
var plainCharacters = regexp.MustCompile(`^[\pL\d_.*-]+$`)

func isPlainKey(key string) bool {
	return utf8.RuneCountInString(key) <= 48 && plainCharacters.MatchString(key)
}

// safeKey returns a key for a message. An odd one is cut short: after a typo such as
// {Authorization:Bearer abc} it holds the value.
func safeKey(key string) string {
	if isPlainKey(key) {
		return key
	}
	if end := strings.IndexAny(key, ":= "); end > 0 && isPlainKey(key[:end]) {
		return key[:end] + "…"
	}
	return "…"
}

// typoOf returns the key that key is one edit away from, or "".
func typoOf(key string, keys []string) string {
	fold := strings.NewReplacer("_", "", "-", "", " ", "")
	sorted := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	a := fold.Replace(strings.ToLower(key))
	for _, candidate := range suggest.Near(key, keys) {
		b := strings.ToLower(candidate)
		if distance := levenshtein.ComputeDistance(a, b); distance <= 1 || distance == 2 && slices.Equal(sorted(a), sorted(b)) {
			return candidate
		}
	}
	return ""
}

// guardLike returns the one of guardKeys that key is, or is at most two edits from, or "".
func guardLike(key string) string {
	folded := strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(key))
	for _, guard := range guardKeys {
		if !isCommentKey(key) && levenshtein.ComputeDistance(folded, strings.ToLower(guard)) <= 2 {
			return guard
		}
	}
	return ""
}

func unknownKey(path, key string, near []string) string {
	text := "unknown key " + strconv.Quote(safeKey(key))
	if path != "" {
		text += " in " + path
	}
	return text + suggest.Hint(near)
}

// unknownTopKey reports a top-level key that is no setting of ours. A host's file has many.
func (l *loader) unknownTopKey(n *node) {
	isHook := func(item *node) bool {
		return item.Get("url") != nil && isGRPCURL(item.Get("url").Text)
	}
	switch guard := guardLike(n.Key); {
	case guard == "confirmTools", guard == "toolOverrides":
		l.errorf(n.Line, "%s; %s belongs in a server's entry", unknownKey("", n.Key, nil), guard)
		return
	case l.own && !l.serverLists && (typoOf(n.Key, []string{"includeTools", "excludeTools"}) != "" || soundsLikeLimit.MatchString(n.Key)):
		l.errorf(n.Line, "%s; a limit belongs in a server's entry, or in rules", unknownKey("", n.Key, nil))
		return
	case guard != "":
		l.errorf(n.Line, "%s", unknownKey("", n.Key, []string{guard}))
		return
	case n.Key == "hooks" && slices.ContainsFunc(n.Children, isHook):
		l.errorf(n.Line, "%s", unknownKey("", n.Key, []string{"callHooks"}))
		return
	}
	if serverSection(n, l.root) != nil || n.Key == "mcp" || isCommentKey(n.Key) || n.Key == "log" || slices.Contains(hostTopKeys, n.Key) && !hasAny(n, authKeys) {
		return
	}
	near, typo := suggest.Near(n.Key, topKeys), typoOf(n.Key, topKeys)
	isRule := func(item *node) bool { return item.Key == "" && hasAny(item, []string{"principals", "claims"}) }
	switch {
	case slices.Contains(criticalKeys, typo), l.own && typo != "":
		l.errorf(n.Line, "%s", unknownKey("", n.Key, []string{typo}))
	case n.Key == "apiKeys", n.Key == "jwt", n.Key == "oidc", l.own && typoOf(n.Key, keysOf(reflect.TypeFor[Auth]())) != "":
		l.errorf(n.Line, "%s; it belongs under auth", unknownKey("", n.Key, nil))
	case hasAny(n, []string{"apiKeys", "jwt", "oidc"}):
		l.errorf(n.Line, "%s", unknownKey("", n.Key, []string{"auth"}))
	case slices.ContainsFunc(n.Children, isRule):
		l.errorf(n.Line, "%s", unknownKey("", n.Key, []string{"rules"}))
	case l.own && len(near) > 0:
		l.errorf(n.Line, "%s", unknownKey("", n.Key, near))
	case typo != "":
		l.warnf(n.Line, "ignored the %s", unknownKey("", n.Key, []string{typo}))
	case l.own && !slices.Contains(hostTopKeys, n.Key):
		l.warnf(n.Line, "ignored the %s", unknownKey("", n.Key, nil))
	}
}

// rejectMisplacedAuth refuses auth, rules or hooks that are nested among the servers, or into one.
// As one server's Problem they would leave the bridge open.
func (l *loader) rejectMisplacedAuth(entry *node) {
	for _, n := range append([]*node{entry}, entry.Children...) {
		if n.Key == "auth" && hasAny(n, []string{"apiKeys", "jwt", "oidc"}) || n.Key == "rules" && n.Kind == conftree.List ||
			!hasAny(n, []string{"command", "url"}) && slices.Contains([]string{"callHooks", "toolLock"}, guardLike(n.Key)) {
			l.errorf(n.Line, "%s belongs at the top of the file, not among the servers; check the indentation or braces", n.Key)
		}
	}
}

// unknownServerKey reports a key of a server's that no known program has.
func (l *loader) unknownServerKey(server string, n *node) {
	near := suggest.Near(n.Key, serverKeys)
	switch {
	case isCommentKey(n.Key):
	case guardLike(n.Key) != "":
		l.errorf(n.Line, "%s", unknownKey("", n.Key, []string{guardLike(n.Key)}))
	case typoOf(n.Key, serverKeys) != "", l.own && len(near) > 0:
		l.errorf(n.Line, "%s", unknownKey("", n.Key, near))
	case soundsLikeLimit.MatchString(n.Key) && confines(n):
		l.errorf(n.Line, "%s; it looks like a limit, which would not hold: use includeTools, excludeTools or rules", unknownKey("", n.Key, nil))
	default:
		l.warnf(n.Line, "server %q: ignored the %s", server, unknownKey("", n.Key, near))
	}
}
