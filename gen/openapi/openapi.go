// Package openapi holds the generated description of the REST routes under /v1.
package openapi

import _ "embed"

// V2 is the OpenAPI 2.0 document, as JSON.
//
//go:embed mcpgrpc.swagger.json
var V2 string
