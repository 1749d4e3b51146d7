apiVersion: v2
name: mcp-grpc
description: Replicas of the bridge between gRPC and MCP, with Valkey
type: application
version: 0.3.0
kubeVersion: ">=1.27.0-0"
