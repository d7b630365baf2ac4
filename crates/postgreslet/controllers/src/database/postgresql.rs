//! The `postgresql` from which the operator builds a database. A needless change restarts it.

use std::collections::BTreeMap;

use kube_manager::Desired;
use kube_manager_postgreslet_api::keys;
use serde::Serialize;
use serde_json::{Value, json};

use super::{inputs::Relative, sidecars::Sidecars};
use crate::{
    Settings,
    caches::Postgresql,
    names,
    order::{Order, Role},
};

const AUDIT_PARAMETERS: [(&str, &str); 6] = [
    (
        "shared_preload_libraries",
        "pg_stat_statements,pgextwlist,pg_auth_mon,set_user,timescaledb,pg_cron,pg_stat_kcache,pgaudit",
    ),
    ("log_statement", "none"),
    ("pgaudit.log", "ddl,role"),
    ("pgaudit.log_catalog", "off"),
    ("pgaudit.log_relation", "on"),
    ("pgaudit.log_parameter", "on"),
];

const COMMON_PARAMETERS: [(&str, &str); 10] = [
    ("pg_stat_statements.max", "500"),
    ("password_encryption", "scram-sha-256"),
    ("log_error_verbosity", "VERBOSE"),
    ("log_min_error_statement", "WARNING"),
    ("log_line_prefix", "%m [%p]: [%l-1] db=%d,user=%u,app=%a,client=%h "),
    ("tcp_keepalives_idle", "200"),
    ("tcp_keepalives_interval", "30"),
    ("log_file_mode", "0600"),
    ("ssl_prefer_server_ciphers", "on"),
    (
        "ssl_ciphers",
        "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:\
         ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:\
         ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305:\
         DHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES256-GCM-SHA384",
    ),
];

/// The rest of the spec, such as `tolerations` or `patroni.pg_hba`, belongs to others.
const EXACT: &[&str] = &[
    "/spec/postgresql/parameters",
    "/spec/resources/requests",
    "/spec/resources/limits",
    "/spec/users",
    "/spec/databases",
    "/spec/preparedDatabases",
    "/spec/sidecars",
    "/spec/additionalVolumes",
    "/spec/clone",
];

pub(super) fn object(
    order: &Order,
    settings: &Settings,
    sidecars: &Sidecars,
    source: Option<&Relative>,
    stored: Option<&Postgresql>,
) -> Desired {
    let tenant = names::alphanumeric(&order.spec.tenant, usize::MAX).to_ascii_lowercase();
    let owner = format!("{tenant}dbo");
    let superuser = settings.enable_superuser_for_dbo.then_some("superuser");
    let rights: Vec<_> = ["createdb", "createrole"].into_iter().chain(superuser).collect();
    let resources = |cpu: &str| json!({"cpu": cpu, "memory": order.resources.memory});
    let request = order.resources.cpu_request(settings.spilo_cpu_requests_percentage);
    let class = order.spec.storage_class.as_ref().or(settings.storage_class.as_ref());
    let retry_timeout = u64::from(settings.patroni_retry_timeout);
    let mut spec = json!({
        "teamId": names::team(&order.spec.tenant),
        "numberOfInstances": order.spec.number_of_instances.unwrap_or(1),
        "postgresql": {"version": order.spec.version, "parameters": parameters(order, settings)},
        "resources": {"requests": resources(&request), "limits": resources(&order.resources.cpu)},
        "volume": {"size": order.resources.storage, "storageClass": class.filter(|it| !it.is_empty())},
        "patroni": {
            "loop_wait": 10,
            "retry_timeout": retry_timeout,
            "ttl": 2 * retry_timeout + 10,
            "synchronous_mode": true,
            "synchronous_mode_strict": null,
        },
        "enableConnectionPooler": false,
        "users": {&owner: rights, "auditor": ["nologin"], "monitoring": ["login"]},
        "databases": {format!("{tenant}db01"): owner},
        "preparedDatabases": {format!("{tenant}prepdb01"): {
            "defaultUsers": true,
            "extensions": {"pg_partman": "public", "pgcrypto": "public"},
            "schemas": {"data": {}, "history": {}},
        }},
        "maintenanceWindows": unless_empty(&order.spec.maintenance),
        "allowedSourceRanges": unless_empty(&order.access),
        "sidecars": sidecars.containers(&order.name),
        "additionalVolumes": sidecars.volumes(),
        "tls": settings.tls_cluster_issuer.as_ref().map(|_| json!({"secretName": names::TLS_SECRET})),
        "standby": standby(order, stored.is_none_or(|it| it.spec.standby.is_none())),
    });
    if let Some(image) = &settings.postgres_image {
        spec["dockerImage"] = image.as_str().into();
    }
    let first = stored.and_then(|it| it.spec.clone.as_ref()?.timestamp.clone());
    let time = first.unwrap_or_else(|| jiff::Timestamp::now().strftime("%FT%TZ").to_string());
    let clone = source.map_or(Value::Null, |source| clone_of(order, source, &time));
    // A restore may still be running when its source's order goes, so the stored block stays.
    let mut exact = EXACT;
    match order.spec.restore.is_some() && clone.is_null() {
        true => exact = EXACT.strip_suffix(&["/spec/clone"]).unwrap_or(EXACT),
        false => spec["clone"] = clone,
    }
    Desired::of::<Postgresql>(order.inside(&order.name), json!({"spec": spec}))
        .exact(exact)
        .labels(order.id_labels())
        .labels([
            (keys::PARTITION_LABEL, settings.partition()),
            (keys::VERSION_LABEL, &order.spec.version),
        ])
        .labels([(keys::DESCRIPTION_LABEL, names::label_value(&order.spec.description))])
}

