groups:
  - name: mcp-grpc
    rules:
      - alert: McpGrpcDown
        expr: up{job=~".*mcp-grpc.*"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}. It is down, or refuses the key."

      - alert: McpGrpcServerFailed
        expr: max by (job, server) (mcp_grpc_server_state{state="failed"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The server {{ $labels.server }} has failed. `mcp-grpc servers` gives the cause."

      - alert: McpGrpcServerRestarting
        expr: max by (job, server) (increase(mcp_grpc_server_restarts_total[15m])) > 3
        labels:
          severity: warning
        annotations:
          summary: "The server {{ $labels.server }} keeps ending. The log has its last lines."

      - alert: McpGrpcRequestsFailing
        expr: |
          sum by (job, server) (rate(mcp_grpc_requests_total{outcome=~"server_unavailable|server_died|bad_server_reply|deadline_exceeded|hook_failed|store_unavailable|internal"}[5m]))
            / sum by (job, server) (rate(mcp_grpc_requests_total[5m]))
            > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.server }} fail through no fault of their callers."

      - alert: McpGrpcBoundReached
        expr: sum by (job, server, outcome) (rate(mcp_grpc_requests_total{outcome=~"server_busy|too_many_calls"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Requests to {{ $labels.server }} are refused with {{ $labels.outcome }}. The log names the bound."

      - alert: McpGrpcToolFailing
        expr: |
          sum by (job, server, tool) (rate(mcp_grpc_tool_calls_total{tool!="(other)", outcome=~"error|tool_error"}[10m]))
            / sum by (job, server, tool) (rate(mcp_grpc_tool_calls_total[10m]))
            > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.tool }} on {{ $labels.server }} fail."

      - alert: McpGrpcToolSlow
        expr: histogram_quantile(0.95, sum by (job, server, tool, le) (rate(mcp_grpc_tool_call_duration_seconds_bucket[10m]))) > 60
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "One call in twenty of {{ $labels.tool }} on {{ $labels.server }} takes over a minute."

      - alert: McpGrpcLogLinesDropped
        expr: increase(mcp_grpc_log_lines_dropped_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has dropped log lines, which may be audit lines."
