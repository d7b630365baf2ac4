//! Supervisor mode's VSphereClusters, with each network provider.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::Resource;
use kube_manager_testkit::{Audit, AuditEntry, Objects};
use kube_manager_vsphere_api::{
    capi::Cluster,
    keys::{self, finalizer},
    supervisor::{VSphereCluster, VSphereMachine, VSphereMachineTemplate},
    topology::{Network, SubnetSet, VirtualNetwork, Zone},
    vm_operator::{
        VirtualMachine, VirtualMachineClass, VirtualMachineService,
        VirtualMachineSetResourcePolicy as Policy,
    },
};
use serde_json::{Value, json};

use super::{add_cluster, appears, machine_spec, manager, owners, passes, report, run_vm};
use crate::world::{Mode, World, condition, legacy, provisioned, reports, scenario};

const SERVICE: &str = "c";
const NETWORK_GROUPS: [&str; 3] = ["netoperator.vmware.com", "vmware.com", "crd.nsx.vmware.com"];

async fn add_control_plane_machine(world: &World) -> Result<()> {
    let machine = json!({"metadata": {"labels": {keys::CONTROL_PLANE: ""}}});
    world.add_machine::<VSphereMachine>(("c", "m"), machine, machine_spec()).await
}

/// Takes cluster `c` from its load balancer to a ready machine, and gives that one's VM spec.
async fn finish(world: &World, annotations: Value, network: &str) -> Result<Value> {
    let key = world.key("c");
    let waiting =
        world.reaches::<VSphereCluster>(&key, "Ready: WaitingForLoadBalancerIP (I)").await?;
    assert!(provisioned(&waiting).is_null());
    assert_eq!(
        condition(&waiting, "ClusterNetworkReady"),
        format!("ClusterNetworkReady: {network}")
    );
    let service = appears::<VirtualMachineService>(world, SERVICE).await?;
    assert_eq!(service["metadata"]["annotations"], annotations);
    assert_eq!(owners(&service), "VSphereCluster/c");
    let expected = json!({
        "type": "LoadBalancer",
        "ports": [{"name": "apiserver", "protocol": "TCP", "port": 6443, "targetPort": 6443}],
        "selector": {
            "capv.vmware.com/cluster.name": "c", "capv.vmware.com/cluster.role": "controlplane",
            "capw.vmware.com/cluster.name": "c", "capw.vmware.com/cluster.role": "controlplane",
        },
    });
    assert_eq!(service["spec"], expected);

    let ingress = json!({"loadBalancer": {"ingress": [{"hostname": "lb"}, {"ip": "192.0.2.9"}]}});
    world.set_status::<VirtualMachineService>(&world.key(SERVICE), ingress).await?;
    let ready = world.reaches::<VSphereCluster>(&key, "Ready: True").await?;
    assert_eq!(ready["spec"]["controlPlaneEndpoint"], json!({"host": "192.0.2.9", "port": 6443}));
    assert_eq!(provisioned(&ready), true);

    world
        .set_status::<Cluster>(&key, json!({"initialization": {"controlPlaneInitialized": true}}))
        .await?;
    add_control_plane_machine(world).await?;
    run_vm(world, "m").await?;
    world.reaches::<VSphereMachine>(&world.key("m"), "Ready: True").await?;
    Ok(world.read::<VirtualMachine>(&world.key("m")).await?["spec"].take())
}

/// The groups of networks that the scenario's managers have asked for.
async fn groups_used(world: &World, audit: &Audit) -> Result<Vec<&'static str>> {
    let requests = audit.requests(&world.account).await?;
    Ok(NETWORK_GROUPS
        .into_iter()
        .filter(|group| requests.iter().any(|it| it.group == *group))
        .collect())
}

fn interface(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"interfaces": [{"name": "eth0", "network": {"apiVersion": api_version, "kind": kind, "name": name}}]})
}

