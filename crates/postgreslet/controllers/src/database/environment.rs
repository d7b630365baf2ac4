//! The environment of a database's pods, which sets up WAL-G. Any change restarts them.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::ResourceExt;
use kube_manager::Desired;
use serde_json::{Value, json};

use super::{
    backup::Backup,
    inputs::{Archive, Relative},
};
use crate::{Settings, caches::Postgresql, names, order::Order};

type Variables = BTreeMap<String, String>;

/// Annotation of a clone's `postgresql`: the bucket that it restores from, if that is not its own.
pub(super) const CLONE_BUCKET: &str = "postgres.database.fits.cloud/clone-bucket";

/// The value of [`CLONE_BUCKET`]. It is fixed when the database is created, since a change restarts it.
pub(super) fn clone_bucket<'a>(
    database: Option<&'a Postgresql>,
    archive: Option<&Archive>,
    source: Option<&'a Relative>,
) -> Option<&'a String> {
    match database {
        Some(database) => database.annotations().get(CLONE_BUCKET),
        None => {
            let own = archive?.backup.as_ref().map(|it| &it.bucket);
            Some(&source?.backup.bucket).filter(|bucket| Some(*bucket) != own)
        }
    }
}

/// Whether the database starts from its primary's backups.
pub(super) fn is_seeding(order: &Order, settings: &Settings) -> bool {
    order.is_standby() && settings.enable_bootstrap_standby_from_s3
}

/// The ConfigMap and the Secret. Without backups they must exist, and what they hold stays.
pub(super) fn objects(
    order: &Order,
    settings: &Settings,
    archive: Option<&Archive>,
    clone_bucket: Option<&String>,
) -> [Desired; 2] {
    let seeding = is_seeding(order, settings);
    let objects = |config: Value, secret: Value| {
        [
            Desired::of::<ConfigMap>(order.inside(names::POD_CONFIG), config),
            Desired::of::<Secret>(order.inside(names::POD_SECRET), secret),
        ]
    };
    match (archive, clone_bucket) {
        (Some(archive @ Archive { backup: Some(own), .. }), _) => {
            let config = config(order, own, clone_bucket, seeding);
            objects(json!({"data": config}), json!({"data": secret(order, own, archive, seeding)}))
                .map(|it| it.exact(&["/data"]))
        }
        // Without these, Spilo would find no backup to restore.
        (Some(Archive { key, .. }), Some(bucket)) => {
            let config = json!({"CLONE_USE_WALG_RESTORE": "true", "CLONE_WALG_S3_PREFIX": clone_prefix(bucket)});
            let secret = key.as_ref().map(|key| json!({"data": {"CLONE_WALG_LIBSODIUM_KEY": key}}));
            objects(json!({"data": config}), secret.unwrap_or(json!({})))
        }
        _ => objects(json!({}), json!({})),
    }
}

fn clone_prefix(bucket: &str) -> String {
    format!("s3://{bucket}/$(CLONE_SCOPE)")
}

fn config(order: &Order, backup: &Backup, source: Option<&String>, seeding: bool) -> Variables {
    let source = source.unwrap_or(&backup.bucket);
    // The kubelet expands `$(SCOPE)`, which the operator sets to the database's name.
    let own = format!("s3://{}/$(SCOPE)", backup.bucket);
    let cores = order.resources.cores.to_string();
    let concurrency = [
        ("WALG_UPLOAD_DISK_CONCURRENCY", cores.as_str()),
        ("WALG_UPLOAD_CONCURRENCY", "32"),
        ("WALG_DOWNLOAD_CONCURRENCY", "32"),
    ];
    let mut variables = prefixed(
        "",
        [
            ("USE_WALG_BACKUP", "true"),
            ("USE_WALG_RESTORE", "true"),
            ("AWS_S3_FORCE_PATH_STYLE", "true"),
            ("WALG_DISABLE_S3_SSE", "true"),
            ("WALE_S3_PREFIX", &own),
            ("WALG_S3_PREFIX", &own),
            ("CLONE_WALG_S3_PREFIX", &clone_prefix(source)),
            ("WALE_BACKUP_THRESHOLD_PERCENTAGE", "100"),
            ("AWS_ENDPOINT", &backup.endpoint),
            ("WALE_S3_ENDPOINT", &backup.path_style_endpoint()),
            ("AWS_REGION", &backup.region),
            ("BACKUP_SCHEDULE", &backup.schedule),
            ("BACKUP_NUM_TO_RETAIN", &backup.retention),
        ],
    );
    for prefix in ["", "CLONE_"].into_iter().chain(seeding.then_some("STANDBY_")) {
        variables.extend(prefixed(prefix, concurrency));
    }
    variables
}

fn secret(order: &Order, backup: &Backup, archive: &Archive, seeding: bool) -> Value {
    let Archive { key, primary, .. } = archive;
    let access = [
        ("AWS_ACCESS_KEY_ID", backup.access_key.as_str()),
        ("AWS_SECRET_ACCESS_KEY", &backup.secret_key),
    ];
    let texts = prefixed("", access).into_iter().chain(primary.iter().flat_map(seed));
    let mut variables: BTreeMap<_, _> =
        texts.map(|(name, value)| (name, ByteString(value.into()))).collect();
    let prefixes =
        [Some(""), order.spec.restore.as_ref().map(|_| "CLONE_"), seeding.then_some("STANDBY_")];
    for prefix in prefixes.into_iter().flatten() {
        variables.extend(key.clone().map(|key| (format!("{prefix}WALG_LIBSODIUM_KEY"), key)));
    }
    json!(variables)
}

fn seed(Relative { name, backup }: &Relative) -> Variables {
    let endpoint = backup.path_style_endpoint();
    prefixed(
        "STANDBY_",
        [
            ("AWS_ACCESS_KEY_ID", backup.access_key.as_str()),
            ("AWS_SECRET_ACCESS_KEY", &backup.secret_key),
            ("AWS_REGION", &backup.region),
            ("AWS_ENDPOINT", &backup.endpoint),
            ("AWS_WALG_S3_ENDPOINT", &endpoint),
            ("WALE_S3_ENDPOINT", &endpoint),
            ("WALG_S3_ENDPOINT", &endpoint),
            ("WALG_S3_PREFIX", &format!("s3://{}/{name}", backup.bucket)),
            ("AWS_S3_FORCE_PATH_STYLE", "true"),
            ("USE_WALG_BACKUP", "true"),
            ("USE_WALG_RESTORE", "true"),
            ("WALG_DISABLE_S3_SSE", "true"),
            ("WITH_WALG", "true"),
            ("WALG_S3_SSE", ""),
        ],
    )
}

fn prefixed<const N: usize>(prefix: &str, variables: [(&str, &str); N]) -> Variables {
    variables.into_iter().map(|(name, value)| (format!("{prefix}{name}"), value.into())).collect()
}
