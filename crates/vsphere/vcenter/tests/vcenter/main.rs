//! The client against the simulator, which refuses any request that departs from the schema.

mod calls;
mod names;
mod sessions;

use anyhow::Result;
use kube_manager_vsphere_simulator::internal::{PASSWORD, Simulator, USERNAME};
use kube_manager_vsphere_vcenter::internal::{Credentials, Datacenter, Session, Sessions};

fn user() -> Credentials {
    Credentials::new(USERNAME, PASSWORD)
}

async fn connect() -> Result<(Simulator, Session, Datacenter)> {
    let simulator = Simulator::start().await?;
    let session =
        Sessions::default().get(simulator.server(), simulator.thumbprint(), &user()).await?;
    let datacenter = session.datacenter("*").await?;
    Ok((simulator, session, datacenter))
}
