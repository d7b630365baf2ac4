//! Connects to one cluster of a pool, probes it, and reconnects.

use std::{sync::Arc, time::Duration};

use http::Method;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::core::PartialObjectMeta;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{MemberStatus, Shared};
use crate::{
    Cluster, ClusterConfig, Error, Key, Result,
    transport::{JSON, request},
};

/// A cluster's place in the pool, which it leaves when this is dropped.
pub(super) struct Member {
    pool: Arc<Shared>,
    name: Arc<str>,
    secret: Key,
    secret_changed: Arc<Notify>,
    /// Since when it has been failing, and whether listeners were told.
    failing: Option<(Instant, bool)>,
}

impl Member {
    pub(super) fn join(
        pool: Arc<Shared>,
        name: Arc<str>,
        secret: Key,
        changed: Arc<Notify>,
    ) -> Self {
        pool.members.lock().insert(name.clone(), MemberStatus::default());
        Self { pool, name, secret, secret_changed: changed, failing: None }
    }

    pub(super) async fn run(mut self) {
        loop {
            // Boxed, so that an idle member does not carry the state of connecting.
            let again_at_once = match Box::pin(self.connect()).await {
                Ok((cluster, kubeconfig)) => {
                    tracing::info!(cluster = &*self.name, "connected");
                    self.pool.update(&self.name, |member| member.cluster = Some(cluster.clone()));
                    self.pool.announce(&self.name);
                    let again_at_once = self.monitor(&cluster, &kubeconfig).await;
                    self.disconnect();
                    again_at_once
                }
                Err(error) => {
                    self.report(Err(&error));
                    false
                }
            };
            if !again_at_once {
                let _ = timeout(self.pool.settings.retry_interval, self.secret_changed.notified())
                    .await;
            }
        }
    }

    async fn kubeconfig(&self) -> Result<Vec<u8>> {
        let (settings, name) = (&self.pool.settings, &self.secret);
        let key = settings.form.data_key();
        let secret = settings.home.live().get::<Secret>(name).await?;
        let data = secret.and_then(|secret| secret.data?.remove(key));
        data.map(|data| data.0)
            .ok_or_else(|| Error::config(format!("Secret {name} has no key {key}")))
    }

    async fn connect(&mut self) -> Result<(Cluster, Vec<u8>)> {
        let settings = &self.pool.settings;
        let home = &settings.home.shared;
        let kubeconfig = self.kubeconfig().await?;
        let mut config = ClusterConfig::from_kubeconfig_bytes(&kubeconfig, settings.trust)
            .map_err(|error| {
                error.during(format_args!("the kubeconfig in Secret {}", self.secret))
            })?
            .user_agent(&home.transport.settings.user_agent)
            .rate_limit(20.0, 30)
            .timeout(Duration::from_secs(10));
        config.field_manager = home.managers.chosen().map(str::to_owned);
        config.custody = Some(home.custody.clone());
        let mut config = (settings.configure)(config).name(&*self.name);

        let mut cluster = config.clone().connect().await?;
        if let Some((pod, uid)) = &settings.own_pod
            && let Ok(Some(pod)) = cluster.get::<PartialObjectMeta<Pod>>(pod).await
            && pod.metadata.uid.as_ref() == Some(uid)
        {
            // Going out through its own load balancer would make it depend on that.
            let (ours, home) = (&mut config.settings.kube, &home.transport.settings.kube);
            ours.cluster_url = home.cluster_url.clone();
            ours.root_cert = home.root_cert.clone();
            ours.root_cert_file = home.root_cert_file.clone();
            ours.tls_server_name = home.tls_server_name.clone();
            ours.proxy_url = home.proxy_url.clone();
            cluster = config.connect().await?;
        }
        self.probe(&cluster).await?;
        self.report(Ok(()));
        Ok((cluster, kubeconfig))
    }

    /// Probes until the connection should end. Says whether a new one may work straight away.
    async fn monitor(&mut self, cluster: &Cluster, kubeconfig: &[u8]) -> bool {
        let (mut failures, mut secret_unread) = (0, false);
        loop {
            tokio::select! {
                () = sleep(self.pool.settings.probe_interval) => {}
                () = self.secret_changed.notified() => secret_unread = true,
            }
            if secret_unread {
                match Box::pin(self.kubeconfig()).await {
                    Ok(new) if new == kubeconfig => secret_unread = false,
                    // The home cluster's trouble is no reason to drop this one.
                    Err(error) if !error.is(crate::ErrorKind::Config) => {
                        tracing::warn!(cluster = &*self.name, "{error}");
                    }
                    _ => return true,
                }
            }
            let outcome = Box::pin(self.probe(cluster)).await;
            self.report(outcome.as_ref().copied());
            match outcome {
                Ok(()) => failures = 0,
                Err(error) if error.code() == Some(401) => return true,
                Err(_) if failures + 1 >= self.pool.settings.probe_failures => return false,
                Err(_) => failures += 1,
            }
        }
    }

    async fn probe(&self, cluster: &Cluster) -> Result<()> {
        // Unlike `/`, every authenticated user may read this, and unlike `/version`, no other.
        let request = request(Method::GET, "/api", JSON)?;
        let limit = self.pool.settings.probe_timeout;
        let outcome = timeout(limit, cluster.shared.transport.probe(request))
            .await
            .unwrap_or_else(|_| Err(Error::unavailable(format!("no response within {limit:?}"))));
        self.pool.update(&self.name, |member| match outcome {
            Ok(_) => member.good_probes += 1,
            Err(_) => member.bad_probes += 1,
        });
        outcome.map_err(|error| error.during("the probe failed"))
    }

    fn report(&mut self, outcome: Result<(), &Error>) {
        let failure = outcome.err().map(Error::to_string);
        self.pool.update(&self.name, |member| {
            if let Some(failure) =
                failure.as_ref().filter(|new| member.failure.as_ref() != Some(new))
            {
                tracing::warn!(cluster = &*self.name, "{failure}");
            }
            member.failure = failure;
        });
        if outcome.is_ok() {
            self.failing = None;
            return;
        }
        let (since, told) = self.failing.get_or_insert((Instant::now(), false));
        if !*told && self.pool.settings.notify_after.is_some_and(|after| since.elapsed() >= after) {
            *told = true;
            self.pool.announce(&self.name);
        }
    }

    fn disconnect(&self) {
        let mut cluster = None;
        self.pool.update(&self.name, |member| cluster = member.cluster.take());
        if let Some(cluster) = cluster {
            cluster.shared.transport.close();
            tracing::info!(cluster = &*self.name, "disconnected");
            self.pool.announce(&self.name);
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.disconnect();
        self.pool.members.lock().remove(&self.name);
    }
}
