{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "mcp-grpc.name" . }}
  labels:
    {{- include "mcp-grpc.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "mcp-grpc.labels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      scheme: {{ ternary "http" "https" (empty (.Values.config).tls) }}
      interval: {{ quote .Values.serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ include "mcp-grpc.secretName" . }}, key: metrics-key}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
