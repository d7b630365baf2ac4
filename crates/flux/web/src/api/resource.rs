//! One object, with what its page shows about it.

use axum::{Json, extract::Query};
use futures::future::try_join_all;
use kube_manager_flux_api::keys;
use kube_manager_flux_report::internal::Row;
use serde_json::{Map, Value, json};

use super::{
    Call, Named, Verb, inventory,
    relations::{self, OWNERS},
};
use crate::{
    failure::{Failure, Result},
    kinds,
};

const NOISE: [&str; 3] =
    ["kubectl.kubernetes.io/last-applied-configuration", keys::REQUESTED_AT, keys::FORCE_AT];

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
    let Named { kind, namespace, name } = named.complete()?;
    if kinds::find(&kind).is_none() {
        return Err(Failure::bad_request(format!("{kind:?} is not a kind of Flux")));
    }
    let Some(target) = call.app.versions.target(&kind, &namespace, &name).await? else {
        return Ok(Json(json!({})));
    };
    let Some(mut object) = call.user.store().get(&target).await? else {
        return Ok(Json(json!({})));
    };

    let (held, source, providers, inventory) = tokio::join!(
        try_join_all(Verb::ALL.map(|verb| call.holds(verb, &target))),
        relations::source(&call, &object),
        relations::input_providers(&call, &object),
        inventory::of(&call, &object),
    );
    let held = Verb::ALL.into_iter().zip(held?).filter(|(_, held)| *held);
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
    set("userActions", held.map(|(verb, _)| verb.name()).collect());
    match inventory {
        Ok(entries) if entries.is_empty() => {}
        Ok(entries) => set("inventory", json!(entries)),
        Err(failure) => set("inventoryError", failure.message.into()),
    }
    source?.into_iter().for_each(|source| set("sourceRef", source));
    providers?.into_iter().for_each(|providers| set("inputProviderRefs", providers.into()));

    object["status"] = status.into();
    object["metadata"] = tidy(object["metadata"].take());
    Ok(Json(object))
}

fn tidy(metadata: Value) -> Value {
    let Value::Object(mut metadata) = metadata else { return json!({}) };
    metadata.retain(|field, value| match (field.as_str(), value) {
        ("name" | "namespace", _) => true,
        ("labels", Value::Object(labels)) => {
            labels.retain(|key, _| match key.split_once('/') {
                Some((group, "name" | "namespace")) => OWNERS.iter().all(|(_, it)| *it != group),
                _ => true,
            });
            !labels.is_empty()
        }
        ("annotations", Value::Object(annotations)) => {
            annotations.retain(|key, _| !NOISE.contains(&key.as_str()));
            !annotations.is_empty()
        }
        _ => false,
    });
    metadata.into()
}
