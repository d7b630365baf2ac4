//! What an earlier release stored, and what a later platform may ask for.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use corpus::stored::{Stored, recording, released};
use k8s_openapi::{
    api::{apps::v1::Deployment, core::v1::ConfigMap},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use kube::CustomResourceExt;
use kube_manager_testkit::Objects;
use kube_manager_user_cluster_api::{
    applications::installation_crd, constraints::Constraint, seed::Cluster,
};
use serde_json::{Value, json};

use super::{Definition, Installation, packaged};
use crate::{
    constraints::{Labels, constraint, install_kinds},
    tenant::{Manager, NAME, NAMESPACE, Tenant, cluster_authority},
};

#[tokio::test]
#[ignore = "needs helm"]
async fn what_a_release_stored_opens_whole() -> Result<()> {
    let tenant = &Tenant::alone().await?;
    let (seed, user, sources) = (&tenant.seed, &tenant.user, tenant.sources().await?);
    seed.delete::<Cluster>(NAME).await?;
    // Each run has authorities of its own, and no fixture has a key.
    let authority = STANDARD.encode(cluster_authority()["stringData"]["ca.crt"].as_str().unwrap());
    let stored = (Stored::default().with("$CHARTS", &sources.url).with("$SERVER", user.url()))
        .with("$AUTHORITY", &authority)
        .with("$BUNDLE", json!(seed.ca_pem()).to_string().trim_matches('"'))
        .without("Secret kube-system/metrics-server-serving-cert");
    let mut stored = stored.cluster("seed", seed).await?.cluster("user", user).await?;

    if let Some(release) = recording() {
        tenant.create_cluster().await?;
        let manager = Manager::spawn(&mut released(&release, &tenant.command()))?;
        manager.until_ready().await?;
        tenant.install("shop", packaged(&sources), json!({"values": {"greeting": "hi"}})).await?;
        tenant.installed("shop").await?;
        manager.stop().await?;
        return stored.record().await;
    }

    stored.load().await?;
    let (audit, flags) = (user.audit(), ["-kubermatic-release=v2.31.0"]);
    let manager = tenant.start_ready(&flags).await?;
    tenant.until_checked(&audit, "shop").await?;
    tenant.assert_settles().await?;
    // The components move to the platform's release. What they no longer name stays, and so do
    // the installation, its release and the certificates.
    let upgraded = [
        "Lease /spec",
        "CustomResourceDefinition /spec/versions/0/schema",
        "Deployment /spec",
        "Namespace /metadata/labels/pod-security",
        "ClusterRole /rules",
        "ClusterRole /metadata/labels",
        "ClusterRoleBinding /subjects",
        "ClusterRoleBinding /metadata/labels",
        "Role /rules",
        "Role /metadata/labels",
        "RoleBinding /subjects",
        "RoleBinding /metadata/labels",
        "ConfigMap /data/kubeconfig",
        "ValidatingWebhookConfiguration /webhooks/0/rules/0/operations",
    ];
    stored.assert_whole(&upgraded).await?;

    let coredns = "kube-system/coredns";
    user.delete::<Deployment>(coredns).await?;
    user.until::<Deployment>(coredns, Value::is_object).await?;
    tenant.respec("shop", json!({"values": {"greeting": "again"}})).await?;
    assert_eq!(tenant.installed("shop").await?["helmRelease"]["version"], 2);
    assert_eq!(tenant.hello("shop").await?["greeting"], "again");
    user.delete::<Installation>("default/shop").await?;
    tenant.gone("shop").await?;
    assert!(user.read::<ConfigMap>("shop/hello").await?.is_null());
    manager.stop().await
}

#[tokio::test]
#[ignore = "needs helm"]
async fn fields_of_a_newer_platform_stay_in_the_crd_and_stall_what_they_are_in() -> Result<()> {
    let tenant = &Tenant::alone().await?;
    let (seed, user, sources) = (&tenant.seed, &tenant.user, tenant.sources().await?);
    corpus::install_newer_crds(user, [installation_crd()], None).await?;
    corpus::install_newer_crds(seed, [Definition::crd()], None).await?;
    install_kinds(tenant).await?;
    let crd = user.read::<Crd>(Installation::crd_name()).await?;
    let manager = tenant.start_ready(&["-opa-integration"]).await?;
    let schema = |crd: &Value| {
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone()
    };
    assert_eq!(schema(&user.read::<Crd>(Installation::crd_name()).await?), schema(&crd));

    tenant.install("shop", packaged(&sources), json!({"values": {"greeting": "hi"}})).await?;
    tenant.installed("shop").await?;
    let newer = json!({"values": null, "valuesFrom": "greetings"});
    tenant.respec("shop", newer.clone()).await?;
    let status = tenant.reports("shop", "UnknownField").await?;
    assert_eq!(
        (&status["conditions"]["Ready"]["status"], &status["helmRelease"]["version"]),
        (&json!("False"), &json!(1))
    );
    let event = user.event("shop", "UnknownField").await?;
    assert!(event["message"].to_string().contains("spec.valuesFrom"), "{event}");
    tenant.order("unborn", json!({"valuesFrom": "a"})).await?;
    tenant.reports("unborn", "UnknownField").await?;
    tenant.assert_settles().await?;
    assert_eq!(tenant.hello("shop").await?["greeting"], "hi");
    tenant.respec("shop", json!({"values": {"greeting": "hi"}, "valuesFrom": null})).await?;
    assert_eq!(tenant.installed("shop").await?["helmRelease"]["version"], 1);

    let offer = async |verify: Option<&str>| {
        let mut template = packaged(&sources);
        template["source"]["helm"]["verify"] = json!(verify);
        let spec =
            json!({"displayName": "Shop", "versions": [{"version": "1.0", "template": template}]});
        seed.patch::<Definition>("shop", json!({"spec": spec})).await
    };
    offer(Some("cosign")).await?;
    let status = tenant.reports("shop", "DefinitionNotUnderstood").await?;
    let message = status["conditions"]["Ready"]["message"].to_string();
    assert!(message.contains("spec.versions[0].template.source.helm.verify"), "{message}");
    offer(None).await?;
    tenant.installed("shop").await?;

    tenant.respec("shop", newer).await?;
    tenant.reports("shop", "UnknownField").await?;
    user.delete::<Installation>("default/shop").await?;
    tenant.gone("shop").await?;
    assert_eq!(tenant.hello("shop").await?["greeting"], "hi", "the field may protect the release");

    let key = format!("{NAMESPACE}/owned");
    seed.create::<Constraint>(&key, constraint(json!({"selector": {"providers": ["aws"]}})))
        .await?;
    let copy = user.until::<Labels>("owned", Value::is_object).await?;
    seed.patch::<Constraint>(&key, json!({"spec": {"disabled": true, "until": "noon"}})).await?;
    seed.event("owned", "UnknownField").await?;
    seed.delete::<Constraint>(&key).await?;
    seed.until::<Constraint>(&key, Value::is_null).await?;
    assert_eq!(user.read::<Labels>("owned").await?, copy);
    manager.stop().await
}
