# Written by the command `manifests`; do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: flux-operator
  name: flux-operator
  namespace: flux-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: flux-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flux-operator
    spec:
      containers:
      - env:
        - name: RUNTIME_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: registry.example.com/flux-manager:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: http-health
        name: manager
        ports:
        - containerPort: 8080
          name: http-metrics
        - containerPort: 8081
          name: http-health
        - containerPort: 9080
          name: http-web
        readinessProbe:
          httpGet:
            path: /readyz
            port: http-health
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: temp
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: flux-operator
      terminationGracePeriodSeconds: 10
      volumes:
      - emptyDir: {}
        name: temp
