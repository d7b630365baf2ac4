//! The two keys of Patroni's configuration that are ours.

use serde_json::{Value, json};

use crate::order::{Order, Role};

pub(super) struct Replication {
    standby_cluster: Value,
    synchronous_nodes_additional: Value,
    connected: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Agrees,
    /// The operator is about to promote or demote it.
    OtherRole,
    Differs,
}

impl Replication {
    pub(super) fn new(order: &Order, synchronous_standby: Option<String>) -> Self {
        let standby_cluster = match &order.role {
            Role::Standby { peer, .. } => json!({
                "create_replica_methods": ["basebackup_fast_xlog"],
                "host": peer.ip().to_string(),
                "port": peer.port(),
                "application_name": order.name,
            }),
            _ => Value::Null,
        };
        Self {
            standby_cluster,
            synchronous_nodes_additional: synchronous_standby.into(),
            connected: order.role != Role::Alone,
        }
    }

    /// Patroni merges it into its configuration, and a null removes a key.
    pub(super) fn patch(&self) -> Value {
        json!({
            "standby_cluster": self.standby_cluster,
            "synchronous_nodes_additional": self.synchronous_nodes_additional,
        })
    }

    pub(super) fn judge(&self, config: &Value) -> Verdict {
        let (wanted, seen) = (&self.standby_cluster, &config["standby_cluster"]);
        if wanted.is_null() != seen.is_null() {
            return if self.connected { Verdict::OtherRole } else { Verdict::Differs };
        }
        // Patroni compares values as text: a PATCH to 5432 leaves a "5432" as it is.
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let same = |key: &&str| text(&wanted[*key]) == text(&seen[*key]);
        let agrees = config["synchronous_nodes_additional"] == self.synchronous_nodes_additional
            && ["host", "port", "application_name"].iter().all(same)
            && wanted.is_null() == seen["create_replica_methods"].is_null();
        if agrees { Verdict::Agrees } else { Verdict::Differs }
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};
    use crate::testing::{order, standby};

    #[test]
    fn the_first_matching_row_decides() {
        let alone = Replication::new(&order(json!({})), None);
        let primary = order(json!({"connection": {"localSideIsPrimary": true}}));
        let primary = Replication::new(&primary, Some("peer".into()));
        let standby = Replication::new(&order(standby()), None);
        let following = |key: &str, value: Value| {
            let mut config = standby.patch();
            config["standby_cluster"][key] = value;
            config
        };
        let synchronous = json!({"synchronous_nodes_additional": "peer"});
        for (row, (wanted, config, verdict)) in [
            (&alone, json!({"ttl": 130}), Agrees),
            (&alone, standby.patch(), Differs),
            (&alone, synchronous.clone(), Differs),
            (&primary, synchronous, Agrees),
            (&primary, json!({}), Differs),
            (&primary, standby.patch(), OtherRole),
            (&standby, json!({}), OtherRole),
            (&standby, standby.patch(), Agrees),
            (&standby, following("port", "7".into()), Agrees),
            (&standby, following("create_replica_methods", json!(["wal_e"])), Agrees),
            (&standby, following("create_replica_methods", Value::Null), Differs),
            (&standby, following("port", 8.into()), Differs),
            (&standby, following("host", "192.0.2.1".into()), Differs),
            (&standby, following("application_name", "db-1".into()), Differs),
            (&standby, json!({"standby_cluster": 7}), Differs),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(wanted.judge(&config), verdict, "row {row}");
        }
    }
}
