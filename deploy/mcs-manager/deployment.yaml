# Written by the command `manifests`; do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: mcs-manager
  name: mcs-manager
  namespace: fleet-system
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
      containers:
      - args:
        - --enable-v1alpha1-apis=false
        - --enable-v1beta1-apis=true
        env:
        - name: CONFIG_PATH
          value: /var/run/hub/token
        - name: MEMBER_CLUSTER_NAME
          valueFrom:
            secretKeyRef:
              key: member
              name: mcs-manager-hub
        - name: HUB_SERVER_URL
          valueFrom:
            secretKeyRef:
              key: url
              name: mcs-manager-hub
        - name: HUB_CERTIFICATE_AUTHORITY
          valueFrom:
            secretKeyRef:
              key: authority
              name: mcs-manager-hub
              optional: true
        - name: HUB_KUBE_HEADER
          valueFrom:
            secretKeyRef:
              key: headers
              name: mcs-manager-hub
              optional: true
        image: registry.example.com/mcs-manager:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: hub-health
        name: manager
        ports:
        - containerPort: 8080
          name: hub-metrics
        - containerPort: 8081
          name: hub-health
        - containerPort: 8090
          name: member-metrics
        - containerPort: 8091
          name: member-health
        readinessProbe:
          httpGet:
            path: /readyz
            port: hub-health
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 40
          httpGet:
            path: /healthz
            port: hub-health
          periodSeconds: 2
        volumeMounts:
        - mountPath: /var/run/hub
          name: hub-token
          readOnly: true
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: mcs-manager
      terminationGracePeriodSeconds: 10
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: mcs-manager
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: hub-token
        secret:
          items:
          - key: token
            path: token
          secretName: mcs-manager-hub
