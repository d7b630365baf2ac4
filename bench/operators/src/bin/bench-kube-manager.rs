//! The benchmark's operator on kube-manager, with default settings.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use bench_operators::{
    Child, Command, Commands, FIELD_MANAGER, Progress, Settings, WORKERS, Widget, report_reads, say,
};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod},
};
use kube_manager::{
    Action, Cluster, ClusterConfig, Context, Controller, Key, Lease, Manager, Pool, flags::Logging,
};

struct State {
    progress: Progress,
    child: Child,
}

#[tokio::main]
async fn main() -> Result<()> {
    Logging::default().init();
    let settings = Settings::from_env()?;
    let namespace = settings.namespace.as_deref().unwrap_or_default();
    let home = ClusterConfig::infer()?.field_manager(FIELD_MANAGER).connect().await?;
    let home = home.in_namespace(namespace);
    let state = Arc::new(State { progress: Progress::new(&settings), child: settings.child });
    let manager = Manager::new("bench").metrics("127.0.0.1:0").health("127.0.0.1:0");

    if settings.clusters > 0 {
        let pool = Pool::multicluster_runtime(&home).start()?;
        let widgets = Controller::<Widget>::new(&pool).with_state(state).run(reconcile_widget);
        return tokio::select! {
            outcome = manager.add(widgets).run() => outcome,
            outcome = serve_pool(&pool, settings.clusters) => outcome,
        };
    }

    let pods = Controller::<Pod>::new(&home).workers(WORKERS.into()).with_state(state.clone());
    let widgets = Controller::<Widget>::new(&home).workers(WORKERS.into()).with_state(state);
    let widgets = match settings.child {
        Child::ConfigMap => widgets.owns::<ConfigMap>(&home),
        Child::Deployment => widgets.owns::<Deployment>(&home),
    };
    let manager = manager
        .elect(settings.lease.as_ref().map(|name| Lease::new(&home, name).in_namespace(namespace)))
        .add(pods.run(reconcile_pod))
        .add(widgets.run(reconcile_widget));
    tokio::select! {
        outcome = manager.run() => outcome,
        outcome = serve(&home, &settings) => outcome,
    }
}

/// The controller has made the cached read: `pod` is decoded from its cache.
async fn reconcile_pod(pod: Pod, cx: Context<Arc<State>>) -> Result<Action> {
    cx.state().progress.pod(&pod);
    Ok(Action::await_change())
}

async fn reconcile_widget(widget: Widget, cx: Context<Arc<State>>) -> Result<Action> {
    match cx.state().child {
        Child::ConfigMap => {
            let wanted = widget.config_map();
            let keep_exact = |map: &mut ConfigMap| {
                map.data.clone_from(&wanted.data);
                map.metadata.owner_references.clone_from(&wanted.metadata.owner_references);
            };
            cx.cluster().ensure(&wanted, keep_exact).await?;
        }
        Child::Deployment => drop(cx.cluster().apply(&widget.deployment()).await?),
    }
    cx.cluster().edit(&widget, |edited| edited.status = Some(widget.settled_status())).await?;
    cx.state().progress.widget(&widget);
    Ok(Action::await_change())
}

async fn serve(home: &Cluster, settings: &Settings) -> Result<()> {
    let pods = home.watch::<Pod>();
    if settings.lease.is_none() {
        pods.list().await?;
        home.watch::<Widget>().list().await?;
        match settings.child {
            Child::ConfigMap => drop(home.watch::<ConfigMap>().list().await?),
            Child::Deployment => drop(home.watch::<Deployment>().list().await?),
        }
        say("ready");
    }

    let mut commands = Commands::from_stdin();
    while let Some(command) = commands.next().await? {
        match command {
            Command::Settle => say("settled"),
            Command::Read { rounds } => {
                let get = async |key: &Key| home.get::<Pod>(key).await?.context("a Pod is gone");
                report_reads(pods.known_keys(), rounds, get).await?;
            }
        }
    }
    Ok(())
}

async fn serve_pool(pool: &Pool, members: usize) -> Result<()> {
    while pool.connected().len() < members {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    for cluster in pool.connected() {
        cluster.watch::<Widget>().list().await?;
    }
    say("clusters");

    let mut commands = Commands::from_stdin();
    while commands.next().await?.is_some() {
        say("settled");
    }
    Ok(())
}
