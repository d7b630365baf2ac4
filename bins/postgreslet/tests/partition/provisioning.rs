//! An order becomes its objects.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    database::{Database, NOBODY},
    objects::{FIREWALL, at, label, merged, texts},
    world::{SECRET_KEY, place, scenario},
};

const LOG_LINE_PREFIX: &str = "%m [%p]: [%l-1] db=%d,user=%u,app=%a,client=%h ";

#[test]
fn a_standalone_order_gets_its_finalizer_and_every_object() -> Result<()> {
    scenario(async |world| {
        world.backup("acme", json!({})).await?;
        let spec = json!({
            "description": "Orders DB (prod)", "tenant": "Acme-Corp", "version": "15",
            "projectID": "3f2b8c1d-55aa-4c0e-9d11-6e7f8a9b0c1d", "numberOfInstances": 2,
            "size": {"cpu": "1500m", "memory": "4Gi", "sharedBuffer": "1Gi", "storageSize": "20Gi"},
            "maintenance": ["Sun:21:00-22:00"], "accessList": {"sourceRanges": ["192.0.2.0/24"]},
            "backupSecretRef": "acme", "postgresParams": {"max_connections": "200"},
        });
        let mut db = world.order("7c9e6679-7425-40de-944b-e07fc1f90ae7", spec).await?;
        db.namespace = "3f2b8c1d55aa4c0e-7c9e6679742540de944b".into();
        db.name = "pgacmecorp-ordersdbprod7c9e6679".into();
        let mark = world.mark();
        let _manager = world.start(&[("LOAD_BALANCER_IP", "203.0.113.1")])?;

        assert_eq!(db.port().await?, 32000);
        let order = db.order.shows("/status/socket/ip", "203.0.113.1").await?;
        assert_eq!(
            order["metadata"]["finalizers"],
            json!(["postgres.finalizers.database.fits.cloud"])
        );
        assert_eq!(order["status"]["childName"], db.name);
        check_postgresql(&db, &world.id).await?;
        check_operator(&db, world.spilo_image()).await?;
        check_environment(&db).await?;
        check_services(&db, &world.id).await?;
        check_initdb(&db, world.spilo_image()).await?;

        let subjects = &world.binding().read().await?["subjects"];
        assert!(subjects.as_array().unwrap().contains(&db.subject()));
        assert!(!subjects.to_string().contains("\"default\""), "{subjects}");
        for name in ["postgres-operator", "postgres-pod"] {
            let role = at(&world.service, "ClusterRole", "", name).read().await?;
            let policy = json!({
                "apiGroups": ["extensions"], "resources": ["podsecuritypolicies"],
                "verbs": ["use"], "resourceNames": ["postgres-operator-psp"],
            });
            assert_eq!(role["rules"].as_array().unwrap().last(), Some(&policy));
        }
        let key = db.at("Secret", "storage-encryption-key").read().await?;
        assert_eq!(key["metadata"]["finalizers"], json!([label("secret-finalizer")]));
        let passphrase = &texts(&key)["host-encryption-passphrase"];
        assert_eq!(passphrase.as_str().unwrap().len(), 64);
        let entries = json!({
            "host-encryption-passphrase": passphrase, "luks-passphrase": passphrase,
            "luks-passphrase-name": "postgreslet",
        });
        assert_eq!(texts(&key), entries);
        db.at("NetworkPolicy", "*-egress").assert_absent().await?;
        db.at("Certificate", "*").assert_absent().await?;

        let writes = mark.service_writes().await?;
        let places = [
            "create secrets postgres-pod-secret",
            "create deployments postgres-operator",
            "create servicemonitors postgres-exporter",
            "create secrets storage-encryption-key",
            &format!("create postgresqls {}", db.name),
            "create jobs postgres-initdb",
            "create configmaps postgres-initdb",
            &format!("create services {}-external", db.name),
            &format!("create clusterwidenetworkpolicies {}", db.name),
        ]
        .map(|write| place(&writes, write));
        assert!(places.is_sorted(), "{writes:#?}");
        Ok(())
    })
}

