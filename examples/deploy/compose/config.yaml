mcpServers:
  demo:
    command: mcp-grpc
    args: [demo]
limits:
  requestsPerMinute: 6000
drain:
  grace: 25s
