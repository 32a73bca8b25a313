apiVersion: 1
providers:
  - name: Outlane
    type: file
    options:
      path: /etc/grafana/dashboards
