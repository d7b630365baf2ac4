apiVersion: apps/v1
kind: Deployment
metadata:
  name: capv-controller-manager
  namespace: capv-system
  labels:
    app.kubernetes.io/name: vsphere-manager
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: vsphere-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: vsphere-manager
    spec:
      serviceAccountName: capv-controller-manager
      # The manager gives running work 8 s, and then releases its Lease.
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: vsphere-manager
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: vsphere-manager
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_UID
              valueFrom:
                fieldRef: {fieldPath: metadata.uid}
          ports:
            - {name: webhook-server, containerPort: 9443}
            - {name: healthz, containerPort: 9440}
            - {name: metrics, containerPort: 8443}
          # It listens only once it has found its CRDs, for which it waits up to 30 s.
          startupProbe:
            httpGet: {path: /healthz, port: healthz}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: healthz}
          readinessProbe:
            httpGet: {path: /readyz, port: healthz}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
            - {name: credentials, mountPath: /etc/capv, readOnly: true}
      volumes:
        - name: cert
          secret: {secretName: capv-webhook-service-cert}
        - name: credentials
          secret: {secretName: capv-manager-bootstrap-credentials, optional: true}
