//! Workloads and their pods.

use std::{cmp::Reverse, collections::BTreeSet};

use axum::{Json, body::Bytes, extract::Query};
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::api::ListParams;
use kube_manager_apply::Health;
use kube_manager_flux_controllers::report::{items, text};
use serde_json::{Value, json};

use super::{
    Call, Named, Verb, each_listed, objects,
    relations::{self, selecting},
    resource,
};
use crate::{
    failure::{Failure, Result, unless_forbidden},
    store::{Target, builtin, shown_kind},
    usage::Resources,
};

pub(super) const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
pub(super) const CREATED_BY: &str = "fluxcd.controlplane.io/createdBy";
const WORKLOADS: (&str, usize) = ("workloads", 2000);
/// How many of a CronJob's Jobs have their pods shown.
const JOBS: usize = 100;

/// `GET /workload`
pub(crate) async fn workload(call: Call, Query(named): Query<Named>) -> Result<Json<Value>> {
    let Named { kind, namespace, name } = named.complete()?;
    let kind = shown_kind(&kind).ok_or_else(|| {
        Failure::bad_request("kind must be Deployment, StatefulSet, DaemonSet or CronJob")
    })?;
    let Some(target) = Target::new(kind, &namespace, &name) else { return Ok(Json(json!({}))) };
    let Some(object) = call.user.store().get(&target).await? else { return Ok(Json(json!({}))) };

    let may = async |verb, resource| {
        Ok(call.require_actions().is_ok()
            && call.user.store().may(verb, ("", resource), &namespace, "").await?)
    };
    let pods = async { unless_forbidden(pods(&call, &object).await.map(Some)) };
    let reconciler = async {
        let Some(owner) = relations::owner(&object) else { return Ok(None) };
        unless_forbidden(resource::describe(&call, owner).await)
    };
    let (pods, reconciler, restart, delete, logs) = tokio::try_join!(
        pods,
        reconciler,
        call.holds(Verb::Restart, &target),
        may("delete", "pods"),
        may("get", "pods/log")
    )?;
    let held =
        [restart.then_some("restart"), delete.then_some("deletePods"), logs.then_some("logs")];
    let mut info = summary(&object);
    info["forbidden"] = json!(pods.is_none().then_some("pods").as_slice());
    info["pods"] = pods.unwrap_or_default().into();
    info["rolledOutAt"] = rolled_out_at(&object, &info["pods"][0]).clone();
    info["reconciler"] = reconciler.into();
    info["metrics"] = json!(call.app.usage.of_workload(&object));
    info["userActions"] = held.into_iter().flatten().collect();
    let mut object = objects::shown(object);
    object["workloadInfo"] = info;
    Ok(Json(object))
}

/// Only a Deployment and a CronJob say so themselves.
fn rolled_out_at<'a>(workload: &'a Value, newest_pod: &'a Value) -> &'a Value {
    let progress =
        items(workload, "/status/conditions").iter().find(|it| it["type"] == "Progressing");
    let own = progress.map_or(&workload["status"]["lastScheduleTime"], |it| &it["lastUpdateTime"]);
    if own.is_null() { &newest_pod["createdAt"] } else { own }
}

/// `POST /workloads`
pub(crate) async fn workloads(call: Call, body: Bytes) -> Result<Json<Value>> {
    Ok(Json(
        json!({"workloads": each_listed(&body, WORKLOADS, |it| one_of_many(&call, it)).await?}),
    ))
}

/// `None` also for what is no workload, or may not be read.
pub(super) async fn read(
    call: &Call,
    Named { kind, namespace, name }: &Named,
) -> Result<Option<Value>> {
    let Some(target) = shown_kind(kind).and_then(|kind| Target::new(kind, namespace, name)) else {
        return Ok(None);
    };
    unless_forbidden(call.user.store().get(&target).await)
}

/// In the shape of a Flux object's row.
pub(super) fn row(object: &Value) -> Value {
    let it = summary(object);
    json!({
        "name": it["name"], "kind": it["kind"], "namespace": it["namespace"], "status": it["status"],
        "message": it["statusMessage"], "lastReconciled": rolled_out_at(object, &Value::Null),
    })
}

async fn one_of_many(call: &Call, named: Named) -> Result<Value> {
    if let Some(object) = read(call, &named).await? {
        let mut summary = summary(&object);
        summary["samples"] = json!(call.app.usage.of_workload(&object));
        return Ok(summary);
    }
    let Named { kind, namespace, name } = named;
    Ok(json!({
        "kind": kind, "name": name, "namespace": namespace, "status": "NotFound",
        "statusMessage": "It does not exist, or you may not read it.",
    }))
}

