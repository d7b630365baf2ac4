//! Where a database listens, as its load balancers tell it.

use k8s_openapi::api::core::v1::Service;
use kube_manager::{Error, Watch};
use kube_manager_postgreslet_api::{PostgresSpec, Socket};

use crate::{Settings, names};

pub(crate) struct Sockets {
    /// Each is `None` unless its Service is wanted and counts.
    shared: Option<Socket>,
    dedicated: Option<Socket>,
    pub(crate) wants_shared: bool,
}

impl Sockets {
    pub(crate) async fn read(
        services: &Watch<Service>,
        settings: &Settings,
        spec: &PostgresSpec,
        (namespace, database): (&str, &str),
    ) -> Result<Self, Error> {
        let shared = services.get((namespace, names::shared_service(database))).await?;
        let dedicated = services.get((namespace, names::dedicated_service(database))).await?;
        let wants_shared = wants_shared(spec, settings);
        let dedicated = dedicated.filter(|it| wants_dedicated(spec) && ingress_entries(it) == 1);
        Ok(Self {
            shared: shared
                .as_ref()
                .filter(|it| wants_shared && is_load_balancer(it))
                .and_then(socket),
            dedicated: dedicated.as_ref().and_then(socket),
            wants_shared,
        })
    }

    pub(crate) fn main(&self) -> Option<&Socket> {
        if self.wants_shared { &self.shared } else { &self.dedicated }.as_ref()
    }

    pub(crate) fn additional(&self) -> Vec<Socket> {
        self.dedicated.iter().filter(|_| self.wants_shared).cloned().collect()
    }
}

pub(crate) fn wants_shared(spec: &PostgresSpec, settings: &Settings) -> bool {
    settings.enable_force_shared_ip || !wants_dedicated(spec)
}

fn wants_dedicated(spec: &PostgresSpec) -> bool {
    !spec.dedicated_load_balancer_ip.trim().is_empty()
}

/// The address that a Service asks for, which may be empty, and its first port.
pub(crate) fn socket(service: &Service) -> Option<Socket> {
    let spec = service.spec.as_ref()?;
    let port = spec.ports.as_ref()?.first()?.port;
    Some(Socket::new(spec.load_balancer_ip.clone().unwrap_or_default(), port))
}

/// A shared Service is none until its port is known to be its own.
pub(crate) fn is_load_balancer(service: &Service) -> bool {
    service.spec.as_ref().is_some_and(|spec| spec.type_.as_deref() == Some("LoadBalancer"))
}

fn ingress_entries(service: &Service) -> usize {
    let balancer = service.status.as_ref().and_then(|status| status.load_balancer.as_ref());
    balancer.and_then(|it| it.ingress.as_ref()).map_or(0, Vec::len)
}
