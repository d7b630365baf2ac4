//! What a zone must have in vCenter, in the order in which it is checked.

use anyhow::{Context, Result, anyhow, ensure};
use kube_manager_vsphere_api::{
    conditions::{Conditions, Severity},
    govmomi::{
        DomainTag, DomainType, Topology, VSphereDeploymentZoneSpec, VSphereFailureDomainSpec,
    },
};
use kube_manager_vsphere_vcenter::internal::{Datacenter, Kind, MoRef, Session};

pub(super) const VCENTER: &str = "VCenterAvailable";
const PLACEMENT: &str = "PlacementConstraintMet";
pub(super) const VALIDATED: &str = "VSphereFailureDomainValidated";

/// The check that failed.
pub(super) struct Failure {
    pub(super) condition: &'static str,
    pub(super) reason: &'static str,
    pub(super) error: anyhow::Error,
}

impl Failure {
    pub(super) fn unreachable(error: impl Into<anyhow::Error>) -> Self {
        Self { condition: VCENTER, reason: "VCenterUnreachable", error: error.into() }
    }
}

fn fails<E: Into<anyhow::Error>>(
    condition: &'static str,
    reason: &'static str,
) -> impl Fn(E) -> Failure {
    move |error| Failure { condition, reason, error: error.into() }
}

/// Sets the condition of each group of checks that passes.
pub(super) async fn run(
    session: &Session,
    zone: &VSphereDeploymentZoneSpec,
    domain: &VSphereFailureDomainSpec,
    conditions: &mut Conditions,
) -> Result<(), Failure> {
    let (placement, topology) = (&zone.placement_constraint, &domain.topology);
    let datacenter =
        session.datacenter(&topology.datacenter).await.map_err(Failure::unreachable)?;
    let site = Site { session, datacenter, topology };
    conditions.pass(VCENTER);

    let pool = site.find(Kind::ResourcePool, &placement.resource_pool).await;
    let pool = pool.map_err(fails(PLACEMENT, "ResourcePoolNotFound"))?;
    site.find(Kind::Folder, &placement.folder).await.map_err(fails(PLACEMENT, "FolderNotFound"))?;
    conditions.pass(PLACEMENT);

    site.check_tag(&domain.region)
        .await
        .map_err(fails(VALIDATED, "FailureDomainRegionMisconfigured"))?;
    site.check_tag(&domain.zone)
        .await
        .map_err(fails(VALIDATED, "FailureDomainZoneMisconfigured"))?;
    let cluster =
        site.compute_cluster().await.map_err(fails(VALIDATED, "ComputeClusterNotFound"))?;
    if let (Some(cluster), Some(pool)) = (&cluster, &pool) {
        site.check_owner(cluster, pool).await.map_err(fails(VALIDATED, "ResourcePoolNotFound"))?;
    }
    site.find(Kind::Datastore, &topology.datastore)
        .await
        .map_err(fails(VALIDATED, "DatastoreNotFound"))?;
    for network in &topology.networks {
        site.find(Kind::Network, network).await.map_err(fails(VALIDATED, "NetworkNotFound"))?;
    }
    match site
        .rule_is_off(cluster.as_ref())
        .await
        .map_err(fails(VALIDATED, "HostsMisconfigured"))?
    {
        true => {
            let message = "the rule that keeps the VM group on the host group is disabled";
            conditions.fail(VALIDATED, "HostsAffinityMisconfigured", Severity::Warning, message);
        }
        false => conditions.pass(VALIDATED),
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
        self.find(
            Kind::ComputeCluster,
            self.topology.compute_cluster.as_deref().unwrap_or_default(),
        )
        .await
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
        let (objects, configures) =
            (self.carriers(tag.type_).await?, tag.auto_configure == Some(true));
        let id = if configures {
            let kind = objects.first().map_or("", MoRef::kind);
            session.ensure_tag(&session.ensure_category(tag_category, kind).await?, name).await?
        } else {
            let category = session.category(tag_category).await?;
            let category =
                category.with_context(|| format!("there is no tag category {tag_category:?}"))?;
            let id = session.tag(&category.id, name).await?;
            id.with_context(|| format!("the category {tag_category:?} has no tag {name:?}"))?
        };
        for object in &objects {
            if !session.attached_tags(object).await?.contains(&id) {
                ensure!(configures, "{object} lacks the tag {name:?}");
                session.attach_tag(&id, object).await?;
            }
        }
        Ok(())
    }

    /// The objects that a tag of this type is on. There is at least one.
    async fn carriers(&self, type_: DomainType) -> Result<Vec<MoRef>> {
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
        let mut rules = self
            .session
            .groups(cluster.context("topology.computeCluster is not set")?)
            .await?
            .rules;
        rules.retain(|it| {
            it.vm_group == hosts.vm_group_name && it.host_group == hosts.host_group_name
        });
        let (vms, hosts) = (&hosts.vm_group_name, &hosts.host_group_name);
        let enabled = rules.iter().map(|rule| rule.enabled).max();
        Ok(!enabled.ok_or_else(|| {
            anyhow!("no rule keeps the VM group {vms:?} on the host group {hosts:?}")
        })?)
    }
}
