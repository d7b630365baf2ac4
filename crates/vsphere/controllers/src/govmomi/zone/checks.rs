//! What a zone must have in vCenter, in the order in which it is checked.

use anyhow::{Context, Result, ensure};
use kube_manager_vsphere_api::{
    conditions::{Condition, Conditions, Severity::Error},
    govmomi::{DomainTag, DomainType, PlacementConstraint, Topology, VSphereFailureDomainSpec},
};

use crate::{
    conditions::{PLACEMENT, Reporting, UNREACHABLE, VALIDATED, VCENTER},
    vcenter::{Datacenter, Kind, MoRef, Session},
};

/// Sets the condition of each group of checks, up to the first that fails.
pub(super) async fn run(
    session: &Session,
    placement: &PlacementConstraint,
    VSphereFailureDomainSpec { region, zone, topology }: &VSphereFailureDomainSpec,
    conditions: &mut Conditions,
) -> Result<()> {
    let datacenter = session.datacenter(&topology.datacenter).await.map_err(Into::into);
    let datacenter = conditions.fail_on(VCENTER, UNREACHABLE, Error, datacenter)?;
    let site = Site { session, datacenter, topology };
    conditions.pass(VCENTER);

    let mut placed = |reason, found| conditions.fail_on(PLACEMENT, reason, Error, found);
    let pool = site.find(Kind::ResourcePool, &placement.resource_pool).await;
    let pool = placed("ResourcePoolNotFound", pool)?;
    placed("FolderNotFound", site.find(Kind::Folder, &placement.folder).await)?;
    conditions.pass(PLACEMENT);

    let mut valid = |reason, checked| conditions.fail_on(VALIDATED, reason, Error, checked);
    valid("FailureDomainRegionMisconfigured", site.check_tag(region).await.map(|()| None))?;
    valid("FailureDomainZoneMisconfigured", site.check_tag(zone).await.map(|()| None))?;
    let cluster = valid("ComputeClusterNotFound", site.compute_cluster().await)?;
    if let (Some(cluster), Some(pool)) = (&cluster, &pool) {
        valid("ResourcePoolNotFound", site.check_owner(cluster, pool).await.map(|()| None))?;
    }
    valid("DatastoreNotFound", site.find(Kind::Datastore, &topology.datastore).await)?;
    let configured = topology.network_configurations.iter().map(|it| &it.network_name);
    for network in Vec::from_iter(topology.networks.iter().chain(configured)) {
        valid("NetworkNotFound", site.find(Kind::Network, network).await)?;
    }
    let is_off = site.rule_is_off(cluster.as_ref()).await;
    if conditions.fail_on(VALIDATED, "HostsMisconfigured", Error, is_off)? {
        let message = "the rule that keeps the VM group on the host group is disabled";
        let warning = Condition::new(false, "HostsAffinityMisconfigured", message);
        conditions
            .set_legacy(VALIDATED.legacy, Condition { severity: "Warning".into(), ..warning });
        // The zone is ready all the same.
        conditions.set(VALIDATED.type_, Condition::new(true, "Validated", message));
    } else {
        conditions.pass(VALIDATED);
    }
    Ok(())
}

struct Site<'a> {
    session: &'a Session,
    datacenter: Datacenter,
    topology: &'a Topology,
}

impl Site<'_> {
    /// `None` for a name that is not set.
    async fn find(&self, kind: Kind, name: &str) -> Result<Option<MoRef>> {
        match name {
            "" => Ok(None),
            name => Ok(Some(self.session.find(&self.datacenter, kind, name).await?)),
        }
    }

    async fn compute_cluster(&self) -> Result<Option<MoRef>> {
        self.find(Kind::ComputeCluster, &self.topology.compute_cluster).await
    }

    async fn check_owner(&self, cluster: &MoRef, pool: &MoRef) -> Result<()> {
        let owner = self.session.owner_of(pool).await?;
        ensure!(
            owner == *cluster,
            "the resource pool belongs to {owner}, not to the compute cluster"
        );
        Ok(())
    }

    async fn check_tag(&self, tag: &DomainTag) -> Result<()> {
        let (session, DomainTag { name, tag_category, .. }) = (self.session, tag);
        let (objects, category) =
            (self.tag_targets(tag.type_).await?, session.category(tag_category).await?);
        let category =
            category.with_context(|| format!("there is no tag category {tag_category:?}"))?;
        let id = session.tag(&category, name).await?;
        let id =
            id.with_context(|| format!("the category {tag_category:?} has no tag {name:?}"))?;
        for object in &objects {
            let attached = session.attached_tags(object).await?;
            ensure!(attached.contains(&id), "{object} does not have the tag {name:?}");
        }
        Ok(())
    }

    /// The objects that a tag of this type is on. There is at least one.
    async fn tag_targets(&self, type_: DomainType) -> Result<Vec<MoRef>> {
        if type_ == DomainType::Datacenter {
            return Ok(vec![self.datacenter.id().clone()]);
        }
        let cluster =
            self.compute_cluster().await?.context("topology.computeCluster is not set")?;
        if type_ == DomainType::ComputeCluster {
            return Ok(vec![cluster]);
        }
        let group =
            &self.topology.hosts.as_ref().context("topology.hosts is not set")?.host_group_name;
        let hosts = self.session.groups(&cluster).await?.hosts.remove(group);
        hosts
            .filter(|hosts| !hosts.is_empty())
            .with_context(|| format!("the host group {group:?} has no hosts"))
    }

    async fn rule_is_off(&self, cluster: Option<&MoRef>) -> Result<bool> {
        let Some(hosts) = &self.topology.hosts else { return Ok(false) };
        let cluster = cluster.context("topology.computeCluster is not set")?;
        let (vms, hosts) = (&hosts.vm_group_name, &hosts.host_group_name);
        let mut rules = self.session.groups(cluster).await?.rules;
        rules.retain(|it| it.vm_group == *vms && it.host_group == *hosts);
        ensure!(
            !rules.is_empty(),
            "no rule keeps the VM group {vms:?} on the host group {hosts:?}"
        );
        Ok(!rules.iter().any(|rule| rule.enabled))
    }
}
