// Package pattern is how the config names the tools, prompts and servers that it guards or changes.
// What takes something away matches every spelling of a name, since a server may read names
// loosely. What grants something matches only the exact one: see [Grants].
package pattern

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Scope says which other names the tools of one server have. The zero value gives them none.
type Scope struct {
	// Server is its name in the config. A merged front puts that before each name.
	Server string
	// Service says that the tools are gRPC methods. Those gain a package or a hash when two share a name.
	Service bool
	// Methods has the gRPC method of each tool, where a list has told them.
	Methods map[string]string
	// Renamed has the other name of each tool that an override renames.
	Renamed map[string]string
}

// Pattern is one pattern, in which * is any text.
type Pattern struct {
	// Text is the pattern as it was written.
	Text   string
	folded string
	exact  bool
}

// Set is several patterns.
type Set []Pattern

// New returns the patterns of the given texts.
func New(texts ...string) (set Set) {
	for _, text := range texts {
		set = append(set, Pattern{Text: text, folded: glob.Fold(text)})
	}
	return set
}

// Exact returns patterns that match as [Grants] does.
func Exact(texts ...string) (set Set) {
	for _, text := range texts {
		set = append(set, Pattern{Text: text, exact: true})
	}
	return set
}

// IsLiteral reports whether p has no wildcard.
func (p Pattern) IsLiteral() bool { return !strings.Contains(p.Text, "*") }

// Match reports whether one of the patterns stands for name.
func (set Set) Match(scope Scope, name string) bool {
	return slices.ContainsFunc(set, func(p Pattern) bool { return p.Match(scope, name) })
}

// Match reports whether p stands for name.
func (p Pattern) Match(scope Scope, name string) bool {
	old, renamed := scope.Renamed[name]
	return p.matchOne(scope, name) || renamed && p.matchOne(scope, old) || p.matchMethod(scope.Methods[name])
}

func (p Pattern) matchOne(scope Scope, name string) bool {
	if p.exact {
		return Grants(p.Text, name)
	}
	folded := glob.Fold(name)
	if scope.matchOwn(p.folded, folded) {
		return true
	}
	if own, merged := scope.cutServer(p.folded); merged && scope.matchOwn(own, folded) {
		return true
	}
	return IsHashed(p.folded) && strings.HasSuffix(p.folded, Hash(scope.Server, name))
}

// matchOwn matches a folded pattern that has no server's name in it.
func (s Scope) matchOwn(pattern, name string) bool {
	if !s.Service {
		return glob.Match(pattern, name)
	}
	if glob.Match(pattern, name) {
		return true
	}
	name, _, _ = strings.Cut(name, "-") // only a hash has a hyphen
	return glob.Match(pattern, name) ||
		anyTail(name, func(tail string) bool { return glob.Match(pattern, tail) }) ||
		anyTail(pattern, func(tail string) bool { return isMethod(tail) && glob.Match(tail, name) })
}

// isMethod reports whether the end of a pattern may be a whole Service_Method.
func isMethod(tail string) bool { return strings.Contains(tail, "_") && tail[0] != '*' }

// anyTail reports whether fits holds for what follows one of the underscores in text.
func anyTail(text string, fits func(string) bool) bool {
	for {
		_, tail, found := strings.Cut(text, "_")
		if !found || fits(tail) {
			return found
		}
		text = tail
	}
}

// cutServer returns what follows "server__" in a folded pattern. A host may put more before that,
// as in mcp__team__files__write_file.
func (s Scope) cutServer(pattern string) (own string, found bool) {
	if s.Server == "" || !strings.Contains(pattern, "__") {
		return "", false
	}
	server := plain(glob.Fold(s.Server))
	for start := 0; ; {
		for end := start + 1; end < len(pattern); end++ {
			if strings.HasPrefix(pattern[end:], "__") && glob.Match(plain(pattern[start:end]), server) {
				return pattern[end+2:], true
			}
		}
		next := strings.Index(pattern[start:], "__")
		if next < 0 {
			return "", false
		}
		start += next + 2
	}
}

// plain writes an underscore for each character that some front or host replaces in a server's name.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '*' || r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

// Hash returns the end of the name under which a merged front lists a tool whose name does not fit.
func Hash(server, name string) string {
	sum := sha256.Sum256(rawjson.Strings([]string{server, name}))
	return fmt.Sprintf("_%x", sum[:4])
}

var hashed = regexp.MustCompile(`^_[0-9a-f]{8}$`)

// IsHashed reports whether name may end in a [Hash].
func IsHashed(name string) bool {
	start := len(name) - len("_01234567")
	return start >= 0 && name[start] == '_' && hashed.MatchString(name[start:])
}

// delimiters end a part of a URI.
const delimiters = `/\?#`

// Grants reports whether a pattern that grants something stands for text. The spelling must be exact,
// and only a final * goes past a slash: https://*.example.com/* must not grant https://other.net/.example.com/.
func Grants(pattern, text string) bool {
	for {
		i, j := strings.IndexAny(pattern, delimiters), strings.IndexAny(text, delimiters)
		switch {
		case i < 0 && j >= 0:
			return strings.HasSuffix(pattern, "*") && glob.Match(pattern, text[:j])
		case i < 0:
			return glob.Match(pattern, text)
		case j < 0, pattern[i] != text[j], !glob.Match(pattern[:i], text[:j]):
			return false
		}
		pattern, text = pattern[i+1:], text[j+1:]
	}
}
