# For the service cluster. It needs the ConfigMap postgreslet and the Secrets
# postgreslet-control and postgreslet-webhook: see docs/managers/postgreslet.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postgreslet
  namespace: postgreslet-system
  labels:
    app.kubernetes.io/name: postgreslet
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: postgreslet
  template:
    metadata:
      labels:
        app.kubernetes.io/name: postgreslet
    spec:
      serviceAccountName: postgreslet
      # The manager gives running work 8 s, and then releases its Leases.
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: postgreslet
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: postgreslet
          envFrom:
            - configMapRef: {name: postgreslet}
          env:
            - {name: ENABLE_LEADER_ELECTION, value: "true"}
            - {name: WEBHOOK_CERT_DIR, value: /var/run/webhook}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: webhook, containerPort: 9443}
          # It has no listener for probes.
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: control, mountPath: /var/run/secrets/postgreslet/kube, readOnly: true}
            - {name: webhook, mountPath: /var/run/webhook, readOnly: true}
      volumes:
        - name: control
          secret: {secretName: postgreslet-control}
        - name: webhook
          secret: {secretName: postgreslet-webhook, optional: true}
