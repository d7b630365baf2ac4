//! The Lease, readiness, the pause, and quiet once all is right.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Namespace, Node},
    rbac::v1::{ClusterRole, Role},
};
use kube_manager_testkit::{AuditEntry, Objects, Signal, free_port, http_get, metric};
use kube_manager_user_cluster_api::{
    constraints::Constraint, kubevirt::VirtualMachineInstance, machines::Machine, seed::Cluster,
};
use serde_json::{Value, json};

use crate::{
    access::{offered_role, purge_roles},
    constraints::{Labels, constraint, install_kinds},
    machines::{NETWORK, address_of, evacuating, waiting},
    nodes::{node, until_oldest},
    tenant::{LEASE, NAME, NAMESPACE, Tenant, scenario},
};

const COREDNS: &str = "kube-system/coredns";
const VIEWERS: &str = "system:kubermatic:viewers";
const CONTROLLERS: [&str; 14] = [
    "kkp-user-cluster-controller",
    "kkp-ipam-controller",
    "rbac-user-cluster-controller",
    "kkp-flatcar-controller",
    "kkp-node-labeler",
    "kkp-node-version-controller",
    "kkp-cluster-role-label-synchronizer",
    "kkp-role-cloner-controller",
    "kkp-owner-binding-creator",
    "kkp-ccm-csi-migrator",
    "kkp-constraint-synchronizer",
    "kkp-app-installation-controller",
    "resource-usage",
    "kkp-kubevirt-vmi-eviction",
];
/// Starts all of them.
const EVERYTHING: [&str; 6] = [
    NETWORK,
    r#"-node-labels={"tier": "gold"}"#,
    "-owner-email=owner@example.com",
    "-ccm-migration",
    "-opa-integration",
    "-kv-vmi-eviction-controller",
];

async fn set_paused(tenant: &Tenant, paused: bool) -> Result<()> {
    tenant.seed.patch::<Cluster>(NAME, json!({"spec": {"pause": paused}})).await
}

/// Waits for the work of the three controllers that ignore the pause.
async fn join(tenant: &Tenant, name: &str, kubelet: &str) -> Result<()> {
    tenant.user.create::<Node>(name, node("Ubuntu", &format!("v{kubelet}"))).await?;
    tenant.user.create::<Machine>(&format!("kube-system/{name}"), waiting("ipam")).await?;
    tenant.user.until::<Node>(name, |it| it["metadata"]["labels"]["tier"] == "gold").await?;
    address_of(tenant, name).await?;
    until_oldest(tenant, kubelet.into()).await.map(drop)
}

#[test]
fn only_the_holder_of_the_lease_writes_and_the_other_takes_over_when_it_is_killed() -> Result<()> {
    scenario(async |tenant| {
        let user = &tenant.user;
        let other = user.user("standby").allow("*", &["*"], &["*"]).await?;
        let leader = tenant.start_ready(&[]).await?;
        let audit = user.audit();
        let standby = tenant.start(&["-kubeconfig", &other.kubeconfig().to_string_lossy()])?;
        assert_eq!((standby.probe("/healthz").await?, standby.probe("/readyz").await?), (200, 500));
        user.delete::<ClusterRole>(VIEWERS).await?;
        user.until::<ClusterRole>(VIEWERS, Value::is_object).await?;
        tenant.assert_settles().await?;
        audit.assert_no_writes(&other).await?;

        leader.signal(Signal::Kill)?;
        leader.wait_exit().await?;
        user.delete::<ClusterRole>(VIEWERS).await?;

        standby.until_ready().await?;
        assert!(audit.writes(&other).await?.iter().any(|write| write.name == VIEWERS));
        standby.stop().await
    })
}

#[test]
fn losing_the_lease_ends_the_process_with_1() -> Result<()> {
    scenario(async |tenant| {
        let manager = tenant.start_ready(&[]).await?;
        let taken = json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 600}});
        tenant.user.patch::<Lease>(LEASE, taken).await?;
        assert_eq!(manager.wait_exit().await?.code(), Some(1), "{}", manager.log());
        Ok(())
    })
}

