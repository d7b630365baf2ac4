//! What the account of a database's pods may write.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Service};
use kube::{
    Api,
    api::{Patch, PatchParams, PostParams},
};
use kube_manager_testkit::eventually;
use serde_json::{Value, from_value, json};

use crate::world::{deploy_dir, scenario_once};

#[test]
fn a_database_writes_what_patroni_does_and_nothing_of_its_operators() -> Result<()> {
    scenario_once(async |world| {
        let _manager = world.start(&[])?;
        let db = world.order("a", json!({})).await?;
        db.port().await?;

        let spec = json!({"containers": [{"name": "postgres", "image": "first"}]});
        for name in ["*-0", "postgres-operator-1"] {
            db.at("Pod", name).create(json!({"spec": spec})).await?;
        }
        db.at("ServiceAccount", "postgres-pod").create(json!({})).await?;
        // As the operator binds it, and with every verb on ConfigMaps.
        let rules = json!([{"apiGroups": [""], "resources": ["pods", "configmaps", "services"], "verbs": ["*"]}]);
        db.at("Role", "postgres-pod").create(json!({"rules": rules})).await?;
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "postgres-pod"},
            "subjects": [{"kind": "ServiceAccount", "name": "postgres-pod", "namespace": db.namespace}],
        });
        db.at("RoleBinding", "postgres-pod").create(binding).await?;
        let policy = std::fs::read_to_string(deploy_dir().join("confinement.yaml"))?;
        world.service.apply_yaml(&policy).await?;

        let client = world.service.service_account(&db.namespace, "postgres-pod").await?.client();
        let pods = Api::<Pod>::namespaced(client.clone(), &db.namespace);
        let maps = Api::<ConfigMap>::namespaced(client.clone(), &db.namespace);
        let services = Api::<Service>::namespaced(client, &db.namespace);
        let (trial, post) = (PatchParams::default().dry_run(), PostParams::default());
        let pod = async |name: &str, it: Value| pods.patch(name, &trial, &Patch::Merge(it)).await;
        let label = json!({"metadata": {"labels": {"spilo-role": "replica"}}});
        eventually("the policy to come into force", async || {
            let refusal = pod("postgres-operator-1", label.clone()).await.err();
            ensure!(format!("{refusal:?}").contains("named after it"), "{refusal:?}");
            Ok(())
        })
        .await?;

        let (own, config) =
            (format!("{}-0", db.name), json!({"name": format!("{}-config", db.name)}));
        let service =
            |spec: Value| from_value::<Service>(json!({"metadata": config, "spec": spec}));
        let balancer = json!({"type": "LoadBalancer", "ports": [{"port": 8008}]});
        let image = json!({"spec": {"containers": [{"name": "postgres", "image": "other"}]}});
        let account =
            Patch::Merge(json!({"data": {"pod_service_account_name": "postgres-operator"}}));
        for (refusal, cause) in [
            (pod(&own, image).await.err(), "only the metadata"),
            (maps.patch("postgres-operator", &trial, &account).await.err(), "named after it"),
            (maps.delete("postgres-operator", &Default::default()).await.err(), "named after it"),
            (services.create(&post, &service(balancer)?).await.err(), "only headless"),
        ] {
            assert!(format!("{refusal:?}").contains(cause), "{cause}: {refusal:?}");
        }
        pod(&own, label).await?;
        maps.create(&post, &from_value(json!({"metadata": config}))?).await?;
        services.create(&post, &service(json!({"clusterIP": "None"}))?).await?;
        Ok(())
    })
}
