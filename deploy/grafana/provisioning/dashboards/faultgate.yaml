apiVersion: 1
providers:
  - name: faultgate
    type: file
    options:
      path: /etc/grafana/dashboards
