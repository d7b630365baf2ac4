//! The kinds that are handled as JSON.

use kube_manager::Kind;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A kind in the service cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
pub(crate) enum Sort {
    ConfigMap,
    ServiceAccount,
    Service,
    Deployment,
    StatefulSet,
    Role,
    RoleBinding,
    ClusterRole,
    ClusterRoleBinding,
    #[serde(skip)]
    Secret,
    #[serde(skip)]
    Job,
    #[serde(skip)]
    NetworkPolicy,
    #[serde(skip)]
    Postgresql,
    #[serde(skip)]
    FirewallRule,
    #[serde(skip)]
    ServiceMonitor,
    #[serde(skip)]
    Certificate,
}

impl Sort {
    pub(crate) fn kind(self) -> Kind {
        let new = Kind::new;
        match self {
            Self::ConfigMap => new("v1", "ConfigMap", "configmaps"),
            Self::ServiceAccount => new("v1", "ServiceAccount", "serviceaccounts"),
            Self::Service => new("v1", "Service", "services"),
            Self::Secret => new("v1", "Secret", "secrets"),
            Self::Deployment => new("apps/v1", "Deployment", "deployments"),
            Self::StatefulSet => new("apps/v1", "StatefulSet", "statefulsets"),
            Self::Job => new("batch/v1", "Job", "jobs"),
            Self::Role => new(RBAC, "Role", "roles"),
            Self::RoleBinding => new(RBAC, "RoleBinding", "rolebindings"),
            Self::ClusterRole => new(RBAC, "ClusterRole", "clusterroles").cluster_scoped(),
            Self::ClusterRoleBinding => {
                new(RBAC, "ClusterRoleBinding", "clusterrolebindings").cluster_scoped()
            }
            Self::NetworkPolicy => new("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"),
            Self::Postgresql => new("acid.zalan.do/v1", "postgresql", "postgresqls"),
            Self::FirewallRule => {
                new("metal-stack.io/v1", "ClusterwideNetworkPolicy", "clusterwidenetworkpolicies")
            }
            Self::ServiceMonitor => {
                new("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors")
            }
            Self::Certificate => new("cert-manager.io/v1", "Certificate", "certificates"),
        }
    }
}
