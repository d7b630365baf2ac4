//! Addresses, migration, total size and eviction of Machines.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::{
    api::core::v1::Node,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube_manager_testkit::{FaultProxy, Objects};
use kube_manager_user_cluster_api::{
    kubevirt::VirtualMachineInstance,
    machines::{self, EXTERNAL_CLOUD_PROVIDER, INITIALIZERS, Machine},
    seed::Cluster,
};
use serde_json::{Value, json};

use crate::tenant::{Manager, NAME, NAMESPACE, Tenant, fresh_scenario, scenario};

pub(crate) const NETWORK: &str = "-ipam-controller-network=10.9.0.0/28,10.9.0.1,1.1.1.1";

fn machine(config: Value) -> Value {
    json!({"spec": {"providerSpec": {"value": config}}})
}

/// A Machine of 2 cores, 4 GiB of memory and 20 GiB of disk.
pub(crate) fn waiting(initializers: &str) -> Value {
    let size = json!({"cpus": 2, "memoryMB": 4096, "diskSizeGB": 20});
    let network = json!({"ipFamily": "IPv4"});
    let mut it =
        machine(json!({"cloudProvider": "vsphere", "cloudProviderSpec": size, "network": network}));
    it["metadata"] = json!({"annotations": {INITIALIZERS: initializers}});
    it
}

pub(crate) fn evacuating(strategy: &str) -> Value {
    json!({"spec": {"evictionStrategy": strategy}, "status": {"evacuationNodeName": "metal-3"}})
}

fn key(name: &str) -> String {
    format!("kube-system/{name}")
}

fn cidr(machine: &Value) -> Option<&str> {
    machine["spec"]["providerSpec"]["value"]["network"]["cidr"].as_str()
}

pub(crate) async fn address_of(tenant: &Tenant, name: &str) -> Result<String> {
    let machine = tenant.user.until::<Machine>(&key(name), |it| cidr(it).is_some()).await?;
    Ok(cidr(&machine).unwrap().to_owned())
}

async fn start_behind(proxy: &FaultProxy, tenant: &Tenant, flags: &[&str]) -> Result<Manager> {
    let kubeconfig = format!("-kubeconfig={}", proxy.kubeconfig(&tenant.on_user)?.display());
    tenant.start_ready(&[flags, &[&kubeconfig]].concat()).await
}

#[test]
fn twenty_machines_get_distinct_addresses_while_the_watch_shows_none_of_them() -> Result<()> {
    scenario(async |tenant| {
        let (user, proxy) = (&tenant.user, FaultProxy::start(&tenant.user)?);
        user.install_crds(machines::crds()).await?;
        let names: Vec<_> = (0..20).map(|number| format!("worker-{number}")).collect();
        try_join_all(
            names
                .iter()
                .map(async |name| user.create::<Machine>(&key(name), waiting("ipam,other")).await),
        )
        .await?;
        let mut refusing = waiting("ipam");
        refusing["spec"]["providerSpec"] = "text".into();
        user.create::<Machine>(&key("refusing"), refusing).await?;
        user.create::<Machine>(&key("junk"), machine(json!({"network": {"cidr": "junk"}}))).await?;
        user.create::<Machine>(&key("not-ours"), waiting("ipam2")).await?;
        let fixed = machine(json!({"network": {"cidr": "10.8.0.3/24"}}));
        user.create::<Machine>("default/fixed", fixed).await?;
        let bare = machine(json!({"network": {"cidr": "10.8.0.5"}}));
        user.create::<Machine>(&key("bare"), bare).await?;

        let _lag = proxy.when().resource("machines").hold_events();
        let second = "-ipam-controller-network=10.8.0.0/24,10.8.0.1,10.8.0.1";
        let manager = start_behind(&proxy, tenant, &[NETWORK, second]).await?;

        let given = try_join_all(names.iter().map(|name| address_of(tenant, name))).await?;
        let first = (2..=14).map(|host| format!("10.9.0.{host}/28"));
        let rest = [2, 4, 6, 7, 8, 9, 10].map(|host| format!("10.8.0.{host}/24"));
        assert_eq!(BTreeSet::from_iter(given.clone()), first.chain(rest).collect());

        let lowest = &names[given.iter().position(|it| it == "10.9.0.2/28").unwrap()];
        let (found, mut expected) = (user.read::<Machine>(&key(lowest)).await?, waiting(""));
        expected["spec"]["providerSpec"]["value"]["network"] = json!({
            "ipFamily": "IPv4",
            "cidr": "10.9.0.2/28",
            "gateway": "10.9.0.1",
            "dns": {"servers": ["1.1.1.1"]},
        });
        assert_eq!(found["spec"], expected["spec"]);
        assert_eq!(found["metadata"]["annotations"][INITIALIZERS], "other");
        assert_eq!(cidr(&user.read::<Machine>(&key("not-ours")).await?), None);
        user.event("refusing", "ReconcilingError").await?;
        for (name, outcome) in [("junk", "no address is reserved"), ("bare", "for 10.8.0.5")] {
            let message = user.event(name, "InvalidAddress").await?["message"].to_string();
            assert!(message.contains("network.cidr") && message.contains(outcome), "{message}");
        }
        manager.stop().await
    })
}

