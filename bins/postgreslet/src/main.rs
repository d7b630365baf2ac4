//! Turns PostgreSQL orders from a control cluster into databases in a service cluster.

mod clusters;
mod settings;
mod webhooks;

use std::{process::ExitCode, time::Duration};

use kube_manager::{
    Cluster, Diagnostics, Lease, Manager,
    flags::{Logging, Syntax},
};
use kube_manager_postgreslet_controllers::{etcd, postgres};

use crate::{clusters::Clusters, settings::Settings};

const SERVICE_LEASE: &str = "908dd13e.fits.cloud";
const CONTROL_LEASE: &str = "4d69ceab.fits.cloud";
/// The Pod has 10 s.
const GRACE_PERIOD: Duration = Duration::from_secs(8);

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Syntax::Env.parse::<Settings>();
    Logging::new().verbosity(settings.postgreslet_verbosity).init();
    Manager::launch(async {
        let Clusters { control, service } = Clusters::connect(&settings).await?;
        let manager = Manager::new("postgreslet")
            .elect(lease(&settings, &service, SERVICE_LEASE))
            .elect(lease(&settings, &control, CONTROL_LEASE))
            .metrics(&settings.metrics_addr_svc_mgr)
            .diagnostics(Diagnostics::new(&settings.metrics_addr_ctrl_mgr))
            .webhooks(webhooks::listener(&settings))
            .grace_period(GRACE_PERIOD);
        let installation = &settings.installation;
        let manager = etcd::add(manager, &service, etcd::Options::new(installation)?);
        Ok(postgres::add(manager, &control, &service, postgres::Options::new(installation)?))
    })
    .await
}

fn lease(settings: &Settings, cluster: &Cluster, name: &str) -> Option<Lease> {
    let namespace = settings.installation.namespace();
    settings.enable_leader_election.then(|| Lease::new(cluster, name).or_in_namespace(namespace))
}
