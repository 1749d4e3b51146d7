package pattern

import (
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
)

// ScopeOf returns the scope of a server's tools under the names that callers see.
func ScopeOf(name string, server config.Server) Scope {
	scope := OwnScopeOf(name, server)
	newNames := scope.Renamed
	scope.Renamed = map[string]string{}
	for own, shown := range newNames {
		scope.Renamed[shown] = own
	}
	return scope
}

// OwnScopeOf returns the scope of a server's tools under the names that the server gives them.
func OwnScopeOf(name string, server config.Server) Scope {
	scope := Scope{Server: name, Service: len(server.Methods) > 0, Renamed: map[string]string{}}
	for own, override := range server.ToolOverrides {
		if override.Name != "" {
			scope.Renamed[own] = override.Name
		}
	}
	return scope
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// FieldKey gives one spelling to the names that some reader takes for the same field, such as
// tenantId, tenant_id and TenantID.
func FieldKey(name string) string { return withoutSeparators.Replace(glob.Fold(name)) }
