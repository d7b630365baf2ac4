//! Deployment zones and their failure domains.

use anyhow::Result;
use kube_manager_testkit::Objects;
use kube_manager_vsphere_api::{
    capi::Machine,
    govmomi::{
        VSphereCluster, VSphereDeploymentZone as Zone, VSphereFailureDomain, VSphereMachine,
    },
};
use kube_manager_vsphere_simulator::{PASSWORD, POOL, Simulator};
use serde_json::{Value, json};

use crate::{
    clusters::{at, nowhere, write_credentials},
    world::{Mode, World, owned_by, reference, scenario},
};

/// The tags that [`add_zone`] names.
pub(crate) async fn add_tags(vcenter: &Simulator) -> Result<()> {
    vcenter.add_tag("places", "east", &["/DC0"]).await?;
    vcenter.add_tag("places", "east-1", &["/DC0/host/DC0_C0"]).await.map(drop)
}

/// A zone and a failure domain of one name, each with a patch laid over one that works.
pub(crate) async fn add_zone(
    world: &World,
    server: &str,
    name: &str,
    [zone, domain]: [Value; 2],
) -> Result<String> {
    let name = format!("{}-{name}", world.ns);
    let tag = |name, type_| json!({"name": name, "tagCategory": "places", "type": type_});
    let topology = json!({"datacenter": "DC0", "computeCluster": "DC0_C0", "datastore": "LocalDS_0", "networks": ["VM Network"]});
    let mut spec = json!({"region": tag("east", "Datacenter"), "zone": tag("east-1", "ComputeCluster"), "topology": topology});
    json_patch::merge(&mut spec, &domain);
    world.create::<VSphereFailureDomain>(&name, json!({"spec": spec})).await?;
    let mut spec = json!({"server": server, "failureDomain": name, "placementConstraint": {"resourcePool": POOL}});
    json_patch::merge(&mut spec, &zone);
    world.add::<Zone>(&name, json!({"spec": spec})).await?;
    Ok(name)
}

#[test]
#[ignore = "needs go"]
fn a_zone_reaches_its_cluster_and_outlasts_its_machines() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (vcenter, cluster) = (Simulator::start().await?, world.key("c"));
        write_credentials(world, PASSWORD, vcenter.server())?;
        add_tags(&vcenter).await?;
        let good =
            add_zone(world, vcenter.server(), "good", [json!({"controlPlane": false}), json!({})])
                .await?;
        let _manager = world.manager(&[]).await?;
        let waiting = world.reaches::<Zone>(&good, "Ready: WaitingForCluster (I)").await?;
        assert_eq!(waiting["status"]["ready"], Value::Null);
        assert_eq!(json!(vcenter.calls().await?), json!({}));
        let mut spec = at(&vcenter);
        spec["failureDomainSelector"] = json!({});
        world.add_cluster::<VSphereCluster>("c", spec).await?;

        let zone = world.reaches::<Zone>(&good, "Ready: True").await?;
        let domains =
            world.reaches::<VSphereCluster>(&cluster, "FailureDomainsAvailable: True").await?;
        assert_eq!(
            domains["status"]["failureDomains"],
            json!([{"name": good, "controlPlane": false}])
        );
        assert_eq!(
            world.read::<VSphereFailureDomain>(&good).await?["metadata"]["ownerReferences"],
            owned_by(&zone)
        );

        let bad = add_zone(
            world,
            vcenter.server(),
            "bad",
            [json!({}), json!({"topology": {"datastore": "absent"}})],
        )
        .await?;
        assert_eq!(
            world.reaches::<Zone>(&bad, "Ready: DatastoreNotFound (E)").await?["status"]["ready"],
            false
        );
        let skipping = world
            .reaches::<VSphereCluster>(
                &cluster,
                "FailureDomainsAvailable: FailureDomainsSkipped (I)",
            )
            .await?;
        assert_eq!(skipping["status"]["failureDomains"], domains["status"]["failureDomains"]);

        // A failure domain outlasts one zone while another names it, though neither owns it.
        let twin = format!("{bad}-twin");
        world.add::<Zone>(&twin, json!({"spec": world.read::<Zone>(&bad).await?["spec"]})).await?;
        world.reaches::<Zone>(&twin, "Ready: DatastoreNotFound (E)").await?;
        world.delete::<Zone>(&twin).await?;
        world.until::<Zone>(&twin, Value::is_null).await?;
        assert!(world.read::<VSphereFailureDomain>(&bad).await?.is_object());

        let spec = json!({"clusterName": "c", "bootstrap": {}, "infrastructureRef": reference::<VSphereMachine>("m"), "failureDomain": good});
        world.create::<Machine>(&world.key("m"), json!({"spec": spec})).await?;
        world.audit().assert_settles(&world.account).await?;
        world.delete::<Zone>(&good).await?;
        world.audit().assert_settles(&world.account).await?;
        assert!(world.read::<Zone>(&good).await?.is_object());
        world.delete::<Machine>(&world.key("m")).await?;
        world.until::<Zone>(&good, Value::is_null).await?;
        assert!(world.read::<VSphereFailureDomain>(&good).await?.is_null());
        world
            .until::<VSphereCluster>(&cluster, |it| it["status"]["failureDomains"].is_null())
            .await
            .map(drop)
    })
}

