//! A whole operator: a manager with the standard flags, whose manifests follow from its wiring.

mod certificates;
mod crd;
mod flags;
mod launch;
mod manifests;

use std::{fmt, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    schemars::JsonSchema,
};
use kube::{CustomResourceExt, Resource};
use kube_manager_cluster::{Cluster, Kind, Object, Pool, names::is_dns_label};
use serde_json::Value;

use self::certificates::Certificates;
pub use self::{crd::Crd, flags::StandardFlags};
use crate::{
    Diagnostics, Lease, Manager, Source, Task, Tls, Webhook, Webhooks, manifests::configuration,
    webhook::Subject,
};

/// An operator's wiring: its CRDs, controllers and webhooks, under the [`StandardFlags`].
///
/// As a [`Source`], `&Operator` is its cluster within `--namespaces`.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::ConfigMap;
/// # use kube_manager::{Action, Context, Controller, Crd, Operator};
/// # #[derive(Clone, kube::CustomResource, Debug, serde::Deserialize, schemars::JsonSchema, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "Widget", namespaced)]
/// # struct Spec {}
/// # async fn reconcile(_: Widget, _: Context) -> anyhow::Result<Action> { Ok(Action::await_change()) }
/// #[tokio::main]
/// async fn main() -> std::process::ExitCode {
///     Operator::launch("widgets", async |operator, ()| {
///         let widgets = Controller::<Widget>::new(&operator).children::<ConfigMap>(&operator);
///         Ok(operator.crd(Crd::<Widget>::new()).add(widgets.run(reconcile)))
///     })
///     .await
/// }
/// ```
///
/// # Manifests
///
/// `widgets manifests --image IMAGE --namespace NAME` prints all that installs it, and needs no
/// cluster. The rules follow from what the controllers watch, own and report, and from
/// [`Controller::may`](crate::Controller::may).
#[must_use]
pub struct Operator {
    name: String,
    namespace: String,
    flags: StandardFlags,
    home: Cluster,
    namespaces: Option<Pool>,
    manager: Manager,
    crds: Vec<Value>,
    webhooks: Vec<Webhook>,
    /// What each admission webhook is about, by its path.
    subjects: Vec<(String, Subject)>,
    has_webhooks: bool,
    rotation: Duration,
}

impl Operator {
    fn with(name: &str, namespace: String, flags: StandardFlags, home: Cluster) -> Result<Self> {
        ensure!(
            is_dns_label(name) && name.len() <= 55 && name.starts_with(char::is_alphabetic),
            "an operator's name, unlike {name:?}, is a letter and up to 54 more, digits or dashes, in lower case"
        );
        let limited = Some(&flags.namespaces).filter(|it| !it.is_empty());
        Ok(Self {
            namespaces: limited.map(|it| Pool::namespaces(&home, it)).transpose()?,
            manager: Manager::new(name),
            name: name.into(),
            crds: Vec::new(),
            webhooks: Vec::new(),
            subjects: Vec::new(),
            has_webhooks: false,
            rotation: Duration::from_secs(90 * 24 * 3600),
            namespace,
            flags,
            home,
        })
    }

    /// Its cluster, with every namespace.
    pub fn cluster(&self) -> &Cluster {
        &self.home
    }

    /// The namespace that it runs in: `POD_NAMESPACE`, else the Pod's or the kubeconfig's.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// What it was started with.
    pub fn flags(&self) -> &StandardFlags {
        &self.flags
    }

    /// Adds a CRD to the manifests, and serves its conversions.
    pub fn crd<K>(mut self, crd: Crd<K>) -> Self
    where
        K: Object + Resource<DynamicType = ()> + CustomResourceExt + JsonSchema,
    {
        match crd.into_parts() {
            Ok((crd, conversions)) => {
                self.crds.push(crd);
                conversions.into_iter().fold(self, Self::webhook)
            }
            Err(error) => self.manager(|it| it.require(false, error)),
        }
    }

    /// Adds a [controller](crate::Controller::run) or another task.
    #[expect(clippy::should_implement_trait, reason = "it is no sum")]
    pub fn add(self, task: Task) -> Self {
        self.manager(|it| it.add(task))
    }

