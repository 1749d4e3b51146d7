package pattern

import (
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
)

var asToolName = strings.NewReplacer(".", "_", "/", "_")

// matchMethods matches a folded pattern that names gRPC methods, as a server's methods key does, with a tool's folded name.
func (s Scope) matchMethods(pattern, name string) bool {
	pattern = strings.TrimPrefix(pattern, "/")
	services, _, hasMethod := strings.Cut(pattern, "/")
	head, _, wild := strings.Cut(services, "*")
	switch {
	case matchTool(asToolName.Replace(pattern), name):
		return true
	case !wild:
		return !hasMethod && matchTool(asToolName.Replace(pattern)+"_*", name)
	}
	// Most tools' names have no package. The methods key tells which packages they may be from.
	name, _, _ = strings.Cut(name, "-")
	return glob.Match(withoutPackage(pattern), name) && slices.ContainsFunc(s.Methods, func(offered string) bool {
		offered = strings.TrimPrefix(glob.Fold(offered), "/")
		known, _, _ := strings.Cut(offered, "*")
		// Where that says nothing, github.* is more likely meant for another server's tools.
		return (hasMethod || known != "") && (strings.HasPrefix(known, head) || strings.HasPrefix(head, known)) &&
			glob.Match(withoutPackage(offered), name)
	})
}

// withoutPackage turns a pattern of methods into one of Service_Method.
func withoutPackage(pattern string) string {
	return asToolName.Replace(pattern[strings.LastIndex(pattern, ".")+1:])
}

// MayBePackage reports whether p may be meant for a package of gRPC methods, as shop.v1.* is.
func (p Pattern) MayBePackage() bool { return strings.HasSuffix(p.Text, ".*") }