#[test]
fn without_a_provider_a_machine_is_the_endpoint() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, audit) = (world.key("c"), world.audit());
        let _manager = manager(world, &[]).await?;
        add_cluster(world, "c").await?;
        let ready = world.reaches::<VSphereCluster>(&key, "Ready: True").await?;
        assert_eq!(provisioned(&ready), true);
        assert_eq!(legacy(&ready).as_array().unwrap().len(), 2);
        assert_eq!(ready["metadata"]["finalizers"], json!([finalizer::SUPERVISOR_CLUSTER]));
        let domains = ["az-1", "az-2"].map(|name| json!({"name": name, "controlPlane": true}));
        assert_eq!(ready["status"]["failureDomains"], json!(domains));
        assert!(ready["spec"]["controlPlaneEndpoint"].is_null());

        let policy = world.read::<Policy>(&key).await?;
        let mut spec = json!({"resourcePool": {"name": "c"}, "folder": "c", "clusterModuleGroups": ["control-plane-group", "c-workers-0"]});
        assert_eq!((&policy["spec"], &*owners(&policy)), (&spec, "VSphereCluster/c"));
        let limits = json!({"memory": "1Gi"});
        world
            .patch::<Policy>(
                &key,
                json!({"spec": {"folder": "other", "resourcePool": {"limits": limits}}}),
            )
            .await?;
        spec["resourcePool"]["limits"] = limits;
        world.until::<Policy>(&key, |it| it["spec"] == spec).await?;

        add_control_plane_machine(world).await?;
        run_vm(world, "m").await?;
        let endpoint = json!({"host": "192.0.2.4", "port": 6443});
        world
            .until::<VSphereCluster>(&key, |it| it["spec"]["controlPlaneEndpoint"] == endpoint)
            .await?;
        assert!(groups_used(world, &audit).await?.is_empty());
        assert!(!audit.requests(&world.account).await?.iter().any(|it| it.resource == "zones"));

        let finalizers =
            json!([finalizer::SUPERVISOR_CLUSTER, finalizer::SERVICE_ACCOUNTS, "example.com/slow"]);
        world
            .patch::<VSphereCluster>(&key, json!({"metadata": {"finalizers": finalizers}}))
            .await?;
        world.delete::<Cluster>(&key).await?;
        world.delete::<VSphereCluster>(&key).await?;
        let going = world
            .until::<VSphereCluster>(&key, |it| {
                it["metadata"]["finalizers"] == json!(["example.com/slow"])
            })
            .await?;
        assert_eq!(condition(&going, "Ready"), "Ready: Deleting (I)");
        assert_eq!(condition(&going, "LoadBalancerReady"), "LoadBalancerReady: absent");
        Ok(())
    })
}

#[test]
fn the_dummy_provider_has_a_load_balancer_and_no_network() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let _manager = manager(world, &["--network-provider=DummyLBNetworkProvider"]).await?;
        add_cluster(world, "c").await?;
        let vm = finish(world, Value::Null, "absent").await?;
        assert_eq!(
            json!([vm["network"], vm["readinessProbe"]]),
            json!([null, {"tcpSocket": {"port": 6443}}])
        );

        let endpoint = json!({"controlPlaneEndpoint": {"host": "api.example.com", "port": 443}});
        world.patch::<Cluster>(&world.key("c"), json!({"spec": endpoint})).await?;
        world.until::<VSphereCluster>(&world.key("c"), |it| it["spec"] == endpoint).await?;
        world.add_cluster::<VSphereCluster>("own", endpoint).await?;
        world.reaches::<VSphereCluster>(&world.key("own"), "LoadBalancerReady: True").await?;
        assert!(world.read::<VirtualMachineService>(&world.key("own")).await?.is_null());
        Ok(())
    })
}

#[test]
fn vsphere_network_uses_the_namespaces_default() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let audit = world.audit();
        let first = manager(world, &["--network-provider=vsphere-network"]).await?;
        add_cluster(world, "c").await?;
        world
            .reaches::<VSphereCluster>(&world.key("c"), "Ready: LoadBalancerCreationFailed (W)")
            .await?;
        let default = |label: &str| json!({"metadata": {"labels": {label: "true"}}});
        world
            .create::<Network>(&world.key("old"), default("capw.vmware.com/is-default-network"))
            .await?;
        let annotation = "netoperator.vmware.com/network-name";
        let vm = finish(world, json!({annotation: "old"}), "True").await?;
        assert_eq!(vm["network"], interface("netoperator.vmware.com/v1alpha1", "Network", "old"));
        assert_eq!(groups_used(world, &audit).await?, ["netoperator.vmware.com"]);

        drop(first);
        world
            .create::<Network>(&world.key("new"), default("capv.vmware.com/is-default-network"))
            .await?;
        let _second = manager(world, &["--network-provider=vsphere-network"]).await?;
        add_cluster(world, "d").await?;
        let service = appears::<VirtualMachineService>(world, "d").await?;
        assert_eq!(service["metadata"]["annotations"][annotation], "new");
        Ok(())
    })
}

