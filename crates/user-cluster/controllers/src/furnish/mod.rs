//! Brings the objects of components into a cluster, and takes them out.

mod certificates;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, bail};
use kube::core::DynamicObject;
use kube_manager::{
    Cluster, Controller, ErrorKind, Key, Kind, Source, Watch, internal::keep_crd_fields,
};
use kube_manager_user_cluster_components::internal::{Component, Object, Policy, Stage};

pub(crate) use self::certificates::{Authorities, Signer};

/// Keeps a fixed set of objects.
///
/// Each has a watch of its own, by name. So the tenant's objects cost neither memory nor
/// passes, nothing has to be labelled as ours, and what is absent is known without asking.
pub(crate) struct Furnisher {
    objects: HashMap<(Kind, Key), Tracked>,
}

struct Tracked {
    watch: Watch<DynamicObject>,
    status_matters: bool,
}

/// What went wrong in a pass, by component.
#[derive(Default)]
#[must_use]
pub(crate) struct Failures(BTreeMap<&'static str, Vec<String>>);

impl Furnisher {
    /// `inventory` must name every object that a pass may be given.
    pub(crate) fn new(cluster: &Cluster, inventory: &[Component]) -> Self {
        let mut objects = HashMap::new();
        for object in inventory.iter().flat_map(Component::objects) {
            let (kind, key) = (object.kind(), object.key());
            let scope = cluster.of_kind(kind.clone()).in_namespace(key.namespace().unwrap_or(""));
            let watch = scope.watch().field("metadata.name", key.name());
            let status_matters = object.health_field().is_some();
            objects.insert((kind.clone(), key.clone()), Tracked { watch, status_matters });
        }
        Self { objects }
    }

    /// Has the controller run whenever one of the objects changes.
    pub(crate) fn trigger<K>(&self, controller: Controller<K>) -> Controller<K> {
        self.objects.values().fold(controller, |controller, tracked| {
            let mut source = Source::from(&tracked.watch);
            if !tracked.status_matters {
                source = source.filter(|change| change.differs(without_status));
            }
            controller.rerun_on::<DynamicObject>(source)
        })
    }

    /// One pass. A component that fails goes no further than that stage; the others go on.
    pub(crate) async fn furnish(
        &self,
        components: &[Component],
        authorities: &Authorities,
    ) -> Failures {
        let mut failures = Failures::default();
        let kept = components.iter().flat_map(Component::kept);
        for stage in kept.map(Object::stage).collect::<BTreeSet<_>>() {
            for component in components {
                if failures.has(component) {
                    continue;
                }
                for object in component.kept().iter().filter(|object| object.stage() == stage) {
                    failures.note(component.name(), self.keep(object, authorities).await);
                }
            }
        }
        for component in components {
            if !failures.has(component) {
                failures.note(component.name(), self.remove(component).await);
            }
        }
        failures
    }

    /// The object as the cluster has it.
    pub(crate) async fn live(&self, object: &Object) -> Result<Option<DynamicObject>> {
        Ok(self.watch(object)?.get(object.key()).await?)
    }

    fn watch(&self, object: &Object) -> Result<&Watch<DynamicObject>> {
        let tracked = self.objects.get(&(object.kind().clone(), object.key().clone()));
        Ok(&tracked.with_context(|| format!("{object} is not in the inventory"))?.watch)
    }

    async fn keep(&self, object: &Object, authorities: &Authorities) -> Result<()> {
        let (cluster, live) = (self.watch(object)?.cluster(), self.live(object).await?);
        let certified = authorities.certify(object, live.as_ref()).await?;
        let object = certified.as_ref().unwrap_or(object);
        // An object that lacks an input fails here, before anything is sent.
        let mut wanted = live.clone().unwrap_or_else(|| object.blank());
        let differs = enforce(object, &mut wanted)?;

        let enforce = |live: &mut DynamicObject| enforce(object, live).map(drop);
        match (object.policy(), live) {
            (_, Some(_)) if !differs => {}
            (Policy::Create, Some(_)) | (Policy::Amend, None) => {}
            (Policy::Amend, Some(live)) => match cluster.edit(&live, enforce).await {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            },
            (policy, None) => match cluster.create(&wanted).await {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                Err(_) if policy == Policy::Keep => {
                    _ = cluster.ensure(&object.blank(), enforce).await?
                }
                _ => tracing::debug!("created {object}"),
            },
            (_, Some(live)) => {
                if object.replaces(&live) {
                    cluster.delete(&live).await?;
                }
                cluster.ensure(&object.blank(), enforce).await?;
                tracing::info!("corrected {object}");
            }
        }
        Ok(())
    }

    /// Stops at the first failure, so that the namespace and the mark go only after the rest.
    async fn remove(&self, component: &Component) -> Result<()> {
        if let Some(mark) = component.mark()
            && !self.live(mark).await?.is_some_and(|live| mark.holds_in(&live))
        {
            return Ok(());
        }
        for object in component.removed() {
            if let Some(live) = self.live(object).await?
                && self.watch(object)?.cluster().delete(&live).await?
            {
                tracing::info!("removed {object}");
            }
        }
        Ok(())
    }
}

/// [`Object::enforce`], but a CRD loses nothing that the cluster's has.
fn enforce(object: &Object, live: &mut DynamicObject) -> Result<bool> {
    if object.stage() != Stage::Definitions {
        return object.enforce(live);
    }
    let before = live.clone();
    object.enforce(live)?;
    keep_crd_fields(&mut live.data["spec"], &before.data["spec"]);
    Ok(*live != before)
}

fn without_status(mut object: DynamicObject) -> DynamicObject {
    object.metadata.resource_version = None;
    object.data.as_object_mut().map(|fields| fields.remove("status"));
    object
}

impl Failures {
    pub(crate) fn has(&self, component: &Component) -> bool {
        self.0.contains_key(component.name())
    }

    pub(crate) fn note(&mut self, part: &'static str, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.0.entry(part).or_default().push(format!("{error:#}"));
        }
    }

    /// Gives the first cause for each component, since the others tend to be the same.
    pub(crate) fn into_result(self) -> Result<()> {
        let parts = self.0.iter().map(|(part, causes)| match causes.len() {
            1 => format!("{part}: {}", causes[0]),
            count => format!("{part}: {} (and {} more)", causes[0], count - 1),
        });
        let parts: Vec<_> = parts.collect();
        if !parts.is_empty() {
            bail!("{}", parts.join("; "));
        }
        Ok(())
    }
}
