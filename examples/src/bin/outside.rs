//! How do I keep work under the fence when it leaves the reconciler, or Kubernetes?
//!
//! The leader writes a file for each Claim, and keeps a marker file while it leads.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use examples::Claim;
use kube::ResourceExt;
use kube_manager::{
    Action, Cluster, Context, Controller, Lease, Manager, Task, TaskContext,
    flags::{Logging, Syntax},
};
use tokio::fs;

/// Exports Claims to files.
#[derive(clap::Parser)]
struct Args {
    /// The namespace of the Claims and of the Lease
    #[arg(long, default_value = "default")]
    namespace: String,
    /// Where the files go
    #[arg(long)]
    directory: PathBuf,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Args { namespace, directory } = Syntax::Pflag.parse();
    Logging::new().init();
    let home = Cluster::infer().await?.in_namespace(&namespace);
    let marker = directory.join("leading");
    // Requests to Kubernetes have a time limit of their own, but a disk has none.
    let claims = Controller::<Claim>::new(&home).timeout(Duration::from_secs(30));
    Manager::new("outside")
        .elect(Lease::new(&home, "outside").in_namespace(namespace))
        .add(claims.with_state(directory).run(export))
        .add(Task::leader("marker", |cx| mark(marker, cx)))
        .run()
        .await
}

async fn export(claim: Claim, cx: Context<PathBuf>) -> Result<Action> {
    cx.leadership().check()?;
    fs::write(cx.state().join(format!("{}.txt", claim.name_any())), &claim.spec.purpose).await?;

    // A spawned task is fenced like the reconciler.
    let home = cx.cluster().clone();
    let label = |claim: &mut Claim| _ = claim.labels_mut().insert("exported".into(), "yes".into());
    tokio::spawn(async move { home.edit(&claim, label).await }).await??;
    Ok(Action::await_change())
}

async fn mark(marker: PathBuf, cx: TaskContext) -> Result<()> {
    cx.leadership().check()?;
    fs::write(&marker, "").await?;
    tokio::select! {
        // The next leader may have written its own by now.
        () = cx.leadership().lost() => Ok(()),
        () = cx.stopping() => Ok(fs::remove_file(&marker).await?),
    }
}