#[test]
fn a_load_balancer_of_the_earlier_name_is_kept_and_watched() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, service) = (world.key("c"), world.key("c-control-plane-service"));
        world
            .create::<VirtualMachineService>(&service, json!({"spec": {"type": "LoadBalancer"}}))
            .await?;
        let _manager = manager(world, &["--network-provider=DummyLBNetworkProvider"]).await?;
        add_cluster(world, "c").await?;
        world.reaches::<VSphereCluster>(&key, "Ready: WaitingForLoadBalancerIP (I)").await?;
        let ingress = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.9"}]}});
        world.set_status::<VirtualMachineService>(&service, ingress).await?;
        world.reaches::<VSphereCluster>(&key, "Ready: True").await?;
        assert!(world.read::<VirtualMachineService>(&key).await?.is_null());

        // One that only has a cluster's name is no way to its control plane.
        let key = world.key("d");
        world
            .create::<VirtualMachineService>(&key, json!({"spec": {"type": "LoadBalancer"}}))
            .await?;
        add_cluster(world, "d").await?;
        world
            .reaches::<VSphereCluster>(&key, "Ready: LoadBalancerCreationFailed (W)")
            .await
            .map(drop)
    })
}

#[test]
fn nsx_gets_a_virtual_network_that_admits_the_supervisor() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, network, audit) = (world.key("c"), world.key("c-vnet"), world.audit());
        let first = manager(world, &["--network-provider=NSX"]).await?;
        add_cluster(world, "c").await?;
        let failed = world
            .reaches::<VSphereCluster>(&key, "Ready: ClusterNetworkProvisionFailed (W)")
            .await?;
        assert!(failed["status"].to_string().contains("nsx-ncp-version-config"), "{failed}");

        let annotations = json!({"ncp/snat_ip": "192.0.2.7"});
        world
            .patch::<Namespace>("kube-system", json!({"metadata": {"annotations": annotations}}))
            .await?;
        world.create::<Namespace>("vmware-system-nsx", json!({})).await?;
        let config = json!({"data": {"version": "3.0.2.0.123"}});
        world.create::<ConfigMap>("vmware-system-nsx/nsx-ncp-version-config", config).await?;
        let made = appears::<VirtualNetwork>(world, "c-vnet").await?;
        assert_eq!(made["spec"], json!({"whitelist_source_ranges": "192.0.2.7/32"}));
        assert_eq!(owners(&made), "VSphereCluster/c");

        let conditions = json!([{"type": "Ready", "status": "False", "message": "no segment"}]);
        world.set_status::<VirtualNetwork>(&network, json!({"conditions": conditions})).await?;
        world
            .until::<VSphereCluster>(&key, |it| it["status"].to_string().contains("no segment"))
            .await?;
        assert!(world.read::<VirtualMachineService>(&world.key(SERVICE)).await?.is_null());
        let conditions = json!([{"type": "Ready", "status": "True"}]);
        world.set_status::<VirtualNetwork>(&network, json!({"conditions": conditions})).await?;
        let vm =
            finish(world, json!({"ncp.vmware.com/virtual-network-name": "c-vnet"}), "True").await?;
        assert_eq!(vm["network"], interface("vmware.com/v1alpha1", "VirtualNetwork", "c-vnet"));
        assert_eq!(groups_used(world, &audit).await?, ["vmware.com"]);

        world.audit().assert_settles(&world.account).await?;
        drop(first);
        let audit = world.audit();
        let second = manager(world, &["--network-provider=NSX"]).await?;
        passes(&second, &["vspherecluster", "vspheremachine"]).await?;
        audit.assert_no_writes(&world.account).await
    })
}

