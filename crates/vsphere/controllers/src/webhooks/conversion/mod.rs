//! Converts every kind between `v1beta1` and `v1beta2`.
//!
//! It works on JSON, led by the schema of `v1beta2`, so a field that neither version knows is kept.

mod json;
mod rules;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, marker::PhantomData};

use kube::{Resource, core::ObjectMeta};
use kube_manager::Webhook;
use kube_manager_vsphere_api::{govmomi, supervisor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::rules::Rules;
use crate::capi::Typed;

pub(super) fn hooks() -> impl Iterator<Item = Webhook> {
    let all = [
        both_ways::<govmomi::VSphereCluster>(),
        both_ways::<govmomi::VSphereClusterIdentity>(),
        both_ways::<govmomi::VSphereClusterTemplate>(),
        both_ways::<govmomi::VSphereDeploymentZone>(),
        both_ways::<govmomi::VSphereFailureDomain>(),
        both_ways::<govmomi::VSphereMachine>(),
        both_ways::<govmomi::VSphereMachineTemplate>(),
        both_ways::<govmomi::VSphereVM>(),
        both_ways::<supervisor::ProviderServiceAccount>(),
        both_ways::<supervisor::VSphereCluster>(),
        both_ways::<supervisor::VSphereClusterTemplate>(),
        both_ways::<supervisor::VSphereMachine>(),
        both_ways::<supervisor::VSphereMachineTemplate>(),
    ];
    let advice = "only v1beta1 and v1beta2 are supported; migrate older objects with the provider that wrote them";
    all.into_iter().flatten().chain([Webhook::refusing_conversions(advice)])
}

fn both_ways<K: Typed>() -> [Webhook; 2] {
    let rules = || Rules::of(&K::group(&()), &K::kind(&()));
    let up = move |Versioned { mut metadata, mut body, .. }: Versioned<K, true>| async move {
        rules()?.up(&mut metadata, &mut body)?;
        Ok(Versioned::<K, false> { metadata, body, kind_of: PhantomData })
    };
    let down = move |Versioned { mut metadata, mut body, .. }: Versioned<K, false>| async move {
        rules()?.down(&mut metadata, &mut body);
        Ok(Versioned::<K, true> { metadata, body, kind_of: PhantomData })
    };
    [Webhook::converting(up), Webhook::converting(down)]
}

/// A `K` as JSON, in `v1beta1` if `OLD`.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Versioned<K, const OLD: bool> {
    #[serde(default)]
    metadata: ObjectMeta,
    #[serde(flatten)]
    body: Value,
    #[serde(skip)]
    kind_of: PhantomData<K>,
}

impl<K: Typed, const OLD: bool> Resource for Versioned<K, OLD> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        if OLD { "v1beta1".into() } else { K::version(&()) }
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
