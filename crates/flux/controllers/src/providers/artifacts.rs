//! Inputs from Flux's ExternalArtifacts.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{
    Resource, ResourceExt,
    core::{DynamicObject, PartialObjectMeta, Selector, SelectorExt},
};
use kube_manager::{Cluster, Key, Kind};
use kube_manager_cluster::internal::Subscription;
use kube_manager_flux_api::{common::Input, provider::ArtifactSelector};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{export::Item, fetch::Fetch, filter};
use crate::json::{given, text};

/// Each one costs a request.
const SELECTORS: usize = 64;

/// Knows which providers select which artifacts, and triggers them.
pub(crate) struct Artifacts {
    cluster: Cluster,
    selections: Arc<Mutex<HashMap<Key, Vec<Selection>>>>,
    triggers: UnboundedSender<Key>,
    /// Starts with the first such provider, and is no source of the controller's, which would
    /// wait for it: Flux may not have the kind.
    watch: OnceCell<Subscription>,
}

#[derive(Clone)]
struct Selection {
    /// `None` is all.
    namespace: Option<String>,
    name: Option<String>,
    labels: Selector,
}

impl Artifacts {
    pub(crate) fn new(cluster: &Cluster) -> (Self, UnboundedReceiver<Key>) {
        let (triggers, receiver) = mpsc::unbounded();
        let (selections, watch) = Default::default();
        (Self { cluster: cluster.of_kind(kind()), selections, triggers, watch }, receiver)
    }

    pub(crate) fn forget(&self, provider: &Key) {
        self.selections.lock().remove(provider);
    }

    pub(crate) async fn list(&self, fetch: &Fetch<'_>) -> Result<Vec<Input>> {
        let (spec, home) = (&fetch.provider.spec, &fetch.namespace);
        ensure!(
            spec.selectors.len() <= SELECTORS,
            "spec.selectors has more than {SELECTORS} entries"
        );
        let selections = spec.selectors.iter().enumerate().map(|(at, selector)| {
            Selection::new(selector, home)
                .with_context(|| format!("spec.selectors[{at}] is invalid"))
        });
        let selections = selections.collect::<Result<Vec<_>>>()?;
        let reader = match fetch.shared.options.tenancy.cluster(
            fetch.cluster,
            home,
            &spec.service_account_name,
        ) {
            // Its own namespace is open to a provider anyway.
            Err(_)
                if given(&spec.service_account_name).is_none()
                    && selections.iter().all(|it| it.namespace.as_ref() == Some(home)) =>
            {
                fetch.cluster.clone()
            }
            reader => reader?,
        };
        // Before the read, so that no change falls in between.
        self.selections.lock().insert(Key::of(fetch.provider), selections.clone());
        self.watch.get_or_try_init(async || self.subscribe()).await?;

        let (reader, mut found) = (reader.of_kind(kind()).live(), BTreeMap::new());
        for selection in &selections {
            let artifacts = selection.read(&reader).await?.into_iter();
            found.extend(artifacts.map(|it| ((it.namespace(), it.name_any()), it)));
        }
        Ok(found.values().take(filter::limit(spec.filter.as_ref())).map(input).collect())
    }

    fn subscribe(&self) -> Result<Subscription> {
        let (selections, triggers) = (self.selections.clone(), self.triggers.clone());
        let all = self.cluster.watch::<PartialObjectMeta<DynamicObject>>();
        Ok(Subscription::new(&all, move |change| {
            let states = [change.before(), change.after()];
            for (provider, selections) in selections.lock().iter() {
                if states
                    .iter()
                    .flatten()
                    .any(|artifact| selections.iter().any(|it| it.has(artifact)))
                {
                    let _ = triggers.unbounded_send(provider.clone());
                }
            }
        })?)
    }
}

impl Selection {
    fn new(selector: &ArtifactSelector, home: &str) -> Result<Self> {
        let ArtifactSelector { namespace, name, match_labels, match_expressions } =
            selector.clone();
        Ok(Self {
            namespace: Some(given(&namespace).unwrap_or(home).to_owned()).filter(|it| it != "*"),
            name: name.filter(|it| !it.is_empty()),
            labels: LabelSelector { match_labels, match_expressions }.try_into()?,
        })
    }

    fn has(&self, artifact: &impl Resource) -> bool {
        let meta = artifact.meta();
        (self.namespace.is_none() || self.namespace == meta.namespace)
            && (self.name.is_none() || self.name == meta.name)
            && self.labels.matches(artifact.labels())
    }

    /// A name in one namespace needs only the verb `get`.
    async fn read(&self, cluster: &Cluster) -> Result<Vec<DynamicObject>> {
        let cluster =
            cluster.all_namespaces().in_namespace(self.namespace.as_deref().unwrap_or_default());
        let mut found: Vec<DynamicObject> = match (&self.namespace, &self.name) {
            (Some(_), Some(name)) => Vec::from_iter(cluster.get(name.as_str()).await?),
            _ => cluster.list_matching(self.labels.clone()).await?.all()?,
        };
        found.retain(|it| self.has(it));
        Ok(found)
    }
}

fn kind() -> Kind {
    Kind::new("source.toolkit.fluxcd.io/v1", "ExternalArtifact", "externalartifacts")
}

fn input(artifact: &DynamicObject) -> Input {
    let (name, namespace) = (artifact.name_any(), artifact.namespace().unwrap_or_default());
    let id = Item::named(&format!("{namespace}/{name}")).id;
    let revision = text(&artifact.data, "/status/artifact/revision").to_owned();
    let own = [("id", id), ("name", name), ("namespace", namespace), ("revision", revision)];
    let own = own
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value));
    artifact
        .labels()
        .clone()
        .into_iter()
        .chain(own)
        .map(|(key, value)| (key, value.into()))
        .collect()
}
