//! From a FluxInstance to its objects, with no write to the cluster.

use anyhow::{Context as _, Result, anyhow};
use kube_manager::{Context, WithReason};
use kube_manager_apply::Manifest;
use kube_manager_flux_api::{
    FluxInstance,
    instance::{ComponentImage, FluxInstanceSpec},
    keys::reason,
};

use super::{Options, State, reconcile::owner};
use crate::{
    distribution::{Distribution, preflight},
    lifecycle::stalled,
    oci::Remote,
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
    if instance.spec == FluxInstanceSpec::default() {
        return Err(stalled(reason::BUILD_FAILED, anyhow!("it has no spec")));
    }
    let pull = async {
        let Some(remote) = Remote::open(cx.cluster(), instance).await? else {
            return Ok(None);
        };
        anyhow::Ok(Some((remote.pull().await?, remote.reference)))
    };
    let artifact = pull.await.with_reason(reason::ARTIFACT_FAILED)?;
    let (instance, options) = (instance.clone(), cx.state().options.clone());
    let building = tokio::task::spawn_blocking(move || {
        let packed = artifact.as_ref().map(|(artifact, name)| {
            Distribution::packed(&artifact.layer)
                .with_context(|| format!("the artifact {name} is refused"))
        });
        let packed = packed.transpose().with_reason(reason::ARTIFACT_FAILED)?;
        let built =
            build(&instance, &options, packed).map_err(|it| stalled(reason::BUILD_FAILED, it))?;
        Ok(Built { artifact_digest: artifact.map(|(artifact, _)| artifact.digest), ..built })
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
            packed.within_minors_of(&stored),
            "in the artifact, where only minors of the storage path count",
        ),
        None => (stored, "in the storage path"),
    };
    let mut release = distribution.choose(&instance.spec.distribution.version).context(origin)?;
    let raises_minor = release.succeed(instance)?;
    let build = release.build(&options.namespace, &instance.spec)?;
    Ok(Built {
        manifests: owner(instance).stamp(build.objects, instance.spec.common_metadata.as_ref())?,
        components: build.components,
        version: release.name().into(),
        newer_version: distribution.newer_than(&release).map(Into::into),
        raises_minor,
        artifact_digest: None,
    })
}
