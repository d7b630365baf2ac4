//! Cluster API's infrastructure provider for vSphere.

mod clusters;
mod controllers;
mod listeners;
mod settings;

use std::{process::ExitCode, time::Duration};

use kube_manager::{Manager, flags::Syntax};

use crate::settings::Settings;

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Syntax::PflagNormalized.parse::<Settings>();
    let level = settings.logs.logging().init();
    Manager::launch(async {
        settings.check()?;
        let home = clusters::connect(&settings).await?;
        let provider = clusters::provider(&settings, &home).await?;

        let manager = Manager::new("vsphere-manager")
            .elect(clusters::lease(&settings, &home))
            .grace_period(Duration::from_secs(8));
        let manager = listeners::mount(manager, &settings, &home, &provider, level);
        Ok(controllers::mount(manager, &settings, &provider).await)
    })
    .await
}
