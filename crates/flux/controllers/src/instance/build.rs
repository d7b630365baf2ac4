//! From a FluxInstance to its objects, with no write to the cluster.

use anyhow::{Context as _, Result, anyhow};
use kube_manager::{Context, NotReady};
use kube_manager_apply::Manifest;
use kube_manager_flux_api::{
    FluxInstance,
    instance::{ComponentImage, FluxInstanceSpec},
    keys::reason,
};

use super::{Options, State, reconcile::owner};
use crate::distribution::{
    Distribution,
    internal::{newer_than, preflight, succeed, within_minors_of},
};

pub(super) struct Built {
    pub(super) manifests: Vec<Manifest>,
    pub(super) components: Vec<ComponentImage>,
    pub(super) version: String,
    pub(super) newer_version: Option<String>,
    pub(super) raises_minor: bool,
    pub(super) artifact_digest: Option<String>,
}

pub(super) async fn run(instance: &FluxInstance, cx: &Context<State>) -> Result<Built> {
    let unfit =
        |error| anyhow::Error::from(NotReady::failed(error).reason(reason::ARTIFACT_FAILED));
    if instance.spec == FluxInstanceSpec::default() {
        return Err(NotReady::stalled(anyhow!("it has no spec"))
            .reason(reason::BUILD_FAILED)
            .into());
    }
    let artifact = match cx.state().registries.open(cx.cluster(), instance).await.map_err(unfit)? {
        Some(remote) => Some((remote.pull().await.map_err(unfit)?, remote.describe())),
        None => None,
    };
    let (instance, options) = (instance.clone(), cx.state().options.clone());
    let building = tokio::task::spawn_blocking(move || {
        let packed = artifact.as_ref().map(|(artifact, name)| {
            Distribution::packed(artifact.layer()).with_context(|| format!("{name} is refused"))
        });
        let built =
            build(&instance, &options, packed.transpose().map_err(unfit)?).map_err(|error| {
                anyhow::Error::from(NotReady::stalled(error).reason(reason::BUILD_FAILED))
            })?;
        let artifact_digest = artifact.map(|(artifact, _)| artifact.digest().to_owned());
        Ok(Built { artifact_digest, ..built })
    });
    building.await?
}

fn build(
    instance: &FluxInstance,
    options: &Options,
    packed: Option<Distribution<'_>>,
) -> Result<Built> {
    if options.preflight {
        preflight(&options.storage_path)?;
    }
    let stored = Distribution::at(&options.storage_path)?;
    let (distribution, origin) = match packed {
        Some(packed) => (
            within_minors_of(packed, &stored),
            "in the artifact, where only minors of the storage path count",
        ),
        None => (stored, "in the storage path"),
    };
    let mut release = distribution.choose(&instance.spec.distribution.version).context(origin)?;
    let raises_minor = succeed(&mut release, instance)?;
    let build = release.build(&options.namespace, &instance.spec)?;
    Ok(Built {
        manifests: owner(instance).stamp(build.objects, instance.spec.common_metadata.as_ref())?,
        components: build.components,
        version: release.name().into(),
        newer_version: newer_than(&distribution, &release).map(Into::into),
        raises_minor,
        artifact_digest: None,
    })
}
