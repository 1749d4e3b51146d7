# Run with `make generate`, which builds the plugins first.
version: v2
inputs:
  - directory: proto
plugins:
  - local: .bin/protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: .bin/protoc-gen-go-grpc
    out: gen
    opt: paths=source_relative
  # For programs that run a gateway of their own. It is apart from the messages, so that a Go client does not link it.
  - local: .bin/protoc-gen-grpc-gateway
    out: gen/gateway
    opt:
      - standalone=true
      - paths=source_relative
      - grpc_api_configuration=proto/rest.yaml
  - local: .bin/protoc-gen-openapiv2
    out: gen/openapi
    strategy: all
    opt:
      - grpc_api_configuration=proto/rest.yaml
      - openapi_configuration=proto/openapi.yaml
      - allow_merge=true
      - merge_file_name=mcpgrpc
      - openapi_naming_strategy=simple
