# Needs a Secret and a model, which do not belong in a repository:
#   kubectl create secret generic outlane-kafka --from-file=password --from-file=ca.pem
#   kubectl create configmap outlane-model --from-file=model.outlane
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlane
spec:
  replicas: 2 # Up to one for each partition.
  selector:
    matchLabels: { app.kubernetes.io/name: outlane }
  template:
    metadata:
      labels: { app.kubernetes.io/name: outlane }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would be OUTLANE_* variables.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: outlane
          image: outlane:0.1.0 # Built from ../Dockerfile and pushed to your registry.
          args: [run, /models/model.outlane, --config, /config/outlane.toml]
          ports:
            - { name: metrics, containerPort: 9464 }
          # Each start compiles the scorer. A restart cannot mend Kafka, so liveness ignores it.
          startupProbe:
            httpGet: { path: /livez, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: { path: /livez, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { cpu: "2", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: model, mountPath: /models, readOnly: true }
            - { name: config, mountPath: /config, readOnly: true }
            - { name: secrets, mountPath: /secrets, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: model # A ConfigMap holds 1 MiB. For a larger model, mount a volume.
          configMap: { name: outlane-model }
        - name: config
          configMap: { name: outlane }
        - name: secrets
          secret: { secretName: outlane-kafka, defaultMode: 0440 }
        - name: scratch
          emptyDir: { medium: Memory, sizeLimit: 64Mi }
