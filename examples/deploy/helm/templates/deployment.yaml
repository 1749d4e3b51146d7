{{- $name := include "mcp-grpc.name" . }}
{{- $secret := include "mcp-grpc.secretName" . }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty (.Values.config).tls) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "mcp-grpc.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "mcp-grpc.labels" . | nindent 6 }}
  minReadySeconds: 5 # balancers learn of a new pod before an old one stops
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels: {{- include "mcp-grpc.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "mcp-grpc.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.graceSeconds 10 }}
      automountServiceAccountToken: false # the servers run in this container, and could read it
      enableServiceLinks: false
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "serviceAccountName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "mcp-grpc.labels" . | nindent 14 }}
      containers:
        - name: bridge
          image: {{ required "set image to the one that you built from the Dockerfile and pushed" .Values.image | quote }}
          args:
            - serve
            - --config=/etc/mcp-grpc/config.yaml
            - --grpc=:50051
            - --http=:8080
            - --advertise=[$(POD_IP)]:50051 # the brackets suit IPv4 and IPv6
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: MCP_GRPC_CLUSTER_KEY
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: cluster-key}
            - name: MCP_GRPC_API_KEY # with neither this nor other auth, the bridge does not start
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: api-key, optional: true}
            {{- if .Values.valkey.enabled }}
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: valkey-password}
            - name: MCP_GRPC_REDIS
              value: redis://:$(VALKEY_PASSWORD)@{{ $name }}-valkey:6379
            {{- else }}
            - name: MCP_GRPC_REDIS
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: redis-url}
            {{- end }}
            {{- if .Values.serviceMonitor.enabled }}
            - name: METRICS_KEY
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: metrics-key}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: grpc
              containerPort: 50051
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "mcp-grpc.containerSecurity" . | nindent 12 }}
          volumeMounts:
            # With subPath a running pod keeps its file. So a wrong config stops the rollout, and reaches no old pod.
            - name: config
              mountPath: /etc/mcp-grpc/config.yaml
              subPath: config.yaml
              readOnly: true
            - name: home # the caches of npx and uvx
              mountPath: /home/bridge
            - name: tmp
              mountPath: /tmp
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          secret:
            secretName: {{ $name }}-config
            defaultMode: 288 # 0440
        - name: home
          emptyDir:
            sizeLimit: 2Gi
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
