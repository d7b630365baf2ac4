//! Cluster API's infrastructure provider for vSphere.

mod clusters;
mod controllers;
mod listeners;
mod manifests;
mod settings;

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use kube_manager::{
    Cluster, Manager,
    flags::{LogLevel, Syntax},
};
use kube_manager_vsphere_controllers::Modes;

use crate::settings::Settings;

const GRACE_PERIOD: Duration = Duration::from_secs(8);

#[tokio::main]
async fn main() -> ExitCode {
    if kube_manager::manifests::is_asked_for() {
        return kube_manager::manifests::command(manifests::bases).await;
    }
    let settings = Syntax::PflagNormalized.parse::<Settings>();
    let level = settings.logs.logging().init();
    Manager::launch_or_plan(&settings.plan, async {
        settings.check()?;
        let home = clusters::connect(&settings).await?;
        let modes = clusters::modes(&settings, &home).await?;
        wire(&settings, &home, modes, Some(level)).await
    })
    .await
}

async fn wire(
    settings: &Settings,
    home: &Cluster,
    modes: Modes,
    level: Option<LogLevel>,
) -> Result<Manager> {
    let provider = clusters::provider(settings, home, modes)?;
    let manager = Manager::new("vsphere-manager")
        .elect(clusters::lease(settings, home))
        .grace_period(GRACE_PERIOD);
    let manager = listeners::mount(manager, settings, home, &provider, level);
    Ok(controllers::mount(manager, settings, &provider).await)
}