/// `fallback` is the point in time for an order that names none.
fn clone_of(order: &Order, Relative { name, backup }: &Relative, fallback: &str) -> Value {
    let ordered = order.spec.restore.as_ref().map(|restore| restore.timestamp.trim());
    let time = ordered.filter(|time| !time.is_empty()).unwrap_or(fallback);
    let set = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    json!({
        "cluster": name,
        // The operator's CRD takes an offset, but not its short form.
        "timestamp": time.strip_suffix(['Z', 'z']).map_or(time.into(), |it| format!("{it}+00:00")),
        "s3_force_path_style": true,
        "s3_endpoint": set(&backup.endpoint),
        "s3_access_key_id": set(&backup.access_key),
        "s3_secret_access_key": set(&backup.secret_key),
    })
}

/// A list, or the null that removes its field.
pub(super) fn unless_empty(list: &[impl Serialize]) -> Value {
    if list.is_empty() { Value::Null } else { json!(list) }
}

fn standby(order: &Order, is_new: bool) -> Value {
    let Role::Standby { peer, .. } = &order.role else { return Value::Null };
    let mut block =
        json!({"standby_host": peer.ip().to_string(), "standby_port": peer.port().to_string()});
    // fi-ts's fork of the operator needs these, and Zalando's CRD prunes them. So they are written once.
    if is_new {
        block["standby_method"] = "streaming_host".into();
        block["standby_secret_name"] = names::credentials("standby", &order.name).into();
        block["standby_application_name"] = order.key.name().into();
    }
    block
}

/// Layers, of which the later win.
fn parameters(order: &Order, settings: &Settings) -> BTreeMap<String, String> {
    let mut layers = Vec::new();
    if order.spec.audit_logs != Some(false) {
        layers.extend(AUDIT_PARAMETERS);
    }
    layers.extend(COMMON_PARAMETERS);
    if let Ok(version) = order.spec.version.parse::<i64>() {
        layers.extend((version >= 13).then_some(("max_slot_wal_keep_size", "1GB")));
        layers.extend((version >= 12).then_some(("ssl_min_protocol_version", "TLSv1.2")));
        layers.push(if version >= 13 {
            ("wal_keep_size", "1GB")
        } else {
            ("wal_keep_segments", "64")
        });
    }
    let blocklist = &settings.postgres_param_blocklist;
    let allowed = |name: &str| !blocklist.iter().any(|it| it.eq_ignore_ascii_case(name.trim()));
    let ordered = order.spec.postgres_params.iter().filter(|(name, _)| allowed(name));
    layers.extend(ordered.map(|(name, value)| (name.as_str(), value.as_str())));
    let buffers = order.resources.shared_buffers_mib.map(|mib| format!("{mib}MB"));
    layers.extend(buffers.as_deref().map(|size| ("shared_buffers", size)));
    layers.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{order, settings};

    #[test]
    fn the_version_chooses_parameters() {
        let names = [
            "max_slot_wal_keep_size",
            "ssl_min_protocol_version",
            "wal_keep_size",
            "wal_keep_segments",
        ];
        for (version, expected) in [
            ("9.6", [false, false, false, false]),
            ("11", [false, false, false, true]),
            ("12", [false, true, false, true]),
            ("13", [true, true, true, false]),
        ] {
            let all = parameters(&order(json!({"version": version})), &settings(&[]));
            assert_eq!(names.map(|name| all.contains_key(name)), expected, "{version}");
        }
    }

    #[test]
    fn a_blocked_name_is_blocked_in_any_spelling() {
        let order = order(json!({"postgresParams": {"FSYNC": "off", " fsync ": "off", "a": "b"}}));
        let all = parameters(&order, &settings(&[("POSTGRES_PARAM_BLOCKLIST", "port Fsync")]));
        assert!(all.contains_key("a") && !all.keys().any(|it| it.to_lowercase().contains("fsync")));
    }

    #[test]
    fn a_point_in_time_gets_an_offset() {
        let source = Relative { name: "source".into(), backup: Default::default() };
        for (ordered, written) in [
            ("2024-10-01T08:30:00+02:00", "2024-10-01T08:30:00+02:00"),
            ("2024-10-01T08:30:00Z", "2024-10-01T08:30:00+00:00"),
            ("", "2030-01-01T00:00:00+00:00"),
        ] {
            let order = order(json!({"restore": {"postgresID": "a", "timestamp": ordered}}));
            assert_eq!(clone_of(&order, &source, "2030-01-01T00:00:00Z")["timestamp"], written);
        }
    }
}
