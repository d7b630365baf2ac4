//! Imports a fleet's services into a member cluster, and reports to the fleet's hub.

mod clusters;
mod halves;
mod headers;
mod manifests;
mod settings;

use std::{process::ExitCode, time::Duration};

use kube_manager::{Manager, Metrics, flags::Syntax};

use crate::{clusters::Clusters, settings::Settings};

const GRACE_PERIOD: Duration = Duration::from_secs(8);

#[tokio::main]
async fn main() -> ExitCode {
    if kube_manager::manifests::is_asked_for() {
        return kube_manager::manifests::command(manifests::bases).await;
    }
    let settings = Syntax::Go.parse::<Settings>();
    settings.klog.logging().init();
    Manager::launch_or_plan(&settings.plan, async {
        let (clusters, metrics) = (Clusters::connect(&settings).await?, Metrics::default());
        let halves =
            [halves::hub(&settings, &clusters), halves::member(&settings, &clusters.member)];
        Ok(halves.map(|half| half.registry(&metrics).grace_period(GRACE_PERIOD)))
    })
    .await
}
