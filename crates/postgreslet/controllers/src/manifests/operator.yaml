# Zalando's postgres-operator 1.11.0, as each database gets it. operator.rs adds the settings.
# A changed value reaches running operators and can restart their databases.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: postgres-operator}
    data:
      # The operator itself
      api_port: "8080"
      workers: "8"
      debug_logging: "true"
      ring_log_lines: "100"
      cluster_history_entries: "1000"
      crd_categories: all
      enable_finalizers: "false"
      # Its timers
      resync_period: 30m
      repair_period: 5m
      resource_check_interval: 3s
      resource_check_timeout: 10m
      ready_wait_interval: 3s
      ready_wait_timeout: 30s
      patroni_api_check_interval: 1s
      patroni_api_check_timeout: 5s
      pod_label_wait_timeout: 10m
      pod_deletion_wait_timeout: 10m
      # Names and labels
      cluster_domain: cluster.local
      db_hosted_zone: db.example.com
      cluster_labels: application:spilo
      cluster_name_label: cluster-name
      pod_role_label: spilo-role
      pdb_name_format: postgres-{cluster}-pdb
      enable_team_id_clustername_prefix: "false"
      # Database pods
      docker_image: ghcr.io/zalando/spilo-16:3.2-p2
      default_cpu_request: 100m
      default_cpu_limit: "1"
      default_memory_request: 100Mi
      default_memory_limit: 500Mi
      pod_management_policy: ordered_ready
      pod_terminate_grace_period: 5m
      spilo_privileged: "false"
      spilo_allow_privilege_escalation: "true"
      share_pgsocket_with_sidecars: "false"
      enable_readiness_probe: "false"
      enable_pgversion_env_var: "true"
      enable_spilo_wal_path_compat: "true"
      # Volumes
      storage_resize_mode: pvc
      enable_persistent_volume_claim_deletion: "true"
      persistent_volume_claim_retention_policy: when_deleted:retain,when_scaled:retain
      aws_region: eu-central-1
      enable_ebs_gp3_migration: "false"
      # Roles
      role_deletion_suffix: _deleted
      enable_password_rotation: "false"
      enable_teams_api: "false"
      enable_team_member_deprecation: "false"
      # Load balancers are postgreslet's work
      enable_master_load_balancer: "false"
      enable_replica_load_balancer: "false"
      enable_master_pooler_load_balancer: "false"
      enable_replica_pooler_load_balancer: "false"
      external_traffic_policy: Cluster
      # No order turns on the pooler or logical backups
      connection_pooler_image: registry.opensource.zalan.do/acid/pgbouncer:master-32
      connection_pooler_default_cpu_request: 500m
      connection_pooler_default_cpu_limit: "1"
      connection_pooler_default_memory_request: 100Mi
      connection_pooler_default_memory_limit: 100Mi
      logical_backup_docker_image: registry.opensource.zalan.do/acid/logical-backup:v1.11.0
      logical_backup_schedule: 30 00 * * *
      logical_backup_job_prefix: logical-backup-
      logical_backup_provider: s3
      logical_backup_s3_bucket: my-bucket-url
      logical_backup_s3_sse: AES256

  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: postgres-operator}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: postgres-operator}
    rules:
      - apiGroups: [acid.zalan.do]
        resources: [postgresqls, postgresqls/status, operatorconfigurations]
        verbs: &all [create, delete, deletecollection, get, list, patch, update, watch]
      - {apiGroups: [acid.zalan.do], resources: [postgresteams], verbs: [get, list, watch]}
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create, get, patch, update]}
      - {apiGroups: [""], resources: [configmaps], verbs: [get]}
      - {apiGroups: [""], resources: [events], verbs: [create, get, list, patch, update, watch]}
      - {apiGroups: [""], resources: [endpoints], verbs: *all}
      - {apiGroups: [""], resources: [secrets], verbs: [create, delete, get, update]}
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
      - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [delete, get, list, patch, update]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, update]}
      - {apiGroups: [""], resources: [pods], verbs: [delete, get, list, patch, update, watch]}
      - {apiGroups: [""], resources: [pods/exec], verbs: [create]}
      - {apiGroups: [""], resources: [services], verbs: [create, delete, get, patch, update]}
      - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [create, delete, get, list, patch]}
      - {apiGroups: [batch], resources: [cronjobs], verbs: [create, delete, get, list, patch, update]}
      - {apiGroups: [""], resources: [namespaces], verbs: [get]}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, delete, get]}
      - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, create]}
      - &privileged {apiGroups: [extensions], resources: [podsecuritypolicies], resourceNames: [privileged], verbs: [use]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: postgres-operator}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: postgres-operator}
    subjects: [{kind: ServiceAccount, name: postgres-operator, namespace: default}]

  # What Patroni needs. The operator binds it.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: postgres-pod}
    rules:
      - {apiGroups: [""], resources: [endpoints], verbs: *all}
      - {apiGroups: [""], resources: [pods], verbs: [get, list, patch, update, watch]}
      - {apiGroups: [""], resources: [services], verbs: [create]}
      - *privileged

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: postgres-operator, labels: {application: postgres-operator}}
    spec:
      replicas: 1
      strategy: {type: Recreate}
      selector: {matchLabels: &pod {name: postgres-operator}}
      template:
        metadata: {labels: *pod}
        spec:
          serviceAccountName: postgres-operator
          containers:
            - name: postgres-operator
              image: registry.opensource.zalan.do/acid/postgres-operator:v1.11.0
              imagePullPolicy: IfNotPresent
              env: [{name: CONFIG_MAP_NAME, value: postgres-operator}]
              resources:
                requests: {cpu: 100m, memory: 250Mi}
                limits: {cpu: 500m, memory: 500Mi}
              securityContext:
                runAsUser: 1000
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}

  - apiVersion: v1
    kind: Service
    metadata: {name: postgres-operator}
    spec:
      type: ClusterIP
      selector: *pod
      ports: [{protocol: TCP, port: 8080, targetPort: 8080}]
