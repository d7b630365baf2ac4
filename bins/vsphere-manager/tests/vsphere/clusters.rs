//! Govmomi mode's VSphereClusters: credentials, and cluster modules.

use std::fs;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube_manager_testkit::{Objects, eventually, free_port};
use kube_manager_vsphere_api::{
    capi::{Cluster, KubeadmControlPlane, MachineDeployment, MachineSet},
    govmomi::{VSphereCluster, VSphereClusterIdentity, VSphereMachine, VSphereMachineTemplate},
    keys,
};
use kube_manager_vsphere_controllers::vcenter::{Credentials, Session, Sessions};
use kube_manager_vsphere_simulator::{PASSWORD, POOL, Simulator, TEMPLATE, USERNAME};
use serde_json::{Value, json};

use crate::world::{Mode, World, condition, owned_by, provisioned, reference, scenario, verdicts};

const UNREACHABLE: &str = "Ready: VCenterUnreachable (E)";

/// An address at which nothing listens.
pub(crate) fn nowhere() -> Result<String> {
    Ok(format!("127.0.0.1:{}", free_port()?))
}

/// What a credentials file or a Secret holds.
pub(crate) fn login(password: &str, servers: &str) -> Value {
    json!({"username": USERNAME, "password": password, "servers": servers})
}

pub(crate) fn write_credentials(world: &World, password: &str, servers: &str) -> Result<()> {
    let text = login(password, servers).to_string();
    Ok(fs::write(world.files.path().join("credentials.yaml"), text)?)
}

/// The test's own look at vCenter.
pub(crate) async fn look_at(vcenter: &Simulator) -> Result<Session> {
    let user = Credentials::new(USERNAME, PASSWORD);
    Ok(Sessions::default().get(vcenter.server(), vcenter.thumbprint(), &user).await?)
}

/// The spec of a VSphereCluster there.
pub(crate) fn at(vcenter: &Simulator) -> Value {
    json!({"server": vcenter.server(), "thumbprint": vcenter.thumbprint()})
}

#[test]
fn a_closed_port_is_unreachable_and_some_clusters_are_left_alone() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let server = nowhere()?;
        write_credentials(world, PASSWORD, &server)?;
        for name in ["annotated", "external", "foreign", "ownerless", "paused", "plain"] {
            world.add_cluster::<VSphereCluster>(name, json!({"server": server})).await?;
        }
        for (name, metadata) in [
            ("annotated", json!({"annotations": {keys::PAUSED: ""}})),
            ("external", json!({"annotations": {keys::MANAGED_BY: "me"}})),
            ("foreign", json!({"labels": {keys::WATCH_FILTER: null}})),
            ("ownerless", json!({"ownerReferences": null})),
        ] {
            world.patch::<VSphereCluster>(&world.key(name), json!({"metadata": metadata})).await?;
        }
        world.patch::<Cluster>(&world.key("paused"), json!({"spec": {"paused": true}})).await?;
        let audit = world.audit();
        let _manager = world.manager(&[]).await?;

        let plain = world.reaches::<VSphereCluster>(&world.key("plain"), UNREACHABLE).await?;
        assert_eq!(
            condition(&plain, "VCenterAvailable"),
            "VCenterAvailable: VCenterUnreachable (E)"
        );
        world.audit().assert_settles(&world.account).await?;
        let writes = audit.writes(&world.account).await?;
        assert!(
            !writes.iter().any(|it| ["external", "foreign"].contains(&&*it.name)),
            "{writes:?}"
        );
        let (paused, unowned) =
            (["Paused=True/Paused"], ["Ready=Unknown/ReadyUnknown", "Paused=False/NotPaused"]);
        for (name, expected) in
            [("annotated", &paused[..]), ("paused", &paused), ("ownerless", &unowned)]
        {
            let held = world.read::<VSphereCluster>(&world.key(name)).await?;
            assert_eq!(held["metadata"]["finalizers"], json!([keys::finalizer::CLUSTER]));
            assert_eq!(verdicts(&held["status"]["conditions"]), expected);
            assert_eq!(held["status"].as_object().unwrap().len(), 1, "{held}");
        }

        world.patch::<Cluster>(&world.key("paused"), json!({"spec": {"paused": false}})).await?;
        world.reaches::<VSphereCluster>(&world.key("paused"), UNREACHABLE).await.map(drop)
    })
}

