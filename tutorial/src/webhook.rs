//! Refuses an Allowance that asks for too much.

use allowances::Allowance;
use anyhow::{Result, ensure};
use kube_manager::{Admission, Webhook};

pub(crate) fn new(max_pods: u32) -> Webhook {
    Webhook::validating(move |allowance, request| validate(allowance, request, max_pods))
}

async fn validate(allowance: Allowance, request: Admission, max_pods: u32) -> Result<()> {
    // What was granted under a higher limit stays valid, or its finalizer could not be removed.
    let granted = request.old::<Allowance>()?.map_or(0, |old| old.spec.pods);
    ensure!(allowance.spec.pods <= max_pods.max(granted), "spec.pods may be at most {max_pods}");
    Ok(())
}
