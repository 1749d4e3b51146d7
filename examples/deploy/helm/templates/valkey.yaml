{{- if .Values.valkey.enabled }}
{{- $name := printf "%s-valkey" (include "mcp-grpc.name" .) }}
{{- $disk := .Values.valkey.persistence }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "mcp-grpc.valkeyLabels" . | nindent 4 }}
spec:
  replicas: 1
  strategy:
    type: Recreate # two would share one file
  selector:
    matchLabels: {{- include "mcp-grpc.valkeyLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "mcp-grpc.valkeyLabels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: valkey
          image: {{ quote .Values.valkey.image }}
          # Each write is on disk before it is answered, and no key is dropped.
          args:
            - valkey-server
            - --requirepass
            - $(VALKEY_PASSWORD)
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --save
            - ""
            - --maxmemory
            - {{ quote .Values.valkey.maxMemory }}
            - --maxmemory-policy
            - noeviction
          env:
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "mcp-grpc.secretName" . }}, key: valkey-password}
          workingDir: /data
          ports:
            - name: valkey
              containerPort: 6379
          readinessProbe:
            tcpSocket:
              port: valkey
          resources: {{- toYaml .Values.valkey.resources | nindent 12 }}
          securityContext: {{- include "mcp-grpc.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - name: data
              mountPath: /data
      volumes:
        - name: data
          {{- if $disk.enabled }}
          persistentVolumeClaim:
            claimName: {{ $disk.existingClaim | default $name | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "mcp-grpc.valkeyLabels" . | nindent 4 }}
spec:
  selector: {{- include "mcp-grpc.valkeyLabels" . | nindent 4 }}
  ports:
    - name: valkey
      port: 6379
      targetPort: valkey
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "mcp-grpc.valkeyLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "mcp-grpc.valkeyLabels" . | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "mcp-grpc.labels" . | nindent 14 }}
{{- if and $disk.enabled (not $disk.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  labels: {{- include "mcp-grpc.valkeyLabels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep # sign-ins outlast an uninstall
spec:
  accessModes: [ReadWriteOnce]
  {{- with $disk.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $disk.size }}
{{- end }}
{{- end }}
