//! Every rule of the webhooks, through the API server.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::{
    Resource,
    api::{Patch, PatchParams, PostParams},
};
use kube_manager_testkit::Objects;
use kube_manager_vsphere_api::{govmomi::*, keys, supervisor};
use serde_json::{Value, json};

use crate::world::{Mode, World, scenario};

/// Checks a table whose lines are `create|update PATCH [=> FIELD...]`, and gives `valid` as stored.
///
/// A patch is laid over the object at `path`, and the fields are those that the denial names.
async fn check<K: Resource<DynamicType = ()>>(
    world: &World,
    key: &str,
    (path, valid): (&str, &str),
    table: &str,
) -> Result<Value> {
    let nest = |text: &str| {
        let value: Value = serde_saphyr::from_str(text).unwrap();
        path.rsplit('.').fold(value, |value, field| json!({ field: value }))
    };
    let (stored, (api, name)) = (world.create::<K>(key, nest(valid)).await?, world.at::<K>(key));
    for line in table.lines().filter(|line| !line.is_empty()) {
        let (case, fields) = line.split_once(" => ").unwrap_or((line, ""));
        let (verb, patch) = case.split_once(' ').unwrap();
        let outcome = if verb == "update" {
            api.patch(name, &PatchParams::default().dry_run(), &Patch::Merge(nest(patch))).await
        } else {
            let mut object = nest(valid);
            json_patch::merge(&mut object, &nest(patch));
            let head = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"], "metadata": {"name": "sixteen-letters0"}});
            json_patch::merge(&mut object, &head);
            api.create(
                &PostParams { dry_run: true, ..Default::default() },
                &serde_json::from_value(object)?,
            )
            .await
        };
        let denied = match outcome {
            Ok(_) => Vec::new(),
            Err(kube::Error::Api(status)) if status.message.contains("denied") => {
                status.details.unwrap().causes
            }
            Err(error) => panic!("{line}: {error}"),
        };
        let denied: Vec<_> =
            denied.iter().map(|it| it.field.trim_start_matches(&format!("{path}."))).collect();
        assert_eq!(BTreeSet::from_iter(denied), fields.split_whitespace().collect(), "{line}");
    }
    Ok(stored)
}

const CLONE: &str = "{template: t, network: {devices: [{networkName: net}]}}";
const NEW_CLONES: &str = "
create {powerOffMode: trySoft, guestSoftPowerOffTimeoutSeconds: 60}
create {powerOffMode: soft, guestSoftPowerOffTimeoutSeconds: 60} => guestSoftPowerOffTimeoutSeconds";
const PCI: &str = "
create {pciDevices: [{vGPUProfile: p}, {deviceId: 0, vendorId: 1}]}
create {pciDevices: [{customLabel: l}, {deviceId: 1}, {vGPUProfile: p, vendorId: 1}]} => pciDevices[0] pciDevices[1] pciDevices[2]";
const LIVE_CLONES: &str = "
create {network: {devices: [{networkName: net, ipAddrs: [192.0.2.1/24, '2001:db8::1/64']}]}}
create {network: {devices: [{networkName: net, ipAddrs: [192.0.2.1, 192.0.2.1/33]}]}} => network.devices[0].ipAddrs[0] network.devices[0].ipAddrs[1]
update {powerOffMode: trySoft, guestSoftPowerOffTimeoutSeconds: 60, network: {devices: [{networkName: other}]}}
update {guestSoftPowerOffTimeoutSeconds: 60} => guestSoftPowerOffTimeoutSeconds
update {tagIDs: []}
update {numCPUs: 4, template: other, network: {routes: [{to: a, via: b, metric: 1}]}} => network.routes numCPUs template";

#[test]
fn machines_and_vms_are_admitted_by_their_rules() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let table = format!("{NEW_CLONES}{PCI}{LIVE_CLONES}
update {{providerID: 'vsphere://x'}}
update {{network: {{devices: [{{networkName: net, ipAddrs: [192.0.2.1]}}]}}}} => network.devices[0].ipAddrs[0]
update {{thumbprint: t}} => thumbprint");
        let machine =
            check::<VSphereMachine>(world, &world.key("m"), ("spec", CLONE), &table).await?;
        assert_eq!(machine["spec"]["datacenter"], "*");

        let table = format!(
            "{NEW_CLONES}{LIVE_CLONES}
create {{os: Windows}} => metadata.name
update {{bootstrapRef: {{name: other}}, thumbprint: t, biosUUID: u}}
update {{os: Windows}} => os"
        );
        let vm = check::<VSphereVM>(world, &world.key("vm"), ("spec", CLONE), &table).await?;
        assert_eq!(vm["spec"]["os"], "Linux");
        let made =
            "{template: t, network: {devices: [{networkName: net}]}, os: Windows, biosUUID: u}";
        check::<VSphereVM>(
            world,
            &world.key("fifteen-letters"),
            ("spec", made),
            "update {biosUUID: v} => biosUUID",
        )
        .await
        .map(drop)
    })
}

