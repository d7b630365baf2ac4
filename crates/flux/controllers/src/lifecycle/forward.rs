//! Posts events to their receiver, in the background.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, stream};
use kube_manager::{Cluster, Key, Task, TaskContext};
use kube_manager_flux_api::{FluxInstance, instance::Component, keys};
use reqwest::{Client, StatusCode, Url, redirect};
use serde_json::Value;
use tokio::{sync::mpsc, time};

use crate::lifecycle::Events;

pub(crate) const QUEUE: usize = 1000;
const ATTEMPT: Duration = Duration::from_secs(5);
const PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];
const AT_ONCE: usize = 8;
/// How long a stopping process goes on with what is queued.
const LAST_CALL: Duration = Duration::from_secs(2);

/// Posts failures and changes to a [`Receiver`]. While 1,000 wait, further ones are not posted.
#[derive(Debug)]
#[must_use = "nothing is posted until its task runs"]
pub struct Forwarder {
    cluster: Cluster,
    receiver: Receiver,
    events: Events,
    queue: mpsc::Receiver<Value>,
}

impl Forwarder {
    /// For the events of `cluster`.
    pub fn new(cluster: &Cluster, receiver: Receiver) -> Self {
        let (outbox, queue) = mpsc::channel(QUEUE);
        let events = Events { cluster: cluster.clone(), outbox: Some(outbox) };
        Self { cluster: cluster.clone(), receiver, events, queue }
    }

    /// Events that are recorded in the cluster and forwarded too.
    pub fn events(&self) -> Events {
        self.events.clone()
    }

    /// The task `event-forwarder`, which posts them on every replica. Add it to the manager.
    pub fn into_task(self) -> Task {
        let Self { cluster, receiver, queue, .. } = self;
        Task::every_replica("event-forwarder", |cx| forward(cluster, receiver, queue, cx))
    }
}

/// Where forwarded events go.
#[derive(Clone, Debug)]
pub struct Receiver(Address);

#[derive(Clone, Debug)]
enum Address {
    Fixed(Url),
    InstanceIn(String),
}

impl Receiver {
    /// A fixed `http` or `https` address.
    pub fn at(address: &str) -> Result<Self> {
        let url = Url::parse(address.trim()).context("it is no URL")?;
        ensure!(matches!(url.scheme(), "http" | "https"), "it is no http or https URL");
        Ok(Self(Address::Fixed(url)))
    }

    /// The notification controller of the FluxInstance in that namespace, while there is one.
    pub fn of_instance_in(namespace: &str) -> Self {
        Self(Address::InstanceIn(namespace.to_owned()))
    }

    async fn address(&self, cluster: &Cluster) -> Result<Option<String>> {
        Ok(match &self.0 {
            Address::Fixed(url) => Some(url.to_string()),
            Address::InstanceIn(namespace) => {
                let instance = cluster.get(Key::new(namespace, keys::SINGLETON)).await?;
                instance.and_then(|instance| notification_controller(&instance, namespace))
            }
        })
    }

    fn client(&self) -> Result<Client> {
        let client = Client::builder().timeout(ATTEMPT).redirect(redirect::Policy::none());
        Ok(match &self.0 {
            Address::Fixed(url) if url.scheme() == "https" => client.build()?,
            // Plain HTTP must work on a system that has no certificate authorities.
            _ => client.tls_certs_only([]).build()?,
        })
    }
}

fn notification_controller(instance: &FluxInstance, namespace: &str) -> Option<String> {
    let components = &instance.spec.components;
    let domain = instance.spec.cluster.as_ref().and_then(|cluster| cluster.domain.as_deref());
    let domain = domain.filter(|domain| !domain.is_empty()).unwrap_or("cluster.local");
    let is_host = domain.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'));
    (is_host && (components.is_empty() || components.contains(&Component::Notification)))
        .then(|| format!("http://notification-controller.{namespace}.svc.{domain}./"))
}

async fn forward(
    cluster: Cluster,
    receiver: Receiver,
    mut queue: mpsc::Receiver<Value>,
    cx: TaskContext,
) -> Result<()> {
    if cx.leadership().is_planning() {
        return Ok(());
    }
    let client = receiver.client().context("cannot make a client for forwarding events")?;
    let host = hostname::get().unwrap_or_default().to_string_lossy().into_owned();
    let (cluster, receiver, client, host) = (&cluster, &receiver, &client, &host);
    let deliver = async |mut event: Value| {
        event["reportingInstance"] = host.as_str().into();
        let posted = async {
            let Some(address) = receiver.address(cluster).await? else { return Ok(()) };
            post(client, &address, &event).await
        };
        if let Err(error) = posted.await {
            tracing::warn!("cannot forward event {}: {error:#}", event["reason"]);
        }
    };
    let mut stopping = Box::pin(cx.stopping());
    let events = stream::poll_fn(move |waker| {
        if !queue.is_closed() && stopping.as_mut().poll(waker).is_ready() {
            queue.close();
        }
        queue.poll_recv(waker)
    });
    tokio::select! {
        () = events.for_each_concurrent(AT_ONCE, deliver) => {}
        () = async { cx.stopping().await; time::sleep(LAST_CALL).await } => {}
    }
    Ok(())
}

async fn post(client: &Client, address: &str, event: &Value) -> Result<()> {
    let mut pauses = PAUSES.into_iter();
    loop {
        let error = match client.post(address).json(event).send().await.map(|it| it.status()) {
            // 429 is how the notification controller says that it has had this event.
            Ok(code) if code.is_success() || code == StatusCode::TOO_MANY_REQUESTS => return Ok(()),
            Ok(code) if !code.is_server_error() => return Err(anyhow!("the response was {code}")),
            Ok(code) => anyhow!("the response was {code}"),
            Err(error) => error.without_url().into(),
        };
        time::sleep(pauses.next().ok_or(error)?).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_address_follows_the_instance() {
        let address = |mut spec: Value| {
            spec["distribution"] = json!({"version": "2.x", "registry": "r"});
            let instance = FluxInstance::new("flux", serde_json::from_value(spec).unwrap());
            notification_controller(&instance, "gitops")
        };
        let expected =
            |domain| Some(format!("http://notification-controller.gitops.svc.{domain}./"));
        assert_eq!(address(json!({})), expected("cluster.local"));
        assert_eq!(address(json!({"cluster": {"domain": "corp"}})), expected("corp"));
        assert_eq!(address(json!({"cluster": {"domain": "x@elsewhere/"}})), None);
        assert_eq!(address(json!({"components": ["source-controller"]})), None);
    }
}
