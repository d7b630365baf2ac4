//! Finding an object by its name, path or id.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{Error, ErrorKind, MoRef, Result, Session, glob, optional, xml::Element};

/// How long the response to a search is used again.
const REMEMBERED: Duration = Duration::from_secs(60);
const MAX_NAME: usize = 1024;
const MAX_DEPTH: usize = 100;
const PORT_GROUP: &str = "DistributedVirtualPortgroup";
const FOLDERS: [&str; 4] = ["vmFolder", "hostFolder", "datastoreFolder", "networkFolder"];
/// How the ids of each type start. The first that fits counts.
const IDS: [(&str, &str); 14] = [
    ("datacenter-", "Datacenter"),
    ("datastore-", "Datastore"),
    ("domain-c", "ClusterComputeResource"),
    ("domain-", "ComputeResource"),
    ("dvportgroup-", PORT_GROUP),
    ("dvs-", "DistributedVirtualSwitch"),
    ("group-p", "StoragePod"),
    ("group-", "Folder"),
    ("host-", "HostSystem"),
    ("network-o", "OpaqueNetwork"),
    ("network-", "Network"),
    ("resgroup-v", "VirtualApp"),
    ("resgroup-", "ResourcePool"),
    ("vm-", "VirtualMachine"),
];

/// What [`Session::find`] looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A VM or a template.
    Vm,
    /// A folder. The empty name is the datacenter's folder of VMs.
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
    /// Those of `FOLDERS`.
    folders: [MoRef; 4],
    /// The folders that it is in, the root last.
    above: Vec<MoRef>,
}

/// Searches that every VM of a fleet would otherwise repeat.
#[derive(Default)]
pub(crate) struct Known {
    datacenters: Mutex<HashMap<String, (Datacenter, Instant)>>,
    vms: tokio::sync::Mutex<HashMap<(MoRef, String), (MoRef, Instant)>>,
}

/// One kind of search.
struct Search<'a> {
    noun: &'a str,
    types: &'a [&'a str],
    /// What a bare name is sought inside of, besides folders.
    containers: &'a [&'a str],
    /// Where a bare name is sought. The first with a match counts.
    trees: Vec<&'a MoRef>,
    /// The same for a relative path.
    starts: Vec<&'a MoRef>,
}

impl Datacenter {
    pub fn id(&self) -> &MoRef {
        &self.id
    }

    fn search(&self, kind: Kind) -> Search<'_> {
        let [vms, hosts, datastores, networks] = &self.folders;
        let (noun, base, types, containers): (_, _, &[&str], &[&str]) = match kind {
            Kind::Vm => ("VM", vms, &["VirtualMachine"], &["VirtualApp"]),
            Kind::Folder => ("folder", vms, &["Folder", "StoragePod"], &[]),
            Kind::ResourcePool => (
                "resource pool",
                hosts,
                &["ResourcePool", "VirtualApp"],
                &["ComputeResource", "ClusterComputeResource", "ResourcePool", "VirtualApp"],
            ),
            Kind::ComputeCluster => ("compute cluster", hosts, &["ClusterComputeResource"], &[]),
            Kind::Datastore => ("datastore", datastores, &["Datastore"], &[]),
            Kind::Network => ("network", networks, &["Network", PORT_GROUP, "OpaqueNetwork"], &[]),
        };
        let (trees, mut starts) = match kind {
            Kind::Folder => (vec![base, &self.id], vec![&self.id, base]),
            _ => (vec![base], vec![base, &self.id]),
        };
        starts.extend(&self.above);
        Search { noun, types, containers, trees, starts }
    }
}

impl Session {
    /// The one datacenter that a name, path, pattern or id matches. Empty is `*`.
    pub async fn datacenter(&self, name: &str) -> Result<Datacenter> {
        let (known, root) = (&self.login.known.datacenters, &self.login.root);
        known.lock().retain(|_, (_, since)| since.elapsed() < REMEMBERED);
        if let Some((datacenter, _)) = known.lock().get(name) {
            return Ok(datacenter.clone());
        }
        let (noun, trees, starts) = ("datacenter", vec![root], vec![root]);
        let search = Search { noun, types: &["Datacenter"], containers: &[], trees, starts };
        let id = self.only(&search, if name.is_empty() { "*" } else { name }).await?;
        let values = self.properties(&id, &[&FOLDERS[..], &["parent"]].concat()).await?;
        let [vms, hosts, datastores, networks] = FOLDERS.map(|path| values.required(path));
        let mut above = vec![values.required("parent")?];
        while let Some(folder) = above.last().filter(|it| *it != root && above.len() < MAX_DEPTH) {
            above.push(self.properties(folder, &["parent"]).await?.required("parent")?);
        }
        let datacenter = Datacenter { id, folders: [vms?, hosts?, datastores?, networks?], above };
        known.lock().insert(name.into(), (datacenter.clone(), Instant::now()));
        Ok(datacenter)
    }

