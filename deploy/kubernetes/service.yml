# One DNS record for each pod, for Prometheus. A pod that is not ready must still be scraped.
apiVersion: v1
kind: Service
metadata:
  name: outlane
  labels: { app.kubernetes.io/name: outlane }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: outlane }
  ports:
    - { name: metrics, port: 9464 }
---
# The endpoints have no login, and /incidents names keys.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: outlane
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: outlane }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports:
        - { port: 9464 }
