//! The derived Service: whose it is, and what it should look like.

use k8s_openapi::{
    api::core::v1::{Service, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::ResourceExt;
use kube_manager::{Key, flags::parse_bool};
use kube_manager_mcs_api::{
    keys::{
        AZURE_INTERNAL_ANNOTATION, INTERNAL_LOAD_BALANCER_ANNOTATION, MCS_NAME_LABEL,
        MCS_NAMESPACE_LABEL,
    },
    member::{self, MultiClusterService},
};

use super::{observe::label, status};

const LOAD_BALANCER: &str = "LoadBalancer";

/// The MCS that a Service's labels name.
pub(super) fn owner(service: &Service) -> Option<Key> {
    Some(Key::new(label(service, MCS_NAMESPACE_LABEL)?, label(service, MCS_NAME_LABEL)?))
}

/// Whether an MCS whose label names this Service may change and delete it.
///
/// One that has lost its labels counts only if it looks derived, and the MCS's status shows its
/// address. Otherwise whoever can label an MCS could take over any Service in the namespace.
pub(super) fn may_manage(service: &Service, mcs: &MultiClusterService) -> bool {
    let key = Key::of(mcs);
    if let Some(owner) = owner(service) {
        return owner == key;
    }
    label(service, MCS_NAME_LABEL).is_none_or(|name| name == key.name())
        && label(service, MCS_NAMESPACE_LABEL).is_none_or(|it| Some(it) == key.namespace())
        && status::shows_address_of(mcs, service)
        && service.owner_references().is_empty()
        && service.spec.as_ref().is_some_and(|spec| {
            spec.type_.as_deref() == Some(LOAD_BALANCER)
                && spec.selector.as_ref().is_none_or(|selector| selector.is_empty())
        })
}

/// Sets the fields that are ours, with the server's defaults, and leaves the rest.
pub(super) fn shape(
    service: &mut Service,
    mcs: &MultiClusterService,
    ports: &[member::ServicePort],
) {
    let labels = service.labels_mut();
    labels.insert(MCS_NAME_LABEL.into(), mcs.name_any());
    labels.insert(MCS_NAMESPACE_LABEL.into(), mcs.namespace().unwrap_or_default());
    // It is never removed, since that would make a private address public.
    if wants_internal(mcs) {
        service.annotations_mut().insert(AZURE_INTERNAL_ANNOTATION.into(), "true".into());
    }
    service.metadata.owner_references = None;

    let spec = service.spec.get_or_insert_default();
    spec.type_ = Some(LOAD_BALANCER.into());
    spec.selector = None;
    let mut ports: Vec<_> = ports.iter().map(with_defaults).collect();
    keep_node_ports(&mut ports, spec.ports.as_deref().unwrap_or_default());
    spec.ports = Some(ports);
}

fn wants_internal(mcs: &MultiClusterService) -> bool {
    let value = mcs.annotations().get(INTERNAL_LOAD_BALANCER_ANNOTATION);
    value.is_some_and(|value| parse_bool(value.trim()).unwrap_or(false))
}

fn with_defaults(port: &member::ServicePort) -> ServicePort {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let target = port.target_port.clone().filter(|target| match target {
        IntOrString::Int(number) => *number != 0,
        IntOrString::String(name) => !name.is_empty(),
    });
    ServicePort {
        name: given(&port.name),
        protocol: given(&port.protocol).or_else(|| Some("TCP".into())),
        app_protocol: given(&port.app_protocol),
        port: port.port,
        target_port: target.or(Some(IntOrString::Int(port.port))),
        node_port: None,
    }
}

/// A port keeps its node port if it keeps its number and protocol, or else its name.
fn keep_node_ports(ports: &mut [ServicePort], old: &[ServicePort]) {
    for port in ports.iter_mut() {
        let same = old.iter().find(|old| old.port == port.port && old.protocol == port.protocol);
        port.node_port = same.and_then(|old| old.node_port);
    }
    for old in old {
        let is_free = ports.iter().all(|port| port.node_port != old.node_port);
        let heir = ports.iter_mut().find(|port| port.node_port.is_none() && port.name == old.name);
        if let Some(heir) = heir.filter(|_| is_free) {
            heir.node_port = old.node_port;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn ports_get_defaults_and_keep_node_ports() {
        let tcp = |name: &str, port: i32, node_port: Option<i32>| json!({"name": name, "protocol": "TCP", "port": port, "targetPort": port, "nodePort": node_port});
        let plain = json!([{"protocol": "TCP", "port": 80, "targetPort": 80}]);
        let named =
            json!([{"protocol": "UDP", "port": 53, "targetPort": "dns", "appProtocol": "dns"}]);
        let old = json!([tcp("a", 80, Some(30001)), tcp("b", 81, Some(30002))]);
        for (case, old, import, expected) in [
            ("absent", json!([]), json!([{"port": 80}]), plain.clone()),
            ("zero", json!([]), json!([{"port": 80, "name": "", "targetPort": 0}]), plain.clone()),
            ("empty", json!([]), json!([{"port": 80, "targetPort": ""}]), plain),
            ("named target", json!([]), named.clone(), named),
            (
                "reordered",
                old.clone(),
                json!([tcp("b", 81, None), tcp("a", 80, None)]),
                json!([tcp("b", 81, Some(30002)), tcp("a", 80, Some(30001))]),
            ),
            (
                "renamed and renumbered",
                old.clone(),
                json!([tcp("c", 80, None), tcp("b", 90, None)]),
                json!([tcp("c", 80, Some(30001)), tcp("b", 90, Some(30002))]),
            ),
            (
                "two heirs",
                old,
                json!([tcp("a", 90, None), tcp("c", 80, None)]),
                json!([tcp("a", 90, None), tcp("c", 80, Some(30001))]),
            ),
        ] {
            let mut service: Service = from_value(json!({"spec": {"ports": old}})).unwrap();
            let import: Vec<_> = from_value(import).unwrap();
            shape(&mut service, &MultiClusterService::default(), &import);
            assert_eq!(service.spec.unwrap().ports, from_value(expected).unwrap(), "{case}");
        }
    }

    #[test]
    fn the_internal_annotation_is_a_go_boolean() {
        for (value, internal) in [("1", true), ("T", true), (" true\n", true), ("yes", false)] {
            let mut mcs = MultiClusterService::default();
            mcs.annotations_mut().insert(INTERNAL_LOAD_BALANCER_ANNOTATION.into(), value.into());
            assert_eq!(wants_internal(&mcs), internal, "{value:?}");
        }
    }
}
