//! Reads an object that has no `spec`, which upstream's CRDs allow.
//!
//! kube's derive cannot give `spec` a default, but serde reads a missing field as `None` for a type
//! that asks for an option. So each spec does, around the functions that `remote = "Self"` derives.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    instance::FluxInstanceSpec,
    provider::{ProviderType, ResourceSetInputProviderSpec},
    report::FluxReportSpec,
    resource_set::ResourceSetSpec,
};

macro_rules! optional {
    ($spec:ty, $absent:expr) => {
        impl<'de> Deserialize<'de> for $spec {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                type Spec = $spec;
                #[derive(Deserialize)]
                #[serde(transparent)]
                struct Present(#[serde(with = "Spec")] Spec);

                let spec = Option::<Present>::deserialize(deserializer)?;
                Ok(spec.map_or_else(|| $absent, |Present(spec)| spec))
            }
        }

        impl Serialize for $spec {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$spec>::serialize(self, serializer)
            }
        }
    };
}

optional!(FluxInstanceSpec, Self::default());
optional!(FluxReportSpec, Self::default());
optional!(ResourceSetSpec, Self::default());
// As `Static` it would export one input, and so prune what was made from the others.
optional!(
    ResourceSetInputProviderSpec,
    Self { type_: ProviderType::Unspecified, ..Self::default() }
);
