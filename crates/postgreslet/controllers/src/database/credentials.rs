//! A standby or a clone holds another database's roles, and so needs their passwords.

use anyhow::{Result, ensure};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube_manager::{Desired, names::is_dns_subdomain};
use serde_json::json;

use super::inputs::{Input, usable};
use crate::{
    installation::Installation,
    names,
    order::{Order, Role},
};

/// Whose passwords are copied from where.
struct Transfer {
    source: String,
    /// The users whose Secrets show that the copy was completed. They are written last.
    markers: &'static [&'static str],
    /// The user without whom the source is not ready.
    essential: &'static str,
    left_out: Option<&'static str>,
}

impl Transfer {
    fn of(order: &Order) -> Option<Self> {
        if let Role::Standby { passwords, .. } = &order.role {
            let (source, markers) = (passwords.clone(), &["monitoring", "standby"]);
            return Some(Self { source, markers, essential: "standby", left_out: None });
        }
        let source = names::passwords(&order.spec.restore.as_ref()?.postgres_id);
        let (essential, left_out) = ("postgres", Some("standby"));
        Some(Self { source, markers: &["postgres"], essential, left_out })
    }

    fn secrets(&self, order: &Order, source: Secret) -> Result<Vec<Desired>> {
        let passwords = source.data.unwrap_or_default();
        ensure!(passwords.contains_key(self.essential), "it has no key {}", self.essential);
        let mut users: Vec<_> = passwords.into_iter().collect();
        users.retain(|(user, _)| self.left_out != Some(user));
        users.sort_by_key(|(user, _)| self.markers.contains(&user.as_str()));
        let secrets = users.into_iter().filter_map(|(user, password)| {
            let name = names::credentials(&user, &order.name);
            let body = json!({"data": {"username": ByteString(user.into()), "password": password}});
            // The operator cannot have a Secret for such a user either.
            is_dns_subdomain(&name)
                .then(|| Desired::of::<Secret>(order.inside(&name), body).labels(order.id_labels()))
        });
        Ok(secrets.collect())
    }
}

/// The Secrets to create unless they exist, in the order in which to write them.
pub(super) async fn copies(it: &Installation, order: &Order) -> Result<Input<Vec<Desired>>> {
    let Some(copy) = Transfer::of(order) else { return Ok(Ok(Vec::new())) };
    let key = order.beside(&copy.source);
    let source = it.control.get::<Secret>(&key).await?;
    let secrets =
        usable(format!("the passwords Secret {key}"), source, |it| copy.secrets(order, it));
    if secrets.is_err() {
        for user in copy.markers {
            let key = order.inside(&names::credentials(user, &order.name));
            if it.service.get::<Secret>(key).await?.is_none() {
                return Ok(secrets);
            }
        }
    }
    Ok(Ok(secrets.unwrap_or_default()))
}
