//! What a database is built from, besides its order.
//!
//! A read that fails ends the pass. Only "not found" counts as absence.

use anyhow::{Result, anyhow};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::ResourceExt;
use kube_manager::{Cluster, Key, Object, Watch, names::is_dns_subdomain};
use kube_manager_postgreslet_api::Postgres;
use tokio::sync::Mutex;

use super::{backup::Backup, rehearsal, sidecars::Sidecars};
use crate::{Settings, installation::Installation, names, order::Order, strict};

const WALG_KEY_BYTES: usize = 32;

/// An input, or why it is not usable.
pub(super) type Input<T> = Result<T, String>;

/// The inputs in the installation's own namespace.
pub(super) struct Home {
    pub(super) sidecars: Watch<ConfigMap>,
    pub(super) initdb: Watch<ConfigMap>,
    pub(super) walg_key: Option<Watch<Secret>>,
    /// The last version of the sidecars that the server has judged, and its objection.
    rehearsed: Mutex<(Option<String>, Option<String>)>,
}

/// What WAL-G needs.
#[derive(Default)]
pub(super) struct Archive {
    /// Where the database's own backups go.
    pub(super) backup: Option<Backup>,
    pub(super) key: Option<ByteString>,
    /// The primary whose backups a standby can start from.
    pub(super) primary: Option<Relative>,
}

/// Another order's database and backups.
pub(super) struct Relative {
    pub(super) name: String,
    pub(super) backup: Backup,
}

impl Home {
    pub(super) fn new(service: &Cluster, settings: &Settings) -> Self {
        fn named<K: Object>(home: &Cluster, name: &str) -> Watch<K> {
            home.watch().field("metadata.name", name)
        }
        let home = service.in_namespace(settings.namespace());
        Self {
            sidecars: named(&home, &settings.sidecars_configmap_name),
            initdb: named(&home, &settings.initdb_job_configmap_name),
            walg_key: (settings.enable_walg_encryption)
                .then(|| named(&home, &settings.walg_secret_name())),
            rehearsed: Mutex::default(),
        }
    }

    pub(super) async fn sidecars(&self, settings: &Settings) -> Result<Input<Sidecars>> {
        let key = Key::new(settings.namespace(), &settings.sidecars_configmap_name);
        let what = format!("the sidecars ConfigMap {key}");
        let mut rehearsed = self.rehearsed.lock().await;
        let map = self.sidecars.get(&key).await?;
        let (version, read) = map.map(|it| (it.resource_version(), Sidecars::of(&it))).unzip();
        if let (Some(version), Some(Ok(sidecars))) = (version, &read)
            && rehearsed.0 != version
        {
            *rehearsed = (version, rehearsal::objection(self.sidecars.cluster(), sidecars).await?);
        }
        Ok(usable(what, read, |read| {
            read.and_then(|it| rehearsed.1.clone().map_or(Ok(it), |cause| Err(anyhow!(cause))))
        }))
    }

    async fn walg_key(&self, settings: &Settings) -> Result<Input<Option<ByteString>>> {
        let Some(watch) = &self.walg_key else { return Ok(Ok(None)) };
        let key = Key::new(settings.namespace(), &settings.walg_secret_name());
        Ok(usable(format!("the WAL-G Secret {key}"), watch.get(&key).await?, |secret| {
            let bytes = secret.data.and_then(|mut data| data.remove("key")).unwrap_or_default();
            let length = bytes.0.len();
            anyhow::ensure!(length == WALG_KEY_BYTES, "its key has {length} bytes, and needs 32");
            Ok(Some(bytes))
        }))
    }
}

pub(super) fn usable<K, T>(
    what: String,
    object: Option<K>,
    read: impl FnOnce(K) -> Result<T>,
) -> Input<T> {
    let object = object.ok_or_else(|| format!("{what} does not exist"))?;
    read(object).map_err(|cause| format!("{what} is not usable: {cause:#}"))
}

pub(super) async fn archive(
    it: &Installation,
    home: &Home,
    order: &Order,
) -> Result<Input<Archive>> {
    let key = home.walg_key(&it.settings).await?;
    if order.spec.backup_secret_ref.is_empty() {
        // A clone reads its source's backups all the same.
        let key = if order.spec.restore.is_some() { key } else { Ok(None) };
        return Ok(key.map(|key| Archive { key, ..Archive::default() }));
    }
    let backup = backup(it, order.beside(&order.spec.backup_secret_ref)).await?;
    let mut primary = None;
    if super::environment::is_seeding(order, &it.settings)
        && let Some(peer) = order.peer()
    {
        match strict::relative(&it.control, peer).await? {
            Ok(Some(peer)) => primary = relative(it, order, &peer).await?.ok(),
            Ok(None) => {}
            Err(unknown) => return Ok(Err(unknown)),
        }
    }
    Ok(backup.and_then(|backup| Ok(Archive { backup: Some(backup), key: key?, primary })))
}

/// `None` unless it is a clone whose source is still needed or still usable.
pub(super) async fn source(
    it: &Installation,
    order: &Order,
    exists: bool,
) -> Result<Input<Option<Relative>>> {
    let Some(restore) = &order.spec.restore else { return Ok(Ok(None)) };
    let key = order.beside(&restore.postgres_id);
    let source = match strict::relative(&it.control, key.clone()).await? {
        Ok(Some(source)) => relative(it, order, &source).await?,
        Ok(None) => Err(format!("the Postgres {key} to restore from does not exist")),
        Err(unknown) => Err(unknown),
    };
    // Without its source, a new database would be empty. One that exists keeps its stored block.
    Ok(if exists { Ok(source.ok()) } else { source.map(Some) })
}

async fn relative(it: &Installation, order: &Order, other: &Postgres) -> Result<Input<Relative>> {
    let secret = &other.spec.backup_secret_ref;
    if !is_dns_subdomain(secret) {
        return Ok(Err(format!("the Postgres {} names no backup Secret", Key::of(other))));
    }
    let backup = backup(it, order.beside(secret)).await?;
    Ok(backup.map(|backup| Relative { name: names::database(other), backup }))
}

async fn backup(it: &Installation, key: Key) -> Result<Input<Backup>> {
    let secret = it.control.get::<Secret>(&key).await?;
    Ok(usable(format!("the backup Secret {key}"), secret, |secret| Backup::of(&secret)))
}
