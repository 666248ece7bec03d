log_level: warning
listeners:
  - name: web
    port: 8443
  - name: metrics
    port: 9100
