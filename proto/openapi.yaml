# The heading of the generated OpenAPI document.
openapiOptions:
  file:
    - file: mcpgrpc/v1/common.proto
      option:
        info:
          title: mcp-grpc
          description: MCP servers as REST. In a path, the server "-" means all servers for a list, and the only one for a call.
          version: v1
