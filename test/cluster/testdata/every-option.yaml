config:
  mcpServers:
    demo:
      command: mcp-grpc
      args: [demo]
      state: shared
      env:
        TOKEN: ${DEMO_TOKEN}
        WRITTEN_OUT: a-secret-in-the-values
  limits:
    requestsPerMinute: 6000
    maxIdempotencyBytes: 134217728 # Helm holds numbers as floats
drain: {delaySeconds: 3}
autoscaling: {enabled: true}
imagePullSecrets: [{name: pull}]
env: [{name: DEMO_TOKEN, value: of-the-demo}]
envFrom: [{secretRef: {name: more, optional: true}}]
volumes: [{name: more, emptyDir: {}}]
volumeMounts: [{name: more, mountPath: /more}]
podAnnotations: {example.com/team: tools}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: tools, operator: Exists}]
serviceAccountName: default
valkey:
  persistence: {storageClassName: fast}
ingress:
  enabled: true
  className: nginx
  host: mcp.example.com
  annotations: {example.com/timeout: "3600"}
  grpc: {host: grpc.example.com}
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
