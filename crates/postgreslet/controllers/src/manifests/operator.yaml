# Zalando's postgres-operator 1.15.1, as each database gets it. operator.rs adds the settings.
# A changed value reaches running operators. One that would restart their databases belongs in hold.rs too.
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
      enable_owner_references: "false"
      enable_crd_validation: "true"
      enable_database_access: "true"
      etcd_host: ""
      min_instances: "-1"
      max_instances: "-1"
      minimal_major_version: "13"
      target_major_version: "17"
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
      master_pod_move_timeout: 20m
      # Names and labels
      cluster_domain: cluster.local
      db_hosted_zone: db.example.com
      cluster_labels: application:spilo
      cluster_name_label: cluster-name
      pod_role_label: spilo-role
      pdb_name_format: postgres-{cluster}-pdb
      enable_team_id_clustername_prefix: "false"
      master_legacy_dns_name_format: "{cluster}.{team}.{hostedzone}"
      replica_legacy_dns_name_format: "{cluster}-repl.{team}.{hostedzone}"
      # Database pods
      docker_image: ghcr.io/zalando/spilo-17:4.0-p3
      default_cpu_request: 100m
      default_cpu_limit: "1"
      default_memory_request: 100Mi
      default_memory_limit: 500Mi
      min_cpu_limit: 250m
      min_memory_limit: 250Mi
      set_memory_request_to_limit: "false"
      enable_init_containers: "true"
      enable_sidecars: "true"
      enable_shm_volume: "true"
      enable_lazy_spilo_upgrade: "false"
      enable_pod_disruption_budget: "true"
      pdb_master_label_selector: "true"
      pod_antiaffinity_topology_key: kubernetes.io/hostname
      pod_service_account_definition: ""
      pod_service_account_role_binding_definition: ""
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
      enable_ebs_gp3_migration_max_size: "1000"
      # Roles
      role_deletion_suffix: _deleted
      enable_password_rotation: "false"
      password_rotation_interval: "90"
      password_rotation_user_retention: "180"
      protected_role_names: admin,cron_admin
      enable_admin_role_for_users: "true"
      enable_cross_namespace_secret: "false"
      enable_secrets_deletion: "true"
      # Teams are off
      enable_postgres_team_crd: "false"
      enable_postgres_team_crd_superusers: "false"
      enable_team_member_deprecation: "false"
      enable_team_superuser: "false"
      team_admin_role: admin
      team_api_role_configuration: log_statement:all
      oauth_token_secret_name: postgresql-operator
      pam_role_name: zalandos
      pam_configuration: https://info.example.com/oauth2/tokeninfo?access_token= uid realm=/employees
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
      connection_pooler_max_db_connections: "60"
      connection_pooler_mode: transaction
      connection_pooler_number_of_instances: "2"
      connection_pooler_schema: pooler
      connection_pooler_user: pooler
      logical_backup_docker_image: ghcr.io/zalando/postgres-operator/logical-backup:v1.15.1
      logical_backup_cronjob_environment_secret: ""
      logical_backup_schedule: 30 00 * * *
      logical_backup_job_prefix: logical-backup-
      logical_backup_provider: s3
      logical_backup_s3_bucket: my-bucket-url
      logical_backup_s3_bucket_prefix: spilo
      logical_backup_s3_sse: AES256
      logical_backup_s3_endpoint: ""
      logical_backup_s3_region: ""
      logical_backup_s3_access_key_id: ""
      logical_backup_s3_secret_access_key: ""
      logical_backup_s3_retention_time: ""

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
      - {apiGroups: [""], resources: [configmaps], verbs: *all}
      - {apiGroups: [""], resources: [events], verbs: [create, get, list, patch, update, watch]}
      - {apiGroups: [""], resources: [endpoints], verbs: *all}
      - {apiGroups: [""], resources: [secrets], verbs: [create, delete, get, update, patch]}
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
      - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [delete, get, list, patch, update]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, update]}
      - {apiGroups: [""], resources: [pods], verbs: [delete, get, list, patch, update, watch]}
      - {apiGroups: [""], resources: [pods/exec], verbs: [create]}
      - {apiGroups: [""], resources: [services], verbs: [create, delete, get, patch, update]}
      - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [create, delete, get, list, patch, update]}
      - {apiGroups: [batch], resources: [cronjobs], verbs: [create, delete, get, list, patch, update]}
      - {apiGroups: [""], resources: [namespaces], verbs: [get]}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, delete, get]}
      - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, create]}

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
      - {apiGroups: [""], resources: [configmaps], verbs: *all}
      - {apiGroups: [""], resources: [endpoints], verbs: *all}
      - {apiGroups: [""], resources: [pods], verbs: [get, list, patch, update, watch]}
      - {apiGroups: [""], resources: [services], verbs: [create]}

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
              image: ghcr.io/zalando/postgres-operator:v1.15.1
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
