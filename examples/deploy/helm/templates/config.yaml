# A Secret, since a server's entry may hold a token.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "mcp-grpc.name" . }}-config
  labels: {{- include "mcp-grpc.labels" . | nindent 4 }}
data:
  config.yaml: {{ include "mcp-grpc.config" . | b64enc }}
