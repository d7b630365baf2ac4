# One etcd on an emptyDir. Its sidecar restores it from S3 at the start and saves it each minute.
# etcd.rs adds the names, labels, selectors, URLs and the name of the S3 Secret.
# A change to the pod restarts a running etcd.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: etcd}}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: etcd}
    rules: [{apiGroups: [extensions], resources: [podsecuritypolicies], verbs: [use]}]

  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: etcd}}

  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: etcd}
    data:
      config.yaml: |
        db: etcd
        db-data-directory: /data/etcd/
        backup-provider: s3
        backup-cron-schedule: "*/1 * * * *"
        object-prefix:
        compression-method: tarlz4
        post-exec-cmds:
        - etcd --data-dir=/data/etcd --listen-metrics-urls http://0.0.0.0:2381

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: etcd}
    spec:
      replicas: 1
      podManagementPolicy: OrderedReady
      revisionHistoryLimit: 10
      template:
        spec:
          volumes:
            - {name: backup-restore-sidecar-config}
            - {name: bin-provision, emptyDir: {}}
            - {name: etcd, emptyDir: {sizeLimit: 1Gi}}
            - {name: tmp-backup, emptyDir: {sizeLimit: 1Gi}}
          initContainers:
            # etcd's image has neither the sidecar nor root certificates.
            - name: backup-restore-sidecar-provider
              image: ghcr.io/metal-stack/backup-restore-sidecar:v0.10.2
              imagePullPolicy: IfNotPresent
              command: [cp, -r, /etc/ssl/certs, /backup-restore-sidecar, /bin-provision]
              ports: [{containerPort: 2112}]
              volumeMounts: [{name: bin-provision, mountPath: /bin-provision}]
              securityContext: &confined
                runAsUser: 1000
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
          containers:
            - name: etcd
              image: &image quay.io/coreos/etcd:v3.5.13
              imagePullPolicy: IfNotPresent
              command: [backup-restore-sidecar, wait]
              env:
                - {name: ETCD_ENABLE_V2, value: "true"}
                - {name: ETCD_ADVERTISE_CLIENT_URLS}
                - {name: ETCD_LISTEN_CLIENT_URLS, value: "http://0.0.0.0:2379"}
                - {name: ETCD_INITIAL_ADVERTISE_PEER_URLS}
                - {name: ETCD_LISTEN_PEER_URLS, value: "http://0.0.0.0:2380"}
                - {name: ETCD_INITIAL_CLUSTER}
              ports:
                - {name: server, protocol: TCP, containerPort: 2380}
                - {name: client, protocol: TCP, containerPort: 2379}
              livenessProbe:
                exec: {command: [/usr/local/bin/etcdctl, endpoint, health]}
                <<: &rhythm {initialDelaySeconds: 15, periodSeconds: 5, timeoutSeconds: 1, successThreshold: 1, failureThreshold: 3}
              readinessProbe:
                httpGet: {scheme: HTTP, port: 2381, path: /health}
                <<: *rhythm
              resources:
                requests: {cpu: 300m, memory: 1G}
                limits: {cpu: 900m, memory: 3G}
              volumeMounts:
                - &data {name: etcd, mountPath: /data}
                - &program {name: bin-provision, subPath: backup-restore-sidecar, mountPath: /usr/local/bin/backup-restore-sidecar}
                - &config {name: backup-restore-sidecar-config, mountPath: /etc/backup-restore-sidecar}
              securityContext: *confined
              terminationMessagePolicy: File
              terminationMessagePath: /dev/termination-log
            - name: backup-restore-sidecar
              image: *image
              command: [backup-restore-sidecar, start, --log-level=debug]
              env:
                - {name: BACKUP_RESTORE_SIDECAR_S3_BUCKET_NAME, valueFrom: {secretKeyRef: {key: bucketName}}}
                - {name: BACKUP_RESTORE_SIDECAR_S3_ENDPOINT, valueFrom: {secretKeyRef: {key: endpoint}}}
                - {name: BACKUP_RESTORE_SIDECAR_S3_REGION, valueFrom: {secretKeyRef: {key: region}}}
                - {name: BACKUP_RESTORE_SIDECAR_S3_ACCESS_KEY, valueFrom: {secretKeyRef: {key: access-key}}}
                - {name: BACKUP_RESTORE_SIDECAR_S3_SECRET_KEY, valueFrom: {secretKeyRef: {key: secret-key}}}
              volumeMounts:
                - *data
                - {name: tmp-backup, mountPath: /backup}
                - *program
                - *config
                - {name: bin-provision, subPath: certs, mountPath: /etc/ssl/certs}
              securityContext:
                <<: *confined
                readOnlyRootFilesystem: false

  - apiVersion: v1
    kind: Service
    metadata: {name: backup-restore-sidecar-svc}
    spec:
      <<: &internal {type: ClusterIP, sessionAffinity: None}
      ports: [{name: metrics, protocol: TCP, port: 2112, targetPort: 2112}]

  - apiVersion: v1
    kind: Service
    metadata: {name: etcd-psql}
    spec:
      <<: *internal
      ports: &ports
        - {name: client, protocol: TCP, port: 2379, targetPort: client}
        - {name: server, protocol: TCP, port: 2380, targetPort: server}

  - apiVersion: v1
    kind: Service
    metadata: {name: etcd-psql-headless}
    spec:
      <<: *internal
      ports: *ports
      clusterIP: None
      clusterIPs: [None]
      publishNotReadyAddresses: true
