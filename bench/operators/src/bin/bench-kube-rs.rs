//! The benchmark's operator on plain `kube_runtime::Controller`.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use bench_operators::{
    Child, Command, Commands, FIELD_MANAGER, Progress, Settings, WORKERS, Widget, report_reads, say,
};
use futures::{Stream, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;

struct Context {
    client: Client,
    children: Children,
    progress: Progress,
}

enum Children {
    ConfigMaps(Store<ConfigMap>),
    Deployments(Store<Deployment>),
}

#[tokio::main]
async fn main() -> Result<()> {
    let settings = Settings::from_env()?;
    ensure!(settings.lease.is_none(), "kube-runtime has no leader election");
    ensure!(settings.clusters == 0, "kube-runtime has no pool of clusters");
    let client = Client::try_default().await?;
    let config = Config::default().concurrency(WORKERS);

    let (pods, events) = watch::<Pod>(&client, &settings);
    let pod_controller = Controller::for_stream(events, pods.clone()).with_config(config.clone());

    let (widgets, events) = watch::<Widget>(&client, &settings);
    let widget_controller = Controller::for_stream(events, widgets.clone()).with_config(config);
    let (children, widget_controller) = match settings.child {
        Child::ConfigMap => {
            let (store, events) = watch(&client, &settings);
            (Children::ConfigMaps(store), widget_controller.owns_stream(events))
        }
        Child::Deployment => {
            let (store, events) = watch(&client, &settings);
            (Children::Deployments(store), widget_controller.owns_stream(events))
        }
    };

    let cx = Arc::new(Context { client, children, progress: Progress::new(&settings) });
    let pod_loop = pod_controller.shutdown_on_signal().run(reconcile_pod, retry, cx.clone());
    let widget_loop =
        widget_controller.shutdown_on_signal().run(reconcile_widget, retry, cx.clone());
    let controllers = async { tokio::join!(pod_loop.for_each(log), widget_loop.for_each(log)) };
    tokio::select! {
        _ = controllers => Ok(()),
        outcome = serve(&pods, &widgets, &cx) => outcome,
    }
}

/// A reflector that keeps no managedFields.
fn watch<K>(
    client: &Client,
    settings: &Settings,
) -> (Store<K>, impl Stream<Item = watcher::Result<K>> + use<K>)
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let api = match &settings.namespace {
        Some(namespace) => Api::<K>::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let (store, writer) = reflector::store();
    let events = watcher(api, watcher::Config::default())
        .default_backoff()
        .modify(|object| object.meta_mut().managed_fields = None)
        .reflect(writer)
        .touched_objects();
    (store, events)
}

/// The controller has made the cached read: `pod` comes from its store.
async fn reconcile_pod(pod: Arc<Pod>, cx: Arc<Context>) -> kube::Result<Action> {
    cx.progress.pod(&pod);
    Ok(Action::await_change())
}

async fn reconcile_widget(widget: Arc<Widget>, cx: Arc<Context>) -> kube::Result<Action> {
    let (name, namespace) = (widget.name_any(), widget.namespace().unwrap_or_default());
    let params = PatchParams::apply(FIELD_MANAGER);
    match &cx.children {
        Children::ConfigMaps(store) => {
            // The writer lives as long as the controller that calls us.
            let _ = store.wait_until_ready().await;
            let seen = store.get(&ObjectRef::new(&name).within(&namespace));
            let api = Api::namespaced(cx.client.clone(), &namespace);
            ensure_config_map(&api, seen.as_deref(), &widget.config_map()).await?;
        }
        Children::Deployments(_) => {
            let api = Api::<Deployment>::namespaced(cx.client.clone(), &namespace);
            api.patch(&name, &params.clone().force(), &Patch::Apply(widget.deployment())).await?;
        }
    }

    let status = widget.settled_status();
    if widget.status.as_ref() != Some(&status) {
        let api = Api::<Widget>::namespaced(cx.client.clone(), &namespace);
        api.patch_status(&name, &params, &Patch::Merge(json!({"status": status}))).await?;
    }
    cx.progress.widget(&widget);
    Ok(Action::await_change())
}

async fn ensure_config_map(
    api: &Api<ConfigMap>,
    seen: Option<&ConfigMap>,
    wanted: &ConfigMap,
) -> kube::Result<()> {
    let Some(seen) = seen else {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false };
        return match api.create(&params, wanted).await {
            // The store may be behind our own create; the child's event brings us back.
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            outcome => outcome.map(drop),
        };
    };
    if seen.data != wanted.data || seen.owner_references() != wanted.owner_references() {
        let params = PatchParams::apply(FIELD_MANAGER);
        api.patch(&wanted.name_any(), &params, &Patch::Merge(wanted)).await?;
    }
    Ok(())
}

fn retry<K>(_: Arc<K>, _: &kube::Error, _: Arc<Context>) -> Action {
    Action::requeue(Duration::from_secs(1))
}

async fn log<T>(outcome: Result<T, impl Debug>) {
    if let Err(error) = outcome {
        eprintln!("{error:?}");
    }
}

async fn serve(pods: &Store<Pod>, widgets: &Store<Widget>, cx: &Context) -> Result<()> {
    pods.wait_until_ready().await?;
    widgets.wait_until_ready().await?;
    match &cx.children {
        Children::ConfigMaps(store) => store.wait_until_ready().await?,
        Children::Deployments(store) => store.wait_until_ready().await?,
    }
    say("ready");

    let mut commands = Commands::from_stdin();
    while let Some(command) = commands.next().await? {
        match command {
            Command::Settle => say("settled"),
            Command::Count => cx.progress.report(),
            Command::Read { rounds } => {
                let keys = pods.state().iter().map(|pod| ObjectRef::from_obj(&**pod)).collect();
                let get = async |key: &_| pods.get(key).context("a Pod left the store");
                report_reads(keys, rounds, get).await?;
            }
        }
    }
    Ok(())
}
