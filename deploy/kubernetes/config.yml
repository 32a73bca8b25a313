apiVersion: v1
kind: ConfigMap
metadata:
  name: outlane
data:
  outlane.toml: |
    brokers = "kafka:9093"
    topic = "flows"
    tls-ca = "/secrets/ca.pem"
    sasl-mechanism = "SCRAM-SHA-512"
    sasl-username = "outlane"
    sasl-password-file = "/secrets/password"
