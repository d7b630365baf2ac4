//! Which servers are sent a password.

use std::fs;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube_manager_testkit::{Objects, Process, eventually, free_port};
use kube_manager_vsphere_api::govmomi::{
    VSphereCluster, VSphereClusterIdentity, VSphereDeploymentZone, VSphereMachine, VSphereVM,
};
use kube_manager_vsphere_simulator::{PASSWORD, Simulator, USERNAME};
use serde_json::{Value, json};

use crate::{
    clusters::{at, login, write_credentials},
    vms::{add, nudge, reaches, spec, vcenter},
    world::{Mode, condition, legacy, provisioned, scenario},
    zones::{add_tags, add_zone},
};

const UNREACHABLE: &str = "Ready: VCenterUnreachable (E)";

fn is_refused(object: &Value) -> bool {
    object["status"].to_string().contains("the key `servers`")
}

#[test]
#[ignore = "needs go"]
fn without_a_thumbprint_the_systems_authorities_decide() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (issued, file) = (world.serving_certificate()?, |name| world.files.path().join(name));
        fs::write(file("pair.pem"), [issued.cert_pem(), issued.key_pem()].concat())?;
        fs::write(file("roots.pem"), issued.ca_pem())?;
        let trusted = Simulator::with_certificate(&file("pair.pem")).await?;
        let unknown = Simulator::start().await?;
        write_credentials(world, PASSWORD, &[trusted.server(), unknown.server()].join(" "))?;
        for (name, vcenter) in [("trusted", &trusted), ("c", &unknown)] {
            world.add_cluster::<VSphereCluster>(name, json!({"server": vcenter.server()})).await?;
        }
        world.provision("c").await?;
        add(world, "m", json!({})).await?;
        let mut command = world.command();
        command.env("SSL_CERT_FILE", file("roots.pem"));
        let _manager = Process::spawn(command.arg(format!("--webhook-port={}", free_port()?)))?;

        world.reaches::<VSphereCluster>(&world.key("trusted"), "Ready: True").await?;
        reaches(world, "m", UNREACHABLE).await?;
        let refused = world.reaches::<VSphereCluster>(&world.key("c"), UNREACHABLE).await?;
        assert_eq!(json!(unknown.calls().await?), json!({}));

        let message = legacy(&refused)[0]["message"].as_str().unwrap();
        let told = message.split_once("set thumbprint to ").unwrap().1;
        world
            .patch::<VSphereCluster>(&world.key("c"), json!({"spec": {"thumbprint": told}}))
            .await?;
        reaches(world, "m", "Ready: WaitingForIPAllocation (I)").await.map(drop)
    })
}

#[test]
#[ignore = "needs go"]
fn a_password_goes_only_to_the_servers_listed_beside_it() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (own, other) = (vcenter(world).await?, Simulator::start().await?);
        let login = json!({"stringData": login(PASSWORD, own.server())});
        world.create::<Secret>(&world.key("login"), login).await?;
        let identity = json!({"spec": {"identityRef": {"kind": "Secret", "name": "login"}}});
        world.patch::<VSphereCluster>(&world.key("c"), identity).await?;
        let zone = add_zone(world, other.server(), "z", [json!({}), json!({})]).await?;
        let (zoned, pinned) =
            (json!({"spec": {"failureDomain": zone}}), json!({"thumbprint": other.thumbprint()}));
        world.add_machine::<VSphereMachine>(("c", "zoned"), zoned, spec(pinned)).await?;
        add(world, "astray", at(&other)).await?;
        world.add::<VSphereVM>(&world.key("alone"), json!({"spec": spec(at(&other))})).await?;
        add(world, "m", json!({"server": format!("https://{}/sdk", own.server())})).await?;
        let _manager = world.manager(&[]).await?;

        world.reaches::<VSphereMachine>(&world.key("m"), "Ready: True").await?;
        for name in ["zoned", "astray", "alone"] {
            world.until::<VSphereVM>(&world.key(name), is_refused).await?;
        }
        assert_eq!(json!(other.calls().await?), json!({}));

        // A list holds for the cluster too.
        let listed =
            json!({"stringData": {"servers": format!("a.example,\r\n {}\n", other.server())}});
        world.patch::<Secret>(&world.key("login"), listed).await?;
        world.until::<VSphereCluster>(&world.key("c"), is_refused).await?;
        eventually("a clone on the listed server", async || {
            nudge(world, "astray").await?;
            other.vm("astray").await?.context("there is none")
        })
        .await?;
        world.add_cluster::<VSphereCluster>("file", at(&other)).await?;
        world.until::<VSphereCluster>(&world.key("file"), is_refused).await?;

        // A vCenter that cannot be asked says nothing of a machine that runs.
        nudge(world, "m").await?;
        reaches(world, "m", UNREACHABLE).await?;
        world.audit().assert_settles(&world.account).await?;
        let machine = world.read::<VSphereMachine>(&world.key("m")).await?;
        assert_eq!(condition(&machine, "Ready"), "Ready: True");
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn without_servers_no_password_is_sent_and_nothing_is_lost() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (own, other) = (vcenter(world).await?, Simulator::start().await?);
        let selector = json!({"spec": {"failureDomainSelector": {}}});
        world.patch::<VSphereCluster>(&world.key("c"), selector).await?;
        add_tags(&own).await?;
        let zone = add_zone(world, own.server(), "z", [json!({}), json!({})]).await?;
        add(world, "m", json!({})).await?;
        let _manager = world.manager(&[]).await?;
        world.reaches::<VSphereMachine>(&world.key("m"), "Ready: True").await?;
        let before = world.reaches::<VSphereCluster>(&world.key("c"), "Ready: True").await?;
        let tasks = own.tasks().await?;

        let bare = json!({"username": USERNAME, "password": PASSWORD});
        fs::write(world.files.path().join("credentials.yaml"), bare.to_string())?;
        world.until::<VSphereDeploymentZone>(&zone, is_refused).await?;
        world.until::<VSphereVM>(&world.key("m"), is_refused).await?;
        world.create::<Secret>(&world.key("shared"), json!({"stringData": bare})).await?;
        let theirs = world.create::<Secret>(&world.key("db"), json!({"stringData": bare})).await?;
        let identity = json!({"secretName": "shared", "allowedNamespaces": {"selector": {}}});
        world.add::<VSphereClusterIdentity>(&world.ns, json!({"spec": identity})).await?;
        for (name, identity) in [
            ("file", Value::Null),
            ("identity", json!({"kind": "VSphereClusterIdentity", "name": world.ns})),
            ("db", json!({"kind": "Secret", "name": "db"})),
        ] {
            let mut spec = at(&other);
            spec["identityRef"] = identity;
            world.add_cluster::<VSphereCluster>(name, spec).await?;
            world.until::<VSphereCluster>(&world.key(name), is_refused).await?;
        }
        assert_eq!(json!(other.calls().await?), json!({}));

        // A cluster that only has a Secret's name does not take that along.
        world.delete::<VSphereCluster>(&world.key("db")).await?;
        world.until::<VSphereCluster>(&world.key("db"), Value::is_null).await?;
        assert_eq!(world.read::<Secret>(&world.key("db")).await?, theirs);
        let held = world.until::<VSphereCluster>(&world.key("c"), is_refused).await?;
        let kept = |it: &Value| json!([provisioned(it), it["status"]["failureDomains"]]);
        assert_eq!((kept(&held), own.tasks().await?), (kept(&before), tasks));
        assert_eq!(kept(&held), json!([true, [{"name": zone, "controlPlane": true}]]));
        Ok(())
    })
}
