# The demo server's typed methods, as `mcp-grpc proto --out examples/demo-proto` writes them.
version: v2
modules:
  - path: demo-proto