    /// See [`Manager::slots`].
    pub fn slots<K: Resource<DynamicType = (), Scope: 'static>>(self) -> Self {
        self.manager(Manager::slots::<K>)
    }

    /// Serves a webhook, and adds its configuration to the manifests.
    pub fn webhook(mut self, webhook: Webhook) -> Self {
        let subject = webhook.subject();
        self.has_webhooks = true;
        self.webhooks.push(webhook);
        match subject {
            Ok(subject) => {
                self.subjects.extend(subject);
                self
            }
            Err(error) => self.manager(|it| it.require(false, error)),
        }
    }

    /// How long a webhook certificate that the operator keeps is in use. The default is 90 days.
    pub fn rotate_certificate_every(mut self, period: Duration) -> Self {
        self.rotation = period;
        let holds = (1..=365 * 24 * 3600).contains(&period.as_secs());
        self.manager(|it| it.require(holds, "a certificate is in use for a second to a year"))
    }

    /// Sets up the rest of its manager, such as checks, metrics or the grace period.
    pub fn manager(mut self, change: impl FnOnce(Manager) -> Manager) -> Self {
        self.manager = change(self.manager);
        self
    }

    /// For what has no namespace, or lies in another one.
    fn qualified_name(&self) -> String {
        format!("{}.{}", self.name, self.namespace)
    }

    fn webhook_name(&self) -> String {
        format!("{}-webhook", self.name)
    }

    fn serves_webhooks(&self) -> bool {
        self.has_webhooks && !self.flags.webhook_bind_address.is_off()
    }

    /// Takes out the manager with all that the flags ask for.
    fn assemble(&mut self) -> Manager {
        let (flags, own) = (&self.flags, self.home.in_namespace(&self.namespace));
        let mut manager = std::mem::replace(&mut self.manager, Manager::new(""))
            .health(&flags.health_probe_bind_address)
            .uses(&self.home);
        if flags.leader_elect {
            manager =
                manager.elect(Lease::new(&self.home, &self.name).in_namespace(&self.namespace));
        }
        let mut metrics = Diagnostics::new(&flags.metrics_bind_address);
        if flags.metrics_secure && !flags.metrics_bind_address.is_off() {
            metrics = metrics.tls(flags.metrics_tls()).secure(&self.home).controllers();
        }
        manager = manager.diagnostics(metrics);
        if self.serves_webhooks() {
            let served = Arc::default();
            let tls =
                flags.webhook_tls().unwrap_or_else(|| Tls::new().supplied_by(Arc::clone(&served)));
            if flags.webhook_tls().is_none() {
                let (name, period, callers) = (self.webhook_name(), self.rotation, self.callers());
                manager = manager.add(
                    Certificates { home: own, name, period, callers, served, seen: None.into() }
                        .into_task(),
                );
            }
            let server = Webhooks::new(&flags.webhook_bind_address).tls(tls);
            manager = manager.webhooks(self.webhooks.drain(..).fold(server, Webhooks::add));
        }
        manager
    }

    fn callers(&self) -> Vec<(Kind, String)> {
        let used = [true, false]
            .into_iter()
            .filter(|it| self.subjects.iter().any(|(_, of)| of.mutates == *it));
        let converted = self.crds.iter().filter(|it| is_converted(it));
        let converted = converted.filter_map(|it| it["metadata"]["name"].as_str());
        used.map(|mutates| (configuration(mutates), self.qualified_name()))
            .chain(converted.map(|name| (Kind::of::<CustomResourceDefinition>(), name.into())))
            .collect()
    }
}

fn is_converted(crd: &Value) -> bool {
    crd["spec"]["versions"].as_array().is_some_and(|it| it.len() > 1)
}

impl<K: Object> From<&Operator> for Source<K> {
    fn from(operator: &Operator) -> Self {
        let has_namespace = K::static_kind().is_none_or(|kind| kind.is_namespaced());
        match operator.namespaces.as_ref().filter(|_| has_namespace) {
            Some(pool) => pool.into(),
            None => (&operator.home).into(),
        }
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operator").field("name", &self.name).finish_non_exhaustive()
    }
}
