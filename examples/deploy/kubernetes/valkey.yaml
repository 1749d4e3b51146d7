# It holds only the rate limits' counters, so it needs no disk and no second copy.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcp-grpc-valkey
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: mcp-grpc-valkey
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mcp-grpc-valkey
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: valkey
          image: valkey/valkey:8
          args: [valkey-server, --save, "", --maxmemory, 48mb, --maxmemory-policy, volatile-ttl]
          ports:
            - name: valkey
              containerPort: 6379
          readinessProbe:
            tcpSocket:
              port: valkey
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: mcp-grpc-valkey
spec:
  selector:
    app.kubernetes.io/name: mcp-grpc-valkey
  ports:
    - name: valkey
      port: 6379
      targetPort: valkey
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mcp-grpc-valkey
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: mcp-grpc-valkey
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: mcp-grpc
