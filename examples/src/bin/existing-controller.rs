//! How do I move an existing `kube_runtime::Controller` over?
//!
//! Run it unchanged as the leader's task. It gains the election, fenced writes and
//! a graceful stop, and its controllers can then be rewritten one at a time.

use std::{sync::Arc, time::Duration};

use examples::Claim;
use futures::StreamExt;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{Controller, controller::Action, watcher},
};
use kube_manager::{Cluster, Lease, Manager, Task, flags::Logging};
use serde_json::json;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    Logging::default().init();
    let home = Cluster::infer().await?;

    Manager::new("existing-controller")
        .elect(Lease::new(&home, "existing-controller").in_namespace("default"))
        .add(Task::leader("claims", async move |cx| {
            // A client is fenced if it is taken inside the task.
            let client = home.client();
            Controller::new(Api::<Claim>::all(client.clone()), watcher::Config::default())
                .graceful_shutdown_on(cx.stopping())
                .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(5)), Arc::new(client))
                .for_each(async |outcome| _ = outcome.inspect_err(|e| tracing::warn!("{e}")))
                .await;
            Ok(())
        }))
        .run()
        .await
}

async fn reconcile(claim: Arc<Claim>, client: Arc<Client>) -> kube::Result<Action> {
    if !claim.labels().contains_key("example.com/seen") {
        let namespace = claim.namespace().unwrap_or_default();
        let patch = Patch::Merge(json!({"metadata": {"labels": {"example.com/seen": "true"}}}));
        let claims = Api::<Claim>::namespaced(Client::clone(&client), &namespace);
        claims.patch(&claim.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(Action::await_change())
}
