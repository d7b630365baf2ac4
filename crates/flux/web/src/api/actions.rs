//! What users can do to objects. Each action is carried out as its user, unless access is fine-grained.

use axum::{Json, body::Bytes};
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::{ResourceExt, core::DynamicObject};
use kube_manager::Kind;
use kube_manager_flux_api::keys;
use kube_manager_flux_controllers::report::{Row, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, Named, Verb, audit, parse_body,
    workload::{CREATED_BY, RESTARTED_AT},
};
use crate::{
    failure::{Failure, Result, unless_forbidden},
    store::Target,
};

#[derive(Deserialize)]
struct Order {
    #[serde(flatten)]
    named: Named,
    #[serde(default)]
    action: String,
}

/// The object and the action of a body, if the action is one of this route's and is allowed.
async fn order(call: &Call, body: &Bytes, ours: &[Verb]) -> Result<(Target, Verb)> {
    call.require_actions()?;
    let Order { named, action } = parse_body(body)?;
    let verb = action.parse().ok().filter(|verb| ours.contains(verb)).ok_or_else(|| {
        let names: Vec<_> = ours.iter().map(|verb| verb.name()).collect();
        Failure::bad_request(format!("action must be one of {}", names.join(", ")))
    })?;
    Ok((call.authorize(verb, named).await?, verb))
}

fn done(message: String) -> Result<Json<Value>> {
    Ok(Json(json!({"success": true, "message": message})))
}

/// `POST /resource/action`
pub(crate) async fn resource_action(call: Call, body: Bytes) -> Result<Json<Value>> {
    let (target, verb) =
        order(&call, &body, &[Verb::Reconcile, Verb::Suspend, Verb::Resume]).await?;
    steer(call.clone(), target, verb).await.map_err(|failure| call.of_actor(failure))
}

async fn steer(call: Call, target: Target, verb: Verb) -> Result<Json<Value>> {
    let (kind, store) = (&target.kind, call.actor());
    // Only suspending needs `get`.
    let object = match verb {
        Verb::Suspend => store.require(&target).await?,
        _ => unless_forbidden(store.require(&target).await)?,
    };
    verb.check(&target, &object)?;

    let (is_ours, now) = (kind.group == keys::GROUP, format!("{:.9}", Timestamp::now()));
    let mut patch = json!({});
    let mut annotate = |key: &str, value: Value| patch["metadata"]["annotations"][key] = value;
    let message = match verb {
        Verb::Suspend => {
            if Row::of(&object).status == Status::Suspended {
                return done(format!("{target} was suspended already"));
            }
            annotate(keys::SUSPENDED_BY, call.user.username.as_str().into());
            match is_ours {
                true => annotate(keys::RECONCILE, keys::DISABLED.into()),
                false => patch["spec"] = json!({"suspend": true}),
            }
            format!("Suspended {target}")
        }
        Verb::Resume => {
            annotate(keys::SUSPENDED_BY, Value::Null);
            annotate(keys::REQUESTED_AT, now.into());
            match is_ours {
                true => annotate(keys::RECONCILE, keys::ENABLED.into()),
                false => patch["spec"] = json!({"suspend": null}),
            }
            format!("Resumed {target}")
        }
        _ => {
            if matches!(&*kind.kind, "HelmRelease" | "ResourceSetInputProvider") {
                annotate(keys::FORCE_AT, now.as_str().into());
            }
            annotate(keys::REQUESTED_AT, now.into());
            format!("Requested a reconcile of {target}")
        }
    };
    to_the_end(async move {
        let object = call.actor().at(&target)?.merge(&patch).await?;
        audit::record(&call, verb, &object, None);
        call.app.snapshots.refresh_soon();
        done(message)
    })
    .await
}

/// `POST /workload/action`
pub(crate) async fn workload_action(call: Call, body: Bytes) -> Result<Json<Value>> {
    let (target, verb) = order(&call, &body, &[Verb::Restart, Verb::Delete]).await?;
    // Looked up first, since a pod that is deleted leads nowhere.
    let manager = audit::manager_of(&call, verb, &target).await;
    to_the_end(async move {
        let message = match target.kind.kind.as_str() {
            "Pod" => delete(&call, &target).await,
            "CronJob" => run_now(&call, &target).await,
            _ => roll(&call, &target).await,
        };
        let message = message.map_err(|failure| call.of_actor(failure))?;
        manager.iter().for_each(|object| audit::record(&call, verb, object, Some(&target)));
        done(message)
    })
    .await
}

/// A client that hangs up must not part a write from its audit event.
async fn to_the_end<F>(work: F) -> Result<Json<Value>>
where
    F: Future<Output = Result<Json<Value>>> + Send + 'static,
{
    tokio::spawn(work).await.map_err(|_| Failure::unavailable("the action was cut short"))?
}

/// The pod is looked up as the manager, since deleting it needs no other verb.
async fn delete(call: &Call, target: &Target) -> Result<String> {
    let pod = call.app.manager.require(target).await?;
    call.actor().at(target)?.delete(&pod["metadata"]["uid"]).await?;
    Ok(format!("Deleted {target}"))
}

async fn roll(call: &Call, target: &Target) -> Result<String> {
    let object = call.actor().require(target).await?;
    Verb::Restart.check(target, &object)?;
    let now = Timestamp::now().strftime("%FT%TZ").to_string();
    let restarted = json!({
        "metadata": {"uid": object["metadata"]["uid"]},
        "spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: now}}}},
    });
    call.actor().at(target)?.merge(&restarted).await?;
    Ok(format!("Restarting {target}"))
}

async fn run_now(call: &Call, target: &Target) -> Result<String> {
    let (cron_job, user) = (call.actor().require(target).await?, call.user.username.as_str());
    Verb::Restart.check(target, &cron_job)?;
    let template = &cron_job["spec"]["jobTemplate"];
    let owner = json!({
        "apiVersion": target.kind.api_version,
        "kind": target.kind.kind,
        "name": target.name,
        "uid": cron_job["metadata"]["uid"],
        "controller": true,
    });
    let mut job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "namespace": target.namespace,
            "generateName": format!("{}-", target.name),
            "labels": template["metadata"]["labels"],
            "annotations": template["metadata"]["annotations"],
            "ownerReferences": [owner],
        },
        "spec": template["spec"],
    });
    // As kubectl marks it, so that the CronJob's controller does not warn of a stranger.
    job["metadata"]["annotations"]["cronjob.kubernetes.io/instantiate"] = "manual".into();
    job["metadata"]["annotations"][CREATED_BY] = user.into();
    job["spec"]["template"]["metadata"]["annotations"][CREATED_BY] = user.into();
    let job: DynamicObject = serde_json::from_value(job).map_err(Failure::bad_request)?;
    let job = call.actor().0.of_kind(Kind::of::<Job>()).create(&job).await?;
    Ok(format!("Created Job {} from {target}", job.name_any()))
}
