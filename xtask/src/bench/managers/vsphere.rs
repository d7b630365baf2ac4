//! vsphere-manager with a cluster whose machines all need a VM, behind its own webhooks.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube_manager_testkit::{ControlPlane, Objects, User, eventually_within};
use kube_manager_vsphere_api::govmomi::VSphereMachine;

use super::{PATIENCE, Workload};
use crate::demo::vsphere::site::{Site, is_provisioned, key};

const AT_ONCE: usize = 8;

pub(super) struct Machines {
    site: Site,
    names: Vec<String>,
}

impl Workload for Machines {
    const BINARY: &str = "vsphere-manager";
    const OBJECTS: &str = "machines";
    const SIZES: [usize; 2] = [30, 300];

    async fn prepare(deploy: &Path, size: usize) -> Result<Self> {
        let site = Site::start(deploy).await?;
        let names: Vec<_> = (0..size).map(|n| format!("worker-{n:03}")).collect();
        site.add_cluster().await?;
        let added = stream::iter(&names).map(|name| site.add_machine(name));
        added.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        site.register_webhooks(deploy).await?;
        Ok(Self { site, names })
    }

    fn command(&self, program: &Path, metrics: &str) -> Result<Command> {
        let mut command = self.site.command(program, metrics);
        // Or the times would be those of the rate limit.
        command.arg("--kube-api-qps=-1");
        Ok(command)
    }

    fn accounts(&self) -> Vec<(&ControlPlane, &User)> {
        vec![(&self.site.plane, &self.site.account)]
    }

    async fn converge(&self) -> Result<()> {
        self.site.finish_cluster().await?;
        for name in &self.names {
            let ready = eventually_within(PATIENCE, name, async || {
                let machine = self.site.plane.read::<VSphereMachine>(&key(name)).await?;
                ensure!(is_provisioned(&machine), "it is {}", machine["status"]);
                Ok(())
            });
            ready.await?;
        }
        Ok(())
    }

    async fn outside(&self) -> Result<Vec<(&'static str, usize)>> {
        let (calls, tasks) = (self.site.vcenter.calls().await?, self.site.vcenter.tasks().await?);
        Ok(vec![("vCenter calls", calls.values().sum()), ("vCenter tasks", tasks.values().sum())])
    }
}
