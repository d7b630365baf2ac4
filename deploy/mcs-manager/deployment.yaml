# For the member cluster. It needs the Secret mcs-manager-hub: see docs/managers/mcs-manager.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcs-manager
  namespace: fleet-system
  labels:
    app.kubernetes.io/name: mcs-manager
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: mcs-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mcs-manager
    spec:
      serviceAccountName: mcs-manager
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
              app.kubernetes.io/name: mcs-manager
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: mcs-manager
          args:
            - --enable-v1alpha1-apis=false
            - --enable-v1beta1-apis=true
          env:
            - name: CONFIG_PATH
              value: /var/run/hub/token
            - name: MEMBER_CLUSTER_NAME
              valueFrom:
                secretKeyRef: {name: mcs-manager-hub, key: member}
            - name: HUB_SERVER_URL
              valueFrom:
                secretKeyRef: {name: mcs-manager-hub, key: url}
            - name: HUB_CERTIFICATE_AUTHORITY
              valueFrom:
                secretKeyRef: {name: mcs-manager-hub, key: authority, optional: true}
            - name: HUB_KUBE_HEADER
              valueFrom:
                secretKeyRef: {name: mcs-manager-hub, key: headers, optional: true}
          ports:
            - {name: hub-metrics, containerPort: 8080}
            - {name: hub-health, containerPort: 8081}
            - {name: member-metrics, containerPort: 8090}
            - {name: member-health, containerPort: 8091}
          # The listeners open once the token file is there, which may take a minute.
          startupProbe:
            httpGet: {path: /healthz, port: hub-health}
            periodSeconds: 2
            failureThreshold: 40
          livenessProbe:
            httpGet: {path: /healthz, port: hub-health}
          readinessProbe:
            httpGet: {path: /readyz, port: hub-health}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: hub-token, mountPath: /var/run/hub, readOnly: true}
      volumes:
        - name: hub-token
          secret:
            secretName: mcs-manager-hub
            items:
              - {key: token, path: token}
