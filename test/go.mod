// Tests and benchmarks that need other programs or modules, which the product's go.mod is spared.
module github.com/mcp-grpc/mcp-grpc/test

go 1.26.0

replace github.com/mcp-grpc/mcp-grpc => ../

require github.com/mcp-grpc/mcp-grpc v0.0.0

require (
	github.com/google/jsonschema-go v0.4.3 // indirect
	github.com/modelcontextprotocol/go-sdk v1.8.0 // indirect
	github.com/segmentio/asm v1.1.3 // indirect
	github.com/segmentio/encoding v0.5.4 // indirect
	github.com/yosida95/uritemplate/v3 v3.0.2 // indirect
	golang.org/x/oauth2 v0.38.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/time v0.16.0 // indirect
)

tool github.com/modelcontextprotocol/go-sdk/conformance/everything-server
