# Scrapes one bridge. The file metrics-key, beside this one, holds an API key of that bridge.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: mcp-grpc
    authorization:
      credentials_file: metrics-key
    static_configs:
      - targets: ["127.0.0.1:8080"] # each replica, not their balancer
