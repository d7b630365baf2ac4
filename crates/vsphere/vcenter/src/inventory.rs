//! Finding objects by name.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::optional;
use crate::properties::filter;
use crate::xml::Element;
use crate::{Error, ErrorKind, Result, Session, glob};

/// How long the answer to a search is used again.
const REMEMBERED: Duration = Duration::from_secs(60);
const MAX_NAME: usize = 1024;

/// A managed object. It prints as `Kind:id`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MoRef {
    kind: String,
    id: String,
}

/// What [`Session::find`] looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A VM or a template.
    Vm,
    /// A folder of VMs. The empty name is the datacenter's.
    Folder,
    /// A resource pool. The empty name is the only root pool.
    ResourcePool,
    /// A compute cluster, which a standalone host is not.
    ComputeCluster,
    /// A datastore. The empty name is the only one.
    Datastore,
    /// A standard, distributed or opaque network.
    Network,
}

/// A datacenter, in which names are looked up.
#[derive(Clone, Debug)]
pub struct Datacenter {
    id: MoRef,
    vms: MoRef,
    hosts: MoRef,
    datastores: MoRef,
    networks: MoRef,
}

/// What a network card is connected to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Network(pub(crate) Element);

/// Searches that every VM of a fleet would otherwise repeat.
#[derive(Default)]
pub(crate) struct Known {
    datacenters: Mutex<HashMap<String, (Datacenter, Instant)>>,
    vms: tokio::sync::Mutex<HashMap<(MoRef, String), (MoRef, Instant)>>,
}

impl MoRef {
    /// Such as `VirtualMachine` and `vm-42`.
    pub fn new(kind: &str, id: &str) -> Self {
        Self { kind: kind.into(), id: id.into() }
    }

    /// Such as `ClusterComputeResource`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Such as `domain-c7`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it is a compute cluster, and not for instance a standalone host.
    pub fn is_cluster(&self) -> bool {
        self.kind == "ClusterComputeResource"
    }
}

impl fmt::Display for MoRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.id)
    }
}

impl Datacenter {
    /// The datacenter itself.
    pub fn id(&self) -> &MoRef {
        &self.id
    }
}

impl Session {
    /// The one datacenter that a name, path or pattern matches. Empty is `*`.
    pub async fn datacenter(&self, name: &str) -> Result<Datacenter> {
        let known = &self.login.known.datacenters;
        known.lock().retain(|_, (_, since)| since.elapsed() < REMEMBERED);
        if let Some((datacenter, _)) = known.lock().get(name) {
            return Ok(datacenter.clone());
        }
        let pattern = if name.is_empty() { "*" } else { name };
        let found = self.matching(&[&self.login.root], &["Datacenter"], pattern).await?;
        let id = only(found, "datacenter", pattern)?;
        let paths = ["vmFolder", "hostFolder", "datastoreFolder", "networkFolder"];
        let values = self.properties(&id, &paths).await?;
        let [vms, hosts, datastores, networks] = paths.map(|path| values.required(path));
        let datacenter = Datacenter {
            id,
            vms: vms?,
            hosts: hosts?,
            datastores: datastores?,
            networks: networks?,
        };
        known.lock().insert(name.into(), (datacenter.clone(), Instant::now()));
        Ok(datacenter)
    }

    /// The one object that `name` matches. That is an absolute path, a path from the datacenter's
    /// folder of this kind, or a bare name at any depth. Each part may be a pattern.
    pub async fn find(&self, within: &Datacenter, kind: Kind, name: &str) -> Result<MoRef> {
        let (noun, folder, kinds, default): (_, _, &[&str], _) = match kind {
            Kind::Folder if name.is_empty() => return Ok(within.vms.clone()),
            Kind::Folder => ("folder", &within.vms, &["Folder"], ""),
            Kind::Vm => ("VM", &within.vms, &["VirtualMachine"], ""),
            Kind::ResourcePool => {
                ("resource pool", &within.hosts, &["ResourcePool", "VirtualApp"], "Resources")
            }
            Kind::ComputeCluster => {
                ("compute cluster", &within.hosts, &["ClusterComputeResource"], "")
            }
            Kind::Datastore => ("datastore", &within.datastores, &["Datastore"], "*"),
            Kind::Network => {
                let kinds = &["Network", "DistributedVirtualPortgroup", "OpaqueNetwork"];
                ("network", &within.networks, kinds, "")
            }
        };
        let name = if name.is_empty() { default } else { name };
        let starts = [folder, &within.id, &self.login.root];
        let search = async || only(self.matching(&starts, kinds, name).await?, noun, name);
        if kind != Kind::Vm || name.contains('/') {
            return search().await;
        }
        // This search lists every VM, so it must not happen for each clone.
        let mut known = self.login.known.vms.lock().await;
        known.retain(|_, (_, since)| since.elapsed() < REMEMBERED);
        let key = (within.id.clone(), name.to_owned());
        if let Some((vm, _)) = known.get(&key)
            && optional(self.name_of(vm).await)?.is_some_and(|now| glob::matches(name, &now))
        {
            return Ok(vm.clone());
        }
        let vm = search().await?;
        known.insert(key, (vm.clone(), Instant::now()));
        Ok(vm)
    }