#[test]
#[ignore = "needs go"]
fn each_source_of_credentials_works_and_heals_without_a_restart() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let vcenter = Simulator::start().await?;
        write_credentials(world, "wrong", vcenter.server())?;
        for (name, password) in [("own", "stale"), ("shared", PASSWORD)] {
            let login = json!({"stringData": login(password, vcenter.server())});
            world.create::<Secret>(&world.key(name), login).await?;
        }
        let allowed = json!({"selector": {"matchLabels": {"team": &world.ns}}});
        let identity = json!({"spec": {"secretName": "shared", "allowedNamespaces": allowed}});
        world.add::<VSphereClusterIdentity>(&world.ns, identity).await?;
        let wrong = ["00"; 20].join(":");
        for (name, thumbprint, identity) in [
            ("file", vcenter.thumbprint(), Value::Null),
            ("secret", vcenter.thumbprint(), json!({"kind": "Secret", "name": "own"})),
            (
                "identity",
                vcenter.thumbprint_sha256(),
                json!({"kind": "VSphereClusterIdentity", "name": world.ns}),
            ),
            ("pinned", &wrong, Value::Null),
        ] {
            let spec = json!({"server": vcenter.server(), "thumbprint": thumbprint, "identityRef": identity});
            world.add_cluster::<VSphereCluster>(name, spec).await?;
        }
        let manager = world.manager(&[]).await?;
        let is = async |name: &str, wanted: &str| {
            world.reaches::<VSphereCluster>(&world.key(name), wanted).await
        };
        for name in ["file", "secret", "identity", "pinned"] {
            assert!(provisioned(&is(name, UNREACHABLE).await?).is_null());
        }

        write_credentials(world, PASSWORD, vcenter.server())?;
        let ready = is("file", "Ready: True").await?;
        assert_eq!(
            json!([provisioned(&ready), ready["status"]["vCenterVersion"]]),
            json!([true, "8.0.3"])
        );
        // Neither falls back on the file, and one cluster's session serves none with another thumbprint.
        world.audit().assert_settles(&world.account).await?;
        for name in ["secret", "identity", "pinned"] {
            is(name, UNREACHABLE).await?;
        }

        world
            .patch::<Secret>(&world.key("own"), json!({"stringData": {"password": PASSWORD}}))
            .await?;
        let ready = is("secret", "Ready: True").await?;
        assert_eq!(
            world.read::<Secret>(&world.key("own")).await?["metadata"]["ownerReferences"],
            owned_by(&ready)
        );
        world
            .patch::<Namespace>(&world.ns, json!({"metadata": {"labels": {"team": &world.ns}}}))
            .await?;
        is("identity", "Ready: True").await?;
        assert!(!manager.process.log().contains("s3cret"));

        let spec = json!({"template": "t", "network": {"devices": [{"networkName": "n"}]}});
        let machine = json!({"metadata": {"labels": {keys::CLUSTER_NAME: "secret"}}, "spec": spec});
        world.create::<VSphereMachine>(&world.key("last"), machine).await?;
        world.audit().assert_settles(&world.account).await?;
        world.delete::<VSphereCluster>(&world.key("secret")).await?;
        world.audit().assert_settles(&world.account).await?;
        assert!(
            world.read::<Secret>(&world.key("own")).await?["metadata"]["deletionTimestamp"]
                .is_null()
        );
        world.delete::<VSphereMachine>(&world.key("last")).await?;
        world.until::<VSphereCluster>(&world.key("secret"), Value::is_null).await?;
        // It has neither the cluster's name nor its label, so somebody else may need it.
        let released = world.read::<Secret>(&world.key("own")).await?["metadata"].take();
        assert_eq!(
            json!([released["name"], released["finalizers"], released["ownerReferences"]]),
            json!(["own", null, null])
        );
        Ok(())
    })
}

fn clone_spec(server: Option<&str>, pool: &str) -> Value {
    let devices = json!([{"networkName": "VM Network", "dhcp4": true}]);
    json!({"template": TEMPLATE, "server": server, "datacenter": "DC0", "resourcePool": pool, "network": {"devices": devices}})
}

/// A template of this name, and the part of a MachineDeployment's spec that leads to it.
pub(crate) async fn add_template(world: &World, name: &str, spec: Value) -> Result<Value> {
    let template = json!({"spec": {"template": {"spec": spec}}});
    world.create::<VSphereMachineTemplate>(&world.key(name), template).await?;
    Ok(reference::<VSphereMachineTemplate>(name))
}

pub(crate) fn pool_of(template: &Value) -> Value {
    let machine = json!({"clusterName": "c", "bootstrap": {}, "infrastructureRef": template});
    let spec = json!({"clusterName": "c", "selector": {}, "template": {"spec": machine}});
    json!({"metadata": {"labels": {keys::CLUSTER_NAME: "c"}}, "spec": spec})
}

async fn modules(world: &World, count: usize) -> Result<Vec<Value>> {
    let modules = |it: &Value| it["spec"]["clusterModules"].as_array().cloned().unwrap_or_default();
    Ok(modules(
        &world.until::<VSphereCluster>(&world.key("c"), |it| modules(it).len() == count).await?,
    ))
}

