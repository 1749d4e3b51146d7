# Needs Debian's protobuf-compiler and protobuf-compiler-grpc-java-plugin.
version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - protoc_builtin: java
    # Java code must come from a protoc that is no newer than its runtime.
    protoc_path: /usr/bin/protoc
    out: gen
  - local: /usr/bin/grpc_java_plugin
    out: gen
