# Run with `make generate`, from the repository's root.
version: v2
plugins:
  - local: .bin/protoc-gen-go
    out: .
    opt: module=github.com/mcp-grpc/mcp-grpc
  - local: .bin/protoc-gen-go-grpc
    out: .
    opt: module=github.com/mcp-grpc/mcp-grpc
