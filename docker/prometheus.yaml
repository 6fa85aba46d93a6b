global:
  scrape_interval: 5s

scrape_configs:
  - job_name: evenmatch
    # By DNS, so that the replicas from `up --scale matcher=3` are found too.
    dns_sd_configs:
      - names: [matcher, ratings, form]
        type: A
        port: 8080
        refresh_interval: 10s
