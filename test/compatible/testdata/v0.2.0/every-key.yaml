# Every key of v0.2.0. every-key.json is what that release read here. Nothing starts with this file.
mcpServers:
  local:
    command: /opt/tools/server
    args: [--root, /srv/docs]
    env: {MODE: "${MCPGRPC_TEST_UNSET:-quiet}"}
    inheritEnv: [LANG]
    cwd: /srv
    type: stdio
    protocol: "2025-11-25"
    state: shared
    concurrency: 4
    processes: 2
    maxLeases: 3
    askingTools: [book]
    maxSessions: 5
    lazy: true
    idleTimeout: 10m
    timeout: 90s
    startTimeout: 1m
    pollInterval: 500ms
    roots: [/srv/docs]
    allowCallerRoots: true
    includeTools: ["read_*", book]
    excludeTools: [read_secret]
    confirmTools: [book]
    validateArguments: all
    parseJsonText: true
    outputSchemas:
      book: {type: object, properties: {id: {type: string}}}
  machine:
    url: https://billing.example.com/mcp
    type: http
    headers: {X-Tenant: acme}
    forwardHeaders: [X-Region]
    mapHeaders: {X-Billing-Token: X-Token}
    proxy: http://proxy.example.com:3128
    tls: {caFile: /etc/tls/ca.pem, certFile: /etc/tls/client.pem, keyFile: /etc/tls/client.key, serverName: billing}
    oauth:
      tokenUrl: https://login.example.com/token
      clientId: bridge
      clientSecret: the-client-secret
      scopes: [read, write]
      resource: https://billing.example.com
  personal:
    url: https://notes.example.com/mcp
    oauth:
      grant: authorization_code
      perUser: true
      issuer: https://login.example.com
      clientMetadataUrl: https://mcp.example.com/client.json
      omitResource: true
  operators:
    url: https://tickets.example.com/mcp
    oauth: {grant: authorization_code, redirectUrl: "http://127.0.0.1:8765/callback"}
  exchanged:
    url: https://files.example.com/mcp
    oauth: {grant: token_exchange, tokenUrl: "https://login.example.com/token", clientId: bridge, clientSecret: the-client-secret, audience: files}
  service:
    url: grpcs://orders.example.com
    methods: ["shop.v1.Orders/*"]
    descriptors: [/srv/proto]
  unused:
    command: /opt/tools/unused
    disabled: true
grpc: 127.0.0.1:50052
http: 127.0.0.1:8081
tls: {certFile: /etc/tls/bridge.pem, keyFile: /etc/tls/bridge.key, clientCaFile: /etc/tls/callers.pem}
allowedOrigins: ["https://app.example.com"]
allowedHosts: [mcp.example.com]
toolLock: /etc/mcp-grpc/tools.lock
stateDir: /var/lib/mcp-grpc
auth:
  apiKeys: {ci: the-api-key-of-this-test}
  jwt:
    issuer: https://login.example.com
    audience: https://mcp.example.com
    jwksUrl: https://login.example.com/keys
    scopes: [mcp]
    clientId: bridge
    clientSecret: the-client-secret
  allowAnonymous: true
  publicUrl: https://mcp.example.com
rules:
  - {principals: ["key:ci"], admin: true}
  - {principals: ["jwt:*"], claims: {groups: staff}, servers: [local], tools: ["read_*"], prompts: ["*"], resources: ["file:///srv/*"], readOnly: true}
  - {principals: [anonymous], deny: true, servers: [machine]}
callHooks:
  - url: grpcs://hooks.example.com
    servers: [machine]
    timeout: 2s
    failOpen: true
    headers: {X-Team: tools}
    tls: {caFile: /etc/tls/ca.pem}
limits:
  maxMessageBytes: 8MiB
  maxBufferedBytes: 1GB
  maxCalls: 100
  maxStreams: 200
  maxSessions: 300
  callsPerPrincipal: 10
  requestsPerMinute: 600
  burst: 60
  answerTimeout: 5m
  queueTimeout: 3s
  sessionIdleTimeout: 1h
  idempotencyTtl: 24h
  maxIdempotencyKeys: 1000
  maxIdempotencyBytes: 512KiB
log: {level: warn, format: json, audit: arguments, toolErrors: true, frames: local}
tracing: {endpoint: "https://traces.example.com:4317"}
cluster:
  keys: [the-cluster-key-of-this-test, the-earlier-key-of-this-test]
  advertise: bridge1.example.com:50052
  tls: {caFile: /etc/tls/ca.pem, serverName: bridge}
  redis: rediss://valkey.example.com:6379
  maxConnectionAge: 10m
drain: {delay: 5s, grace: 1m}
