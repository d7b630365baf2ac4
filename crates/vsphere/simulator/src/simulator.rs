//! The simulator's process, and the orders that it takes.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use kube_manager_testkit::Process;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program;

/// The only user.
pub const USERNAME: &str = "capv";
/// Its password.
pub const PASSWORD: &str = "s3cret<&>";
/// A VM to clone, with one disk of 10 GiB.
pub const TEMPLATE: &str = "DC0_C0_RP0_VM0";
/// The resource pool of the compute cluster.
pub const POOL: &str = "/DC0/host/DC0_C0/Resources";

/// A simulated vCenter, which ends when this is dropped.
pub struct Simulator {
    server: String,
    control: String,
    thumbprints: [String; 2],
    http: reqwest::Client,
    _process: Process,
    _datastores: TempDir,
}

/// A behaviour that is off at first.
#[derive(Clone, Copy, Debug)]
pub enum Switch {
    /// A VM gets an address when it is powered on.
    Dhcp,
    /// No request gets a response.
    Hang,
    /// Clone tasks keep running.
    HoldClones,
    /// A clone starts, but its caller is not told.
    HoldCloneResponses,
    /// Guests do not shut down when asked.
    IgnoreShutdowns,
    /// Reading a task gives 503.
    RefuseTaskReads,
}

/// A VM as the simulator has it.
#[derive(Clone, Debug, Deserialize)]
pub struct Vm {
    /// Its name.
    pub name: String,
    /// Its managed object id.
    pub id: String,
    /// vCenter's UUID for it.
    pub instance_uuid: String,
    /// The UUID that its guest sees.
    pub bios_uuid: String,
    /// The name of its ESXi host.
    pub host: String,
    /// Whether it is powered on.
    pub on: bool,
    /// Its virtual processors.
    pub cpus: i32,
    /// How many of those share a socket.
    pub cores_per_socket: i32,
    /// Its memory.
    pub memory_mib: i64,
    /// Its hardware version.
    pub version: String,
    /// Its advanced settings.
    pub extra_config: BTreeMap<String, String>,
    /// The network of each card.
    pub networks: Vec<String>,
    /// The MAC address of each card.
    pub macs: Vec<String>,
    /// The size of each disk.
    pub disks_gib: Vec<i64>,
    /// How many devices are passed through.
    pub pci_devices: usize,
    /// The one that its clone asked for.
    pub disk_move_type: String,
}

impl Simulator {
    /// Starts one that reports vCenter 8.0.3.
    pub async fn start() -> Result<Self> {
        Self::of_version("8.0.3").await
    }

    /// Starts one that reports this version.
    pub async fn of_version(version: &str) -> Result<Self> {
        Self::spawn(["-version", version]).await
    }

    /// Starts one that serves the certificate and key in a PEM file.
    pub async fn with_certificate(file: &Path) -> Result<Self> {
        Self::spawn(["-certificate", &file.to_string_lossy()]).await
    }

