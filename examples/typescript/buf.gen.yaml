# Needs `npm ci`.
version: v2
clean: true
inputs:
  - directory: ../demo-proto # written by `mcp-grpc proto --out`
plugins:
  - local: node_modules/.bin/protoc-gen-es
    out: gen
    strategy: all
    opt: [target=js+dts, import_extension=js]
