package policy

import (
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
)

// methodOf returns the method of a gRPC service's tool.
func methodOf(tool core.Item) string { return tool.JSON.Get("title").Text() }

// withMethods returns a server's scope with the methods of its tools, if it is a gRPC service.
func withMethods(scope pattern.Scope, tools []core.Item) pattern.Scope {
	if scope.Service {
		scope.Methods = make(map[string]string, len(tools))
		for _, tool := range tools {
			scope.Methods[tool.Name] = methodOf(tool)
		}
	}
	return scope
}

// mayDenyMethods reports whether the server is a gRPC service with a denial of tools.
func (a access) mayDenyMethods() bool {
	return a.scope.Service && slices.ContainsFunc(a.rules, func(r *rule) bool { return r.Deny && r.names[tools] != nil })
}

func (a access) deniesMethod(method string) bool {
	names := func(p pattern.Pattern) bool { return p.MatchMethod(method) }
	return slices.ContainsFunc(a.rules, func(r *rule) bool { return r.Deny && slices.ContainsFunc(r.names[tools], names) })
}
