//! The client against the simulator, which refuses any request that departs from the schema.

mod calls;
mod names;
mod sessions;

use anyhow::Result;
use kube_manager_vsphere_controllers::vcenter::{Credentials, Datacenter, Session, Sessions};
use kube_manager_vsphere_simulator::{PASSWORD, Simulator, USERNAME};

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