    /// The one object that `name` matches. That is a managed object id, a bare name at any depth,
    /// an absolute path, or a path from the datacenter's folder of this kind or from above it.
    /// Each part may be a pattern. A network may also be an NSX segment id or logical switch UUID.
    pub async fn find(&self, within: &Datacenter, kind: Kind, name: &str) -> Result<MoRef> {
        let search = &within.search(kind);
        match (kind, name) {
            (Kind::Folder, "") => Ok(within.folders[0].clone()),
            (Kind::Datastore, "") => self.only(search, "*").await,
            (Kind::ResourcePool, "") => match optional(self.only(search, "*/Resources").await)? {
                Some(pool) => Ok(pool),
                None => self.only(search, "Resources").await,
            },
            (Kind::Vm, _) if !name.contains('/') => self.remembered(within, search, name).await,
            _ => self.only(search, name).await,
        }
    }

    /// This search lists every VM, so it must not happen for each clone.
    async fn remembered(
        &self,
        within: &Datacenter,
        search: &Search<'_>,
        name: &str,
    ) -> Result<MoRef> {
        let mut known = self.login.known.vms.lock().await;
        known.retain(|_, (_, since)| since.elapsed() < REMEMBERED);
        let key = (within.id.clone(), name.to_owned());
        if let Some((vm, _)) = known.get(&key)
            && optional(self.name_of(vm).await)?.is_some_and(|now| is_named(name, &now))
        {
            return Ok(vm.clone());
        }
        let vm = self.only(search, name).await?;
        known.insert(key, (vm.clone(), Instant::now()));
        Ok(vm)
    }

    async fn only(&self, search: &Search<'_>, name: &str) -> Result<MoRef> {
        if name.len() > MAX_NAME {
            return Err(Error::new(ErrorKind::Invalid, "a name is longer than 1024 bytes"));
        }
        let (mut found, noun) = (self.matching(search, name).await?, search.noun);
        found.sort();
        found.dedup();
        match found.len() {
            0 => Err(Error::new(ErrorKind::NotFound, format!("there is no {noun} {name:?}"))),
            1 => Ok(found.remove(0)),
            count => {
                let message =
                    format!("{count} objects match the {noun} {name:?}; give a path or an id");
                Err(Error::new(ErrorKind::Ambiguous, message))
            }
        }
    }

    async fn matching(&self, search: &Search<'_>, name: &str) -> Result<Vec<MoRef>> {
        let fits = |it: &MoRef| search.types.contains(&it.kind());
        if let Some(id) = as_id(name)
            && optional(self.name_of(&id).await)?.is_some()
        {
            return Ok(Vec::from_iter(Some(id).filter(fits)));
        }
        let (is_path, root) = (name.contains('/'), vec![&self.login.root]);
        let starts = if name.starts_with('/') { &root } else { &search.starts };
        for start in if is_path { starts } else { &search.trees } {
            let mut found = match is_path {
                true => self.walk(search, start, &cleaned(name)?).await?,
                false => self.below(search, start, name).await?,
            };
            found.retain(fits);
            if !found.is_empty() {
                return Ok(found);
            }
        }
        match search.types.contains(&PORT_GROUP) && !name.is_empty() {
            true => self.nsx_port_groups(name).await,
            false => Ok(Vec::new()),
        }
    }

    /// What a path leads to, of any type.
    async fn walk(&self, search: &Search<'_>, start: &MoRef, parts: &[&str]) -> Result<Vec<MoRef>> {
        let (mut found, mut ends) = (vec![start.clone()], Vec::new());
        for (at, &part) in parts.iter().enumerate() {
            // A name may itself have slashes.
            let rest = Some(parts[at..].join("/")).filter(|rest| rest != part);
            for parent in std::mem::take(&mut found) {
                let is_all = part == "..." && rest.is_none();
                if is_all {
                    let below = self.below(search, &parent, "*").await?;
                    found.extend(below.into_iter().filter(|it| *it != parent));
                // Folders are too large to list, but only that shows two networks of one name.
                } else if parent.kind() == "Folder"
                    && !glob::is_pattern(part)
                    && !search.types.contains(&PORT_GROUP)
                    && let Some(child) = self.child(&parent, part).await?
                {
                    found.push(child);
                    continue;
                }
                for (child, name) in self.children(&[parent], &["ManagedEntity"]).await? {
                    if is_all || is_named(part, &name) {
                        found.push(child);
                    } else if rest.as_ref().is_some_and(|rest| *rest == unescaped(&name)) {
                        ends.push(child);
                    }
                }
            }
        }
        found.extend(ends);
        if search.types.contains(&"ResourcePool") {
            // What holds pools stands for them.
            let is_pool = |it: &MoRef| it.kind() == "ResourcePool";
            let (mut pools, holders): (Vec<_>, Vec<_>) = found.into_iter().partition(is_pool);
            let held = self.children(&holders, &["ResourcePool"]).await?;
            pools.extend(held.into_keys().filter(is_pool));
            return Ok(if pools.is_empty() { holders } else { pools });
        }
        Ok(found)
    }