async fn check_postgresql(db: &Database<'_>, partition: &str) -> Result<()> {
    let object = db.postgresql().read().await?;
    let more = json!({label("partition-id"): partition, label("version"): "15", label("description"): "Orders_DB_prod"});
    let labels = merged(db.ids.clone(), more);
    assert_eq!(object["metadata"]["labels"], labels);
    let ciphers = "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305:DHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES256-GCM-SHA384";
    let parameters = json!({
        "shared_preload_libraries": "pg_stat_statements,pgextwlist,pg_auth_mon,set_user,timescaledb,pg_cron,pg_stat_kcache,pgaudit",
        "log_statement": "none", "password_encryption": "scram-sha-256", "log_error_verbosity": "VERBOSE",
        "log_min_error_statement": "WARNING", "log_line_prefix": LOG_LINE_PREFIX, "max_slot_wal_keep_size": "1GB",
        "pgaudit.log": "ddl,role", "pgaudit.log_catalog": "off", "pgaudit.log_relation": "on",
        "pgaudit.log_parameter": "on", "tcp_keepalives_idle": "200", "tcp_keepalives_interval": "30",
        "log_file_mode": "0600", "ssl_prefer_server_ciphers": "on", "ssl_ciphers": ciphers,
        "pg_stat_statements.max": "500", "ssl_min_protocol_version": "TLSv1.2", "wal_keep_size": "1GB",
        "max_connections": "200", "shared_buffers": "1024MB",
    });
    let size = json!({"cpu": "1500m", "memory": "4Gi"});
    let password =
        json!({"key": "password", "name": format!("monitoring.{}.credentials", db.name)});
    let spec = json!({
        "teamId": "pgacmecorp", "numberOfInstances": 2,
        "postgresql": {"version": "15", "parameters": parameters},
        "resources": {"requests": {"cpu": "750m", "memory": "4Gi"}, "limits": size},
        "volume": {"size": "20Gi"},
        "patroni": {"loop_wait": 10, "retry_timeout": 10, "ttl": 30, "synchronous_mode": true},
        "enableConnectionPooler": false,
        "users": {"acmecorpdbo": ["createdb", "createrole"], "auditor": ["nologin"], "monitoring": ["login"]},
        "databases": {"acmecorpdb01": "acmecorpdbo"},
        "preparedDatabases": {"acmecorpprepdb01": {
            "defaultUsers": true, "extensions": {"pg_partman": "public", "pgcrypto": "public"},
            "schemas": {"data": {}, "history": {}},
        }},
        "maintenanceWindows": ["Sun:21:00-22:00"], "allowedSourceRanges": ["192.0.2.0/24"],
        "sidecars": [{
            "name": "exporter", "image": "registry.example.com/exporter:1",
            "ports": [{"name": "metrics", "containerPort": 9187}],
            "env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": password}}],
        }],
        "additionalVolumes": [{
            "name": "queries", "mountPath": "/metrics", "targetContainers": ["exporter"],
            "volumeSource": {"configMap": {"name": "postgres-sidecars-configmap"}},
        }],
    });
    assert_eq!(object["spec"], spec);
    Ok(())
}

async fn check_operator(db: &Database<'_>, image: &str) -> Result<()> {
    let labels = json!({
        label("managed-by"): "postgreslet", label("uid"): db.uid,
        "pod-security.kubernetes.io/enforce": "privileged", "kubernetes.io/metadata.name": db.namespace,
    });
    assert_eq!(db.own_namespace().read().await?["metadata"]["labels"], labels);
    let inherited =
        ["tenant", "project-id", "uid", "name", "partition-id", "version", "description"]
            .map(label)
            .join(",");
    let ours = json!({
        "watched_namespace": db.namespace, "pod_service_account_name": "postgres-pod",
        "pod_environment_configmap": "postgres-pod-config", "pod_environment_secret": "postgres-pod-secret",
        "inherited_labels": inherited, "docker_image": image, "kubernetes_use_configmaps": "false",
        "enable_crd_registration": "true", "enable_pod_antiaffinity": "false",
        "enable_patroni_failsafe_mode": "true", "major_version_upgrade_mode": "manual",
        "super_username": "postgres", "replication_username": "standby", "spilo_fsgroup": "103",
        "secret_name_template": "{username}.{cluster}.credentials",
        "master_dns_name_format": "{cluster}.{team}.{hostedzone}",
        "replica_dns_name_format": "{cluster}-repl.{team}.{hostedzone}",
    });
    let config = db.at("ConfigMap", "postgres-operator").read().await?;
    assert_eq!(config["data"], merged(config["data"].clone(), ours));
    assert_eq!(config["metadata"]["annotations"], Value::Null);
    db.at("ServiceAccount", "postgres-operator").appears().await?;
    db.at("Service", "postgres-operator").shows("/spec/ports/0/port", 8080).await?;
    db.at("Deployment", "postgres-operator").shows("/spec/strategy/type", "Recreate").await?;
    let files = json!({"fluent-bit.conf": "[SERVICE]", "queries.yaml": "up: {}"});
    db.at("ConfigMap", "postgres-sidecars-configmap").shows("/data", files).await.map(drop)
}

