# The image that you built from the Dockerfile and pushed, with its tag. Required.
image: ""
imagePullSecrets: []

# The bridge's config file. With no servers it serves the demo. The chart sets the addresses,
# the cluster and the drain. Write a secret as ${NAME}, and give NAME in env or envFrom.
config:
  log:
    format: json

# The Secret that you made for this release. Default: the Deployment's name. Its keys:
#   cluster-key      always
#   api-key          unless config.auth admits callers in another way
#   valkey-password  with valkey.enabled; letters and digits only, since it goes into a URL
#   redis-url        without valkey.enabled
#   metrics-key      with serviceMonitor.enabled
# The chart makes no key itself, so no upgrade, rollback or second rendering can change one.
secretName: ""

replicas: 3
autoscaling:
  enabled: false
  maxReplicas: 10
  cpuPercent: 70

drain:
  # How long a pod that is told to stop serves as before, while balancers take it out.
  delaySeconds: 10
  # How long its calls may then take, with those that wait for a person's answer.
  graceSeconds: 100

# Nearly all of this is for the servers' processes.
resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    memory: 2Gi

# These go into the bridge's pod as they are.
env: []
envFrom: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
serviceAccountName: ""

valkey:
  enabled: true
  image: valkey/valkey:8
  # Each replica stores at most limits.maxIdempotencyBytes, 128 MiB by default.
  maxMemory: 1536mb
  resources:
    requests:
      cpu: 50m
      memory: 256Mi
    limits:
      memory: 3Gi
  # Without it, a new Valkey pod has no sign-ins, editors' sessions or idempotency keys.
  persistence:
    enabled: true
    size: 8Gi
    storageClassName: ""
    existingClaim: ""

ingress:
  enabled: false
  className: ""
  # The name of the HTTP port. It is also the default of config.auth.publicUrl.
  host: ""
  annotations: {}
  # The Secret with the certificate for both names. Default: the Deployment's name, then -tls.
  tlsSecretName: ""
  # A second Ingress for the gRPC port, if it has a host.
  grpc:
    host: ""
    annotations: {}

# For the Prometheus Operator. It scrapes as the principal key:prometheus.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # How to trust the pods, if config.tls is set.
  tlsConfig: {}
