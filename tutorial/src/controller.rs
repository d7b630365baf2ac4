//! Keeps a ResourceQuota in the member cluster for each Allowance in the hub.

use allowances::Allowance;
use anyhow::Result;
use k8s_openapi::{
    api::core::v1::{ResourceQuota, ResourceQuotaSpec},
    apimachinery::pkg::api::resource::Quantity,
};
use kube_manager::{Action, Cluster, Context, Controller, Task};

pub(crate) fn new(hub: &Cluster, member: &Cluster) -> Task {
    Controller::<Allowance>::new(hub)
        .children::<ResourceQuota>(member)
        .reports(|allowance| &mut allowance.status.get_or_insert_default().conditions)
        .run(reconcile)
}

async fn reconcile(allowance: Allowance, cx: Context) -> Result<Action> {
    let hard = [("pods".into(), Quantity(allowance.spec.pods.to_string()))];
    let spec = ResourceQuotaSpec { hard: Some(hard.into()), ..Default::default() };
    // The quota gets the Allowance's name and namespace.
    cx.child(ResourceQuota { spec: Some(spec), ..Default::default() }).await?;
    Ok(Action::await_change())
}
