//! Schedules, and what holds for every type.

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube_manager_flux_api::{ResourceSetInputProvider as Provider, keys};
use kube_manager_testkit::eventually;
use serde_json::json;

use crate::{
    env::{SECRET, id},
    external::{spec, start},
};

/// A daily schedule in India that fires so many hours from now, and that moment.
fn daily(hours: i64) -> Result<(String, Timestamp)> {
    let when = Timestamp::from_second(Timestamp::now().as_second() / 60 * 60)?
        + SignedDuration::from_hours(hours);
    Ok(((when + SignedDuration::from_mins(330)).strftime("%M %H * * *").to_string(), when))
}

#[tokio::test]
async fn a_closed_window_skips_until_a_fetch_is_forced() -> Result<()> {
    let env = start().await?;
    let (mut spec, (cron, when)) = (spec(&env), daily(5)?);
    let schedule = json!({"cron": cron, "timeZone": "Asia/Kolkata", "window": "1h"});
    spec["schedule"] =
        json!([{"cron": daily(9)?.0, "timeZone": "Asia/Kolkata", "window": "1h"}, schedule]);
    let mut next = schedule;
    next["when"] = when.to_string().into();

    let skipped = env.reconcile("p", spec.clone()).await?;
    assert_eq!(
        (&*skipped.ready().status, &*skipped.ready().reason),
        ("True", "SkippedDueToSchedule")
    );
    assert_eq!(json!(skipped.0.status)["nextSchedule"], next);
    assert_eq!((skipped.exports(), env.mock.take().len()), ((json!([]), None), 0));
    assert_eq!(env.event("SkippedDueToSchedule").await?.type_.as_deref(), Some("Normal"));

    let forced =
        env.reconcile_with("p", spec.clone(), |request| json!({keys::FORCE_AT: request})).await?;
    assert_eq!((forced.column("id").len(), env.mock.take().len()), (3, 1));
    let status = json!(forced.0.status);
    assert_eq!(
        (&status["nextSchedule"], &status["lastHandledForceAt"]),
        (&next, &status["lastHandledReconcileAt"])
    );

    let stale = |_: &str| json!({keys::FORCE_AT: status["lastHandledForceAt"]});
    let skipped = env.reconcile_with("p", spec, stale).await?;
    assert_eq!((skipped.ready(), skipped.exports()), (forced.ready(), forced.exports()));
    assert!(env.mock.take().is_empty());
    Ok(())
}

#[tokio::test]
async fn a_short_window_stalls_and_an_open_one_fetches() -> Result<()> {
    let env = start().await?;
    let mut spec = spec(&env);
    spec["schedule"] = json!([{"cron": daily(-1)?.0, "timeZone": "Asia/Kolkata", "window": "3m"}]);
    env.reconcile("p", spec.clone()).await?.assert_stalled("InvalidSchedule", "twice the timeout");
    assert!(env.mock.take().is_empty());

    spec["schedule"][0]["window"] = "4h".into();
    let outcome = env.reconcile("p", spec).await?;
    assert_eq!(outcome.column("id").len(), 3);
    assert_eq!(outcome.0.status.unwrap().next_schedule, None);
    Ok(())
}

#[tokio::test]
async fn a_schedule_and_an_interval_each_fetch_again() -> Result<()> {
    let env = start().await?;
    let mut scheduled = spec(&env);
    scheduled["schedule"] = json!([{"cron": "@every 1s"}]);
    scheduled["url"] = format!("{}/scheduled", env.mock.url).into();
    env.reconcile("scheduled", scheduled).await?;
    env.reconcile_with("interval", spec(&env), |_| json!({keys::RECONCILE_EVERY: "1s"})).await?;

    let mut paths = Vec::new();
    eventually("three fetches of each", async || {
        paths.extend(env.mock.take().into_iter().map(|it| it.path));
        for path in ["/scheduled", "/inputs"] {
            ensure!(paths.iter().filter(|it| *it == path).count() >= 3, "{paths:?}");
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_static_provider_exports_its_defaults_then_rests_then_goes() -> Result<()> {
    let env = start().await?;
    let spec =
        json!({"type": "Static", "defaultValues": {"id": "unused", "zones": ["a", {"b": 1}]}});

    let first = env.reconcile("p", spec.clone()).await?;
    let uid = first.0.uid().unwrap();
    assert_eq!(first.inputs(), json!([{"id": id(&uid), "zones": ["a", {"b": 1}]}]));
    assert_eq!(first.0.finalizers(), [keys::FINALIZER]);
    assert!(first.exports().1.unwrap().starts_with("sha256:"));
    assert_eq!(env.reconcile("p", spec).await?.exports(), first.exports());
    env.plane.audit().assert_settles(&env.user).await?;

    let labels =
        [("uid", &*uid), ("name", "p"), ("ready", "True"), ("suspended", "False"), ("url", "")];
    assert_eq!(env.metric("flux_resourcesetinputprovider_info", &labels)?, 1.0);
    let labels = [("controller", "resourcesetinputprovider"), ("result", "requeue_after")];
    assert_eq!(env.metric("controller_runtime_reconcile_total", &labels)?, 2.0);

    env.providers.delete("p", &Default::default()).await?;
    env.plane.wait_gone::<Provider>(&env.namespace, "p").await
}

#[tokio::test]
async fn a_suspended_provider_fetches_nothing() -> Result<()> {
    let env = start().await?;
    let outcome =
        env.reconcile_with("p", spec(&env), |_| json!({keys::RECONCILE: "Disabled"})).await?;
    assert_eq!((&*outcome.ready().reason, env.mock.take().len()), ("ReconciliationDisabled", 0));
    assert_eq!(env.reconcile("p", spec(&env)).await?.column("id").len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_spec_that_cannot_work_stalls() -> Result<()> {
    let env = start().await?;
    let host = env.mock.url.trim_start_matches("http://");
    for (url, cause) in [
        (format!("oci://{host}/"), "names no repository"),
        (format!("oci://{host}/app:v1"), "without a tag"),
        (format!("oci://me:{SECRET}@{host}/app"), "may not hold a login"),
    ] {
        let spec = json!({"type": "OCIArtifactTag", "url": url});
        env.reconcile("p", spec).await?.assert_stalled("InvalidSpec", cause);
    }
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    let spec = json!({"type": "Static", "defaultValues": {"deep": deep}});
    env.reconcile("q", spec).await?.assert_stalled("InvalidDefaultValues", "nested");
    assert!(env.mock.take().is_empty());
    Ok(())
}
