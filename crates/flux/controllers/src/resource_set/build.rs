//! From a ResourceSet to its objects, with no write to the cluster.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use kube_manager::{Cluster, Context, flags::GoDuration};
use kube_manager_apply::Manifest;
use kube_manager_flux_api::{
    ResourceSet,
    keys::{self, reason},
    resource_set::{self as api, ResourceSetSpec},
};

use super::{State, checksums, copies, inputs, selectors};
use crate::{
    applying::Owner,
    json::given,
    lifecycle::{Managed, Notice, Run, stalled},
    rendered::Rendered,
    template::render_steps,
};

/// What a set wants to exist.
pub(super) struct Build {
    /// A set without steps has one, without a name.
    pub(super) steps: Vec<Step>,
    pub(super) inputs: usize,
    /// A provider that has yet to export.
    pub(super) pending: Option<String>,
    /// An entry of `inputsFrom` that is new, and matches no provider.
    pub(super) unconfirmed: Option<usize>,
}

pub(super) struct Step {
    pub(super) name: String,
    pub(super) manifests: Vec<Manifest>,
    pub(super) timeout: Duration,
}

pub(super) fn owner(set: &ResourceSet) -> Owner {
    Owner::new([keys::RESOURCE_SET_NAME, keys::RESOURCE_SET_NAMESPACE], set)
}

pub(super) async fn run(
    run: &mut Run<ResourceSet>,
    tenant: &Cluster,
    cx: &Context<State>,
) -> Result<Build> {
    let (set, links) = (run.object(), &cx.state().links);
    let stall = |error| stalled(reason::BUILD_FAILED, error);
    links.follow(cx.key(), Vec::new());
    let (templates, mut steps) = declared(set).map_err(stall)?;
    let picks = inputs::picks(set).map_err(stall)?;
    links.pick(cx.key(), &picks);
    let (sources, unmatched) = inputs::gather(cx.cluster(), set, &picks).await?;
    let pending = sources.iter().find_map(inputs::Source::pending_name).map(str::to_owned);
    let unconfirmed = selectors::unconfirmed(set, &unmatched);
    if includes_empty(&set.spec) && set.spec.inputs.is_empty() && !picks.is_empty() {
        let message = "with includeEmptyProviders, a set without spec.inputs renders nothing; add an input such as {}";
        run.notify(Notice::warning(reason::NO_INLINE_INPUTS, message));
    }

    let (rendered, inputs) = render(&set.spec, templates, sources, cx).await?.map_err(stall)?;
    let sizes: Vec<usize> = rendered.iter().map(Vec::len).collect();
    let (mut objects, common) =
        (rendered.into_iter().flatten().collect::<Vec<_>>(), set.spec.common_metadata.as_ref());
    let copies = copies::find(&objects)?;
    let sums = checksums::find(&mut objects, common)?;
    links
        .follow(cx.key(), copies.iter().map(copies::Copy::source).chain(sums.external()).collect());
    copies::fill(tenant, &copies, &mut objects).await?;
    sums.stamp(tenant, &mut objects).await?;
    let objects = objects.into_iter().map(|object| object.get());
    let mut manifests = owner(set).stamp(objects, common).map_err(stall)?.into_iter();
    for (step, size) in steps.iter_mut().zip(sizes) {
        step.manifests.extend(manifests.by_ref().take(size));
    }
    run.status().external_checksum_refs = sums.external_names();
    Ok(Build { steps, inputs, pending, unconfirmed })
}

/// The templates of each step, and the step as yet without its objects.
fn declared(set: &ResourceSet) -> Result<(Vec<api::Step>, Vec<Step>)> {
    let is_empty =
        |it: &api::Step| it.resources.is_empty() && given(&it.resources_template).is_none();
    let (resources, resources_template) =
        (set.spec.resources.clone(), set.spec.resources_template.clone());
    let own = api::Step { resources, resources_template, ..Default::default() };
    ensure!(
        set.spec.steps.is_empty() || is_empty(&own),
        "give spec.steps, or spec.resources and spec.resourcesTemplate, not both"
    );
    for step in &set.spec.steps {
        ensure!(
            !is_empty(step),
            "step {:?} has neither resources nor a resourcesTemplate",
            step.name
        );
    }
    let templates = if set.spec.steps.is_empty() { vec![own] } else { set.spec.steps.clone() };
    let steps = templates.iter().map(|api::Step { name, timeout, .. }| {
        let timeout = given(timeout).map(str::parse::<GoDuration>).transpose();
        let timeout = timeout.with_context(|| format!("step {name:?}: timeout"))?;
        Ok(Step {
            name: name.clone(),
            manifests: Vec::new(),
            timeout: timeout.map_or(set.timeout(), GoDuration::get),
        })
    });
    steps.collect::<Result<_>>().map(|steps| (templates, steps))
}

fn includes_empty(spec: &ResourceSetSpec) -> bool {
    spec.input_strategy.as_ref().is_some_and(|it| it.include_empty_providers == Some(true))
}

/// Each step's objects, and the number of inputs. The inner error is the set's own fault.
async fn render(
    spec: &ResourceSetSpec,
    templates: Vec<api::Step>,
    sources: Vec<inputs::Source>,
    cx: &Context<State>,
) -> Result<Result<(Vec<Vec<Rendered>>, usize)>> {
    let _turn = cx.state().renders.acquire().await?;
    let strategy = spec.input_strategy.as_ref().map(|it| it.name).unwrap_or_default();
    let is_emptied = includes_empty(spec) && sources.iter().any(inputs::Source::is_empty);
    let has_providers = !spec.inputs_from.is_empty();
    let rendering = tokio::task::spawn_blocking(move || {
        let inputs = if is_emptied { Vec::new() } else { inputs::combine(sources, strategy)? };
        if inputs.is_empty() && has_providers {
            return Ok((Vec::new(), 0));
        }
        Ok((render_steps(&templates, &inputs)?, inputs.len()))
    });
    Ok(rendering.await?)
}