#[test]
fn templates_are_admitted_by_their_rules() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let table = format!("{NEW_CLONES}{PCI}
create {{providerID: p, network: {{devices: [{{networkName: net, ipAddrs: [192.0.2.1/24]}}]}}}} => providerID network.devices[0].ipAddrs
create {{hardwareVersion: vmx-17}}
create {{hardwareVersion: vmx-07}} => hardwareVersion
create {{hardwareVersion: vmx-100}} => hardwareVersion
update {{numCPUs: 4}} => numCPUs");
        check::<VSphereMachineTemplate>(
            world,
            &world.key("plain"),
            ("spec.template.spec", CLONE),
            &table,
        )
        .await?;
        let (key, sized) = (
            world.key("sized"),
            "{template: t, network: {devices: [{networkName: net}]}, resources: {limits: {cpu: 2G}}}",
        );
        let table = "update {resources: {limits: {cpu: 2000M}}}\nupdate {resources: {limits: {cpu: 3G}}} => resources.limits.cpu";
        check::<VSphereMachineTemplate>(world, &key, ("spec.template.spec", sized), table).await?;

        let asking = json!({"metadata": {"annotations": {keys::TOPOLOGY_DRY_RUN: ""}}, "spec": {"template": {"spec": {"numCPUs": 4}}}});
        let (api, name) = world.at::<VSphereMachineTemplate>(&key);
        api.patch(name, &PatchParams::default().dry_run(), &Patch::Merge(&asking)).await?;
        assert!(
            world
                .patch::<VSphereMachineTemplate>(&key, asking)
                .await
                .unwrap_err()
                .to_string()
                .contains("numCPUs")
        );

        let table = "create {server: b}\nupdate {server: a}\nupdate {disableClusterModule: false} => disableClusterModule\nupdate {server: b} => server";
        check::<VSphereClusterTemplate>(
            world,
            &world.key("c"),
            ("spec.template.spec", "{server: a}"),
            table,
        )
        .await
        .map(drop)
    })
}

#[test]
fn zones_and_failure_domains_are_admitted_by_their_rules() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let table = "update {server: other, controlPlane: false}";
        let zone = check::<VSphereDeploymentZone>(
            world,
            &world.ns,
            ("spec", "{server: s, failureDomain: f}"),
            table,
        )
        .await?;
        assert_eq!(zone["spec"]["controlPlane"], true);

        let tag = "{name: t, tagCategory: c, type: Datacenter}";
        let valid = format!("{{region: {tag}, zone: {tag}, topology: {{datacenter: d}}}}");
        let table = "
create {region: {type: HostGroup}} => region.type
create {zone: {type: HostGroup}} => topology.hosts
create {zone: {type: HostGroup}, topology: {hosts: {vmGroupName: v, hostGroupName: h}}} => topology.computeCluster
create {zone: {type: HostGroup}, topology: {computeCluster: c, hosts: {vmGroupName: v, hostGroupName: h}}}
create {region: {type: ComputeCluster}} => topology.computeCluster
create {zone: {type: ComputeCluster}} => topology.computeCluster
create {topology: {networks: [a], networkConfigurations: [{networkName: b}]}} => topology.networks
update {zone: {name: other}} => zone.name";
        check::<VSphereFailureDomain>(world, &world.ns, ("spec", &valid), table).await.map(drop)
    })
}

#[test]
fn supervisor_machines_are_admitted_by_their_rules() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let table = "
update {providerID: p, powerOffMode: soft}
update {imageName: j, className: d, storageClass: s, minHardwareVersion: vmx-17} => imageName className storageClass minHardwareVersion";
        let stored = check::<supervisor::VSphereMachine>(
            world,
            &world.key("m"),
            ("spec", "{imageName: i, className: c}"),
            table,
        )
        .await?;
        assert_eq!(stored["spec"], json!({"imageName": "i", "className": "c"}));
        Ok(())
    })
}

#[test]
fn supervisor_templates_are_admitted_by_their_rules() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let table = r#"
create {naming: {template: '{{ trimSuffix "e" .machine.name | trunc -4 }}-0'}}
create {naming: {template: '{{ .machine.name'}} => naming.template
create {naming: {template: '{{ .cluster.name }}'}} => naming.template
create {naming: {template: '{{ lower .machine.name }}'}} => naming.template
create {naming: {template: '{{ range 9999999999 }}{{ end }}a'}} => naming.template
update {className: d} => className
create {network: {interfaces: {secondary: [{name: eth1, networkRef: {apiVersion: a/v1, kind: K, name: net}}]}}} => network.interfaces
create {naming: {template: 'VM_{{ .machine.name }}'}} => naming.template"#;
        let valid = ("spec.template.spec", "{imageName: i, className: c}");
        check::<supervisor::VSphereMachineTemplate>(world, &world.key("t"), valid, table)
            .await
            .map(drop)
    })
}
