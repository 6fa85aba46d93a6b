apiVersion: 1
providers:
  - name: evenmatch
    type: file
    options:
      path: /etc/grafana/dashboards
