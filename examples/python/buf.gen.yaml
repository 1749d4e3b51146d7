# Needs protoc and grpc_python_plugin on PATH.
version: v2
inputs:
  - directory: ../../proto
  - directory: ../demo-proto
    paths: [../demo-proto/mcpgrpc/tools]
plugins:
  - protoc_builtin: python
    out: .
  - protoc_builtin: pyi
    out: .
  - local: grpc_python_plugin
    out: .
