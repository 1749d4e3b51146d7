# Needs `npm ci`.
version: v2
clean: true
inputs:
  - directory: ../../proto
  - directory: ../demo-proto
    paths: [../demo-proto/mcpgrpc/tools]
plugins:
  - local: node_modules/.bin/protoc-gen-es
    out: gen
    strategy: all
    opt: [target=js+dts, import_extension=js]
