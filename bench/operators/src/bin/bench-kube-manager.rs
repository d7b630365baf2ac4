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
    Action, ChildOptions, Cluster, ClusterConfig, Context, Controller, Key, Lease, Manager,
    Outcome, Pool, flags::Logging, parse_selector,
};

struct State {
    progress: Progress,
    child: Child,
    waits: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    Logging::default().init();
    let settings = Settings::from_env()?;
    let namespace = settings.namespace.as_deref().unwrap_or_default();
    let home = ClusterConfig::infer()?.field_manager(FIELD_MANAGER).connect().await?;
    let home = home.in_namespace(namespace);
    let state = Arc::new(State {
        progress: Progress::new(&settings),
        child: settings.child,
        waits: settings.slots,
    });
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
    let progress = state.clone();
    let widgets =
        Controller::<Widget>::new(&home).workers(WORKERS.into()).with_state(state.clone());
    // That is after the status is written.
    let widgets = widgets.on_outcome(move |widget, report, _| {
        if report.outcome == Outcome::Ready {
            progress.progress.widget(widget);
        }
    });
    let widgets = match settings.child {
        Child::ConfigMap => widgets.children::<ConfigMap>(&home),
        // No Pod runs here, so a Deployment never becomes available.
        Child::Deployment => widgets.children_with::<Deployment>(
            &home,
            ChildOptions { ignore_health: true, ..ChildOptions::default() },
        ),
    };
    let manager = if settings.slots { manager.slots::<Widget>() } else { manager };
    let manager = manager
        .elect(settings.lease.as_ref().map(|name| Lease::new(&home, name).in_namespace(namespace)))
        .add(pods.run(reconcile_pod))
        .add(widgets.run(reconcile_widget));
    tokio::select! {
        outcome = manager.run() => outcome,
        outcome = serve(&home, &settings, &state.progress) => outcome,
    }
}

/// The controller has made the cached read: `pod` is decoded from its cache.
async fn reconcile_pod(pod: Pod, cx: Context<Arc<State>>) -> Result<Action> {
    cx.state().progress.pod(&pod);
    Ok(Action::await_change())
}

async fn reconcile_widget(widget: Widget, cx: Context<Arc<State>>) -> Result<Action> {
    if cx.state().waits {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    match cx.state().child {
        Child::ConfigMap => drop(cx.child(widget.config_map()).await?),
        Child::Deployment => drop(cx.child(widget.deployment()).await?),
    }
    cx.status(&widget, |status| *status = widget.settled_status());
    if cx.state().waits {
        // A hand-over ends when a key runs.
        cx.state().progress.widget(&widget);
    }
    Ok(Action::await_change())
}

async fn serve(home: &Cluster, settings: &Settings, progress: &Progress) -> Result<()> {
    let pods = home.watch::<Pod>();
    if settings.lease.is_none() {
        pods.list().await?;
        home.watch::<Widget>().list().await?;
        // The controller's own watch.
        let children = parse_selector("kube-manager/controller=bench.widget")?;
        match settings.child {
            Child::ConfigMap => drop(home.watch::<ConfigMap>().labels(children).list().await?),
            Child::Deployment => drop(home.watch::<Deployment>().labels(children).list().await?),
        }
        say("ready");
    }

    let mut commands = Commands::from_stdin();
    while let Some(command) = commands.next().await? {
        match command {
            Command::Settle => say("settled"),
            Command::Count => progress.report(),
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