fn summary(object: &Value) -> Value {
    let spec = &object["spec"];
    let (template, status, message) = if object["kind"] == "CronJob" {
        let (status, message) = match items(object, "/status/active").len() {
            _ if spec["suspend"] == true => ("Suspended", "No Jobs are scheduled".to_owned()),
            0 => ("Idle", format!("Runs at {}", text(spec, "/schedule"))),
            active => ("Progressing", format!("Active Jobs: {active}")),
        };
        (&spec["jobTemplate"]["spec"]["template"], status.to_owned(), message)
    } else {
        let health = Health::of(object);
        (&spec["template"], health.state().to_string(), health.message().to_owned())
    };
    let containers = ["/spec/initContainers", "/spec/containers"].map(|at| items(template, at));
    let images: BTreeSet<_> =
        containers.into_iter().flatten().map(|it| text(it, "/image")).collect();
    let mut summary = json!({
        "kind": object["kind"],
        "name": object["metadata"]["name"],
        "namespace": object["metadata"]["namespace"],
        "status": status,
        "statusMessage": message,
        "createdAt": object["metadata"]["creationTimestamp"],
        "containerImages": images,
    });
    if let Some(at) = template["metadata"]["annotations"][RESTARTED_AT].as_str() {
        summary["restartedAt"] = at.into();
    }
    summary
}

/// Newest first.
async fn pods(call: &Call, workload: &Value) -> Result<Vec<Value>> {
    let namespace = Some(text(workload, "/metadata/namespace"));
    let params = match text(workload, "/kind") {
        "CronJob" => pods_of_jobs(call, workload).await?,
        _ => selecting(&workload["spec"]["selector"]),
    };
    let Some(params) = params else { return Ok(Vec::new()) };
    let (kind, mut pods) = (builtin::<Pod>(), Vec::new());
    let keep = |pod: Value| {
        let mut row = json!({
            "name": pod["metadata"]["name"],
            "status": pod["status"]["phase"],
            "statusMessage": explain(&pod),
            "createdAt": pod["metadata"]["creationTimestamp"],
            "podStatus": pod["status"],
            "metrics": call.app.usage.of_pod(text(&pod, "/metadata/namespace"), text(&pod, "/metadata/name")),
            "resources": Resources::of(&pod),
        });
        if let Some(user) = pod["metadata"]["annotations"][CREATED_BY].as_str() {
            row["createdBy"] = user.into();
        }
        pods.push(row);
    };
    call.user.store().list(&kind, namespace, params, keep).await?;
    pods.sort_by(|a, b| text(b, "/createdAt").cmp(text(a, "/createdAt")));
    Ok(pods)
}

/// The Jobs are found as the manager. The user learns of them only through pods they may list.
async fn pods_of_jobs(call: &Call, cron_job: &Value) -> Result<Option<ListParams>> {
    let (namespace, uid) = (text(cron_job, "/metadata/namespace"), &cron_job["metadata"]["uid"]);
    let (kind, mut jobs) = (builtin::<Job>(), BTreeSet::new());
    let keep = |job: Value| {
        if items(&job, "/metadata/ownerReferences").iter().any(|owner| owner["uid"] == *uid) {
            let created = text(&job, "/metadata/creationTimestamp").to_owned();
            jobs.insert((Reverse(created), text(&job, "/metadata/name").to_owned()));
        }
    };
    call.app.manager.list(&kind, Some(namespace), ListParams::default(), keep).await?;
    let names: Vec<_> = jobs.into_iter().take(JOBS).map(|(_, name)| name).collect();
    let labels = format!("batch.kubernetes.io/job-name in ({})", names.join(","));
    Ok((!names.is_empty()).then(|| ListParams::default().labels(&labels)))
}

/// What is wrong with a pod, if anything.
fn explain(pod: &Value) -> String {
    let with = |reason: &str, message: &str| match message {
        "" => reason.to_owned(),
        _ => format!("{reason}: {message}"),
    };
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        return "Terminating".into();
    }
    let lists = ["/status/initContainerStatuses", "/status/containerStatuses"];
    for container in lists.into_iter().flat_map(|at| items(pod, at)) {
        let (name, state) = (text(container, "/name"), &container["state"]);
        let (waiting, ended) = (&state["waiting"], &state["terminated"]);
        if !waiting.is_null() {
            return format!(
                "{name}: {}",
                with(text(waiting, "/reason"), text(waiting, "/message"))
            );
        }
        if let Some(code) = ended["exitCode"].as_i64().filter(|code| *code != 0) {
            return format!("{name}: {} with exit code {code}", text(ended, "/reason"));
        }
    }
    let mut conditions = items(pod, "/status/conditions").iter();
    let unmet = conditions.find(|it| it["status"] == "False" && it["reason"] != "PodCompleted");
    match (Some(&pod["status"]).filter(|status| !status["reason"].is_null())).or(unmet) {
        Some(cause) => with(text(cause, "/reason"), text(cause, "/message")),
        None => String::new(),
    }
}