#[test]
fn with_the_pool_full_a_machine_waits_until_a_terminating_one_is_gone() -> Result<()> {
    scenario(async |tenant| {
        let user = &tenant.user;
        let manager =
            tenant.start_ready(&["-ipam-controller-network=10.9.0.0/30,10.9.0.1,1.1.1.1"]).await?;
        let mut old = waiting("ipam");
        old["metadata"]["finalizers"] = json!(["example.com/vm"]);
        user.create::<Machine>(&key("old"), old).await?;
        assert_eq!(address_of(tenant, "old").await?, "10.9.0.2/30");
        user.delete::<Machine>(&key("old")).await?;

        let created = user.create::<Machine>(&key("new"), waiting("ipam")).await?;
        let event = user.event("new", "ReconcilingError").await?;
        assert_eq!(event["source"]["component"], "kkp-ipam-controller");
        assert_eq!(user.read::<Machine>(&key("new")).await?, created);

        user.patch::<Machine>(&key("old"), json!({"metadata": {"finalizers": null}})).await?;
        assert_eq!(address_of(tenant, "new").await?, "10.9.0.2/30");
        let annotations = &user.read::<Machine>(&key("new")).await?["metadata"]["annotations"];
        assert_eq!(annotations[INITIALIZERS], "");
        manager.stop().await
    })
}

#[test]
fn no_address_is_given_while_a_machine_that_may_hold_it_cannot_be_read() -> Result<()> {
    scenario(async |tenant| {
        let user = &tenant.user;
        user.install_crds(machines::crds()).await?;
        let deep = (0..101).fold(json!(1), |inner, _| json!([inner]));
        let config = json!({"network": {"cidr": "10.9.0.2/28"}, "deep": deep});
        user.create::<Machine>(&key("deep"), machine(config)).await?;
        user.create::<Machine>(&key("next"), waiting("ipam")).await?;
        let manager = tenant.start_ready(&[NETWORK]).await?;

        let message = user.event("next", "ReconcilingError").await?["message"].to_string();
        assert!(message.contains("kube-system/deep"), "{message}");
        user.patch::<Machine>(&key("deep"), machine(json!({"deep": null}))).await?;

        assert_eq!(address_of(tenant, "next").await?, "10.9.0.3/28");
        manager.stop().await
    })
}

#[test]
fn an_address_whose_write_may_still_land_goes_to_no_other_and_a_freed_one_is_reused() -> Result<()>
{
    scenario(async |tenant| {
        let (user, proxy) = (&tenant.user, FaultProxy::start(&tenant.user)?);
        let manager = start_behind(&proxy, tenant, &[NETWORK]).await?;
        let timeouts = proxy.when().verb("patch").resource("machines").name("slow").answer(504);
        user.create::<Machine>(&key("slow"), waiting("ipam")).await?;
        timeouts.wait_for_hits(1).await?;

        user.create::<Machine>(&key("quick"), waiting("ipam")).await?;
        assert_eq!(address_of(tenant, "quick").await?, "10.9.0.3/28");
        timeouts.lift();
        assert_eq!(address_of(tenant, "slow").await?, "10.9.0.2/28");

        user.create::<Machine>(&key("third"), waiting("ipam")).await?;
        assert_eq!(address_of(tenant, "third").await?, "10.9.0.4/28");
        user.delete::<Machine>(&key("slow")).await?;
        user.create::<Machine>(&key("heir"), waiting("ipam")).await?;
        assert_eq!(address_of(tenant, "heir").await?, "10.9.0.2/28");
        manager.stop().await
    })
}

#[test]
fn the_machine_crd_is_created_and_served_though_the_cluster_is_paused() -> Result<()> {
    fresh_scenario(async |tenant| {
        tenant.seed.patch::<Cluster>(NAME, json!({"spec": {"pause": true}})).await?;
        let manager = tenant.start(&[NETWORK])?;
        let established = |crd: &Value| {
            let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
        };
        tenant
            .user
            .until::<CustomResourceDefinition>("machines.cluster.k8s.io", established)
            .await?;

        tenant.user.create::<Machine>(&key("first"), waiting("ipam")).await?;

        assert_eq!(address_of(tenant, "first").await?, "10.9.0.2/28");
        assert_eq!(tenant.user.all::<CustomResourceDefinition>("").await?.len(), 1);
        manager.stop().await
    })
}

