//! Keeps from a running database what this release would restart it for, until it restarts anyway.
//!
//! A `postgresql` without the version label is of an earlier release. While it is held, its pods
//! keep their labels, their CPU request and the built-in manifest's images.

use anyhow::Result;
use kube::api::DynamicObject;
use kube_manager::{Cluster, Desired};
use kube_manager_postgreslet_api::keys;
use serde_json::Value;

use super::operator::{OPERATOR_IMAGE, SPILO_IMAGE};
use crate::{
    caches::{Postgresql, label},
    installation::Installation,
    order::Order,
};

/// Today's Spilo has no older PostgreSQL, not even to upgrade from.
const OLDEST_VERSION: f64 = 13.0;

/// What restarts a database when it changes in the `postgresql` or in the operator's objects.
const RESTARTING: [&str; 9] = [
    "/spec/postgresql/version",
    "/spec/resources",
    "/spec/sidecars",
    "/spec/additionalVolumes",
    "/spec/tls",
    "/spec/standby/standby_host",
    "/spec/standby/standby_port",
    SPILO_IMAGE,
    OPERATOR_IMAGE,
];

pub(super) fn is_of_an_earlier_release(database: &Postgresql) -> bool {
    label(database, keys::VERSION_LABEL).is_none()
}

/// Whether an order's database is held in this pass.
///
/// `wanted` is its `postgresql`, if that can be written, and `operator` has a held one's objects.
pub(super) async fn applies(
    it: &Installation,
    order: &Order,
    stored: Option<&Postgresql>,
    wanted: Option<&Desired>,
    operator: Vec<Desired>,
) -> Result<bool> {
    let is_too_old = |version: &str| version.parse().is_ok_and(|it: f64| it < OLDEST_VERSION);
    let Some(stored) = stored else { return Ok(is_too_old(&order.spec.version)) };
    if !is_of_an_earlier_release(stored) {
        return Ok(false);
    }
    let running = stored.spec.postgresql["version"].as_str().unwrap_or_default();
    let Some(wanted) = wanted.filter(|_| !is_too_old(running)) else { return Ok(true) };
    if it.settings.upgrade_running_databases {
        return Ok(false);
    }
    for object in operator.into_iter().chain([postgresql(wanted.clone())]) {
        if restarts(&it.service, &object).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn restarts(service: &Cluster, wanted: &Desired) -> Result<bool> {
    if !RESTARTING.iter().any(|part| wanted.fields.pointer(part).is_some()) {
        return Ok(false);
    }
    let stored = service.of_kind(wanted.kind.clone()).get::<DynamicObject>(&wanted.key).await?;
    let Some(stored) = stored else { return Ok(false) };
    let mut changed = stored.clone();
    wanted.lay_over(&mut changed);
    let part = |object: &DynamicObject, part| object.data.pointer(part).and_then(essence);
    Ok(RESTARTING.iter().any(|it| part(&stored, it) != part(&changed, it)))
}

/// Without what earlier releases and their CRDs leave out.
fn essence(value: &Value) -> Option<Value> {
    match value {
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(name, _)| *name != "isSubPathExpr");
            let kept: serde_json::Map<_, _> =
                fields.filter_map(|(name, it)| Some((name.clone(), essence(it)?))).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        Value::Array(items) => Some(items.iter().filter_map(essence).collect()),
        other => Some(other.clone()),
    }
}

/// The `postgresql` of a database that is held.
pub(super) fn postgresql(mut object: Desired) -> Desired {
    object.labels.retain(|key, _| key != keys::VERSION_LABEL && key != keys::DESCRIPTION_LABEL);
    let spec = &mut object.fields["spec"];
    spec["resources"]["requests"] = spec["resources"]["limits"].clone();
    spec.as_object_mut().map(|spec| spec.remove("dockerImage"));
    object
}

/// An item of the built-in operator manifest, for a database that is held.
pub(super) fn manifest_item(mut item: Desired) -> Desired {
    for (part, image) in [
        (SPILO_IMAGE, "ghcr.io/zalando/spilo-16:3.2-p2"),
        (OPERATOR_IMAGE, "registry.opensource.zalan.do/acid/postgres-operator:v1.11.0"),
    ] {
        item.fields.pointer_mut(part).into_iter().for_each(|it| *it = image.into());
    }
    // With these, the operator raises a small database's limits, or an old one's version.
    let raising =
        ["min_cpu_limit", "min_memory_limit", "minimal_major_version", "target_major_version"];
    if let Some(Value::Object(data)) = item.fields.get_mut("data") {
        data.retain(|key, _| !raising.contains(&key.as_str()));
    }
    item
}
