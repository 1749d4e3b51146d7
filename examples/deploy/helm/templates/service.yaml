apiVersion: v1
kind: Service
metadata:
  name: {{ include "mcp-grpc.name" . }}
  labels: {{- include "mcp-grpc.labels" . | nindent 4 }}
spec:
  selector: {{- include "mcp-grpc.labels" . | nindent 4 }}
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      {{- if not (.Values.config).tls }}
      appProtocol: kubernetes.io/h2c
      {{- end }}
    - name: http
      port: 8080
      targetPort: http
