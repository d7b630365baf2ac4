//! The FluxInstance kind.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::common::{CommonMetadata, DURATION, Inventory, Snapshot};

/// The values of `spec.cluster.type`.
pub const CLUSTER_TYPES: &[&str] = &["kubernetes", "openshift", "aws", "azure", "gcp"];
/// The values of `spec.distribution.variant`.
pub const VARIANTS: &[&str] = &[
    "upstream-alpine",
    "enterprise-alpine",
    "enterprise-distroless",
    "enterprise-distroless-fips",
];
/// The values of `spec.sharding.storage`.
pub const SHARD_STORAGES: &[&str] = &["ephemeral", "persistent"];
/// The values of `spec.sync.provider`.
pub const SYNC_PROVIDERS: &[&str] = &["generic", "aws", "azure", "gcp", "github"];

/// Which Flux to install, and how.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "fluxcd.controlplane.io",
    version = "v1",
    kind = "FluxInstance",
    doc = "Installs Flux and keeps it current.",
    namespaced,
    status = "FluxInstanceStatus",
    derive = "Default",
    derive = "PartialEq",
    category = "fluxcd",
    category = "fluxcd-appliers",
    validation = Rule::new("self.metadata.name == 'flux'").message("the name must be flux"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Status", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].message"#),
    printcolumn(name = "Revision", type_ = "string", json_path = ".status.lastAttemptedRevision")
)]
#[serde(remote = "Self", rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.sharding) || !has(self.sharding.storage) || self.sharding.storage != 'persistent' || has(self.storage)",
        "message": "persistent shards need storage",
    },
]))]
pub struct FluxInstanceSpec {
    /// The version and the images.
    pub distribution: Distribution,
    /// The controllers. The default is source, kustomize, helm and notification.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<Component>,
    /// What kind of cluster this is.
    pub cluster: Option<ClusterSettings>,
    /// Labels and annotations for every applied object.
    pub common_metadata: Option<CommonMetadata>,
    /// Changes to the built objects.
    pub kustomize: Option<Kustomize>,
    /// Whether Flux's objects are rewritten at their storage version.
    #[schemars(extend("default" = true))]
    pub migrate_resources: Option<bool>,
    /// Further copies of the controllers.
    pub sharding: Option<Sharding>,
    /// A volume for the source controller's artifacts.
    pub storage: Option<Storage>,
    /// Where the cluster's own state comes from.
    pub sync: Option<SyncSettings>,
    /// Whether `Ready` waits until every object is healthy.
    #[schemars(extend("default" = true))]
    pub wait: Option<bool>,
}

/// A version of Flux, and where its manifests and images are.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Distribution {
    /// A version or a range, such as `2.x`.
    pub version: String,
    /// The registry of the images, such as `ghcr.io/fluxcd`.
    pub registry: String,
    /// The build of the images, where the registry does not tell.
    #[schemars(extend("enum" = VARIANTS))]
    pub variant: Option<String>,
    /// A Secret for pulling the images.
    pub image_pull_secret: Option<String>,
    /// An OCI artifact with manifests, in place of the bundled ones.
    #[schemars(pattern("^oci://.*$"))]
    pub artifact: Option<String>,
    /// A Secret for pulling the artifact.
    pub artifact_pull_secret: Option<String>,
}

/// One of Flux's controllers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Component {
    /// Fetches sources.
    #[serde(rename = "source-controller")]
    Source,
    /// Applies Kustomizations.
    #[serde(rename = "kustomize-controller")]
    Kustomize,
    /// Installs HelmReleases.
    #[serde(rename = "helm-controller")]
    Helm,
    /// Sends alerts and receives webhooks.
    #[serde(rename = "notification-controller")]
    Notification,
    /// Scans registries.
    #[serde(rename = "image-reflector-controller")]
    ImageReflector,
    /// Commits image updates.
    #[serde(rename = "image-automation-controller")]
    ImageAutomation,
    /// Composes artifacts.
    #[serde(rename = "source-watcher")]
    SourceWatcher,
}

impl Component {
    /// Its name in the spec, which is also that of its Deployment.
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source-controller",
            Self::Kustomize => "kustomize-controller",
            Self::Helm => "helm-controller",
            Self::Notification => "notification-controller",
            Self::ImageReflector => "image-reflector-controller",
            Self::ImageAutomation => "image-automation-controller",
            Self::SourceWatcher => "source-watcher",
        }
    }
}