    /// The child of exactly this name.
    pub async fn child(&self, parent: &MoRef, name: &str) -> Result<Option<MoRef>> {
        let call = Element::call("FindChild", &self.login.index).reference("entity", parent);
        Ok(self.read(call.value("name", name)).await?.reference_at("returnval"))
    }

    /// An object's name.
    pub async fn name_of(&self, object: &MoRef) -> Result<String> {
        Ok(self.properties(object, &["name"]).await?.text("name").into())
    }

    /// The compute cluster or standalone host that a resource pool belongs to.
    pub async fn owner_of(&self, pool: &MoRef) -> Result<MoRef> {
        self.properties(pool, &["owner"]).await?.required("owner")
    }

    /// The datastores of a compute resource that are not in maintenance mode.
    pub async fn usable_datastores(&self, compute: &MoRef) -> Result<Vec<MoRef>> {
        let all = self.properties(compute, &["datastore"]).await?.references_at("datastore");
        let all = self.properties_of_all(&all, &["summary"]).await?.into_iter();
        let usable =
            |values: &Element| matches!(values.text("summary/maintenanceMode"), "" | "normal");
        Ok(all.filter(|it| usable(&it.values)).map(|it| it.id).collect())
    }

    /// The network of a name, ready to connect a card to.
    pub async fn network(&self, within: &Datacenter, name: &str) -> Result<Network> {
        let network = self.find(within, Kind::Network, name).await?;
        let backing =
            |class| Element::typed("backing", &format!("VirtualEthernetCard{class}BackingInfo"));
        Ok(Network(match network.kind() {
            "DistributedVirtualPortgroup" => {
                let paths = ["key", "config.distributedVirtualSwitch"];
                let group = self.properties(&network, &paths).await?;
                let switch = self.properties(&group.required(paths[1])?, &["uuid"]).await?;
                let port = Element::new("port")
                    .value("switchUuid", switch.text("uuid"))
                    .value("portgroupKey", group.text("key"));
                backing("DistributedVirtualPort").child(port)
            }
            "OpaqueNetwork" => {
                let values = self.properties(&network, &["summary"]).await?;
                backing("OpaqueNetwork")
                    .value("opaqueNetworkId", values.text("summary/opaqueNetworkId"))
                    .value("opaqueNetworkType", values.text("summary/opaqueNetworkType"))
            }
            _ => backing("Network").value("deviceName", self.name_of(&network).await?),
        }))
    }

    /// `kinds` is a kind and its subtypes. A relative path is tried from each start in turn.
    async fn matching(&self, starts: &[&MoRef], kinds: &[&str], name: &str) -> Result<Vec<MoRef>> {
        if name.len() > MAX_NAME {
            return Err(Error::new(ErrorKind::Invalid, "a name is longer than 1024 bytes"));
        }
        if !name.contains('/') {
            return self.search(starts[0], kinds[0], name, true).await;
        }
        let root = [&self.login.root];
        for start in if name.starts_with('/') { &root } else { starts } {
            let mut found = vec![(*start).clone()];
            for part in name.split('/').filter(|part| !matches!(*part, "" | ".")) {
                for parent in std::mem::take(&mut found) {
                    match glob::is_pattern(part) {
                        true => {
                            found.extend(self.search(&parent, "ManagedEntity", part, false).await?)
                        }
                        false => found.extend(self.child(&parent, part).await?),
                    }
                }
            }
            found.retain(|it| kinds.contains(&it.kind()));
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    /// The children, or with `deep` the descendants, of a kind whose name matches.
    async fn search(
        &self,
        start: &MoRef,
        kind: &str,
        name: &str,
        deep: bool,
    ) -> Result<Vec<MoRef>> {
        let mut steps = vec![("Folder", "childEntity")];
        if !deep || kind == "ResourcePool" {
            steps.extend([("ComputeResource", "resourcePool"), ("ResourcePool", "resourcePool")]);
        }
        if start.kind() == "Datacenter" {
            let folders = ["vmFolder", "hostFolder", "datastoreFolder", "networkFolder"];
            steps = folders.map(|path| ("Datacenter", path)).into();
        }
        let again = steps
            .iter()
            .filter(|_| deep)
            .map(|(kind, _)| Element::typed("selectSet", "SelectionSpec").value("name", kind));
        let traversals = steps.iter().map(|(kind, path)| {
            Element::typed("selectSet", "TraversalSpec")
                .values("name", deep.then_some(kind))
                .value("type", kind)
                .value("path", path)
                .value("skip", false)
                .extend(again.clone())
        });
        let objects = Element::new("objectSet")
            .reference("obj", start)
            .value("skip", !deep)
            .extend(traversals);
        let all = self.retrieve(filter(kind, &["name"]).child(objects)).await?.into_iter();
        let all =
            all.filter(|it| it.fault.is_none() && glob::matches(name, it.values.text("name")));
        Ok(all.map(|it| it.id).collect())
    }
}

fn only(mut found: Vec<MoRef>, noun: &str, name: &str) -> Result<MoRef> {
    found.sort();
    found.dedup();
    match found.len() {
        0 => Err(Error::new(ErrorKind::NotFound, format!("there is no {noun} {name:?}"))),
        1 => Ok(found.remove(0)),
        count => {
            let message = format!("{count} objects match the {noun} {name:?}; give a path");
            Err(Error::new(ErrorKind::Ambiguous, message))
        }
    }
}