#[test]
fn the_migration_is_complete_when_no_machine_is_left_to_migrate() -> Result<()> {
    scenario(async |tenant| {
        let user = &tenant.user;
        let manager = tenant.start_ready(&["-ccm-migration"]).await?;
        let until = async |status: &str, reason: &str| {
            let of =
                |it: &Value| it["status"]["conditions"]["CSIKubeletMigrationCompleted"].clone();
            let says = |it: &Value| of(it)["status"] == status && of(it)["reason"] == reason;
            tenant.seed.until::<Cluster>(NAME, says).await.map(|cluster| of(&cluster))
        };
        let (done, going) = ("CSIKubeletMigrationSuccess", "CSIKubeletMigrationInProgress");
        let annotate = async |value| {
            let patch = json!({"metadata": {"annotations": {EXTERNAL_CLOUD_PROVIDER: value}}});
            user.patch::<Machine>(&key("a"), patch).await
        };
        until("True", done).await?;

        user.create::<Machine>(&key("a"), json!({})).await?;
        let condition = until("False", going).await?;
        for field in ["message", "kubermaticVersion", "lastHeartbeatTime", "lastTransitionTime"] {
            assert!(condition[field].is_string(), "{condition}");
        }
        annotate("T").await?;
        until("True", done).await?;
        annotate("yes").await?;
        until("False", going).await?;
        user.delete::<Machine>(&key("a")).await?;
        until("True", done).await?;
        manager.stop().await
    })
}

#[test]
fn the_machines_sizes_add_up_and_a_node_stands_in_for_one_that_states_none() -> Result<()> {
    scenario(async |tenant| {
        let user = &tenant.user;
        let manager = tenant.start_ready(&[]).await?;
        let until = async |cpu, memory, storage| {
            let usage = json!({"cpu": cpu, "memory": memory, "storage": storage});
            tenant.seed.until::<Cluster>(NAME, |it| it["status"]["resourceUsage"] == usage).await
        };
        until("0", "0", "0").await?;

        if let Some(corpus) = &tenant.corpus {
            let samples = std::fs::read_to_string(corpus.join("samples/user/machines.yaml"))?;
            user.apply_yaml(&samples).await?;
        } else {
            let disks = json!([{"size": "15Gi"}, {"size": "25Gi"}]);
            let template = json!({"cpus": "4", "memory": "8Gi", "secondaryDisks": disks});
            let spec = json!({"virtualMachine": {"template": template}});
            let config = json!({"cloudProvider": "kubevirt", "cloudProviderSpec": spec});
            user.create::<Machine>(&key("worker-1"), waiting("")).await?;
            user.create::<Machine>(&key("worker-2"), machine(config)).await?;
        }
        let mut rented = machine(json!({"cloudProvider": "aws"}));
        rented["status"] = json!({"nodeRef": {"name": "rented"}});
        user.create::<Machine>(&key("rented"), rented).await?;
        user.create::<Machine>(&key("junk"), json!({"spec": [1], "status": "x"})).await?;
        let size = json!({"cpus": 2, "memoryMB": "4 GB"});
        let typo = machine(json!({"cloudProvider": "vsphere", "cloudProviderSpec": size}));
        user.create::<Machine>(&key("typo"), typo).await?;
        let message = user.event("typo", "InvalidSize").await?["message"].to_string();
        assert!(message.contains("cloudProviderSpec.memoryMB is no size"), "{message}");
        until("6", "12Gi", "60Gi").await?;

        let capacity = json!({"cpu": "2", "memory": "4194304Ki", "ephemeral-storage": "40Gi"});
        user.create::<Node>("rented", json!({"status": {"capacity": capacity}})).await?;
        until("8", "16Gi", "100Gi").await?;
        user.delete::<Machine>(&key("worker-1")).await?;
        until("6", "12Gi", "80Gi").await?;
        manager.stop().await
    })
}

#[test]
fn only_an_external_eviction_in_the_tenants_namespace_deletes_a_machine() -> Result<()> {
    scenario(async |tenant| {
        let (user, proxy) = (&tenant.user, FaultProxy::start(&tenant.user)?);
        let manager = start_behind(&proxy, tenant, &["-kv-vmi-eviction-controller"]).await?;
        let failures = proxy.when().verb("delete").resource("machines").times(2).answer(500);
        let cases = [
            (NAMESPACE, "migrating", evacuating("LiveMigrate")),
            (NAMESPACE, "no-strategy", evacuating("")),
            (NAMESPACE, "staying", json!({"spec": {"evictionStrategy": "External"}})),
            ("default", "foreign", evacuating("External")),
            (NAMESPACE, "leaving", evacuating("External")),
        ];
        for (namespace, name, instance) in cases.clone() {
            user.create::<Machine>(&key(name), json!({})).await?;
            let at = format!("{namespace}/{name}");
            tenant.seed.create::<VirtualMachineInstance>(&at, instance).await?;
        }

        user.until::<Machine>(&key("leaving"), Value::is_null).await?;

        assert_eq!(failures.hits(), 2);
        tokio::time::sleep(Duration::from_millis(500)).await;
        assert_eq!(user.all::<Machine>("").await?.len(), cases.len() - 1);
        manager.stop().await
    })
}
