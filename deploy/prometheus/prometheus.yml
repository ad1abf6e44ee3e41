# For compose.yaml.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: faultgate
    static_configs:
      - targets: ["gateway:9477"]