#[test]
fn nsx_vpc_gets_a_subnet_set_and_no_probe() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, audit) = (world.key("c"), world.audit());
        let _manager = manager(world, &["--network-provider=NSX-VPC"]).await?;
        add_cluster(world, "c").await?;
        world.reaches::<VSphereCluster>(&key, "Ready: ClusterNetworkProvisionFailed (W)").await?;
        let made = world.read::<SubnetSet>(&key).await?;
        assert_eq!((&made["spec"], &*owners(&made)), (&json!({}), "VSphereCluster/c"));

        let filled = json!({"accessMode": "Private"});
        world.patch::<SubnetSet>(&key, json!({"spec": filled})).await?;
        world
            .set_status::<SubnetSet>(
                &key,
                json!({"conditions": [report("Ready", "True", "Ready")]}),
            )
            .await?;
        let vm =
            finish(world, json!({"lb.iaas.vmware.com/enable-endpoint-health-check": ""}), "True")
                .await?;
        assert_eq!(vm["network"], interface("crd.nsx.vmware.com/v1alpha1", "SubnetSet", "c"));
        assert!(vm["readinessProbe"].is_null());
        assert_eq!(world.read::<SubnetSet>(&key).await?["spec"], filled);
        assert_eq!(groups_used(world, &audit).await?, ["crd.nsx.vmware.com"]);
        Ok(())
    })
}

#[test]
fn a_policy_or_a_network_that_only_has_the_clusters_name_is_left_alone() -> Result<()> {
    /// Has the manager meet another's object, and then hands that over.
    async fn meets<K: Resource<DynamicType = ()>>(
        world: &World,
        (cluster, name): (&str, &str),
        type_: &str,
    ) -> Result<()> {
        let (key, mark) = (world.key(name), "it was not made for this VSphereCluster");
        let says_so = |it: &Value| {
            let mut conditions = legacy(it).as_array().into_iter().flatten();
            conditions.any(|it| it["type"] == type_ && it["message"].to_string().contains(mark))
        };
        let held = world.until::<VSphereCluster>(&world.key(cluster), says_so).await?;
        assert!(provisioned(&held).is_null());
        let theirs = world.read::<K>(&key).await?;
        assert_eq!((&*owners(&theirs), &theirs["metadata"]["generation"]), ("", &json!(1)));

        world
            .patch::<K>(&key, json!({"metadata": {"labels": {keys::CLUSTER_NAME: cluster}}}))
            .await?;
        world
            .until::<K>(&key, |it| owners(it) == format!("VSphereCluster/{cluster}"))
            .await
            .map(drop)
    }

    scenario(Mode::Supervisor, async |world| {
        world.create::<Policy>(&world.key("c"), json!({"spec": {"folder": "theirs"}})).await?;
        world.create::<SubnetSet>(&world.key("c"), json!({"spec": {}})).await?;
        add_cluster(world, "c").await?;
        let first = manager(world, &["--network-provider=NSX-VPC"]).await?;
        meets::<Policy>(world, ("c", "c"), "ResourcePolicyReady").await?;
        meets::<SubnetSet>(world, ("c", "c"), "ClusterNetworkReady").await?;
        drop(first);

        let network = json!({"spec": {"whitelist_source_ranges": "192.0.2.0/24"}});
        world.create::<VirtualNetwork>(&world.key("d-vnet"), network).await?;
        add_cluster(world, "d").await?;
        let _second = manager(world, &["--network-provider=NSX"]).await?;
        meets::<VirtualNetwork>(world, ("d", "d-vnet"), "ClusterNetworkReady").await
    })
}

#[test]
fn with_the_gate_failure_domains_follow_the_namespaces_zones() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, audit) = (world.key("c"), world.audit());
        let _manager = manager(world, &["--feature-gates=NamespaceScopedZones=true"]).await?;
        add_cluster(world, "c").await?;
        let ready = world.reaches::<VSphereCluster>(&key, "Ready: True").await?;
        assert!(ready["status"]["failureDomains"].is_null());

        let zone = json!({
            "metadata": {"finalizers": ["example.com/slow"]},
            "spec": {"availabilityZoneReference": {"apiVersion": "v", "name": "az-1"}},
        });
        world.create::<Zone>(&world.key("z"), zone).await?;
        let domains = json!([{"name": "z", "controlPlane": true}]);
        world.until::<VSphereCluster>(&key, |it| it["status"]["failureDomains"] == domains).await?;
        world.delete::<Zone>(&world.key("z")).await?;
        world.until::<VSphereCluster>(&key, |it| it["status"]["failureDomains"].is_null()).await?;
        assert!(
            !audit
                .requests(&world.account)
                .await?
                .iter()
                .any(|it| it.resource == "availabilityzones")
        );
        Ok(())
    })
}

