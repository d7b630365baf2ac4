//! Labels, annotations and the finalizer. Other agents and stored objects rely on each.

/// Finalizer of a MultiClusterService: its Service and ServiceImport go first.
pub const FINALIZER: &str = "networking.fleet.azure.com/service-resources-cleanup";

/// Label of a MultiClusterService: the name of the ServiceImport that it asked for.
pub const SERVICE_IMPORT_LABEL: &str = "networking.fleet.azure.com/service-import";

/// Label of a MultiClusterService: the name of its derived Service.
pub const DERIVED_SERVICE_LABEL: &str = "networking.fleet.azure.com/derived-service";

/// Annotation by which a user asks a MultiClusterService for a private address.
pub const INTERNAL_LOAD_BALANCER_ANNOTATION: &str =
    "networking.fleet.azure.com/azure-load-balancer-internal";

/// Label of a derived Service: the name of its MultiClusterService.
pub const MCS_NAME_LABEL: &str = "networking.fleet.azure.com/multi-cluster-service-name";

/// Label of a derived Service: the namespace of its MultiClusterService.
pub const MCS_NAMESPACE_LABEL: &str = "networking.fleet.azure.com/multi-cluster-service-namespace";

/// Annotation of a derived Service: `"true"` makes Azure give it a private address.
pub const AZURE_INTERNAL_ANNOTATION: &str =
    "service.beta.kubernetes.io/azure-load-balancer-internal";