#[test]
fn a_pause_holds_all_but_three_controllers_and_its_end_alone_wakes_them() -> Result<()> {
    scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        let manager = tenant.start_ready(&EVERYTHING).await?;
        install_kinds(tenant).await?;
        purge_roles(tenant).await?;
        tenant.assert_settles().await?;
        set_paused(tenant, true).await?;
        // A write to the Cluster through its own watch shows that the pause has arrived.
        join(tenant, "first", "1.27.2").await?;

        let (on_seed, on_user) = (seed.audit(), user.audit());
        let unlabel = json!({"metadata": {"labels": {"component": null}}});
        user.patch::<ClusterRole>("view", unlabel).await?;
        user.delete::<ConfigMap>(COREDNS).await?;
        user.delete::<ClusterRole>(VIEWERS).await?;
        user.create::<Role>("kube-system/held", offered_role("pods")).await?;
        seed.create::<Constraint>(&format!("{NAMESPACE}/held"), constraint(json!({}))).await?;
        let instance = evacuating("External");
        seed.create::<VirtualMachineInstance>(&format!("{NAMESPACE}/first"), instance).await?;
        join(tenant, "second", "1.26.0").await?;
        tenant.assert_settles().await?;

        let list = |writes: Vec<AuditEntry>| -> Vec<_> {
            writes.iter().map(|it| format!("{} {} {}", it.verb, it.resource, it.name)).collect()
        };
        let mut written = list(on_user.writes(&tenant.on_user).await?);
        written.sort();
        written.dedup();
        assert_eq!(written, ["patch machines second", "patch nodes second"]);
        assert_eq!(list(on_seed.writes(&tenant.on_seed).await?), ["patch clusters demo"]);
        assert_eq!(manager.probe("/readyz").await?, 200);

        set_paused(tenant, false).await?;

        user.until::<ConfigMap>(COREDNS, Value::is_object).await?;
        user.until::<ClusterRole>(VIEWERS, Value::is_object).await?;
        user.until::<ClusterRole>("view", |it| it["metadata"]["labels"]["component"].is_string())
            .await?;
        user.until::<Role>("default/held", Value::is_object).await?;
        user.until::<Labels>("held", Value::is_object).await?;
        user.until::<Machine>("kube-system/first", Value::is_null).await?;
        seed.until::<Cluster>(NAME, |it| it["status"]["resourceUsage"]["cpu"] == "2").await?;
        manager.stop().await?;
        purge_roles(tenant).await
    })
}

#[test]
fn a_cluster_without_a_namespace_is_paused_and_one_that_is_missing_is_not() -> Result<()> {
    scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        tenant.start_ready(&[]).await?.stop().await?;
        seed.set_status::<Cluster>(NAME, json!({"namespaceName": ""})).await?;
        user.delete::<ConfigMap>(COREDNS).await?;

        let manager = tenant.start(&EVERYTHING[..2])?;
        join(tenant, "first", "1.27.2").await?;
        tenant.assert_settles().await?;
        assert!(user.read::<ConfigMap>(COREDNS).await?.is_null());
        assert_eq!(manager.probe("/readyz").await?, 500);

        seed.set_status::<Cluster>(NAME, json!({"namespaceName": NAMESPACE})).await?;
        manager.until_ready().await?;
        assert!(user.read::<ConfigMap>(COREDNS).await?.is_object());

        seed.delete::<Cluster>(NAME).await?;
        user.delete::<ClusterRole>(VIEWERS).await?;
        user.until::<ClusterRole>(VIEWERS, Value::is_object).await?;
        manager.stop().await
    })
}

#[test]
fn once_settled_neither_waking_every_controller_nor_a_restart_writes() -> Result<()> {
    scenario(async |tenant| {
        let (seed, user, port) = (&tenant.seed, &tenant.user, free_port()?);
        let metrics = format!("-metrics-listen-address=127.0.0.1:{port}");
        let flags = [&EVERYTHING[..], &[&metrics]].concat();
        let manager = tenant.start_ready(&flags).await?;
        install_kinds(tenant).await?;
        join(tenant, "worker", "1.27.2").await?;
        user.create::<Node>("flatcar", node("Flatcar Container Linux", "v1.27.2")).await?;
        user.create::<Role>("kube-system/quiet", offered_role("pods")).await?;
        let (policy, instance) = (format!("{NAMESPACE}/quiet"), format!("{NAMESPACE}/gone"));
        seed.create::<Constraint>(&policy, constraint(json!({"parameters": {"a": 1}}))).await?;
        seed.create::<VirtualMachineInstance>(&instance, evacuating("External")).await?;
        user.until::<Labels>("quiet", Value::is_object).await?;
        tenant.assert_settles().await?;
        let (on_seed, on_user) = (seed.audit(), user.audit());
        let assert_quiet = async || {
            tenant.assert_settles().await?;
            on_seed.assert_no_writes(&tenant.on_seed).await?;
            let mut writes = on_user.writes(&tenant.on_user).await?;
            // The election tells of itself in an Event.
            writes.retain(|it| !it.name.starts_with("user-cluster-controller-leader-lock."));
            assert!(writes.is_empty(), "{writes:#?}");
            anyhow::Ok(())
        };

        set_paused(tenant, true).await?;
        let touch = json!({"metadata": {"labels": {"touched": "yes"}}});
        user.patch::<Node>("worker", touch.clone()).await?;
        user.patch::<Machine>("kube-system/worker", touch.clone()).await?;
        user.patch::<Namespace>("default", touch).await?;
        user.create::<Node>("junk", json!({"metadata": {"labels": {"tier": "gold"}}})).await?;
        tokio::time::sleep(Duration::from_millis(500)).await;
        set_paused(tenant, false).await?;
        assert_quiet().await?;

        manager.stop().await?;
        let manager = tenant.start_ready(&flags).await?;
        assert_quiet().await?;

        let page = http_get(&format!("http://127.0.0.1:{port}/metrics")).await?.into_body();
        for controller in CONTROLLERS {
            let labels = [("controller", controller)];
            let errors = metric(&page, "controller_runtime_reconcile_errors_total", &labels)?;
            assert_eq!(errors, 0.0, "{controller}: {}", manager.log());
        }
        let requests = on_seed.requests(&tenant.on_seed).await?;
        assert!(requests.iter().all(|it| it.code != Some(403)), "{requests:#?}");
        manager.stop().await?;
        purge_roles(tenant).await
    })
}
