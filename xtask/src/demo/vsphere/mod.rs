//! vsphere-manager takes a Machine to a running VM.

pub(crate) mod site;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube_manager_testkit::{Objects, Process, free_port};
use kube_manager_vsphere_api::capi::Machine;
use kube_manager_vsphere_api::govmomi::VSphereMachine;
use kube_manager_vsphere_api::keys;
use serde_json::Value;

use self::site::{NAME, Site, is_provisioned, key};
use super::{Demo, Story, quoted};

const DEMO: &str = "demo";
const MANAGER: &str = "vsphere-manager";
const MACHINE: &str = "demo-worker-0";
/// The manager serves its webhooks before it takes this.
const LEASE: &str = "capv-system/capv-controller-manager-runtime";

pub(super) struct Provider {
    manager: Process,
    site: Site,
    metrics: String,
}

impl Demo for Provider {
    const BINARY: &str = MANAGER;
    const INTRODUCTION: &str = "\
vsphere-manager gives Cluster API's Machines their VMs. The manager and the API server below
are real, the vCenter is govmomi's simulator, and all listen on 127.0.0.1 only. The demo plays
Cluster API, whose CRDs are stand-ins. Building the simulator needs Go.";
    const STEPS: usize = 3;
    const OUTCOME: &str = "The Machine has a running VM, an address and a provider ID";

    async fn start(story: &mut Story, deploy: &Path, binary: &Path) -> Result<Self> {
        story.step("Start a management cluster, a vCenter and vsphere-manager");
        let site = Site::start(deploy).await?;
        site.register_webhooks(deploy).await?;
        story.say(DEMO, format_args!("started a cluster at {}", site.plane.url()));
        story.say(DEMO, format_args!("started a simulated vCenter at {}", site.vcenter.server()));
        let metrics = format!("127.0.0.1:{}", free_port()?);
        let manager = Process::spawn(&mut site.command(binary, &metrics))?.quiet();
        site.plane.until::<Lease>(LEASE, Value::is_object).await?;
        story.say(DEMO, "installed the CRDs, the RBAC and the webhooks in deploy/vsphere-manager");
        Ok(Self { manager, site, metrics })
    }

    async fn show(&self, story: &mut Story) -> Result<()> {
        let (site, plane) = (&self.site, &self.site.plane);
        story.step("Create a cluster");
        site.add_cluster().await?;
        story.say(
            DEMO,
            format_args!("created Cluster {}, with a login and a thumbprint", key(NAME)),
        );
        let version = text(&site.finish_cluster().await?["status"]["vCenterVersion"]);
        story.say(MANAGER, format_args!("logged in to vCenter {version}, and marked it ready"));

        story.step("Create a Machine");
        site.add_machine(MACHINE).await?;
        story.say(DEMO, format_args!("created Machine {}, with bootstrap data", key(MACHINE)));
        let ready = plane.until::<VSphereMachine>(&key(MACHINE), is_provisioned).await?;
        let vm = site.vcenter.vm(MACHINE).await?.context("vCenter has no such VM")?;
        ensure!(vm.on && vm.extra_config.contains_key("guestinfo.userdata"), "the VM is {vm:?}");
        let (id, cpus, memory) = (&vm.id, vm.cpus, vm.memory_mib);
        story.say(
            MANAGER,
            format_args!("cloned {id} with {cpus} CPUs, {memory} MiB and the user data"),
        );
        let host = text(
            &plane.read::<Machine>(&key(MACHINE)).await?["metadata"]["labels"][keys::ESXI_HOST],
        );
        let address = text(&ready["status"]["addresses"][0]["address"]);
        story.say(
            MANAGER,
            format_args!("powered it on, on the host {host}, and saw it get {address}"),
        );
        story.say(
            MANAGER,
            format_args!("gave the machine the ID {}", text(&ready["spec"]["providerID"])),
        );
        Ok(())
    }

    fn invite(&self, kubectl: &Path) {
        println!(
            "
The cluster and the vCenter stay up until Ctrl-C. In another terminal, try:

  export KUBECONFIG={kubeconfig}
  {kubectl} --namespace {NAME} get vsphereclusters,vspheremachines,vspherevms
  curl http://{metrics}/metrics

To power the VM off and destroy it:

  {kubectl} --namespace {NAME} delete vspheremachine {MACHINE}",
            kubeconfig = quoted(self.site.plane.kubeconfig()),
            kubectl = quoted(kubectl),
            metrics = self.metrics,
        );
    }

    fn manager(&self) -> &Process {
        &self.manager
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