#[test]
#[ignore = "needs go"]
fn a_machine_deployment_gets_a_module_with_its_vms_that_goes_with_it() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (vcenter, key) = (Simulator::start().await?, world.key("c"));
        let session = look_at(&vcenter).await?;
        write_credentials(world, PASSWORD, vcenter.server())?;
        world.add_cluster::<VSphereCluster>("c", at(&vcenter)).await?;
        world.provision("c").await?;
        let _manager = world.manager(&["--feature-gates=NodeAntiAffinity=true"]).await?;
        let bare = world.reaches::<VSphereCluster>(&key, "Ready: True").await?;
        assert_eq!(condition(&bare, "ClusterModulesAvailable"), "ClusterModulesAvailable: absent");

        // The control plane and the pool share a name, and must not share a module.
        let template =
            add_template(world, "here", clone_spec(Some(vcenter.server()), POOL)).await?;
        let spec = json!({"version": "v1.31.0", "machineTemplate": {"spec": {"infrastructureRef": template}}});
        let plane = json!({"metadata": {"labels": {keys::CLUSTER_NAME: "c"}}, "spec": spec});
        world.create::<KubeadmControlPlane>(&world.key("same"), plane).await?;
        modules(world, 1).await?;
        let elsewhere =
            add_template(world, "elsewhere", clone_spec(Some(&nowhere()?), POOL)).await?;
        world.create::<MachineDeployment>(&world.key("elsewhere"), pool_of(&elsewhere)).await?;
        let pool =
            world.create::<MachineDeployment>(&world.key("same"), pool_of(&template)).await?;
        let both = modules(world, 2).await?;
        assert_eq!(
            json!([both[0]["controlPlane"], both[1]["controlPlane"], both[1]["targetObjectName"]]),
            json!([true, false, "same"])
        );
        let [of_plane, of_pool] = [0, 1].map(|at| both[at]["moduleUUID"].as_str().unwrap());
        world.reaches::<VSphereCluster>(&key, "ClusterModulesAvailable: True").await?;

        let mut set = pool_of(&template);
        set["metadata"]["ownerReferences"] = owned_by(&pool);
        let set = world.create::<MachineSet>(&world.key("same-1"), set).await?;
        let machine = json!({"metadata": {"ownerReferences": owned_by(&set)}});
        world
            .add_machine::<VSphereMachine>(("c", "worker"), machine, clone_spec(None, POOL))
            .await?;
        let members = eventually("the VM in its module", async || {
            let members = session.module_members(of_pool).await?;
            ensure!(!members.is_empty(), "it is empty");
            Ok(members)
        });
        assert_eq!(members.await?[0].id(), vcenter.vm("worker").await?.unwrap().id);
        assert_eq!(session.module_members(of_plane).await?, []);
        world.delete::<VSphereMachine>(&world.key("worker")).await?;
        world.until::<VSphereMachine>(&world.key("worker"), Value::is_null).await?;

        // A module that is lost is made again at the next pass.
        session.delete_module(of_plane).await?;
        world.delete::<MachineDeployment>(&world.key("same")).await?;
        let remade = modules(world, 1).await?[0]["moduleUUID"].as_str().unwrap().to_owned();
        assert_ne!(remade, of_plane);
        assert!(session.module_members(of_pool).await.unwrap_err().is_not_found());

        let alone = add_template(
            world,
            "alone",
            clone_spec(Some(vcenter.server()), "/DC0/host/DC0_H0/Resources"),
        )
        .await?;
        world.create::<MachineDeployment>(&world.key("alone"), pool_of(&alone)).await?;
        world
            .reaches::<VSphereCluster>(
                &key,
                "ClusterModulesAvailable: ClusterModuleSetupFailed (W)",
            )
            .await?;

        world.delete::<VSphereCluster>(&key).await?;
        world.until::<VSphereCluster>(&key, Value::is_null).await?;
        assert!(session.module_members(&remade).await.unwrap_err().is_not_found());
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn an_old_or_odd_vcenter_gets_no_modules_and_is_ready() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let _manager = world.manager(&["--feature-gates=NodeAntiAffinity=true"]).await?;
        for (name, version, reason) in [
            ("old", "6.7.0", "VCenterVersionIncompatible (I)"),
            ("odd", "next", "MissingVCenterVersion (W)"),
        ] {
            let vcenter = Simulator::of_version(version).await?;
            write_credentials(world, PASSWORD, vcenter.server())?;
            world.add_cluster::<VSphereCluster>(name, at(&vcenter)).await?;
            let cluster = world
                .reaches::<VSphereCluster>(
                    &world.key(name),
                    &format!("ClusterModulesAvailable: {reason}"),
                )
                .await?;
            assert_eq!(provisioned(&cluster), true);
        }
        Ok(())
    })
}
