//! The service cluster's kinds that have no Rust type.

use kube_manager::Kind;

pub(crate) fn firewall_rule() -> Kind {
    Kind::new("metal-stack.io/v1", "ClusterwideNetworkPolicy", "clusterwidenetworkpolicies")
}

pub(crate) fn service_monitor() -> Kind {
    Kind::new("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors")
}

pub(crate) fn certificate() -> Kind {
    Kind::new("cert-manager.io/v1", "Certificate", "certificates")
}

pub(crate) fn pod_monitor() -> Kind {
    Kind::new("monitoring.coreos.com/v1", "PodMonitor", "podmonitors")
}
