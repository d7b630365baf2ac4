//! The kinds that the API serves, and the versions that the cluster has them at.

use std::{collections::HashMap, time::Duration};

use kube::{Client, core::ApiResource};
use kube_manager_flux_controllers::report::{FLUX_KINDS, FluxKind, OWN_KINDS};
use tokio::{sync::Mutex, time::Instant};

use crate::{failure::Result, store::Target};

const REMEMBER: Duration = Duration::from_secs(20);

/// One of our kinds or Flux's, by name in any letter case.
pub(crate) fn find(name: &str) -> Option<&'static FluxKind> {
    OWN_KINDS.iter().chain(FLUX_KINDS).find(|kind| kind.name.eq_ignore_ascii_case(name))
}

/// The kinds of a list that asks for `name`. An empty one is all that a count covers.
pub(crate) fn listed(name: &str) -> Vec<&'static FluxKind> {
    match name {
        "" => OWN_KINDS.iter().chain(FLUX_KINDS).filter(|it| it.name != "FluxReport").collect(),
        _ => find(name).into_iter().collect(),
    }
}

type Discovered = (Instant, Option<ApiResource>);

/// Discovery, under the manager's identity.
pub(crate) struct Versions {
    client: Client,
    known: HashMap<&'static str, Mutex<Option<Discovered>>>,
}

impl Versions {
    pub(crate) fn new(client: Client) -> Self {
        let known = OWN_KINDS.iter().chain(FLUX_KINDS).map(|kind| (kind.name, Mutex::default()));
        Self { client, known: known.collect() }
    }

    /// `None` if the cluster does not serve the kind.
    pub(crate) async fn of(&self, kind: &FluxKind) -> Result<Option<ApiResource>> {
        let Some(slot) = self.known.get(kind.name) else { return Ok(None) };
        let mut slot = slot.lock().await;
        if let Some((_, known)) = slot.as_ref().filter(|(at, _)| at.elapsed() < REMEMBER) {
            return Ok(known.clone());
        }
        let found = kind.discover(&self.client).await?;
        *slot = Some((Instant::now(), found.clone()));
        Ok(found)
    }

    /// `None` if there can be no such object.
    pub(crate) async fn target(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Target>> {
        let Some(kind) = find(kind) else { return Ok(None) };
        Ok(self.of(kind).await?.and_then(|kind| Target::new(kind, namespace, name)))
    }
}