    async fn spawn(flag: [&str; 2]) -> Result<Self> {
        let program = tokio::task::spawn_blocking(program::locate).await?;
        let program = program.context("cannot build the vCenter simulator")?;
        let datastores = tempfile::tempdir()?;
        let process =
            Process::spawn(Command::new(program).args(flag).env("TMPDIR", datastores.path()))?
                .quiet();
        let line = process.wait_for_log("serving ").await?;
        let [_, server, control, sha1, sha256] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!("the simulator said {line:?}");
        };
        // Tests on several runtimes may share a simulator, but not its connections.
        let http = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
        Ok(Self {
            server: server.into(),
            control: control.into(),
            thumbprints: [sha1.into(), sha256.into()],
            http: http.tls_certs_only([]).build()?,
            _process: process,
            _datastores: datastores,
        })
    }

    /// Its `host:port`.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The SHA-1 fingerprint of its certificate.
    pub fn thumbprint(&self) -> &str {
        &self.thumbprints[0]
    }

    /// The SHA-256 one.
    pub fn thumbprint_sha256(&self) -> &str {
        &self.thumbprints[1]
    }

    /// Turns a behaviour on or off.
    pub async fn set(&self, switch: Switch, on: bool) -> Result<()> {
        self.order("switch", json!({"name": format!("{switch:?}"), "on": on})).await
    }

    /// Makes the next `CloneVM_Task` or `PowerOnVM_Task` end in an error.
    pub async fn fail_next(&self, method: &str) -> Result<()> {
        self.order("fail", json!({"name": method})).await
    }

    /// How often the provider has called each SOAP method, and each `METHOD /rest/path`.
    pub async fn calls(&self) -> Result<BTreeMap<String, usize>> {
        self.order("calls", json!({})).await
    }

    /// The provider's requests for `CloneVM_Task` or `GenerateKey`, as XML.
    pub async fn requests(&self, method: &str) -> Result<Vec<String>> {
        self.order("requests", json!({"name": method})).await
    }

    /// Those of the calls that start a task.
    pub async fn tasks(&self) -> Result<BTreeMap<String, usize>> {
        Ok(self.calls().await?.into_iter().filter(|(name, _)| name.ends_with("_Task")).collect())
    }

    /// How many SOAP and REST sessions the provider has.
    pub async fn sessions(&self) -> Result<(usize, usize)> {
        self.order("sessions", json!({})).await
    }

    /// Ends the provider's SOAP sessions.
    pub async fn expire_sessions(&self) -> Result<()> {
        self.order("expire", json!({})).await
    }

    /// Every VM.
    pub async fn vms(&self) -> Result<Vec<Vm>> {
        self.order("vms", json!({})).await
    }

    /// The VM of a name.
    pub async fn vm(&self, name: &str) -> Result<Option<Vm>> {
        Ok(self.vms().await?.into_iter().find(|vm| vm.name == name))
    }

    /// Has a VM's guest run VMware Tools and report these addresses on its first card.
    pub async fn give_addresses(&self, vm: &str, addresses: &[&str]) -> Result<()> {
        self.order("address", json!({"name": vm, "addresses": addresses})).await
    }

    /// Takes a snapshot named `base`.
    pub async fn snapshot(&self, vm: &str) -> Result<()> {
        self.order("snapshot", json!({"name": vm})).await
    }

    /// Powers a VM off.
    pub async fn power_off(&self, vm: &str) -> Result<()> {
        self.order("off", json!({"name": vm})).await
    }

    /// Powers a VM off and destroys it.
    pub async fn destroy(&self, vm: &str) -> Result<()> {
        self.order("destroy", json!({"name": vm})).await
    }

    /// Gives a VM a new disk in a file such as `[LocalDS_0] data.vmdk`. With an id it is a first
    /// class disk.
    pub async fn attach_disk(&self, vm: &str, file: &str, id: &str) -> Result<()> {
        self.order("attach", json!({"name": vm, "file": file, "uuid": id})).await
    }

    /// The files of the disks that the provider has deleted, with a VM or otherwise.
    pub async fn deleted_disks(&self) -> Result<Vec<String>> {
        self.order("deleted", json!({})).await
    }

    /// Makes a folder in `/DC0/vm`.
    pub async fn add_folder(&self, name: &str) -> Result<()> {
        self.add("Folder", &format!("/DC0/vm/{name}")).await
    }

    /// Makes a `Folder`, `StoragePod`, `Datacenter`, `ResourcePool`, `VirtualApp` or, in one of
    /// those last, a `VirtualMachine`.
    pub async fn add(&self, kind: &str, path: &str) -> Result<()> {
        self.order("create", json!({"kind": kind, "name": path})).await
    }

    /// Makes a tag in a category, puts it on the objects at these paths, and gives its id.
    pub async fn add_tag(&self, category: &str, name: &str, paths: &[&str]) -> Result<String> {
        self.order("tag", json!({"category": category, "name": name, "objects": paths})).await
    }

    /// Registers a key provider. A clone may ask for one of its keys, but is not encrypted.
    pub async fn add_key_provider(&self, id: &str) -> Result<()> {
        self.order("provider", json!({"name": id})).await
    }

    /// Gives `DVS0` a port group for an NSX segment and its logical switch.
    pub async fn add_segment(&self, name: &str, segment: &str, switch: &str) -> Result<()> {
        self.order("segment", json!({"name": name, "segment": segment, "uuid": switch})).await
    }

    /// Each object, as `Type:id`, by its path. That of an NSX port group ends in ` (<segment>)`.
    pub async fn inventory(&self) -> Result<BTreeMap<String, String>> {
        self.order("paths", json!({})).await
    }

    /// Gives `DC0_C0` an empty VM group, a group of two hosts, and a rule that joins them.
    pub async fn add_rule(&self, vm_group: &str, host_group: &str, enabled: bool) -> Result<()> {
        let rule = json!({"vmGroup": vm_group, "hostGroup": host_group, "on": enabled});
        self.order("rule", rule).await
    }

    async fn order<T: DeserializeOwned>(&self, verb: &str, body: Value) -> Result<T> {
        let url = format!("http://{}/{verb}", self.control);
        let response = self.http.post(url).json(&body).send().await?;
        ensure!(response.status().is_success(), "{verb} {body}: {}", response.text().await?);
        Ok(response.json().await?)
    }
}
