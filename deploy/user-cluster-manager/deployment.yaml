# Written by the command `manifests`; do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: user-cluster-manager
  name: user-cluster-manager
  namespace: cluster-demo
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: user-cluster-manager
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: user-cluster-manager
    spec:
      containers:
      - args:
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
        image: registry.example.com/user-cluster-manager:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
        name: manager
        ports:
        - containerPort: 8085
          name: metrics
        - containerPort: 8086
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 10m
            memory: 48Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/tenant
          name: tenant
          readOnly: true
        - mountPath: /var/cache/applications
          name: applications
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: user-cluster-manager
      volumes:
      - name: tenant
        secret:
          secretName: user-cluster-manager
      - emptyDir:
          sizeLimit: 2Gi
        name: applications
