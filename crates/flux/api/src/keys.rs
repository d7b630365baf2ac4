//! Names that other programs, and objects already stored, rely on.

/// The API group.
pub const GROUP: &str = "fluxcd.controlplane.io";
/// The `apiVersion` of the four kinds.
pub const API_VERSION: &str = "fluxcd.controlplane.io/v1";
/// The field manager, the source of events, and the name of the Lease.
pub const MANAGER: &str = "flux-operator";
/// The only name that a FluxInstance or a FluxReport may have.
pub const SINGLETON: &str = "flux";
/// The finalizer on FluxInstances, ResourceSets and providers.
pub const FINALIZER: &str = "fluxcd.controlplane.io/finalizer";

/// Turns a switch on.
pub const ENABLED: &str = "enabled";
/// Turns a switch off.
pub const DISABLED: &str = "disabled";

/// Annotation: [`DISABLED`] suspends the object.
pub const RECONCILE: &str = "fluxcd.controlplane.io/reconcile";
/// Annotation: the time between reconciles.
pub const RECONCILE_EVERY: &str = "fluxcd.controlplane.io/reconcileEvery";
/// Annotation: the time between checks of a FluxInstance's artifact.
pub const RECONCILE_ARTIFACT_EVERY: &str = "fluxcd.controlplane.io/reconcileArtifactEvery";
/// Annotation: the limit on a health check, or on a provider's fetch.
pub const RECONCILE_TIMEOUT: &str = "fluxcd.controlplane.io/reconcileTimeout";
/// Annotation: any new value asks for a reconcile.
pub const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";
/// Annotation: the same new value as [`REQUESTED_AT`] forces that reconcile.
pub const FORCE_AT: &str = "reconcile.fluxcd.io/forceAt";
/// Annotation: who suspended the object.
pub const SUSPENDED_BY: &str = "fluxcd.controlplane.io/suspendedBy";
/// Label or annotation: [`DISABLED`] spares an object from pruning.
pub const PRUNE: &str = "fluxcd.controlplane.io/prune";
/// On a ResourceSet, [`ENABLED`] confirms a new selector that matches no provider.
pub const PRUNE_UNMATCHED: &str = "fluxcd.controlplane.io/pruneUnmatched";
/// Label or annotation: [`ENABLED`] lets an object be replaced when an immutable field changes.
pub const FORCE: &str = "fluxcd.controlplane.io/force";
/// Annotation of a FluxInstance or a provider: [`ENABLED`] lets its registry speak plain HTTP.
pub const PLAIN_HTTP: &str = "fluxcd.controlplane.io/plainHTTP";
/// Annotation of a generated ConfigMap or Secret: the `namespace/name` whose data it takes.
pub const COPY_FROM: &str = "fluxcd.controlplane.io/copyFrom";
/// Annotation of a generated ConfigMap: the `namespace/name[:key]` of a Secret with a kubeconfig.
pub const CONVERT_KUBECONFIG_FROM: &str = "fluxcd.controlplane.io/convertKubeConfigFrom";
/// Annotation anywhere in a generated object: the `Kind/namespace/name` of ConfigMaps and Secrets.
pub const CHECKSUM_FROM: &str = "fluxcd.controlplane.io/checksumFrom";
/// Annotation beside [`CHECKSUM_FROM`]: the digest of their data.
pub const CHECKSUM: &str = "fluxcd.controlplane.io/checksum";
/// Annotation of a generated Job: [`ENABLED`] has it made again once it has failed.
pub const RECREATE_ON_FAILURE: &str = "fluxcd.controlplane.io/recreateOnFailure";
/// Annotation of an event: a value that keeps it from being dropped as a repeat.
pub const TOKEN: &str = "fluxcd.controlplane.io/token";
/// Annotation of an event: the revision that it is about.
pub const REVISION: &str = "fluxcd.controlplane.io/revision";
/// An object's annotations under this prefix go with its events.
pub const EVENT_METADATA_PREFIX: &str = "event.toolkit.fluxcd.io/";