/// What Flux must know of the cluster.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "(has(self.objectLevelWorkloadIdentity) && self.objectLevelWorkloadIdentity) || !has(self.multitenantWorkloadIdentity) || !self.multitenantWorkloadIdentity",
        "message": "multitenantWorkloadIdentity needs objectLevelWorkloadIdentity",
    },
]))]
pub struct ClusterSettings {
    /// The platform. Only `openshift` changes anything.
    #[serde(rename = "type")]
    #[schemars(extend("default" = "kubernetes"), extend("enum" = CLUSTER_TYPES))]
    pub type_: Option<String>,
    /// A profile of the controllers' resources and concurrency.
    pub size: Option<Size>,
    /// The cluster's DNS domain.
    #[schemars(extend("default" = "cluster.local"))]
    pub domain: Option<String>,
    /// Whether NetworkPolicies shield the controllers.
    #[schemars(extend("default" = true))]
    pub network_policy: Option<bool>,
    /// Whether tenants are kept to their namespaces and ServiceAccounts.
    #[schemars(extend("default" = false))]
    pub multitenant: Option<bool>,
    /// Whether each Flux object may name its own cloud identity.
    pub object_level_workload_identity: Option<bool>,
    /// Whether objects that name none get the tenant's default, rather than the controller's.
    #[schemars(extend("default" = false))]
    pub multitenant_workload_identity: Option<bool>,
    /// The ServiceAccount for tenants' objects that name none.
    pub tenant_default_service_account: Option<String>,
    /// The same, for decryption.
    pub tenant_default_decryption_service_account: Option<String>,
    /// The same, for reaching other clusters.
    pub tenant_default_kube_config_service_account: Option<String>,
}

/// How much Flux has to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Size {
    /// Tens of applications.
    Small,
    /// Hundreds.
    Medium,
    /// A thousand or more.
    Large,
}

/// Changes to the built objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Kustomize {
    /// Applied in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
}

/// A patch as kustomize takes it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// A strategic merge patch, or a list of JSON patch operations.
    pub patch: String,
    /// What to patch. Without it, a merge patch names its own object.
    pub target: Option<Target>,
}

/// Picks objects. The first five fields are regular expressions for the whole value.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// The API group.
    pub group: Option<String>,
    /// The API version.
    pub version: Option<String>,
    /// The kind.
    pub kind: Option<String>,
    /// The name.
    pub name: Option<String>,
    /// The namespace.
    pub namespace: Option<String>,
    /// A selector over labels.
    pub label_selector: Option<String>,
    /// A selector over annotations.
    pub annotation_selector: Option<String>,
}

/// Further copies of the controllers, each for the objects with one label value.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sharding {
    /// The label.
    #[schemars(extend("default" = "sharding.fluxcd.io/key"))]
    pub key: Option<String>,
    /// Its values.
    #[schemars(length(min = 1))]
    pub shards: Vec<String>,
    /// Whether each shard's source controller gets a volume like the main one.
    #[schemars(extend("enum" = SHARD_STORAGES))]
    pub storage: Option<String>,
}

/// A persistent volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Storage {
    /// Its StorageClass.
    pub class: String,
    /// Its size, such as `10Gi`.
    pub size: String,
}

/// A source and a Kustomization for the cluster's own state.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.provider) || self.provider != 'gcp' || self.kind == 'OCIRepository' || self.kind == 'Bucket'",
        "message": "the provider gcp serves only an OCIRepository or a Bucket",
    },
    {
        "rule": "!has(self.provider) || self.provider != 'github' || self.kind == 'GitRepository'",
        "message": "the provider github serves only a GitRepository",
    },
]))]
pub struct SyncSettings {
    /// The kind of the source.
    pub kind: SourceKind,
    /// The repository, or a bucket's endpoint.
    pub url: String,
    /// A Git reference, a tag, or a bucket's name.
    #[serde(rename = "ref")]
    pub ref_: String,
    /// The directory to apply.
    pub path: String,
    /// The name of both objects. The default is the namespace.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "the name cannot change"}]))]
    pub name: Option<String>,
    /// The time between fetches.
    #[schemars(pattern(DURATION), extend("default" = "1m"))]
    pub interval: Option<String>,
    /// A Secret for the source.
    pub pull_secret: Option<String>,
    /// How the source authenticates.
    #[schemars(extend("enum" = SYNC_PROVIDERS))]
    pub provider: Option<String>,
}

/// A kind of Flux source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum SourceKind {
    /// An OCI artifact.
    #[serde(rename = "OCIRepository")]
    OciRepository,
    /// A Git repository.
    #[default]
    GitRepository,
    /// An object store.
    Bucket,
}

/// What is installed.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FluxInstanceStatus {
    /// `Ready`, and `Reconciling` or `Stalled` while they hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "kube_manager_schema::atomic_conditions")]
    pub conditions: Vec<Condition>,
    /// The image of each controller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<ComponentImage>,
    /// The last five distinct outcomes, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Snapshot>,
    /// What has been applied.
    pub inventory: Option<Inventory>,
    /// The version and the digest of the last success.
    pub last_applied_revision: Option<String>,
    /// The digest of the artifact of the last success.
    pub last_artifact_revision: Option<String>,
    /// The version and the digest of the last attempt.
    pub last_attempted_revision: Option<String>,
    /// The last value of the `forceAt` annotation that was handled.
    pub last_handled_force_at: Option<String>,
    /// The last value of the `requestedAt` annotation that was handled.
    pub last_handled_reconcile_at: Option<String>,
}

/// The image that a controller runs.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComponentImage {
    /// The controller.
    pub name: String,
    /// The image without tag and digest.
    pub repository: String,
    /// Its tag.
    pub tag: String,
    /// Its digest, if it is pinned.
    pub digest: Option<String>,
}
