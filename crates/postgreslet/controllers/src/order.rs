//! An order that a database can be built from.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4},
};

use anyhow::{Context, Result, anyhow, ensure};
use kube::ResourceExt;
use kube_manager::{
    Amount, Key,
    names::{is_dns_label, is_dns_subdomain},
};
use kube_manager_postgreslet_api::{Connection, Postgres, PostgresSpec, Size, keys};

use crate::{cidr::Cidr, names};

pub(crate) const POSTGRES_PORT: u16 = 5432;

/// A `Postgres` whose spec is valid, with the names of its database.
#[derive(Clone, Debug)]
pub(crate) struct Order {
    /// Of the `Postgres`.
    pub(crate) key: Key,
    pub(crate) uid: String,
    /// The database's namespace and name in the service cluster.
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// What its firewall rules are named after.
    pub(crate) rules: String,
    pub(crate) spec: PostgresSpec,
    pub(crate) resources: Resources,
    pub(crate) access: Vec<Cidr>,
    pub(crate) dedicated: Option<SocketAddr>,
    pub(crate) role: Role,
}

#[derive(Clone, Debug)]
pub(crate) struct Resources {
    pub(crate) cpu: String,
    pub(crate) memory: String,
    pub(crate) storage: String,
    /// The CPU in thousandths of a core.
    thousandths: i64,
    /// The CPU in whole cores, within what WAL-G may use.
    pub(crate) cores: i64,
    pub(crate) shared_buffers_mib: Option<i64>,
}

/// A database's part in replication.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    Alone,
    Primary { peer: Option<SocketAddrV4>, synchronous: bool },
    Standby { peer: SocketAddrV4, passwords: String },
}

impl Order {
    /// An error says which field to fix.
    pub(crate) fn parse(postgres: &Postgres, name: String) -> Result<Self> {
        let (spec, key) = (&postgres.spec, Key::of(postgres));
        ensure!(!spec.project_id.is_empty(), "spec.projectID is needed");
        ensure!(!spec.version.is_empty(), "spec.version is needed");
        let resources = Resources::parse(spec.size.as_ref().context("spec.size is needed")?)?;
        for (field, value) in [
            ("metadata.name", key.name()),
            ("spec.tenant", &spec.tenant),
            ("spec.projectID", &spec.project_id),
        ] {
            ensure!(
                kube_manager::names::is_label_value(value),
                "{field} must fit a label: up to 63 letters and digits, with -, _ or . between them"
            );
        }
        let namespace = names::namespace(postgres);
        ensure!(
            is_dns_label(&namespace),
            "spec.projectID gives the namespace {namespace:?}, which must be in lower case"
        );
        if let Some(restore) = &spec.restore {
            ensure!(!restore.postgres_id.is_empty(), "spec.restore.postgresID is needed");
            check_reference("spec.restore.postgresID", &restore.postgres_id)?;
        }
        check_reference("spec.backupSecretRef", &spec.backup_secret_ref)?;
        let ranges = spec.access_list.iter().flat_map(|list| &list.source_ranges);
        Ok(Self {
            access: ranges.map(|range| source_range(range)).collect::<Result<_>>()?,
            dedicated: dedicated(spec)?,
            role: spec.connection.as_ref().map_or(Ok(Role::Alone), Role::parse)?,
            uid: postgres.uid().unwrap_or_default(),
            spec: spec.clone(),
            key,
            namespace,
            rules: name.clone(),
            name,
            resources,
        })
    }

    /// The labels that tie an object to the order.
    pub(crate) fn id_labels(&self) -> BTreeMap<&'static str, &str> {
        BTreeMap::from([
            (keys::UID_LABEL, self.uid.as_str()),
            (keys::NAME_LABEL, self.key.name()),
            (keys::TENANT_LABEL, &self.spec.tenant),
            (keys::PROJECT_LABEL, &self.spec.project_id),
        ])
    }

    /// The key of an object in the database's namespace.
    pub(crate) fn inside(&self, name: &str) -> Key {
        Key::new(&self.namespace, name)
    }

    pub(crate) fn shared_service(&self) -> Key {
        self.inside(&names::shared_service(&self.name))
    }

    /// The key of an object beside the `Postgres`.
    pub(crate) fn beside(&self, name: &str) -> Key {
        Key::new(self.key.namespace().unwrap_or_default(), name)
    }

    /// The `Postgres` at the other end of the connection, if one is named.
    pub(crate) fn peer(&self) -> Option<Key> {
        let name = &self.spec.connection.as_ref()?.postgres_id;
        (!name.is_empty()).then(|| self.beside(name))
    }

    pub(crate) fn is_standby(&self) -> bool {
        matches!(self.role, Role::Standby { .. })
    }
}

