//! A CronJob of one's own, in two versions: it starts a Job on a schedule, and keeps the latest few.

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use croner::Cron;
use jiff::{Timestamp, tz::TimeZone};
use k8s_openapi::{
    api::batch::v1::{Job, JobTemplateSpec},
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
};
use kube::{CustomResource, ResourceExt};
use kube_manager::{
    Action, Admission, Context, Controller, Crd, FieldErrors, Operator, Owned, Webhook, terminal,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Runs a Job on a schedule, one at a time.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "batch.example.com",
    version = "v2",
    kind = "CronJob",
    namespaced,
    status = "Status"
)]
#[serde(rename_all = "camelCase")]
struct CronJobSpec {
    /// When to start a Job, in cron's syntax and in UTC.
    schedule: String,
    /// Whether to start none for now.
    #[serde(default)]
    suspend: bool,
    /// How many finished Jobs to keep. The default is 3.
    history_limit: Option<u16>,
    /// The Job.
    job_template: JobTemplateSpec,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    last_schedule_time: Option<Time>,
    conditions: Vec<Condition>,
}

mod v1 {
    use super::{CustomResource, Deserialize, JobTemplateSpec, JsonSchema, Serialize, Status};

    /// The same, from when `suspend` was the other way round.
    #[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
    #[kube(
        group = "batch.example.com",
        version = "v1",
        kind = "CronJob",
        namespaced,
        status = "Status"
    )]
    #[serde(rename_all = "camelCase")]
    pub(super) struct Spec {
        pub(super) schedule: String,
        pub(super) enabled: bool,
        pub(super) history_limit: Option<u16>,
        pub(super) job_template: JobTemplateSpec,
    }
}

/// Flags beside the standard ones.
#[derive(clap::Args)]
struct Flags {
    /// How long each certificate of the webhooks is in use
    #[arg(long, default_value = "2160h")]
    certificate_period: kube_manager::flags::GoDuration,
}

#[tokio::main]
async fn main() -> ExitCode {
    Operator::launch("cronjobs", async |operator, flags: Flags| {
        let controller = Controller::<CronJob>::new(&operator)
            .owns::<Job>(&operator)
            .reports(|cron| &mut cron.status.get_or_insert_default().conditions)
            .run(reconcile);
        Ok(operator
            .crd(Crd::<CronJob>::new().version::<v1::CronJob>(upgrade, downgrade))
            .add(controller)
            .webhook(Webhook::defaulting(default))
            .webhook(Webhook::validating(validate))
            .rotate_certificate_every(flags.certificate_period.get()))
    })
    .await
}

async fn reconcile(cron: CronJob, cx: Context) -> Result<Action> {
    let namespace = cx.cluster().in_namespace(&cron.namespace().unwrap_or_default());
    let mut jobs = namespace.list::<Job>().await?.all()?;
    jobs.retain(|job| job.is_controlled_by(&cron));
    jobs.sort_by_key(ResourceExt::creation_timestamp);
    let (finished, running): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| is_finished(job));
    for old in finished.into_iter().rev().skip(cron.spec.history_limit.unwrap_or(3).into()) {
        namespace.delete(old).await?;
    }
    if cron.spec.suspend || !running.is_empty() {
        return Ok(Action::await_change());
    }

    let schedule: Cron = cron.spec.schedule.parse().map_err(terminal)?;
    let now = Timestamp::now().to_zoned(TimeZone::UTC);
    let due = schedule.find_previous_occurrence(&now, true).map_err(terminal)?.timestamp();
    let last = cron.status.as_ref().and_then(|it| it.last_schedule_time.clone());
    let last = last.or(cron.creation_timestamp()).context("it has no creation time")?;
    // Of the times that were missed, only the latest counts.
    if due.as_second() > last.0.as_second() {
        let JobTemplateSpec { metadata, spec } = cron.spec.job_template.clone();
        let mut job = Job { metadata: metadata.unwrap_or_default(), spec, status: None };
        // The name follows from the time, so a crash cannot start a Job twice.
        job.metadata.name = Some(format!("{}-{}", cron.name_any(), due.as_second()));
        job.set_controller(&cron)?;
        namespace.create_once(&job).await?;
        cx.status(&cron, |status| status.last_schedule_time = Some(Time(due)));
    }
    let next = schedule.find_next_occurrence(&now, false).map_err(terminal)?;
    Ok(Action::requeue(now.duration_until(&next).unsigned_abs()))
}

fn is_finished(job: &Job) -> bool {
    let mut conditions = job.status.iter().flat_map(|it| it.conditions.iter().flatten());
    conditions.any(|it| matches!(&*it.type_, "Complete" | "Failed") && it.status == "True")
}

async fn default(mut cron: CronJob, _: Admission) -> Result<CronJob> {
    cron.spec.history_limit.get_or_insert(3);
    Ok(cron)
}

async fn validate(cron: CronJob, request: Admission) -> Result<()> {
    let mut errors = FieldErrors::default();
    if let Err(cause) = cron.spec.schedule.parse::<Cron>() {
        errors.add("spec.schedule", cause);
    }
    if cron.name_any().len() > 52 {
        errors.add(
            "metadata.name",
            "must leave room for a time in a Job's name: at most 52 characters",
        );
    }
    errors.deny(&request)
}

fn upgrade(v1::CronJob { metadata, spec, status }: v1::CronJob) -> Result<CronJob> {
    let v1::Spec { schedule, enabled, history_limit, job_template } = spec;
    Ok(CronJob {
        metadata,
        status,
        spec: CronJobSpec { schedule, suspend: !enabled, history_limit, job_template },
    })
}

fn downgrade(CronJob { metadata, spec, status }: CronJob) -> Result<v1::CronJob> {
    let CronJobSpec { schedule, suspend, history_limit, job_template } = spec;
    Ok(v1::CronJob {
        metadata,
        status,
        spec: v1::Spec { schedule, enabled: !suspend, history_limit, job_template },
    })
}
