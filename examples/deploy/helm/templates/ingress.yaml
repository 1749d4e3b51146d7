{{- if .Values.ingress.enabled }}
{{- $name := include "mcp-grpc.name" . }}
{{- range $port, $ingress := dict "http" .Values.ingress "grpc" .Values.ingress.grpc }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}-{{ $port }}
  labels: {{- include "mcp-grpc.labels" $ | nindent 4 }}
  {{- with $ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      secretName: {{ $.Values.ingress.tlsSecretName | default (printf "%s-tls" $name) | quote }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $name }}
                port:
                  name: {{ $port }}
{{- end }}
{{- end }}
{{- end }}
