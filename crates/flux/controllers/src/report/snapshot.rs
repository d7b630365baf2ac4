//! One pass over the cluster.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::{api::ListParams, core::ApiResource};
use kube_manager::Cluster;
use kube_manager_flux_api::{
    FluxInstance, ResourceSet, ResourceSetInputProvider, keys,
    report::{
        ClusterReport, DistributionReport, FluxReportSpec, ReconcilerReport, ReconcilerStats,
    },
};
use serde_json::Value;

use crate::crds;
use crate::report::{
    Options, installation,
    paging::for_each,
    row::{Row, Status},
    sync::Finder,
};

/// The state of Flux at one moment: the report, and a [`Row`] for each object.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// When the pass ended.
    pub taken_at: Timestamp,
    /// Without the counts.
    spec: FluxReportSpec,
    /// The kinds to count, each with its rows.
    kinds: Vec<(ApiResource, Vec<Row>)>,
    has_flux: bool,
    /// The resources that could not be listed, whose objects the rows and counts lack.
    pub unlisted: Vec<String>,
    pub(crate) gaps: Gaps,
}

impl Snapshot {
    /// Reads the cluster. A part that cannot be read is logged and left out, so this fails
    /// only if the server does not respond at all.
    /// It shows `visit` each object that gets a row.
    pub async fn take(
        cluster: &Cluster,
        options: &Options,
        visit: &mut (dyn FnMut(&Value) + Send),
    ) -> Result<Self> {
        let (client, namespace) = (&cluster.client(), &options.namespace);
        let server = client.apiserver_version().await.context("cannot ask the API server")?;
        let mut gaps = Gaps::default();
        let vendor = gaps.part("the entitlement", installation::vendor(client, namespace).await);
        let distribution = gaps.part("the distribution", installation::distribution(client).await);
        let unknown = || DistributionReport { status: "Unknown".into(), ..Default::default() };
        let mut spec = FluxReportSpec {
            distribution: DistributionReport {
                entitlement: (vendor.flatten())
                    .map_or("Unknown".into(), |vendor| format!("Issued by {vendor}")),
                ..distribution.unwrap_or_else(unknown)
            },
            cluster: Some(ClusterReport {
                server_version: server.git_version,
                platform: server.platform,
                nodes: gaps.part("the nodes", installation::nodes(client).await),
            }),
            operator: Some(installation::operator(&options.version)),
            ..Default::default()
        };

        let labelled = gaps.part("Flux's CRDs", crds::of_flux(cluster).await);
        let mut unlisted = Vec::new();
        unlisted.extend(labelled.is_none().then(|| "customresourcedefinitions".to_owned()));
        let mut labelled: Vec<_> =
            labelled.iter().flatten().filter_map(|crd| crd.served().ok()).collect();
        labelled.retain(|kind| kind.group != keys::GROUP);
        let has_flux = !labelled.is_empty();
        let ours = [
            ApiResource::erase::<FluxInstance>,
            ApiResource::erase::<ResourceSet>,
            ApiResource::erase::<ResourceSetInputProvider>,
        ];
        let mut all = Vec::from(ours.map(|kind| kind(&())));
        all.extend(labelled);

        let (mut kinds, mut sync) = (Vec::new(), Finder::new(namespace));
        for kind in all {
            let mut rows = Vec::new();
            let keep = |object: Value| {
                visit(&object);
                rows.push(Row::of(&object));
                sync.see(object);
            };
            let listed = match for_each(client, &kind, None, ListParams::default(), keep).await {
                Err(kube::Error::Api(status)) if status.code == 404 => continue,
                listed => listed,
            };
            if gaps.part(&kind.plural, listed.map_err(Into::into)).is_some() {
                rows.sort_by_key(|row| Reverse(row.last_reconciled));
                rows.shrink_to_fit();
                kinds.push((kind, rows));
            } else {
                unlisted.push(kind.plural);
            }
        }
        kinds.sort_by_cached_key(|(kind, _)| format!("{}{}", kind.api_version, kind.kind));

        if has_flux {
            let components = installation::components(client, namespace).await;
            spec.components = gaps.part("the components", components).unwrap_or_default();
            spec.sync = sync.report();
        }
        Ok(Self { taken_at: Timestamp::now(), spec, kinds, has_flux, unlisted, gaps })
    }

    /// Every object, kind by kind, and within a kind the newest first.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.kinds.iter().flat_map(|(_, rows)| rows)
    }

    /// The report, whose counts cover the rows that `counted` accepts.
    pub fn report(&self, counted: impl Fn(&Row) -> bool) -> FluxReportSpec {
        let kinds = self.kinds.iter().filter(|_| self.has_flux);
        let reconcilers = kinds.map(|(kind, rows)| ReconcilerReport {
            api_version: kind.api_version.clone(),
            kind: kind.kind.clone(),
            stats: Some(count(rows.iter().filter(|row| counted(row)))),
        });
        FluxReportSpec { reconcilers: reconcilers.collect(), ..self.spec.clone() }
    }
}

/// The parts that could not be read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gaps(pub(crate) Vec<String>);

impl Gaps {
    fn part<T>(&mut self, what: &str, result: Result<T>) -> Option<T> {
        let note = |error: &anyhow::Error| {
            tracing::warn!("the report lacks {what}: {error}");
            self.0.push(what.into());
        };
        result.inspect_err(note).ok()
    }
}

fn count<'a>(rows: impl Iterator<Item = &'a Row>) -> ReconcilerStats {
    let (mut stats, mut size) = (ReconcilerStats::default(), 0_u64);
    for row in rows {
        stats.suspended += i64::from(row.status == Status::Suspended);
        stats.running += i64::from(row.status != Status::Suspended);
        stats.failing += i64::from(row.status == Status::Failed);
        size = size.saturating_add(row.artifact_size);
    }
    ReconcilerStats { total_size: (size > 0).then(|| binary_size(size)), ..stats }
}

fn binary_size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{bytes} B"),
        power => {
            let prefix = ["K", "M", "G", "T", "P", "E"][power as usize - 1];
            format!("{:.1} {prefix}iB", bytes as f64 / 1024_u64.pow(power) as f64)
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_are_binary() {
        let sizes = [512, 1023, 1024, 1536, 5 << 30, u64::MAX].map(super::binary_size);
        assert_eq!(sizes, ["512 B", "1023 B", "1.0 KiB", "1.5 KiB", "5.0 GiB", "16.0 EiB"]);
    }
}
