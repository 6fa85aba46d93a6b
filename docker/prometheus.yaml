global:
  scrape_interval: 5s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: evenmatch
    # By DNS, so that the replicas from `up --scale matcher=3` are found too.
    dns_sd_configs:
      - names: [matcher, ratings, form, gateway]
        type: A
        port: 9400
        refresh_interval: 10s
