# Give this to `buf generate --template`, in the directory where `mcp-grpc proto` ran.
# It needs `npm install @bufbuild/protobuf @bufbuild/protoc-gen-es`.
version: v2
inputs:
  - directory: "DIR"
plugins:
  - local: node_modules/.bin/protoc-gen-es
    out: gen
    strategy: all
    opt: [target=js+dts, import_extension=js]