impl Resources {
    /// That percentage of the CPU in whole tenths of a core, and at most all of it.
    pub(crate) fn cpu_request(&self, percentage: u32) -> String {
        match (self.thousandths / 100).saturating_mul(percentage.into()).min(self.thousandths) {
            whole if whole % 1000 == 0 => (whole / 1000).to_string(),
            thousandths => format!("{thousandths}m"),
        }
    }

    fn parse(size: &Size) -> Result<Self> {
        const MIB: i64 = 1 << 20;
        let storage = if size.storage_size.is_empty() { "1Gi" } else { &size.storage_size };
        let cpu = quantity("spec.size.cpu", &size.cpu)?;
        quantity("spec.size.memory", &size.memory)?;
        quantity("spec.size.storageSize", storage)?;
        let buffer = size.shared_buffer.parse::<Amount>().ok();
        let bytes = buffer.and_then(|it| it.ceil().filter(|whole| Amount::from(*whole) == it));
        Ok(Self {
            cpu: size.cpu.trim().into(),
            memory: size.memory.trim().into(),
            storage: storage.trim().into(),
            thousandths: cpu
                .checked_mul(1000)
                .and_then(Amount::ceil)
                .context("spec.size.cpu is too large")?,
            cores: cpu.ceil().unwrap_or(i64::MAX).clamp(1, 32),
            shared_buffers_mib: bytes.map(|bytes| bytes / MIB).filter(|mib| *mib >= 32),
        })
    }
}

impl Role {
    fn parse(connection: &Connection) -> Result<Self> {
        check_reference("spec.connection.postgresID", &connection.postgres_id)?;
        let ip = optional(&connection.ip).map(str::parse::<Ipv4Addr>).transpose();
        let ip =
            ip.or(Err(anyhow!("spec.connection.ip {:?} is no IPv4 address", connection.ip)))?;
        let port = port("spec.connection.port", connection.port)?;
        let peer = ip.zip(port).map(|(ip, port)| SocketAddrV4::new(ip, port));
        if connection.local_side_is_primary {
            return Ok(Self::Primary { peer, synchronous: connection.synchronous });
        }
        let peer = peer.context("a standby needs spec.connection.ip and spec.connection.port")?;
        ensure!(!connection.secret_name.is_empty(), "a standby needs spec.connection.secretName");
        check_reference("spec.connection.secretName", &connection.secret_name)?;
        Ok(Self::Standby { peer, passwords: connection.secret_name.clone() })
    }

    pub(crate) fn peer_socket(&self) -> Option<SocketAddrV4> {
        match self {
            Self::Alone => None,
            Self::Primary { peer, .. } => *peer,
            Self::Standby { peer, .. } => Some(*peer),
        }
    }
}

