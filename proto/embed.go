// Package proto holds the source of the contract, so that the command can write it
// beside the typed files that import it.
package proto

import "embed"

// Files has each .proto file under its import path, such as mcpgrpc/v1/content.proto.
//
//go:embed mcpgrpc/v1/*.proto
var Files embed.FS

// HTTPRules has the REST routes, as a google.api.Service in YAML.
//
//go:embed rest.yaml
var HTTPRules string
