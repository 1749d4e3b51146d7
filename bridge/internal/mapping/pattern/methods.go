package pattern

import (
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
)

// MayNameMethods reports whether p has a character that a gRPC method's name has, and its tool's has not.
func (p Pattern) MayNameMethods() bool { return !p.exact && strings.ContainsAny(p.folded, "./") }

// matchMethod reports whether p stands for a method such as shop.v1.Orders/Delete, or for its service
// or package. It may leave out the start of the package.
func (p Pattern) matchMethod(method string) bool {
	if method == "" || p.exact {
		return false
	}
	pattern, whole := dotted(p.folded), dotted(glob.Fold(method))
	if !p.MayNameMethods() { // shop_v1_* is the name that its tool would have with a package
		head, _, _ := strings.Cut(pattern, "*")
		return strings.Contains(head, "_") && glob.Match(pattern, strings.ReplaceAll(whole, ".", "_"))
	}
	for tail := whole; tail != ""; _, tail, _ = strings.Cut(tail, ".") {
		if glob.Match(pattern, tail) || glob.Match(pattern+".*", tail) {
			return true
		}
	}
	return false
}

func dotted(name string) string { return strings.Trim(strings.ReplaceAll(name, "/", "."), ".") }

// withoutPackage returns the last two parts of a method's name.
func withoutPackage(name string) string {
	parts := strings.Split(dotted(name), ".")
	return strings.Join(parts[max(len(parts)-2, 0):], ".")
}