/// Label: the name of the ResourceSet that applied the object.
pub const RESOURCE_SET_NAME: &str = "resourceset.fluxcd.controlplane.io/name";
/// Label: the namespace of that ResourceSet.
pub const RESOURCE_SET_NAMESPACE: &str = "resourceset.fluxcd.controlplane.io/namespace";
/// Label: the name of the FluxInstance that applied the object.
pub const INSTANCE_NAME: &str = "fluxcd.controlplane.io/name";
/// Label: the namespace of that FluxInstance.
pub const INSTANCE_NAMESPACE: &str = "fluxcd.controlplane.io/namespace";
/// Label: the name of the Kustomization that applied the object.
pub const KUSTOMIZATION_NAME: &str = "kustomize.toolkit.fluxcd.io/name";
/// Label: the namespace of that Kustomization.
pub const KUSTOMIZATION_NAMESPACE: &str = "kustomize.toolkit.fluxcd.io/namespace";

/// Types of conditions.
pub mod condition {
    /// The outcome of the last reconcile.
    pub const READY: &str = "Ready";
    /// Present while work goes on, or will be tried again.
    pub const RECONCILING: &str = "Reconciling";
    /// Present when only a change can help.
    pub const STALLED: &str = "Stalled";
    /// Another ResourceSet renders one of its objects too.
    pub const CONFLICT: &str = "Conflict";
}

/// Reasons of conditions and events.
pub mod reason {
    /// A reconcile is running.
    pub const PROGRESSING: &str = "Progressing";
    /// A reconcile failed and will be tried again.
    pub const PROGRESSING_WITH_RETRY: &str = "ProgressingWithRetry";
    /// A reconcile succeeded.
    pub const RECONCILIATION_SUCCEEDED: &str = "ReconciliationSucceeded";
    /// Fetching, applying, pruning or a health check failed.
    pub const RECONCILIATION_FAILED: &str = "ReconciliationFailed";
    /// The object is suspended.
    pub const RECONCILIATION_DISABLED: &str = "ReconciliationDisabled";
    /// The objects could not be worked out.
    pub const BUILD_FAILED: &str = "BuildFailed";
    /// A FluxInstance's artifact could not be fetched.
    pub const ARTIFACT_FAILED: &str = "ArtifactFailed";
    /// A newer Flux is available.
    pub const OUTDATED_VERSION: &str = "OutdatedVersion";
    /// Objects were created, changed or pruned.
    pub const APPLY_SUCCEEDED: &str = "ApplySucceeded";
    /// A new trigger ended the wait for health.
    pub const HEALTH_CHECK_CANCELED: &str = "HealthCheckCanceled";
    /// An entry of `dependsOn` is unmet.
    pub const DEPENDENCY_NOT_READY: &str = "DependencyNotReady";
    /// A `readyExpr` does not parse.
    pub const INVALID_CEL_EXPRESSION: &str = "InvalidCELExpression";
    /// A provider's schedule is wrong.
    pub const INVALID_SCHEDULE: &str = "InvalidSchedule";
    /// A provider's default values are wrong.
    pub const INVALID_DEFAULT_VALUES: &str = "InvalidDefaultValues";
    /// A provider's inputs cannot be exported.
    pub const INVALID_EXPORTED_INPUTS: &str = "InvalidExportedInputs";
    /// A provider's spec contradicts itself.
    pub const INVALID_SPEC: &str = "InvalidSpec";
    /// No schedule of the provider allows a fetch now.
    pub const SKIPPED_DUE_TO_SCHEDULE: &str = "SkippedDueToSchedule";
    /// The report was computed.
    pub const SUCCEEDED: &str = "Succeeded";
    /// A provider of its inputs has never exported.
    pub const INPUTS_PENDING: &str = "InputsPending";
    /// A new selector matches no provider.
    pub const NO_PROVIDER_MATCHES: &str = "NoProviderMatches";
    /// Another ResourceSet renders one of its objects too.
    pub const SHARED_OBJECTS: &str = "SharedObjects";
    /// Its lack of `inputs` empties the product of its sources.
    pub const NO_INLINE_INPUTS: &str = "NoInlineInputs";
    /// It names no ServiceAccount, and may not act as the manager.
    pub const SERVICE_ACCOUNT_REQUIRED: &str = "ServiceAccountRequired";
    /// A CRD that is no longer wanted still has objects.
    pub const CRD_IN_USE: &str = "CRDInUse";
}