fn optional(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn check_reference(field: &str, name: &str) -> Result<()> {
    ensure!(name.is_empty() || is_dns_subdomain(name), "{field} {name:?} is no object's name");
    Ok(())
}

fn quantity(field: &str, text: &str) -> Result<Amount> {
    let text = optional(text).with_context(|| format!("{field} is needed"))?;
    let amount: Amount = text.parse().with_context(|| field.to_owned())?;
    ensure!(amount >= Amount::default(), "{field} is negative");
    Ok(amount)
}

/// Zero counts as absent.
fn port(field: &str, number: Option<i64>) -> Result<Option<u16>> {
    let port = u16::try_from(number.unwrap_or(0)).or(Err(anyhow!("{field} is not 1 to 65535")))?;
    Ok((port != 0).then_some(port))
}

fn source_range(text: &str) -> Result<Cidr> {
    text.parse().ok().filter(Cidr::is_ipv4).with_context(|| {
        format!("spec.accessList.sourceRanges: {text:?} is no IPv4 range such as 192.0.2.0/24")
    })
}

fn dedicated(spec: &PostgresSpec) -> Result<Option<SocketAddr>> {
    let Some(ip) = optional(&spec.dedicated_load_balancer_ip) else { return Ok(None) };
    let ip: IpAddr =
        ip.parse().or(Err(anyhow!("spec.dedicatedLoadBalancerIP {ip:?} is no IP address")))?;
    let number = spec.dedicated_load_balancer_port.map(i64::from);
    let port = port("spec.dedicatedLoadBalancerPort", number)?;
    Ok(Some(SocketAddr::new(ip, port.unwrap_or(POSTGRES_PORT))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{order, postgres};

    #[test]
    fn an_invalid_order_is_told_which_field_to_fix() {
        let primary = |port: i64| json!({"connection": {"localSideIsPrimary": true, "port": port}});
        for (changes, field) in [
            (json!({"projectID": ""}), "spec.projectID is needed"),
            (json!({"projectID": "Shop"}), "lower case"),
            (json!({"version": ""}), "spec.version"),
            (json!({"tenant": "Acme Corp"}), "spec.tenant"),
            (json!({"size": null}), "spec.size is needed"),
            (json!({"size": {"memory": "1Gi"}}), "spec.size.cpu is needed"),
            (json!({"size": {"cpu": "-1", "memory": "1Gi"}}), "spec.size.cpu is negative"),
            (json!({"size": {"cpu": "1", "memory": "1GB"}}), "spec.size.memory"),
            (json!({"size": {"cpu": "1", "memory": "1", "storageSize": "1GiB"}}), "storageSize"),
            (json!({"accessList": {"sourceRanges": [""]}}), "sourceRanges"),
            (json!({"accessList": {"sourceRanges": ["fdaa::/104"]}}), "sourceRanges"),
            (json!({"backupSecretRef": "../other"}), "spec.backupSecretRef"),
            (json!({"restore": {}}), "spec.restore.postgresID"),
            (json!({"connection": {"ip": "192.0.2.1"}}), "spec.connection.port"),
            (json!({"connection": {"ip": "192.0.2.1", "port": 1}}), "secretName"),
            (json!({"connection": {"ip": "0.0.0.0/0"}}), "spec.connection.ip"),
            (primary(65536), "spec.connection.port"),
            (json!({"dedicatedLoadBalancerIP": "here"}), "spec.dedicatedLoadBalancerIP"),
        ] {
            let error = Order::parse(&postgres(changes), "n".into()).unwrap_err();
            assert!(format!("{error:#}").contains(field), "{field}: {error:#}");
        }
    }

    #[test]
    fn the_cpu_is_divided_before_the_percentage_is_taken() {
        for (cpu, percentage, request) in [
            ("1", 50, "500m"),
            ("4", 50, "2"),
            ("2250m", 50, "1100m"),
            ("50m", 50, "0"),
            ("250m", 100, "200m"),
            ("250m", 200, "250m"),
            ("1e15", u32::MAX, "1000000000000000"),
        ] {
            let order = order(json!({"size": {"cpu": cpu, "memory": "1Gi"}}));
            assert_eq!(order.resources.cpu_request(percentage), request);
        }
    }

    #[test]
    fn sizes_give_cores_and_shared_buffers() {
        for (cpu, buffer, cores, mib) in [
            ("0", "", 1, None),
            ("1001m", "32Mi", 2, Some(32)),
            ("64", "33554431", 32, None),
            ("2", "100M", 2, Some(95)),
            ("2", "40000000.5", 2, None),
            ("2", "plenty", 2, None),
        ] {
            let size = json!({"size": {"cpu": cpu, "memory": "1Gi", "sharedBuffer": buffer}});
            let it = order(size).resources;
            assert_eq!((it.cores, it.shared_buffers_mib), (cores, mib), "{cpu} {buffer}");
        }
    }
}
