# Times are a century, so that what is frozen with this config does not expire.
mcpServers:
  modern:
    command: ${TEST_SERVER}
    args: [testserver, -revision, "2026-07-28", -journal, "${JOURNAL}"]
    state: shared
    includeTools: [ask, echo]
  own:
    url: http://127.20.0.2:18020/mcp
    oauth: {grant: authorization_code}
  each:
    url: http://127.20.0.2:18020/mcp
    oauth: {grant: authorization_code, perUser: true}
auth:
  apiKeys:
    ann: the-api-key-of-this-test
  publicUrl: http://localhost:8080
cluster:
  keys: [the-cluster-key-of-this-test]
toolLock: tools.lock
drain:
  grace: 1s
limits:
  answerTimeout: 876000h
  idempotencyTtl: 876000h
