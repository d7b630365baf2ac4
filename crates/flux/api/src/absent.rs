//! Reads an object that has no `spec`, which upstream's CRDs allow.
//!
//! kube's derive cannot give `spec` a default, but serde reads a missing field as `None` for a type
//! that asks for an option. So each spec does, and a private twin reads the fields of one that is
//! there. The compiler checks that the twins have the same fields.

use serde::{Deserialize, Deserializer};

use crate::{
    common::{CommonMetadata, Input},
    instance::{
        ClusterSettings, Component, Distribution, FluxInstanceSpec, Kustomize, Sharding, Storage,
        SyncSettings,
    },
    provider::{
        Filter, ProviderType, ResourceSetInputProviderSpec, Schedule, SecretReference, Skip,
    },
    report::{
        ClusterReport, ComponentReport, DistributionReport, FluxReportSpec, OperatorReport,
        ReconcilerReport, SyncReport,
    },
    resource_set::{Dependency, InputStrategy, ProviderReference, ResourceSetSpec},
};

macro_rules! optional {
    ($spec:ty, $fields:literal, $absent:expr) => {
        impl<'de> Deserialize<'de> for $spec {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                #[derive(Deserialize)]
                #[serde(transparent)]
                struct Present(#[serde(with = $fields)] $spec);

                let spec = Option::<Present>::deserialize(deserializer)?;
                Ok(spec.map_or_else(|| $absent, |Present(spec)| spec))
            }
        }
    };
}

optional!(FluxInstanceSpec, "FluxInstanceFields", Self::default());
optional!(FluxReportSpec, "FluxReportFields", Self::default());
optional!(ResourceSetSpec, "ResourceSetFields", Self::default());
// As `Static` it would export one input, and so prune what was made from the others.
optional!(
    ResourceSetInputProviderSpec,
    "ResourceSetInputProviderFields",
    Self { type_: ProviderType::Unspecified, ..Self::default() }
);

#[derive(Deserialize)]
#[serde(remote = "FluxInstanceSpec", rename_all = "camelCase")]
struct FluxInstanceFields {
    distribution: Distribution,
    #[serde(default)]
    components: Vec<Component>,
    cluster: Option<ClusterSettings>,
    common_metadata: Option<CommonMetadata>,
    kustomize: Option<Kustomize>,
    migrate_resources: Option<bool>,
    sharding: Option<Sharding>,
    storage: Option<Storage>,
    sync: Option<SyncSettings>,
    wait: Option<bool>,
}

#[derive(Deserialize)]
#[serde(remote = "FluxReportSpec", rename_all = "camelCase")]
struct FluxReportFields {
    distribution: DistributionReport,
    cluster: Option<ClusterReport>,
    operator: Option<OperatorReport>,
    #[serde(default)]
    components: Vec<ComponentReport>,
    #[serde(default)]
    reconcilers: Vec<ReconcilerReport>,
    sync: Option<SyncReport>,
}

#[derive(Deserialize)]
#[serde(remote = "ResourceSetSpec", rename_all = "camelCase")]
struct ResourceSetFields {
    common_metadata: Option<CommonMetadata>,
    #[serde(default)]
    depends_on: Vec<Dependency>,
    input_strategy: Option<InputStrategy>,
    #[serde(default)]
    inputs: Vec<Input>,
    #[serde(default)]
    inputs_from: Vec<ProviderReference>,
    #[serde(default)]
    resources: Vec<serde_json::Value>,
    resources_template: Option<String>,
    service_account_name: Option<String>,
    wait: Option<bool>,
}

#[derive(Deserialize)]
#[serde(remote = "ResourceSetInputProviderSpec", rename_all = "camelCase")]
struct ResourceSetInputProviderFields {
    #[serde(rename = "type")]
    type_: ProviderType,
    url: Option<String>,
    secret_ref: Option<SecretReference>,
    cert_secret_ref: Option<SecretReference>,
    service_account_name: Option<String>,
    insecure: Option<bool>,
    #[serde(default)]
    default_values: Input,
    filter: Option<Filter>,
    skip: Option<Skip>,
    #[serde(default)]
    schedule: Vec<Schedule>,
}
