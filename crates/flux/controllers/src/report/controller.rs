//! Keeps the FluxReport.

use std::collections::HashMap;

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Assessment, Context, Controller, Key, Manager, Source};
use kube_manager_flux_api::{FluxReport, keys};
use serde_json::Value;

use crate::json::text;
use crate::lifecycle::{Info, Lifecycle, annotated_duration, is_suspended};
use crate::report::{Options, series, snapshot::Snapshot};

struct State {
    options: Options,
    series: Info<12>,
}

/// Adds the controller, named `fluxreport`. As leader it creates the FluxReport, keeps it
/// current, and keeps `flux_resource_info` and `flux_operator_info`.
pub fn add(manager: Manager, lifecycle: &Lifecycle, options: Options) -> Manager {
    let metrics = &lifecycle.metrics;
    let home = lifecycle.cluster.in_namespace(&options.namespace);
    // Also true when the report comes or goes.
    let requests = Source::<FluxReport>::from(&home)
        .filter(|change| change.differs(|report| report.metadata.annotations));
    let controller = lifecycle.tune(Controller::single("fluxreport", &lifecycle.cluster));
    let operator = crate::report::installation::operator(&options.version);
    let (help, labels) =
        ("The manager's build, in its labels.", ["version", "api_version", "platform"]);
    let info = metrics.gauge("flux_operator_info", help, labels);
    info.with([&operator.version, &operator.api_version, &operator.platform]).set(1.0);
    let state = State { options, series: series::gauge(metrics) };
    manager.add(controller.rerun_on(requests).with_state(state).run_single(reconcile))
}

async fn reconcile(cx: Context<State>) -> Result<Action> {
    let (cluster, State { options, series }) = (cx.cluster(), cx.state());
    let stored = cluster.get::<FluxReport>(Key::new(&options.namespace, keys::SINGLETON)).await?;
    if stored.as_ref().is_some_and(is_suspended) {
        return Ok(Action::await_change());
    }
    // Read before the pass, which a later request has not had.
    let handled = stored.and_then(|report| report.annotations().get(keys::REQUESTED_AT).cloned());

    let mut shown = HashMap::new();
    let show = &mut |it: &Value| {
        if it["apiVersion"] != keys::API_VERSION {
            shown.insert(text(it, "/metadata/uid").to_owned(), series::labels(it));
        }
    };
    let snapshot = Snapshot::take(cluster, options, show).await?;
    series.replace_all(shown);

    let mut report = FluxReport::new(keys::SINGLETON, Default::default());
    report.metadata.namespace = Some(options.namespace.clone());
    let spec = snapshot.report(|_| true);
    let report = cluster.ensure(&report, |report| report.spec = spec.clone()).await?.into_inner();
    let is_whole = snapshot.gaps.0.is_empty();
    let (reason, message) = match is_whole {
        true => (keys::reason::SUCCEEDED, "Reporting finished".into()),
        false => (
            keys::reason::RECONCILIATION_FAILED,
            format!("cannot read {}", snapshot.gaps.0.join(", ")),
        ),
    };
    let finished = cluster.edit(&report, |report| {
        let ready = Assessment::new(keys::condition::READY, is_whole, reason);
        let ready = ready.message(&message).observed(report);
        let status = report.status.get_or_insert_default();
        ready.set_in(&mut status.conditions);
        status.last_handled_reconcile_at =
            handled.clone().or(status.last_handled_reconcile_at.take());
    });
    finished.await?;
    if !is_whole {
        return Ok(Action::retry());
    }

    let interval = annotated_duration(&report, keys::RECONCILE_EVERY).unwrap_or(options.interval);
    Ok(if interval.is_zero() { Action::await_change() } else { Action::requeue(interval) })
}
