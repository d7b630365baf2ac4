//! What becomes of an order with a field of a newer postgreslet.

use std::sync::Arc;

use anyhow::Result;
use kube_manager::{Cluster, Key, Strict};
use kube_manager_postgreslet_api::{Postgres, keys};
use serde_json::Value;

use crate::installation::Installation;

/// The start of `status.description`, since an order has no conditions.
const STALLED: &str = "Stalled: ";

/// Reads a peer or a clone's source. The inner error says what in it is not understood.
pub(crate) async fn relative(
    control: &Cluster,
    key: Key,
) -> Result<Result<Option<Postgres>, String>> {
    match Strict::new().get(control, key).await {
        Err(error) if error.is::<kube_manager::Error>() => Err(error),
        read => Ok(read.map_err(|error| format!("{error:#}"))),
    }
}

pub(crate) fn orders(installation: &Arc<Installation>) -> Strict<Postgres> {
    let installation = installation.clone();
    Strict::new()
        .finalizer(keys::FINALIZER)
        .only(move |order| {
            let text = |field: &str| order.data["spec"][field].as_str().unwrap_or_default();
            std::future::ready(Ok(installation.is_for(text("partitionID"), text("tenant"))))
        })
        .status(|status, stall| {
            let description = &mut status["description"];
            if let Some(stall) = stall {
                *description = format!("{STALLED}{}", stall.message()).into();
            } else if description.as_str().is_some_and(|text| text.starts_with(STALLED)) {
                *description = Value::Null;
            }
        })
}
