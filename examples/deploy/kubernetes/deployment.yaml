apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcp-grpc
spec:
  # No replicas: the autoscaler sets them.
  selector:
    matchLabels:
      app.kubernetes.io/name: mcp-grpc
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mcp-grpc
    spec:
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false # the servers run in this container, and could read it
      enableServiceLinks: false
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
            matchLabels:
              app.kubernetes.io/name: mcp-grpc
      containers:
        - name: bridge
          image: mcp-grpc
          args:
            - serve
            - --config=/etc/mcp-grpc/config.yaml
            - --advertise=[$(POD_IP)]:50051 # the brackets suit IPv4 and IPv6
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: MCP_GRPC_API_KEY
              valueFrom:
                secretKeyRef:
                  name: mcp-grpc
                  key: api-key
            - name: MCP_GRPC_CLUSTER_KEY
              valueFrom:
                secretKeyRef:
                  name: mcp-grpc
                  key: cluster-key
            - name: MCP_GRPC_REDIS
              value: redis://mcp-grpc-valkey:6379
          ports:
            - name: grpc
              containerPort: 50051
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          resources: # nearly all of this is for the servers' processes
            requests:
              cpu: 250m
              memory: 512Mi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/mcp-grpc
              readOnly: true
            - name: home # the caches of npx and uvx
              mountPath: /home/bridge
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: config
          configMap:
            name: mcp-grpc
        - name: home
          emptyDir:
            sizeLimit: 2Gi
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