#[test]
fn paused_foreign_and_managed_supervisor_objects_get_nothing_made() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        world
            .create::<VirtualMachineClass>(
                &world.key("small"),
                json!({"spec": {"hardware": {"cpus": 2}}}),
            )
            .await?;
        let template = json!({"metadata": {"labels": {keys::CLUSTER_NAME: "held"}}, "spec": {"template": {"spec": machine_spec()}}});
        for (name, metadata) in [
            (
                "annotated",
                json!({"annotations": {keys::PAUSED: ""}, "finalizers": [finalizer::SERVICE_ACCOUNTS]}),
            ),
            ("foreign", json!({"labels": {keys::WATCH_FILTER: "another"}})),
            ("held", json!({})),
        ] {
            let (key, patch) = (world.key(name), json!({"metadata": metadata}));
            add_cluster(world, name).await?;
            world.add_machine::<VSphereMachine>((name, name), json!({}), machine_spec()).await?;
            world.add::<VSphereMachineTemplate>(&key, template.clone()).await?;
            world.patch::<VSphereCluster>(&key, patch.clone()).await?;
            world.patch::<VSphereMachine>(&key, patch.clone()).await?;
            world.patch::<VSphereMachineTemplate>(&key, patch).await?;
        }
        world.delete::<VSphereCluster>(&world.key("annotated")).await?;
        for (name, metadata) in [
            ("managed", json!({"annotations": {keys::MANAGED_BY: ""}})),
            ("ownerless", json!({"ownerReferences": null})),
        ] {
            add_cluster(world, name).await?;
            world.patch::<VSphereCluster>(&world.key(name), json!({"metadata": metadata})).await?;
        }
        let (key, audit) = (world.key("held"), world.audit());
        world.patch::<Cluster>(&key, json!({"spec": {"paused": true}})).await?;
        let manager = manager(world, &[]).await?;
        passes(&manager, &["vspherecluster", "vspheremachine", "vspheremachinetemplate"]).await?;
        audit.assert_settles(&world.account).await?;
        let writes = audit.writes(&world.account).await?;
        let is_marked = |it: &AuditEntry| {
            ["vsphereclusters", "vspheremachines"].contains(&&*it.resource)
                && !["foreign", "managed"].contains(&&*it.name)
        };
        assert!(writes.iter().all(is_marked), "{writes:?}");
        for held in [
            world.read::<VSphereCluster>(&key).await?,
            world.read::<VSphereMachine>(&key).await?,
            world.read::<VSphereMachine>(&world.key("annotated")).await?,
        ] {
            assert!(reports(&held, "Paused=True/Paused") && legacy(&held).is_null(), "{held}");
        }
        let audit = world.audit();

        world.patch::<Cluster>(&key, json!({"spec": {"paused": false}})).await?;
        world.reaches::<VSphereCluster>(&key, "Ready: True").await?;
        world.reaches::<VSphereMachine>(&key, "Ready: VMProvisionStarted (I)").await?;
        world
            .until::<VSphereMachineTemplate>(&key, |it| {
                it["status"]["capacity"] == json!({"cpu": "2"})
            })
            .await?;
        world.audit().assert_settles(&world.account).await?;
        let writes = audit.writes(&world.account).await?;
        assert!(writes.iter().all(|it| it.name == "held"), "{writes:?}");
        Ok(())
    })
}

#[test]
fn a_misspelt_network_provider_is_refused_by_name() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let process = crate::world::Manager::spawn(world, &["--network-provider=NSX-vpc"])?.process;
        assert!(!process.wait_exit().await?.success());
        let log = process.log();
        assert!(
            ["--network-provider", "NSX-vpc", "NSX-VPC"].iter().all(|it| log.contains(it)),
            "{log}"
        );
        Ok(())
    })
}
