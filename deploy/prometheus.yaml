# For a Prometheus on the machine that runs compose.yaml.
global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: streamrec-server
    authorization: { credentials_file: /etc/prometheus/streamrec-read-key }
    static_configs: [{ targets: ["127.0.0.1:8000"] }]
  - job_name: streamrec-consumer
    static_configs: [{ targets: ["127.0.0.1:9100"] }]
