# Needs protoc and grpc_python_plugin on PATH.
version: v2
inputs:
  - directory: ../demo-proto # written by `mcp-grpc proto --out`
plugins:
  - protoc_builtin: python
    out: .
  - protoc_builtin: pyi
    out: .
  - local: grpc_python_plugin
    out: .
