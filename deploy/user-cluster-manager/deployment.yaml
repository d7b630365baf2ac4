# For the seed. It needs the Secret user-cluster-manager: see docs/managers/user-cluster-manager.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: user-cluster-manager
  namespace: cluster-demo
  labels:
    app.kubernetes.io/name: user-cluster-manager
spec:
  replicas: 1
  # A standby is never ready, so a rollout must not wait for one.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: user-cluster-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: user-cluster-manager
    spec:
      serviceAccountName: user-cluster-manager
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: user-cluster-manager
          args:
            - -kubeconfig=/etc/tenant/kubeconfig
            - -ca-bundle=/etc/tenant/ca-bundle.pem
            - -application-cache=/var/cache/applications
            - -metrics-listen-address=:8085
            - -health-listen-address=:8086
            - -namespace=cluster-demo
            - -cluster-name=demo
            - -cluster-url=https://demo.example.com:6443
            - -version=1.35.7
            - -dns-cluster-ip=10.240.16.10
            - -konnectivity-enabled
            - -konnectivity-server-host=konnectivity-server.demo.example.com
          ports:
            - {name: metrics, containerPort: 8085}
            - {name: health, containerPort: 8086}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
          resources:
            requests: {cpu: 10m, memory: 48Mi}
            # Most of it is for Helm, of which four may run at once.
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tenant, mountPath: /etc/tenant, readOnly: true}
            - {name: applications, mountPath: /var/cache/applications}
      volumes:
        - name: tenant
          secret:
            secretName: user-cluster-manager
        - name: applications
          emptyDir: {sizeLimit: 2Gi}
