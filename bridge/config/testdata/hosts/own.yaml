x-common: &common
  timeout: 30s
  lazy: yes
mcpServers:
  one:
    <<: *common
    command: node
    timeout: 1m 30s
    protocol: 2025-11-25
    env: {ZIP: 01234, FLAG: no}
limits:
  maxMessageBytes: 8MiB
  maxCalls: 500
log:
  audit: off
auth:
  apiKeys:
    ci: ${TOKEN}