    /// The objects of a name at any depth.
    async fn below(&self, search: &Search<'_>, start: &MoRef, name: &str) -> Result<Vec<MoRef>> {
        let containers = [&["Folder", "StoragePod"], search.containers].concat();
        let (types, mut level) = ([&containers, search.types].concat(), vec![start.clone()]);
        let mut all = BTreeMap::new();
        for _ in 0..MAX_DEPTH {
            let mut found = self.with_children(&level, &types).await?;
            found.retain(|it, _| !all.contains_key(it));
            let is_next = |it: &&MoRef| *it != start && containers.contains(&it.kind());
            level = found.keys().filter(is_next).cloned().collect();
            all.extend(found);
        }
        Ok(all.into_iter().filter(|(_, it)| is_named(name, it)).map(|(id, _)| id).collect())
    }

    /// Those, in any datacenter, that have this logical switch UUID or segment id.
    async fn nsx_port_groups(&self, id: &str) -> Result<Vec<MoRef>> {
        let (noun, trees, starts) = Default::default();
        let all = Search { noun, types: &[PORT_GROUP], containers: &["Datacenter"], trees, starts };
        let mut groups = self.below(&all, &self.login.root, "*").await?;
        groups.retain(|it| it.kind() == PORT_GROUP);
        let paths = ["config.logicalSwitchUuid", "config.segmentId"];
        let groups = match self.properties_of_all(&groups, &paths).await {
            // Before vCenter 7 there are no such properties.
            Err(error) if error.kind() == ErrorKind::Refused => Vec::new(),
            groups => groups?,
        };
        let groups = groups.into_iter();
        let groups = groups.filter(|it| paths.iter().any(|path| it.values.text(path) == id));
        Ok(groups.map(|it| it.id).collect())
    }

    async fn children(&self, of: &[MoRef], types: &[&str]) -> Result<BTreeMap<MoRef, String>> {
        let mut all = self.with_children(of, types).await?;
        all.retain(|it, _| !of.contains(it));
        Ok(all)
    }

    /// The names of those among `parents` and their children that have one of the types.
    async fn with_children(
        &self,
        parents: &[MoRef],
        types: &[&str],
    ) -> Result<BTreeMap<MoRef, String>> {
        if parents.is_empty() {
            return Ok(BTreeMap::new());
        }
        let names = |kind| Element::new("propSet").value("type", kind).value("pathSet", "name");
        let family = |parent: &MoRef| {
            let steps = child_paths(parent.kind()).iter().map(|path| {
                let step =
                    Element::typed("selectSet", "TraversalSpec").value("type", parent.kind());
                step.value("path", path).value("skip", false)
            });
            Element::new("objectSet").reference("obj", parent).value("skip", false).extend(steps)
        };
        let filter = Element::new("specSet")
            .extend(types.iter().map(names))
            .extend(parents.iter().map(family))
            .value("reportMissingObjectsInResults", true);
        let all = self.retrieve(filter).await?.into_iter().filter(|it| it.fault.is_none());
        Ok(all.map(|it| (it.id, it.values.text("name").to_owned())).collect())
    }
}

/// The properties that hold the children of a type.
fn child_paths(kind: &str) -> &'static [&'static str] {
    match kind {
        "Folder" | "StoragePod" => &["childEntity"],
        "Datacenter" => &FOLDERS,
        "ComputeResource" | "ClusterComputeResource" => &["host", "network", "resourcePool"],
        "ResourcePool" => &["resourcePool"],
        "VirtualApp" => &["resourcePool", "vm"],
        "DistributedVirtualSwitch" | "VmwareDistributedVirtualSwitch" => &["portgroup"],
        "HostSystem" => &["datastore", "network", "vm"],
        _ => &[],
    }
}

/// The object that `Folder:group-7` or `group-7` would be.
fn as_id(name: &str) -> Option<MoRef> {
    let (kind, id) = match name.split_once(':') {
        Some((kind, id)) => (IDS.iter().find(|(_, it)| *it == kind)?.1, id),
        None => (IDS.iter().find(|(start, _)| name.starts_with(start))?.1, name),
    };
    (!id.is_empty() && !id.contains('/')).then(|| MoRef::new(kind, id))
}

fn cleaned(path: &str) -> Result<Vec<&str>> {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." {
            parts.push(part);
        } else if parts.pop().is_none() && !path.starts_with('/') {
            return Err(Error::new(ErrorKind::Invalid, format!("{path:?} starts by going up")));
        }
    }
    Ok(parts)
}

fn is_named(pattern: &str, name: &str) -> bool {
    glob::matches(pattern, name) || glob::matches(pattern, &unescaped(name))
}

/// vCenter stores three characters of a name as escapes.
fn unescaped(name: &str) -> String {
    name.replace("%2f", "/").replace("%5c", "\\").replace("%25", "%")
}
