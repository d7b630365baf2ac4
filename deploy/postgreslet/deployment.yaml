# Written by the command `manifests`; do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: postgreslet
  name: postgreslet
  namespace: postgreslet-system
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
      containers:
      - env:
        - name: ENABLE_LEADER_ELECTION
          value: "true"
        - name: WEBHOOK_CERT_DIR
          value: /var/run/webhook
        envFrom:
        - configMapRef:
            name: postgreslet
        image: registry.example.com/postgreslet:0.1.0
        livenessProbe:
          httpGet:
            path: /metrics
            port: metrics
        name: manager
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 9443
          name: webhook
        readinessProbe:
          httpGet:
            path: /metrics
            port: metrics
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /var/run/secrets/postgreslet/kube
          name: control
          readOnly: true
        - mountPath: /var/run/webhook
          name: webhook
          readOnly: true
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: postgreslet
      terminationGracePeriodSeconds: 10
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: postgreslet
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: control
        secret:
          secretName: postgreslet-control
      - name: webhook
        secret:
          optional: true
          secretName: postgreslet-webhook
