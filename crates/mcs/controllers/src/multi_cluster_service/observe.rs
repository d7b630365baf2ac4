//! Gathers what a plan depends on, from the cache.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::Service;
use kube::{Resource, ResourceExt, core::ObjectMeta};
use kube_manager::{Cluster, ErrorKind, Index, Key, terminal};
use kube_manager_mcs_api::{
    keys::{DERIVED_SERVICE_LABEL, SERVICE_IMPORT_LABEL},
    member::{MultiClusterService, ServiceImport},
};
use serde::{Deserialize, Serialize};

use super::{names, service};

/// An MCS's metadata. It decodes whatever the rest holds, so an MCS that we cannot
/// read still keeps its Service's name, and can still be deleted.
#[derive(Resource, Clone, Debug, Serialize, Deserialize)]
#[resource(inherit = MultiClusterService)]
pub(super) struct McsMeta {
    pub(super) metadata: ObjectMeta,
}

/// A ServiceImport's metadata, which is all that we write.
#[derive(Resource, Clone, Debug, Serialize, Deserialize)]
#[resource(inherit = ServiceImport)]
pub(super) struct ImportMeta {
    pub(super) metadata: ObjectMeta,
}

/// One MCS and its surroundings.
#[derive(Debug, Default)]
pub(super) struct Observed {
    /// If it is terminating, only the metadata and any status that decodes.
    pub(super) mcs: MultiClusterService,
    /// The import that its spec names.
    pub(super) import: Option<ServiceImport>,
    /// The Services labelled as its own, and those under any name that it has or may take.
    pub(super) services: BTreeMap<String, Service>,
    /// The other MCSs whose label claims one of those names.
    pub(super) rivals: Vec<McsMeta>,
}

pub(super) struct Caches {
    /// The member, limited to the namespace of the derived Services.
    pub(super) services: Cluster,
    /// MCSs by the `namespace/name` of the import that they asked for.
    pub(super) by_import: Index<McsMeta>,
    /// MCSs by the Service name that they claim.
    pub(super) by_service: Index<McsMeta>,
    /// Services by the `namespace/name` of their MCS.
    by_owner: Index<Service>,
}

impl Caches {
    pub(super) fn new(member: &Cluster, service_namespace: &str) -> Self {
        let (all, services) = (member.watch::<McsMeta>(), member.in_namespace(service_namespace));
        Self {
            by_import: all
                .index(|mcs| Some(sibling(mcs, label(mcs, SERVICE_IMPORT_LABEL)?).to_string())),
            by_service: all.index(|mcs| label(mcs, DERIVED_SERVICE_LABEL).map(str::to_owned)),
            by_owner: services.watch().index(|it| service::owner(it).map(|key| key.to_string())),
            services,
        }
    }

    /// `None` if the MCS has just gone.
    pub(super) async fn observe(&self, member: &Cluster, mcs: McsMeta) -> Result<Option<Observed>> {
        let key = Key::of(&mcs);
        let mut seen = Observed::default();
        if mcs.metadata.deletion_timestamp.is_some() {
            seen.mcs.metadata = mcs.metadata;
            let whole = member.get::<MultiClusterService>(&key).await;
            seen.mcs.status = whole.ok().flatten().and_then(|it| it.status);
        } else {
            let Some(mcs) = member.get(&key).await.map_err(final_if_undecodable)? else {
                return Ok(None);
            };
            seen.mcs = mcs;
        }
        if let Some(wanted) = &seen.mcs.spec.service_import {
            let import = member.get(sibling(&seen.mcs, &wanted.name)).await;
            seen.import = import.map_err(final_if_undecodable)?;
        }

        for service in self.by_owner.list(&key.to_string()).await?.readable() {
            seen.services.insert(service.name_any(), service);
        }
        let claimed = label(&seen.mcs, DERIVED_SERVICE_LABEL).map(str::to_owned);
        // An MCS that has its Service needs no other name.
        if claimed.as_ref().is_none_or(|name| !seen.services.contains_key(name)) {
            for name in claimed.into_iter().chain(names::candidates(&key)) {
                let claimants = self.by_service.list(&name).await?.all()?;
                seen.rivals.extend(claimants.into_iter().filter(|other| Key::of(other) != key));
                if let Some(service) = self.services.get(&name).await? {
                    seen.services.insert(name, service);
                }
            }
        }
        Ok(Some(seen))
    }
}

/// Only a change to the object can help, and that is a trigger.
fn final_if_undecodable(error: kube_manager::Error) -> anyhow::Error {
    if error.kind() == ErrorKind::Undecodable { terminal(error) } else { error.into() }
}

/// A label's value, unless it is empty.
pub(super) fn label<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    object.labels().get(key).map(String::as_str).filter(|value| !value.is_empty())
}

/// The key of another object in the same namespace.
pub(super) fn sibling(object: &impl Resource, name: &str) -> Key {
    Key::new(object.meta().namespace.as_deref().unwrap_or_default(), name)
}