#[test]
#[ignore = "needs go"]
fn each_check_of_a_zone_has_its_reason() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let vcenter = Simulator::start().await?;
        add_tags(&vcenter).await?;
        let rack = ["/DC0/host/DC0_C0/DC0_C0_H0", "/DC0/host/DC0_C0/DC0_C0_H1"];
        vcenter.add_tag("racks", "rack-1", &rack).await?;
        vcenter.add_rule("kept", "rack-1", true).await?;
        vcenter.add_rule("loose", "rack-2", false).await?;
        // The first that zones try cannot log in.
        let dead = nowhere()?;
        write_credentials(world, PASSWORD, &format!("{} {dead}", vcenter.server()))?;
        world.add_cluster::<VSphereCluster>("a", json!({"server": vcenter.server()})).await?;
        world.add_cluster::<VSphereCluster>("b", at(&vcenter)).await?;
        world.add_cluster::<VSphereCluster>("dead", json!({"server": dead})).await?;
        let _manager = world.manager(&["--namespace", &world.ns]).await?;
        let placed = |field: &str, name: &str| json!({"placementConstraint": {field: name}});
        let hosts = |vms, hosts| json!({"topology": {"hosts": {"vmGroupName": vms, "hostGroupName": hosts}}});
        let tagged =
            |part: &str, category, name| json!({part: {"tagCategory": category, "name": name}});
        let mut rack = hosts("kept", "rack-1");
        rack["zone"] = json!({"type": "HostGroup", "name": "rack-1", "tagCategory": "racks"});
        let none = || json!({});

        for (index, (zone, domain, verdict)) in [
            (none(), rack, "True"),
            (none(), none(), "True"),
            (none(), hosts("loose", "rack-2"), "HostsAffinityMisconfigured (W)"),
            (none(), hosts("kept", "rack-2"), "HostsMisconfigured (E)"),
            (json!({"server": dead}), none(), "VCenterUnreachable (E)"),
            (placed("resourcePool", "absent"), none(), "ResourcePoolNotFound (E)"),
            (
                placed("resourcePool", "/DC0/host/DC0_H0/Resources"),
                none(),
                "ResourcePoolNotFound (E)",
            ),
            (placed("folder", "absent"), none(), "FolderNotFound (E)"),
            // The first tag exists in another category, and the second is on another object.
            (none(), tagged("region", "racks", "east"), "FailureDomainRegionMisconfigured (E)"),
            (none(), tagged("zone", "places", "east"), "FailureDomainZoneMisconfigured (E)"),
            (
                none(),
                json!({"zone": {"type": "Datacenter", "name": "east"}, "topology": {"computeCluster": "absent"}}),
                "ComputeClusterNotFound (E)",
            ),
            (
                none(),
                json!({"topology": {"networks": ["VM Network", "absent"]}}),
                "NetworkNotFound (E)",
            ),
            (
                none(),
                json!({"topology": {"networks": null, "networkConfigurations": [{"networkName": "absent"}]}}),
                "NetworkNotFound (E)",
            ),
        ]
        .into_iter()
        .enumerate()
        {
            let name =
                add_zone(world, vcenter.server(), &index.to_string(), [zone, domain]).await?;
            let zone = world.reaches::<Zone>(&name, &format!("Ready: {verdict}")).await?;
            assert_eq!(zone["status"]["ready"], !verdict.ends_with("(E)"), "{verdict}");
        }
        Ok(())
    })
}
