//! A database's two load balancers.

use k8s_openapi::api::core::v1::Service;
use kube_manager::Desired;
use kube_manager_postgreslet_api::{Socket, keys};
use serde_json::{Value, json};

use crate::{
    Settings,
    cidr::Cidr,
    names,
    order::{Order, POSTGRES_PORT},
};

const ROLE: &str = "spilo-role";
const POD: &str = "statefulset.kubernetes.io/pod-name";

/// The Service that shares its address with other databases and has a port of its own.
pub(super) fn shared(order: &Order, settings: &Settings, socket: &Socket) -> Desired {
    let role = if !order.is_standby() {
        Some("master")
    } else if settings.enable_standby_leader_selector {
        Some("standby_leader")
    } else {
        settings.enable_legacy_standby_selector.then_some("master")
    };
    service(order, settings, &names::shared_service(&order.name), role, socket)
        .annotations([("metallb.universe.tf/allow-shared-ip", "spilo")])
}

/// The shared Service while it only claims its port.
pub(super) fn claim(order: &Order, port: i32) -> Desired {
    Desired::of::<Service>(order.shared_service(), json!({"spec": {"ports": [{"port": port}]}}))
        .labels([(keys::MANAGED_BY_LABEL, keys::MANAGER)])
}

/// It has no fields if the order has no dedicated address.
pub(super) fn dedicated(order: &Order, settings: &Settings) -> Desired {
    let name = names::dedicated_service(&order.name);
    let Some(address) = order.dedicated else {
        return Desired::of::<Service>(order.inside(&name), Value::Null);
    };
    let socket = Socket::new(address.ip().to_string(), address.port().into());
    let role = (!order.is_standby()).then_some("master");
    let mut service = service(order, settings, &name, role, &socket);
    service.fields["spec"]["externalTrafficPolicy"] = "Local".into();
    service
}

/// Without a role it selects the first pod.
fn service(
    order: &Order,
    settings: &Settings,
    name: &str,
    role: Option<&str>,
    socket: &Socket,
) -> Desired {
    let ranges = order.access.iter().chain(&settings.standby_clusters_source_ranges);
    let is_disabled = order.spec.disable_load_balancers == Some(true);
    let mut body = json!({"spec": {
        "type": "LoadBalancer",
        "ports": [{
            "name": "postgresql", "protocol": "TCP", "port": socket.port, "targetPort": POSTGRES_PORT,
        }],
        "selector": {
            "application": "spilo",
            "cluster-name": if is_disabled { "selector-disabled" } else { &order.name },
            "team": names::team(&order.spec.tenant),
            ROLE: role,
            POD: role.is_none().then(|| format!("{}-0", order.name)),
        },
        // The firewall opens a load balancer without ranges to everybody, whatever its rules say.
        "loadBalancerSourceRanges": Cidr::or_nobody(ranges),
    }});
    if !socket.ip.is_empty() {
        body["spec"]["loadBalancerIP"] = Value::from(socket.ip.as_str());
    }
    Desired::of::<Service>(order.inside(name), body)
        .exact(&["/spec/selector"])
        .labels([(keys::MANAGED_BY_LABEL, keys::MANAGER)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{order, settings, standby};

    #[test]
    fn a_standbys_selector_follows_the_settings() {
        let mut spec = standby();
        spec["dedicatedLoadBalancerIP"] = "192.0.2.1".into();
        let (order, first) = (order(spec), (POD, "pgacme-db1-0"));
        let selects = |service: &Desired, (key, value): (&str, &str)| {
            let selector = &service.object().data["spec"]["selector"];
            selector[key] == value && selector.as_object().unwrap().len() == 4
        };
        for (leader, legacy, expected) in [
            ("true", "true", (ROLE, "standby_leader")),
            ("false", "true", (ROLE, "master")),
            ("false", "false", first),
        ] {
            let settings = settings(&[
                ("ENABLE_STANDBY_LEADER_SELECTOR", leader),
                ("ENABLE_LEGACY_STANDBY_SELECTOR", legacy),
            ]);
            assert!(selects(&shared(&order, &settings, &Socket::new("", 1)), expected));
            assert!(selects(&dedicated(&order, &settings), first));
        }
    }

    #[test]
    fn no_ranges_at_all_admit_nobody() {
        let settings = settings(&[("STANDBY_CLUSTERS_SOURCE_RANGES", " ")]);
        let service = shared(&order(json!({})), &settings, &Socket::new("", 1));
        assert_eq!(
            service.fields["spec"]["loadBalancerSourceRanges"],
            json!(["255.255.255.255/32"])
        );
    }
}
