{{/* It leaves room for a suffix in a name of 63 characters. */}}
{{- define "mcp-grpc.name" -}}
{{- $name := ternary .Release.Name (printf "%s-mcp-grpc" .Release.Name) (contains "mcp-grpc" .Release.Name) -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "mcp-grpc.secretName" -}}
{{- .Values.secretName | default (include "mcp-grpc.name" .) | quote -}}
{{- end -}}

{{/* Labels have no version, so that an upgrade of the chart alone restarts no pod. */}}
{{- define "mcp-grpc.labels" -}}
app.kubernetes.io/name: mcp-grpc
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "mcp-grpc.valkeyLabels" -}}
app.kubernetes.io/name: mcp-grpc-valkey
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "mcp-grpc.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end -}}

{{/* The bridge's config file: the values' config, and what the chart adds to it. */}}
{{- define "mcp-grpc.config" -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- range list "grpc" "http" "drain" -}}
  {{- if hasKey $config . -}}
    {{- fail (printf "remove config.%s: the chart sets the addresses, and takes the drain from drain.delaySeconds and drain.graceSeconds" .) -}}
  {{- end -}}
{{- end -}}
{{- range list "keys" "advertise" "redis" -}}
  {{- if hasKey ($config.cluster | default dict) . -}}
    {{- fail (printf "remove config.cluster.%s: the chart sets it from the pod and from the Secret's cluster-key and redis-url" .) -}}
  {{- end -}}
{{- end -}}
{{- if not (pick $config "mcpServers" "servers" "context_servers" "mcp_servers" "mcp") -}}
  {{- $_ := set $config "mcpServers" (dict "demo" (dict "command" "mcp-grpc" "args" (list "demo") "state" "shared")) -}}
{{- end -}}
{{- $delay := printf "%ds" (int .Values.drain.delaySeconds) -}}
{{- $grace := printf "%ds" (int .Values.drain.graceSeconds) -}}
{{- $_ := set $config "drain" (dict "delay" $delay "grace" $grace) -}}
{{- if .Values.ingress.enabled -}}
  {{- $host := required "ingress.enabled needs ingress.host" .Values.ingress.host -}}
  {{- $config = merge $config (dict "auth" (dict "publicUrl" (printf "https://%s" $host))) -}}
{{- end -}}
{{- if .Values.serviceMonitor.enabled -}}
  {{- $config = merge $config (dict "auth" (dict "apiKeys" (dict "prometheus" "${METRICS_KEY}"))) -}}
  {{- if and (or $config.auth.oidc $config.auth.jwt) (not (hasKey $config "rules")) -}}
    {{- fail "serviceMonitor.enabled needs config.rules beside auth.oidc or auth.jwt, so that the chart need not grant everyone whom the provider knows" -}}
  {{- end -}}
  {{- $all := list "*" -}}
  {{- $onlyScrapes := dict "principals" (list "key:prometheus") "deny" true "tools" $all "prompts" $all "resources" $all "events" $all -}}
  {{- $rules := ternary $config.rules (list (dict "principals" $all)) (hasKey $config "rules") -}}
  {{- $_ := set $config "rules" (append $rules $onlyScrapes) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