async fn check_environment(db: &Database<'_>) -> Result<()> {
    let config = json!({
        "USE_WALG_BACKUP": "true", "USE_WALG_RESTORE": "true", "AWS_S3_FORCE_PATH_STYLE": "true",
        "WALG_DISABLE_S3_SSE": "true", "WALE_S3_PREFIX": "s3://acme/$(SCOPE)",
        "WALG_S3_PREFIX": "s3://acme/$(SCOPE)", "CLONE_WALG_S3_PREFIX": "s3://acme/$(CLONE_SCOPE)",
        "WALE_BACKUP_THRESHOLD_PERCENTAGE": "100", "AWS_ENDPOINT": "https://s3.example",
        "WALE_S3_ENDPOINT": "https+path://s3.example", "AWS_REGION": "eu-1",
        "BACKUP_SCHEDULE": "15 2 * * *", "BACKUP_NUM_TO_RETAIN": "7",
        "WALG_UPLOAD_DISK_CONCURRENCY": "2", "WALG_UPLOAD_CONCURRENCY": "32", "WALG_DOWNLOAD_CONCURRENCY": "32",
        "CLONE_WALG_UPLOAD_DISK_CONCURRENCY": "2", "CLONE_WALG_UPLOAD_CONCURRENCY": "32",
        "CLONE_WALG_DOWNLOAD_CONCURRENCY": "32",
    });
    assert_eq!(db.at("ConfigMap", "postgres-pod-config").read().await?["data"], config);
    let secret = json!({"AWS_ACCESS_KEY_ID": "acme-access", "AWS_SECRET_ACCESS_KEY": SECRET_KEY});
    assert_eq!(texts(&db.at("Secret", "postgres-pod-secret").read().await?), secret);
    Ok(())
}

async fn check_services(db: &Database<'_>, partition: &str) -> Result<()> {
    let shared = db.shared().read().await?;
    assert_eq!(shared["metadata"]["labels"], json!({label("managed-by"): "postgreslet"}));
    assert_eq!(
        shared["metadata"]["annotations"],
        json!({"metallb.universe.tf/allow-shared-ip": "spilo"})
    );
    let port = json!({
        "name": "postgresql", "protocol": "TCP", "port": 32000, "targetPort": 5432,
        "nodePort": shared["spec"]["ports"][0]["nodePort"],
    });
    assert_eq!(
        (&shared["spec"]["type"], &shared["spec"]["ports"]),
        (&json!("LoadBalancer"), &json!([port]))
    );
    let selector = json!({"application": "spilo", "cluster-name": db.name, "team": "pgacmecorp", "spilo-role": "master"});
    assert_eq!(shared["spec"]["selector"], selector);
    assert_eq!(shared["spec"]["loadBalancerSourceRanges"], json!(["192.0.2.0/24", NOBODY]));
    let rule =
        json!({"ports": [{"protocol": "TCP", "port": 32000}], "from": [{"cidr": "192.0.2.0/24"}]});
    assert_eq!(db.at(FIREWALL, "*").read().await?["spec"], json!({"ingress": [rule]}));

    let annotations = merged(db.ids.clone(), json!({label("uid"): null, label("name"): null}));
    let exporter = db.at("Service", "postgres-exporter").read().await?;
    assert_eq!(exporter["metadata"]["labels"], json!({"app": "postgres-exporter"}));
    assert_eq!(exporter["metadata"]["annotations"], annotations);
    assert_eq!(exporter["spec"]["selector"], json!({"application": "spilo"}));
    assert_eq!(
        exporter["spec"]["ports"],
        json!([{"name": "metrics", "protocol": "TCP", "port": 9100, "targetPort": 9187}])
    );
    let monitor = db.at("ServiceMonitor", "postgres-exporter").read().await?;
    assert_eq!(
        monitor["metadata"]["labels"],
        json!({"app": "postgres-exporter", "release": "prometheus"})
    );
    assert_eq!(monitor["metadata"]["annotations"], annotations);
    let spec = json!({
        "endpoints": [{"port": "metrics"}], "namespaceSelector": {"matchNames": [db.namespace]},
        "selector": {"matchLabels": {"app": "postgres-exporter"}},
        "targetLabels": [format!("postgres_partition_id={partition}"), "is_primary=true"],
    });
    assert_eq!(monitor["spec"], spec);
    Ok(())
}

