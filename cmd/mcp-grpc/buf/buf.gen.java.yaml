# Give this to `buf generate --template`, in the directory where `mcp-grpc proto` ran.
# It needs protoc-gen-grpc-java on PATH (Debian's grpc_java_plugin), and a protoc no newer than your runtime.
version: v2
inputs:
  - directory: "DIR"
plugins:
  - protoc_builtin: java
    out: gen
  - local: protoc-gen-grpc-java
    out: gen
