//! Keeps a ResourceQuota in the member cluster for each Allowance in the hub.

use allowances::Allowance;
use anyhow::Result;
use k8s_openapi::{
    api::core::v1::{ResourceQuota, ResourceQuotaSpec},
    apimachinery::pkg::api::resource::Quantity,
};
use kube::core::{Expression, ObjectMeta};
use kube_manager::{Action, Assessment, Cluster, Context, Controller, Key, Task};

const FINALIZER: &str = "example.com/quota";
const LABEL: &str = "example.com/allowance";

pub(crate) fn new(hub: &Cluster, member: &Cluster) -> Task {
    let quotas = member.watch::<ResourceQuota>().labels(Expression::Exists(LABEL.into()));
    Controller::<Allowance>::new(hub)
        .watches(&quotas, |quota| vec![Key::of(quota)])
        .with_state(member.clone())
        .run(reconcile)
}

async fn reconcile(allowance: Allowance, cx: Context<Cluster>) -> Result<Action> {
    let (hub, member) = (cx.cluster(), cx.state());
    let quota = quota_for(&allowance);

    if allowance.metadata.deletion_timestamp.is_some() {
        member.delete(&quota).await?;
        hub.remove_finalizer(&allowance, FINALIZER).await?;
        return Ok(Action::await_change());
    }
    // The finalizer comes first, so that no crash can leave a quota behind.
    let allowance = hub.add_finalizer(&allowance, FINALIZER).await?;

    let applied = member.apply(&quota).await;
    let ready = match &applied {
        Ok(_) => Assessment::new("Ready", true, "Applied"),
        Err(error) => Assessment::new("Ready", false, "NotApplied").message(error.to_string()),
    };
    let ready = ready.observed(&allowance);
    hub.edit(&allowance, |latest| {
        ready.set_in(&mut latest.status.get_or_insert_default().conditions);
    })
    .await?;

    // An error is logged, counted, and tried again with a back-off.
    applied?;
    Ok(Action::await_change())
}

fn quota_for(allowance: &Allowance) -> ResourceQuota {
    let pods = Quantity(allowance.spec.pods.to_string());
    ResourceQuota {
        metadata: ObjectMeta {
            name: allowance.metadata.name.clone(),
            namespace: allowance.metadata.namespace.clone(),
            labels: Some([(LABEL.into(), "true".into())].into()),
            ..Default::default()
        },
        spec: Some(ResourceQuotaSpec {
            hard: Some([("pods".into(), pods)].into()),
            ..Default::default()
        }),
        status: None,
    }
}