async fn check_initdb(db: &Database<'_>, image: &str) -> Result<()> {
    let script = json!({"initdb.sql": "GRANT pg_monitor TO monitoring;"});
    assert_eq!(db.at("ConfigMap", "postgres-initdb").read().await?["data"], script);
    let job = &db.at("Job", "postgres-initdb").read().await?["spec"];
    assert_eq!([&job["backoffLimit"], &job["ttlSecondsAfterFinished"]], [99, 180]);
    let psql = &job["template"]["spec"]["containers"][0];
    assert_eq!(psql["image"], image);
    let command =
        ["psql", "-h", &db.name, "-p", "5432", "-U", "postgres", "-f", "/initdb.d/initdb.sql"];
    assert_eq!(psql["command"], json!(command));
    let password = json!({"name": format!("postgres.{}.credentials", db.name), "key": "password"});
    assert_eq!(
        psql["env"],
        json!([{"name": "PGPASSWORD", "valueFrom": {"secretKeyRef": password}}])
    );
    let confined = json!({
        "runAsNonRoot": true, "runAsUser": 101, "runAsGroup": 101, "privileged": false,
        "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    assert_eq!(psql["securityContext"], confined);
    Ok(())
}

#[test]
fn orders_of_other_partitions_and_tenants_get_no_write() -> Result<()> {
    scenario(async |world| {
        let others = [
            world.order("a", json!({"partitionID": "elsewhere"})).await?,
            world.order("b", json!({"tenant": "another"})).await?,
        ];
        let mark = world.mark();
        let manager = world.start(&[("TENANT", &world.id)])?;
        manager.rests().await?;
        mark.assert_no_writes().await?;

        world.order("c", json!({})).await?.port().await?;
        for other in others {
            assert_eq!(other.events().await?, [] as [Value; 0]);
            other.own_namespace().assert_absent().await?;
        }
        Ok(())
    })
}

#[test]
fn parameters_come_in_layers_and_a_removed_one_goes() -> Result<()> {
    scenario(async |world| {
        let _manager = world.start(&[("POSTGRES_PARAM_BLOCKLIST", "fsync  Wal_Level")])?;
        let ordered = json!({"tcp_keepalives_idle": "9", "FSync": "off", "wal_level": "minimal", "work_mem": "8MB"});
        let old = world
            .order("a", json!({"version": "12", "auditLogs": false, "postgresParams": ordered}))
            .await?;
        let size = json!({"sharedBuffer": "48Mi"});
        let new = world
            .order("b", json!({"size": size, "postgresParams": {"shared_buffers": "1MB"}}))
            .await?;

        let parameters = |it: Value| {
            merged(it["spec"]["postgresql"]["parameters"].clone(), json!({"ssl_ciphers": null}))
        };
        let expected = json!({
            "tcp_keepalives_idle": "9", "tcp_keepalives_interval": "30", "log_file_mode": "0600",
            "ssl_prefer_server_ciphers": "on", "pg_stat_statements.max": "500",
            "ssl_min_protocol_version": "TLSv1.2", "wal_keep_segments": "64", "work_mem": "8MB",
            "password_encryption": "scram-sha-256", "log_error_verbosity": "VERBOSE",
            "log_min_error_statement": "WARNING", "log_line_prefix": LOG_LINE_PREFIX,
        });
        assert_eq!(parameters(old.postgresql().appears().await?), expected);
        let all = parameters(new.postgresql().appears().await?);
        assert_eq!(
            [&all["wal_keep_size"], &all["pgaudit.log"], &all["shared_buffers"]],
            ["1GB", "ddl,role", "48MB"]
        );
        assert_eq!(all["wal_keep_segments"], Value::Null);

        old.edit(json!({"postgresParams": {"work_mem": null, "tcp_keepalives_idle": null}}))
            .await?;
        let object =
            old.postgresql().shows("/spec/postgresql/parameters/work_mem", Value::Null).await?;
        assert_eq!(parameters(object)["tcp_keepalives_idle"], "200");
        Ok(())
    })
}

#[test]
fn settings_reach_the_objects_and_leave_them_when_unset() -> Result<()> {
    scenario(async |world| {
        let db = world.order("a", json!({})).await?;
        let manager = world.start(&[
            ("POSTGRES_IMAGE", "spilo:9"),
            ("OPERATOR_IMAGE", "operator:9"),
            ("STORAGE_CLASS", "fast"),
            ("CUSTOM_PSP_NAME", "psp"),
            ("ETCD_HOST", "etcd:2379"),
            ("ENABLE_CRD_REGISTRATION", "F"),
            ("MAJOR_VERSION_UPGRADE_MODE", "off"),
            ("ENABLE_POD_ANTIAFFINITY", "1"),
            ("ENABLE_PATRONI_FAILSAFE_MODE", "0"),
            ("PATRONI_RETRY_TIMEOUT", "5"),
            ("ENABLE_SUPERUSER_FOR_DBO", "True"),
            ("ENABLE_LB_SOURCE_RANGES", "false"),
            ("PORT_RANGE_START", "5000"),
            ("INITDB_JOB_CONFIGMAP_NAME", "absent"),
        ])?;
        assert_eq!(db.port().await?, 5000);
        let spec = &db.postgresql().read().await?["spec"];
        assert_eq!(
            json!([spec["dockerImage"], spec["volume"]["storageClass"]]),
            json!(["spilo:9", "fast"])
        );
        assert_eq!([&spec["patroni"]["retry_timeout"], &spec["patroni"]["ttl"]], [5, 20]);
        assert_eq!(
            spec["users"][format!("{}dbo", world.id)],
            json!(["createdb", "createrole", "superuser"])
        );
        let config = db.at("ConfigMap", "postgres-operator");
        let data = config.read().await?["data"].take();
        let set = json!({
            "docker_image": "spilo:9", "etcd_host": "etcd:2379", "enable_crd_registration": "false",
            "major_version_upgrade_mode": "off", "enable_pod_antiaffinity": "true",
            "enable_patroni_failsafe_mode": "false",
        });
        assert_eq!(data, merged(data.clone(), set));
        let image = "/spec/template/spec/containers/0/image";
        db.at("Deployment", "postgres-operator").shows(image, "operator:9").await?;
        db.at("Job", "postgres-initdb").shows(image, "spilo:9").await?;
        db.at("ConfigMap", "postgres-initdb").shows("/data/initdb.sql", "SELECT 'NOOP';").await?;
        db.shared().shows("/spec/loadBalancerSourceRanges", json!([NOBODY])).await?;
        db.edit(json!({"accessList": {"sourceRanges": ["192.0.2.0/24"]}})).await?;
        let ranges = json!(["192.0.2.0/24", NOBODY]);
        db.shared().shows("/spec/loadBalancerSourceRanges", ranges).await?;
        manager.wait_for_log("ENABLE_LB_SOURCE_RANGES=false has no effect").await?;
        let pin = json!({"spec": {"dockerImage": "pinned:1"}});
        db.postgresql().patch(pin.clone()).await?;
        db.postgresql().shows("/spec/dockerImage", "spilo:9").await?;
        let role = at(&world.service, "ClusterRole", "", "postgres-pod");
        let policy =
            |it: &Value| it["rules"].as_array().unwrap().last().unwrap()["resourceNames"].clone();
        role.until(|it| policy(it) == json!(["psp"])).await?;
        manager.stop().await?;

        db.postgresql().patch(pin).await?;
        let _manager = world.start(&[("LOAD_BALANCER_IP", "203.0.113.1")])?;
        config.until(|it| it["data"]["etcd_host"].as_str().is_none_or(str::is_empty)).await?;
        db.edit(json!({"numberOfInstances": 3})).await?;
        let database = db.postgresql().shows("/spec/numberOfInstances", 3).await?;
        assert_eq!(database["spec"]["dockerImage"], "pinned:1");
        let shared = db.shared().shows("/spec/ports/0/port", 5000).await?;
        assert_eq!(shared["spec"]["loadBalancerIP"], Value::Null);
        role.until(|it| policy(it) == json!(["postgres-operator-psp"])).await.map(drop)
    })
}

#[test]
fn a_network_policy_and_a_certificate_follow_their_settings() -> Result<()> {
    scenario(async |world| {
        let db = world.order("a", json!({})).await?;
        let manager = world.start(&[
            ("ENABLE_NETPOL", "true"),
            ("ETCD_HOST", "etcd.example:12379"),
            ("TLS_CLUSTER_ISSUER", "issuer"),
            ("TLS_SUB_DOMAIN", "db.example"),
        ])?;
        db.postgresql().shows("/spec/tls", json!({"secretName": "pg-tls"})).await?;
        let issuer = json!({"group": "cert-manager.io", "kind": "ClusterIssuer", "name": "issuer"});
        let certificate =
            json!({"commonName": "a.db.example", "secretName": "pg-tls", "issuerRef": issuer});
        assert_eq!(db.at("Certificate", "*").read().await?["spec"], certificate);
        let pods = json!({"matchLabels": merged(db.ids.clone(), json!({"application": "spilo"}))});
        let anywhere = |port| json!({"to": [{"ipBlock": {"cidr": "0.0.0.0/0"}}], "ports": [{"protocol": "TCP", "port": port}]});
        let dns = json!({
            "namespaceSelector": {"matchLabels": {"gardener.cloud/purpose": "kube-system"}},
            "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}},
        });
        let egress =
            json!([{"to": [{"podSelector": pods}]}, {"to": [dns]}, anywhere(12379), anywhere(443)]);
        let policy = db.at("NetworkPolicy", "*-egress");
        assert_eq!(
            policy.read().await?["spec"],
            json!({"podSelector": pods, "policyTypes": ["Egress"], "egress": egress})
        );
        manager.stop().await?;

        let manager = world.start(&[("TLS_CLUSTER_ISSUER", "issuer")])?;
        db.at("Certificate", "*").shows("/spec/commonName", db.name.as_str()).await?;
        policy.goes().await?;
        manager.stop().await?;

        let _manager = world.start(&[])?;
        db.postgresql().shows("/spec/tls", Value::Null).await?;
        db.at("Certificate", "*").appears().await.map(drop)
    })
}

#[test]
fn what_is_deleted_or_changed_comes_back() -> Result<()> {
    scenario(async |world| {
        let settings = [("ENABLE_NETPOL", "true"), ("TLS_CLUSTER_ISSUER", "issuer")];
        let (manager, db) = (world.start(&settings)?, world.order("a", json!({})).await?);
        db.port().await?;
        manager.rests().await?;
        for object in [
            db.at("ConfigMap", "postgres-operator"),
            db.at("ConfigMap", "postgres-pod-config"),
            db.at("ConfigMap", "postgres-sidecars-configmap"),
            db.at("Secret", "postgres-pod-secret"),
            db.at("ServiceAccount", "postgres-operator"),
            db.at("Deployment", "postgres-operator"),
            db.at("Service", "postgres-exporter"),
            db.at("ServiceMonitor", "postgres-exporter"),
            db.at("NetworkPolicy", "*-egress"),
            db.at("Certificate", "*"),
            db.at("PodMonitor", "patroni"),
            db.at(FIREWALL, "*"),
            db.postgresql(),
            at(&world.service, "ClusterRole", "", "postgres-pod"),
            world.binding(),
        ] {
            object.delete().await?;
            object.appears().await?;
            // Otherwise the pass after this one could repair the next object, with no trigger.
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
        db.at(FIREWALL, "*").patch(json!({"spec": {"ingress": [{"from": []}]}})).await?;
        db.at(FIREWALL, "*").shows("/spec/ingress/0/from", json!([{"cidr": NOBODY}])).await?;
        world.binding().patch(json!({"subjects": [db.subject(), db.subject()]})).await?;
        world.binding().shows("/subjects", json!([db.subject()])).await.map(drop)
    })
}

#[test]
fn an_orders_storage_class_beats_the_setting_and_its_memory_factor_stays() -> Result<()> {
    scenario(async |world| {
        let _manager = world.start(&[("STORAGE_CLASS", "fast")])?;
        let db = world.order("a", json!({"size": {"memoryfactor": 300}})).await?;
        db.port().await?;
        for (ordered, written) in [
            (json!(""), Value::Null),
            (json!("encrypted"), json!("encrypted")),
            (Value::Null, json!("fast")),
        ] {
            db.edit(json!({"storageClass": ordered})).await?;
            db.postgresql().shows("/spec/volume/storageClass", written).await?;
        }
        assert_eq!(db.order.read().await?["spec"]["size"]["memoryfactor"], 300);
        world.order("b", json!({})).await?.port().await.map(drop)
    })
}
