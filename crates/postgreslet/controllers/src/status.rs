//! The controller `status`: a database's state, sockets and passwords flow back to its order.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager::{Action, Context, Controller, IgnoreNotFound, Key, Task};
use kube_manager_postgreslet_api::{Postgres, PostgresStatus, keys};

use crate::{
    caches::{Postgresql, label},
    identity::{Identity, Tenure},
    installation::Installation,
    names,
    sockets::Sockets,
};

pub(crate) fn controller(installation: &Arc<Installation>) -> Task {
    let caches = &installation.caches;
    Controller::<Postgres>::new(&caches.orders)
        .named("status")
        .strict(crate::strict::orders(installation))
        .event_source(keys::EVENT_SOURCE)
        .watches_changes(&caches.databases, caches.by_namespace())
        .watches_changes(&caches.services, caches.by_namespace())
        .watches_changes(&caches.credentials, caches.by_namespace())
        .refers_to(&caches.control_secrets, |order| [names::passwords(&order.name_any())])
        .refers_to(&caches.namespaces, |order| [names::namespace(order)])
        .may::<Secret>(&installation.control, &["create", "patch"])
        .warns(keys::EVENT_ERROR)
        .workers(4)
        .backoff(Duration::from_millis(250), Duration::from_secs(300))
        .with_state(installation.clone())
        .only(async |order, cx| {
            Ok(cx.state().serves(&order) && order.metadata.deletion_timestamp.is_none())
        })
        .run(async |order: Postgres, cx: Context<Arc<Installation>>| {
            report(cx.state(), &order).await.map(|()| Action::await_change())
        })
}

async fn report(it: &Installation, postgres: &Postgres) -> Result<()> {
    let identity = Identity::of(postgres, &it.caches).await?;
    let partition = Some(it.settings.partition());
    let database = identity.database.as_ref();
    let Some(database) = database.filter(|db| label(*db, keys::PARTITION_LABEL) == partition)
    else {
        return Ok(());
    };
    // Whoever can write a labelled `postgresql` into a namespace must not thereby report for it.
    if matches!(identity.tenure(&it.caches).await?, Tenure::Foreign) {
        return Ok(());
    }
    let place = (identity.namespace.as_str(), identity.name.as_str());
    let sockets = Sockets::read(&it.caches.services, &it.settings, &postgres.spec, place).await?;
    let written = it.control.edit(postgres, |postgres| {
        if postgres.metadata.deletion_timestamp.is_none() {
            update(postgres.status.get_or_insert_default(), database, &sockets);
        }
    });
    if written.await.ignore_not_found()?.is_none() {
        return Ok(());
    }
    let secrets = it.caches.credentials_by_namespace.list(&identity.namespace).await?.all()?;
    report_passwords(it, postgres, passwords(database, &secrets)).await
}

fn update(status: &mut PostgresStatus, database: &Postgresql, sockets: &Sockets) {
    status.description = database.status.as_ref().map(|it| it.state.clone()).unwrap_or_default();
    status.child_name = database.name_any();
    status.additional_sockets = sockets.additional();
    // While a shared Service is missing, the status is the only record of its port.
    if sockets.main().is_some() || !sockets.wants_shared {
        status.socket = sockets.main().cloned().unwrap_or_default();
    }
}

/// Each user's password, from the Secrets that have the database's four labels.
fn passwords(database: &Postgresql, secrets: &[Secret]) -> BTreeMap<String, ByteString> {
    let ids = [keys::UID_LABEL, keys::NAME_LABEL, keys::TENANT_LABEL, keys::PROJECT_LABEL];
    let ours = |secret: &&Secret| ids.iter().all(|id| label(*secret, id) == label(database, id));
    let entries = secrets.iter().filter(ours).filter_map(|secret| {
        let data = secret.data.as_ref()?;
        let user = String::from_utf8_lossy(&data.get("username")?.0).into_owned();
        if !is_secret_key(&user) {
            // It would make the server refuse the passwords of all users.
            tracing::warn!("the username in Secret {} cannot be a Secret's key", Key::of(secret));
            return None;
        }
        Some((user, data.get("password").cloned().unwrap_or_default()))
    });
    entries.collect()
}

fn is_secret_key(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && text != "."
        && !text.starts_with("..")
}

async fn report_passwords(
    it: &Installation,
    postgres: &Postgres,
    passwords: BTreeMap<String, ByteString>,
) -> Result<()> {
    let _reporting = it.passwords.read().await;
    let alive = it.caches.orders.get(Key::of(postgres)).await?.is_some_and(|now| {
        now.uid() == postgres.uid() && now.metadata.deletion_timestamp.is_none()
    });
    if alive && !passwords.is_empty() {
        let name = Some(names::passwords(&postgres.name_any()));
        let metadata = ObjectMeta { name, namespace: postgres.namespace(), ..Default::default() };
        let secret = Secret { metadata, ..Default::default() };
        it.control.ensure(&secret, |secret| secret.data = Some(passwords.clone())).await?;
    }
    Ok(())
}
