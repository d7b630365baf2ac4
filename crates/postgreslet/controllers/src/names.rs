//! The names that follow from an order. Running databases depend on each formula.

use kube::ResourceExt;
use kube_manager::names::{is_dns_label, is_label_value};
use kube_manager_postgreslet_api::Postgres;

pub(crate) const FIREWALL_NAMESPACE: &str = "firewall";
pub(crate) const POD_CONFIG: &str = "postgres-pod-config";
pub(crate) const POD_SECRET: &str = "postgres-pod-secret";
pub(crate) const SIDECAR_FILES: &str = "postgres-sidecars-configmap";
pub(crate) const EXPORTER: &str = "postgres-exporter";
pub(crate) const WALG_EXPORTER: &str = "wal-g-exporter";
pub(crate) const PATRONI: &str = "patroni";
pub(crate) const INITDB: &str = "postgres-initdb";
pub(crate) const STORAGE_KEY: &str = "storage-encryption-key";
pub(crate) const TLS_SECRET: &str = "pg-tls";
pub(crate) const SHARED_SUFFIX: &str = "-external";

/// The first `count` ASCII letters and digits.
pub(crate) fn alphanumeric(text: &str, count: usize) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).take(count).collect()
}

pub(crate) fn team(tenant: &str) -> String {
    format!("pg{}", alphanumeric(tenant, 14).to_ascii_lowercase())
}

pub(crate) fn namespace(postgres: &Postgres) -> String {
    let project = alphanumeric(&postgres.spec.project_id, 16);
    format!("{project}-{}", alphanumeric(&postgres.name_any(), 20))
}

/// The database's name as the order alone tells it: the reported one, else the formula's.
pub(crate) fn database(postgres: &Postgres) -> String {
    let reported = postgres.status.as_ref().map(|status| &status.child_name);
    reported.filter(|name| is_dns_label(name)).cloned().unwrap_or_else(|| {
        let description = alphanumeric(&postgres.spec.description, 15).to_ascii_lowercase();
        let own = alphanumeric(&(description + &postgres.name_any()), 20);
        format!("{}-{own}", team(&postgres.spec.tenant))
    })
}

/// Any text as a label's value.
pub(crate) fn label_value(text: &str) -> String {
    const EDGES: [char; 3] = ['.', '_', '-'];
    if is_label_value(text) {
        return text.into();
    }
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-');
    let joined = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
    let cut: String = joined.trim_matches(EDGES).chars().take(63).collect();
    cut.trim_end_matches(EDGES).into()
}

pub(crate) fn credentials(user: &str, database: &str) -> String {
    format!("{}.{database}.credentials", user.replace('_', "-"))
}

pub(crate) fn passwords(order: &str) -> String {
    format!("{order}-passwords")
}

pub(crate) fn shared_service(database: &str) -> String {
    format!("{database}{SHARED_SUFFIX}")
}

pub(crate) fn dedicated_service(database: &str) -> String {
    format!("{database}-dedicated")
}

pub(crate) fn network_policy(database: &str) -> String {
    format!("{database}-egress")
}

pub(crate) fn standby_ingress(database: &str) -> String {
    format!("{database}-standby-ingress")
}

pub(crate) fn standby_egress(database: &str) -> String {
    format!("{database}-standby-egress")
}

/// What a database's firewall rules are named after while an older database has its name.
pub(crate) fn qualified(database: &str, uid: &str) -> String {
    format!("{database}.{}", alphanumeric(uid, 8))
}

/// The three firewall rules that are named after `stem`.
pub(crate) fn rules(stem: &str) -> [String; 3] {
    [stem.into(), standby_ingress(stem), standby_egress(stem)]
}

/// The database that a firewall rule belongs to.
pub(crate) fn database_of_rule(rule: &str) -> &str {
    let standby = ["-standby-ingress", "-standby-egress"];
    let stem = standby.iter().find_map(|suffix| rule.strip_suffix(suffix)).unwrap_or(rule);
    stem.split_once('.').map_or(stem, |(database, _)| database)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{postgres, seeded};

    #[test]
    fn a_description_becomes_a_label() {
        for (text, label) in [
            ("Fleet & Fuel (EU)", "Fleet_Fuel_EU"),
            ("a__b", "a__b"),
            ("_a__b", "a_b"),
            ("***", ""),
        ] {
            assert_eq!(label_value(text), label);
        }
    }

    proptest::proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_a_legal_label(text in "[a-bä._ *-]{0,90}") {
            proptest::prop_assert!(is_label_value(&label_value(&text)));
        }
    }

    #[test]
    fn names_are_stripped_and_cut() {
        let mut order = postgres(json!({
            "tenant": "Äcme-Corp International", "projectID": "3f2b8c1d-55AA-4c0e-9d11",
            "description": "Orders DB (production) İ",
        }));
        order.metadata.name = Some("7c9e6679-7425-40de-944b-e07fc1f90ae7".into());
        assert_eq!(namespace(&order), "3f2b8c1d55AA4c0e-7c9e6679742540de944b");
        assert_eq!(database(&order), "pgcmecorpinterna-ordersdbproduct7c9e6");
        assert_eq!(credentials("a_b_c", "n"), "a-b-c.n.credentials");

        order.status.get_or_insert_default().child_name = "pgacme-old".into();
        assert_eq!(database(&order), "pgacme-old");
    }
}
