//! How does one controller work in many clusters?
//!
//! Every cluster with a kubeconfig Secret in the namespace `fleet` gets its name
//! written on its active Namespaces.

use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube_manager::{
    Action, Cluster, Context, Controller, Lease, Manager, Pool, Source, flags::Logging,
};

#[tokio::main]
async fn main() -> Result<()> {
    Logging::default().init();
    let home = Cluster::infer().await?;
    let pool = Pool::multicluster_runtime(&home.in_namespace("fleet")).start()?;
    // `&pool` alone would be a source too, of every Namespace.
    let active = Source::each(&pool, |cluster| cluster.watch().field("status.phase", "Active"));

    Manager::new("fleet")
        .elect(Lease::new(&home, "fleet").in_namespace("fleet"))
        .add(Controller::<Namespace>::new(active).run(reconcile))
        .run()
        .await
}

async fn reconcile(namespace: Namespace, cx: Context) -> Result<Action> {
    // The context's cluster is the one that this Namespace is in.
    let cluster = cx.cluster();
    let annotate = |namespace: &mut Namespace| {
        namespace.annotations_mut().insert("example.com/cluster".into(), cluster.name().into());
    };
    cluster.edit(&namespace, annotate).await?;
    Ok(Action::await_change())
}
