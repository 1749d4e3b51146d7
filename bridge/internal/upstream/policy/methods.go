package policy

import (
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
)

// withMethods returns a server's scope with the methods of its tools, if it is a gRPC service.
func withMethods(scope pattern.Scope, tools []core.Item) pattern.Scope {
	if scope.Service {
		scope.Methods = make(map[string]string, len(tools))
		for _, tool := range tools {
			scope.Methods[tool.Name] = tool.JSON.Get("title").Text()
		}
	}
	return scope
}

// mayDenyMethods reports whether the server is a gRPC service with a denial of tools.
func (a access) mayDenyMethods() bool { return a.scope.Service && a.deniesSome(tools) }
