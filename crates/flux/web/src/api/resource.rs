//! One object, with what its page shows about it.

use axum::{Json, extract::Query};
use futures::future::try_join_all;
use kube_manager_flux_api::keys;
use kube_manager_flux_controllers::report::{Row, items};
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::{
    Call, Named, Verb, inventory,
    relations::{self, OWNERS},
    values,
};
use crate::{
    failure::{Failure, Result},
    kinds,
};

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const NOISE: [&str; 3] = [LAST_APPLIED, keys::REQUESTED_AT, keys::FORCE_AT];

impl Call {
    /// An object of one of our kinds or Flux's, read as the user.
    pub(super) async fn read(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>> {
        match self.app.versions.target(kind, namespace, name).await? {
            Some(target) => self.user.store().get(&target).await,
            None => Ok(None),
        }
    }
}

/// `GET /resource`
pub(crate) async fn resource(call: Call, Query(named): Query<Named>) -> Result<Json<Value>> {
    let named = named.complete()?;
    if kinds::find(&named.kind).is_none() {
        return Err(Failure::bad_request(format!("{:?} is not a kind of Flux", named.kind)));
    }
    Ok(Json(describe(&call, named).await?.unwrap_or(json!({}))))
}

pub(super) async fn describe(
    call: &Call,
    Named { kind, namespace, name }: Named,
) -> Result<Option<Value>> {
    let Some(target) = call.app.versions.target(&kind, &namespace, &name).await? else {
        return Ok(None);
    };
    let Some(mut object) = call.user.store().get(&target).await? else { return Ok(None) };

    let (held, source, providers, inventory, values) = tokio::join!(
        try_join_all(Verb::iter().map(|verb| call.holds(verb, &target))),
        relations::source(call, &object),
        relations::input_providers(call, &object),
        inventory::of(call, &object),
        values::of(call, &object),
    );
    let held = Verb::iter()
        .zip(held?)
        .filter(|(verb, held)| *held && verb.check(&target, &object).is_ok());
    let held: Value = held.map(|(verb, _)| verb.name()).collect();
    let (row, owner) = (Row::of(&object), relations::owner(&object));
    let owner = owner.map(|it| format!("{}/{}/{}", it.kind, it.namespace, it.name));
    let mut status = match object["status"].take() {
        Value::Object(status) => status,
        _ => Map::new(),
    };
    status.remove("inventory");
    let mut set = |key: &str, value| _ = status.insert(key.into(), value);
    set(
        "reconcilerRef",
        json!({
            "status": row.status,
            "message": row.message,
            "lastReconciled": row.last_reconciled,
            "managedBy": owner.unwrap_or_default(),
        }),
    );
    set("userActions", held);
    match inventory {
        Ok(entries) if entries.is_empty() => {}
        Ok(entries) => set("inventory", json!(entries)),
        Err(failure) => set("inventoryError", failure.message.into()),
    }
    match values {
        Ok(values) if values.is_empty() => {}
        Ok(values) => set("helmValues", values.into()),
        Err(failure) => set("helmValuesError", failure.message.into()),
    }
    source?.into_iter().for_each(|source| set("sourceRef", source));
    providers?.into_iter().for_each(|providers| set("inputProviderRefs", providers.into()));

    object["status"] = status.into();
    object["metadata"] = tidy(object["metadata"].take());
    Ok(Some(object))
}

fn tidy(metadata: Value) -> Value {
    let is_signed = knows_who_suspended(&metadata);
    let Value::Object(mut metadata) = metadata else { return json!({}) };
    let is_deleted = metadata.contains_key("deletionTimestamp");
    metadata.retain(|field, value| match (field.as_str(), value) {
        ("name" | "namespace", _) => true,
        ("deletionTimestamp" | "finalizers", _) => is_deleted,
        ("labels", Value::Object(labels)) => {
            labels.retain(|key, _| match key.split_once('/') {
                Some((group, "name" | "namespace")) => OWNERS.iter().all(|(_, it)| *it != group),
                _ => true,
            });
            !labels.is_empty()
        }
        ("annotations", Value::Object(annotations)) => {
            annotations.retain(|key, _| {
                !NOISE.contains(&key.as_str()) && (is_signed || key != keys::SUSPENDED_BY)
            });
            !annotations.is_empty()
        }
        _ => false,
    });
    metadata.into()
}

/// Other tools resume and suspend without touching `suspendedBy`, so it is true only while its
/// field manager also owns the switch.
fn knows_who_suspended(metadata: &Value) -> bool {
    let owners = |has: &dyn Fn(&Value) -> bool| -> Vec<_> {
        let entries = items(metadata, "/managedFields").iter();
        entries.filter(|it| has(&it["fieldsV1"])).map(|it| &it["manager"]).collect()
    };
    let annotates =
        |fields: &Value, key| fields["f:metadata"]["f:annotations"][format!("f:{key}")].is_object();
    let signers = owners(&|fields| annotates(fields, keys::SUSPENDED_BY));
    owners(&|fields| {
        fields["f:spec"]["f:suspend"].is_object() || annotates(fields, keys::RECONCILE)
    })
    .iter()
    .any(|owner| signers.contains(owner))
}
