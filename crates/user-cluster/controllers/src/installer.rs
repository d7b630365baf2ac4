//! Writes the objects of components to a controller's cluster, and removes them.
//!
//! The objects of one kind and namespace share an informer, unless the tenant's objects there can
//! be many or large. So nothing has to be labelled as ours, and what is absent is known without a
//! request.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Context as _, Result};
use kube::core::DynamicObject;
use kube_manager::{Cluster, Context, Controller, ErrorKind, IgnoreNotFound, Source, Watch};
use serde_json::{Value, json};

use crate::components::{Component, Object, Policy};

/// Kinds whose objects are large. Each of ours has an informer of its own, by name.
const LARGE: [&str; 3] = ["ConfigMap", "CustomResourceDefinition", "Secret"];

/// Runs the controller whenever one of the objects changes. `components` must name every
/// object that [`install`] may be given.
pub(crate) fn watching<K>(
    controller: Controller<K>,
    cluster: &Cluster,
    components: &[Component],
) -> Controller<K> {
    let mut informers = BTreeMap::new();
    for object in components.iter().flat_map(Component::objects) {
        let name = object.key.name();
        let informer =
            (object.kind.to_string(), object.key.namespace(), is_by_name(object).then_some(name));
        let (_, names) = informers.entry(informer).or_insert((object, BTreeMap::new()));
        *names.entry(name.to_owned()).or_insert(false) |= object.health_field.is_some();
    }
    informers.into_values().fold(controller, |controller, (object, names)| {
        controller.rerun_on(Source::from(watch(cluster, object)).filter(move |change| {
            let has_health = names.get(change.key().name());
            has_health.is_some_and(|has_health| *has_health || change.differs(without_status))
        }))
    })
}

/// Gives the names of the components that failed, whose errors the reconcile carries on with.
/// Such a component goes no further than that stage; the others go on.
pub(crate) async fn install<S>(
    cx: &Context<S>,
    components: &[Component],
) -> BTreeSet<&'static str> {
    let mut failed = BTreeSet::new();
    // A component's later errors tend to have the same cause as its first.
    let note = |failed: &mut BTreeSet<_>, component: &Component, result: Result<()>| {
        if result.is_err() && failed.insert(component.name) {
            cx.carry_on(result.context(component.name));
        }
    };
    let kept = components.iter().flat_map(|component| &component.kept);
    for stage in kept.map(Object::stage).collect::<BTreeSet<_>>() {
        for component in components {
            if !failed.contains(component.name) {
                for object in component.kept.iter().filter(|object| object.stage() == stage) {
                    note(&mut failed, component, keep(cx.cluster(), object).await);
                }
            }
        }
    }
    for component in components {
        if !failed.contains(component.name) {
            note(&mut failed, component, remove(cx.cluster(), component).await);
        }
    }
    failed
}

/// The object as the cluster has it.
pub(crate) async fn live(cluster: &Cluster, object: &Object) -> Result<Option<DynamicObject>> {
    Ok(watch(cluster, object).get(&object.key).await?)
}

fn watch(cluster: &Cluster, object: &Object) -> Watch<DynamicObject> {
    let scope = cluster.in_namespace(object.key.namespace().unwrap_or(""));
    let all = scope.of_kind(object.kind.clone()).watch();
    if is_by_name(object) { all.field("metadata.name", object.key.name()) } else { all }
}

/// Of our namespaces, `default` is the one that tenants fill.
fn is_by_name(object: &Object) -> bool {
    LARGE.contains(&object.kind.name()) || object.key.namespace() == Some("default")
}

async fn keep(cluster: &Cluster, object: &Object) -> Result<()> {
    let (live, cluster) = (live(cluster, object).await?, cluster.of_kind(object.kind.clone()));
    let mut object = Cow::Borrowed(object);
    if let Some(certificate) = &object.certificate {
        let data =
            certificate.data(live.as_ref().map_or(&Value::Null, |it| &it.data["data"])).await;
        let data = data.with_context(|| format!("cannot issue the certificate in {object}"))?;
        object = Cow::Owned(object.into_owned().with(json!({"data": data})));
    }
    // An object whose input is missing fails here, before anything is sent.
    let mut desired = live.clone().unwrap_or_else(|| object.blank());
    let differs = object.enforce(&mut desired)?;

    // Unlike `Cluster::keep`, this fits our fields to the stored ones again after a conflict.
    let update = async || cluster.ensure(&object.blank(), |it| object.enforce(it).map(drop)).await;
    match (object.policy, live) {
        (_, Some(_)) if !differs => {}
        (Policy::Create, Some(_)) | (Policy::Amend, None) => {}
        (Policy::Create, None) => _ = cluster.keep_once(&object).await?,
        (Policy::Amend, Some(_)) => _ = cluster.keep_existing(&object).await.ignore_not_found()?,
        (Policy::Keep, None) => match cluster.create(&desired).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => _ = update().await?,
            created => created.map(|_| tracing::debug!("created {object}"))?,
        },
        (Policy::Keep, Some(live)) => {
            if object.replaces(&live) {
                cluster.delete(&live).await?;
            }
            update().await?;
            tracing::info!("corrected {object}");
        }
    }
    Ok(())
}

/// Stops at the first failure, so that the namespace and the mark go only after the rest.
async fn remove(cluster: &Cluster, component: &Component) -> Result<()> {
    if let Some(mark) = &component.mark
        && !live(cluster, mark).await?.is_some_and(|live| mark.holds_in(&live))
    {
        return Ok(());
    }
    for object in &component.removed {
        if let Some(live) = live(cluster, object).await?
            && cluster.of_kind(object.kind.clone()).delete(&live).await?
        {
            tracing::info!("removed {object}");
        }
    }
    Ok(())
}

fn without_status(mut object: DynamicObject) -> DynamicObject {
    object.metadata.resource_version = None;
    object.data.as_object_mut().map(|fields| fields.remove("status"));
    object
}
