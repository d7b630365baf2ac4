//! From a kind's name to its type, so that one list can hold objects of several kinds.

pub(crate) use k8s_openapi::api::{
    admissionregistration::v1::{
        MutatingWebhookConfiguration, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    },
    apps::v1::{Deployment, StatefulSet},
    batch::v1::Job,
    coordination::v1::Lease,
    core::v1::{ConfigMap, Event, Namespace, Pod, Secret, Service, ServiceAccount},
    networking::v1::NetworkPolicy,
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
};
pub(crate) use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
pub(crate) use kube_manager_postgreslet_api::Postgres;

macro_rules! foreign {
    ($kind:ident, $group:literal, $plural:literal) => {
        #[allow(non_camel_case_types, reason = "the operator's kind is in lower case")]
        pub(crate) struct $kind {
            metadata: kube::core::ObjectMeta,
        }
        kube_manager_schema::view!($kind, $group, "v1", $plural, NamespaceResourceScope);
    };
}

foreign!(Certificate, "cert-manager.io", "certificates");
foreign!(ClusterwideNetworkPolicy, "metal-stack.io", "clusterwidenetworkpolicies");
foreign!(PodMonitor, "monitoring.coreos.com", "podmonitors");
foreign!(ServiceMonitor, "monitoring.coreos.com", "servicemonitors");
foreign!(postgresql, "acid.zalan.do", "postgresqls");

/// Evaluates an expression in which `K` is the type of the kind with this name.
macro_rules! with_kind {
    ($name:expr, $body:expr) => {
        with_kind!(
            $name, $body;
            Certificate ClusterRole ClusterRoleBinding ClusterwideNetworkPolicy ConfigMap CustomResourceDefinition Deployment
            Event Job Lease MutatingWebhookConfiguration Namespace NetworkPolicy Pod PodMonitor Postgres
            postgresql Role RoleBinding Secret Service ServiceAccount ServiceMonitor StatefulSet
            ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
        )
    };
    ($name:expr, $body:expr; $($kind:ident)+) => {
        match $name {
            $(stringify!($kind) => {
                type K = $crate::kinds::$kind;
                $body
            })+
            other => unreachable!("add {other} to the kinds"),
        }
    };
}
pub(crate) use with_kind;
