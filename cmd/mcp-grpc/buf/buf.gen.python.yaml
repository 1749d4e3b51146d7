# Give this to `buf generate --template`, in the directory where `mcp-grpc proto` ran.
# It needs protoc and grpc_python_plugin on PATH. Put gen on PYTHONPATH.
version: v2
inputs:
  - directory: "DIR"
plugins:
  - protoc_builtin: python
    out: gen
  - protoc_builtin: pyi
    out: gen
  - local: grpc_python_plugin
    out: gen
