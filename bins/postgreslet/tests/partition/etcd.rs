//! The installation's etcd.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager_testkit::Objects;
use serde_json::json;

use crate::{
    objects::{label, merged},
    world::{HOME, scenario},
};

const OBJECTS: [(&str, &str); 10] = [
    ("ServiceMonitor", "-sidecar-svcm"),
    ("ServiceMonitor", "-svcm"),
    ("Service", "-sidecar"),
    ("Service", "-headless"),
    ("Service", ""),
    ("StatefulSet", ""),
    ("ConfigMap", ""),
    ("RoleBinding", ""),
    ("Role", ""),
    ("ServiceAccount", ""),
];

#[test]
fn etcd_is_installed_and_removed_and_anothers_is_spared() -> Result<()> {
    scenario(async |world| {
        let (id, other) = (world.id.as_str(), format!("other-{}", world.id));
        for settings in [
            &[("DEPLOY_ETCD", "true"), ("POSTGRESLET_FULLNAME", other.as_str())][..],
            &[
                ("DEPLOY_ETCD", "true"),
                ("ETCD_IMAGE", "etcd:9"),
                ("ETCD_BACKUP_SIDECAR_IMAGE", "sidecar:9"),
                ("ETCD_BACKUP_SECRET_NAME", "s3"),
                ("ETCD_PSP_NAME", "psp"),
            ],
        ] {
            world.start(settings)?.wait_for_log("etcd is installed").await?;
        }
        let name = format!("etcd-{id}");
        let object = |kind, suffix| world.home(kind, &format!("{name}{suffix}"));
        let labels =
            json!({label("partition-id"): id, label("managed-by"): id, label("component"): "etcd"});
        let named =
            |suffix| merged(labels.clone(), json!({label("name"): format!("{name}{suffix}")}));
        for (kind, _) in &OBJECTS[5..] {
            assert_eq!(object(kind, "").read().await?["metadata"]["labels"], labels);
        }
        for suffix in ["", "-headless", "-sidecar"] {
            let service = object("Service", suffix).read().await?;
            assert_eq!(
                [&service["metadata"]["labels"], &service["spec"]["selector"]],
                [&named(suffix), &named("")]
            );
        }
        for (monitor, service, port) in
            [("-svcm", "", "client"), ("-sidecar-svcm", "-sidecar", "metrics")]
        {
            let spec = json!({
                "endpoints": [{"port": port}], "namespaceSelector": {"matchNames": [HOME]},
                "selector": {"matchLabels": named(service)},
            });
            assert_eq!(
                object("ServiceMonitor", monitor).shows("/spec", spec).await?["metadata"]["labels"],
                named(service)
            );
        }
        object("Role", "").shows("/rules/0/resourceNames", json!(["psp"])).await?;
        let account = json!([{"kind": "ServiceAccount", "name": name, "namespace": HOME}]);
        assert_eq!(
            object("RoleBinding", "").shows("/subjects", account).await?["roleRef"]["name"],
            name
        );
        let config = object("ConfigMap", "").read().await?;
        let config = config["data"]["config.yaml"].as_str().unwrap();
        assert!(
            config.starts_with("db: etcd\n")
                && config.contains(&format!("\nobject-prefix: {id}\n"))
        );

        let set = &object("StatefulSet", "").read().await?["spec"];
        assert_eq!(set["serviceName"], format!("{name}-client"));
        assert_eq!(
            [&set["selector"]["matchLabels"], &set["template"]["metadata"]["labels"]],
            [&named(""); 2]
        );
        let pod = &set["template"]["spec"];
        assert_eq!(
            [&pod["serviceAccountName"], &pod["volumes"][0]["configMap"]["name"]],
            [name.as_str(); 2]
        );
        let [etcd, sidecar] = [0, 1].map(|n| &pod["containers"][n]);
        assert_eq!(
            [&etcd["image"], &sidecar["image"], &pod["initContainers"][0]["image"]],
            ["etcd:9", "etcd:9", "sidecar:9"]
        );
        let member = format!("http://{name}-headless.{HOME}.svc.cluster.local");
        let urls = [
            format!("{member}:2379,http://{name}.{HOME}.svc.cluster.local:2379"),
            format!("{member}:2380"),
            format!("default={member}:2380"),
        ];
        assert_eq!(json!([1, 3, 5].map(|n| &etcd["env"][n]["value"])), json!(urls));
        assert!((0..5).all(|n| sidecar["env"][n]["valueFrom"]["secretKeyRef"]["name"] == "s3"));

        world.start(&[])?.wait_for_log("etcd is left as it is").await?;
        let user = format!("{HOME}/postgres-operator");
        let host = json!({"data": {"etcd_host": format!("{name}.{HOME}:2379")}});
        world.service.create::<ConfigMap>(&user, host).await?;
        world
            .start(&[("DEPLOY_ETCD", "false")])?
            .wait_for_log("etcd stays, since ConfigMap")
            .await?;
        object("StatefulSet", "").appears().await?;
        world.service.delete::<ConfigMap>(&user).await?;

        let _manager = world.start(&[("DEPLOY_ETCD", "false")])?;
        for (kind, suffix) in OBJECTS {
            object(kind, suffix).goes().await?;
        }
        for (kind, suffix) in OBJECTS {
            world.home(kind, &format!("etcd-{other}{suffix}")).appears().await?;
        }
        Ok(())
    })
}

#[test]
fn a_failed_installation_ends_the_process() -> Result<()> {
    scenario(async |world| {
        let manager =
            world.start(&[("DEPLOY_ETCD", "true"), ("POSTGRESLET_NAMESPACE", "default")])?;
        assert_eq!(manager.wait_exit().await?.code(), Some(1));
        assert!(manager.log().contains("cannot install etcd"), "{}", manager.log());
        Ok(())
    })
}
