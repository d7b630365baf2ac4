//! Who the provider is to vCenter, and its sessions there.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};
use kube_manager::{
    Key, Leadership, Manager, Task,
    flags::WatchedFiles,
    internal::input::{self, Yaml},
};
use kube_manager_vsphere_api::govmomi::{IdentityKind, VSphereCluster, VSphereClusterIdentity};
use serde::Deserialize;
use tokio::sync::watch;

use crate::{
    Provider, capi, strict,
    vcenter::{Credentials, Session, Sessions, is_same_server},
};

const POLL: Duration = Duration::from_secs(1);

/// Gives controllers their sessions. Clones share them.
///
/// ```no_run
/// # use kube_manager::Manager;
/// # use kube_manager_vsphere_controllers::Provider;
/// use kube_manager_vsphere_controllers::govmomi::{credentials::{self, VCenters}, vm};
///
/// # async fn example(provider: &Provider) -> anyhow::Result<()> {
/// let vcenters = VCenters::new(provider).credentials_file("credentials.yaml").await;
/// let manager = credentials::add(Manager::new("vms"), &vcenters);
/// vm::add(manager, &vcenters, vm::Options::default()).run().await
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct VCenters {
    pub(super) provider: Provider,
    sessions: Sessions,
    /// The file's last good contents, or why it has had none.
    file: watch::Sender<Result<Arc<Account>, String>>,
    source: Option<WatchedFiles<1>>,
}

/// Credentials, and the servers that may be sent them.
#[derive(Clone)]
pub(crate) struct Account {
    credentials: Credentials,
    servers: Vec<String>,
    /// The file or the Secret, for messages.
    source: String,
}

impl VCenters {
    /// Without a credentials file, so that each cluster needs an `identityRef`.
    pub fn new(provider: &Provider) -> Self {
        let file = watch::Sender::new(Err("none is set".into()));
        Self { provider: provider.clone(), sessions: Sessions::default(), file, source: None }
    }

    /// Reads the credentials for clusters without an `identityRef` from a YAML map with a
    /// `username`, a `password` and `servers`. A missing or bad file is logged, and
    /// read once it is good.
    pub async fn credentials_file(self, path: impl Into<PathBuf>) -> Self {
        let files = WatchedFiles::new([path]).every(POLL);
        let first = files.clone().load(parse).await.map(|it| it.get());
        let first = first.map_err(|error| format!("{error:#}")).inspect_err(|error| {
            tracing::info!(error, "without a credentials file, clusters need an identityRef");
        });
        Self { file: watch::Sender::new(first), source: Some(files), ..self }
    }
}

impl fmt::Debug for VCenters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VCenters").finish_non_exhaustive()
    }
}

/// Mounts the tasks that follow the credentials file, and that log out of vCenter at a stop.
pub fn add(mut manager: Manager, vcenters: &VCenters) -> Manager {
    if let Some(files) = vcenters.source.clone() {
        let sender = vcenters.file.clone();
        manager = manager.add(Task::every_replica("credentials-file", async move |cx| {
            tokio::select! {
                () = cx.stopping() => {}
                () = follow(files, sender) => {}
            }
            Ok(())
        }));
    }
    let sessions = vcenters.sessions.clone();
    let log_out = Task::leader("vcenter-sessions", async move |cx| {
        cx.stopping().await;
        sessions.close().await;
        Ok(())
    });
    manager.add(log_out)
}

async fn follow(files: WatchedFiles<1>, sender: watch::Sender<Result<Arc<Account>, String>>) {
    let mut file = loop {
        match files.clone().load(parse).await {
            Ok(file) => break file,
            Err(_) => tokio::time::sleep(POLL).await,
        }
    };
    loop {
        tracing::info!("read the credentials file");
        let _ = sender.send_replace(Ok(file.get()));
        file.changed().await;
    }
}

fn parse([bytes]: [&[u8]; 1]) -> Result<Account, &'static str> {
    #[derive(Deserialize)]
    struct File {
        username: String,
        password: String,
        servers: Option<String>,
    }
    let file = input::text(bytes).ok().and_then(|it| Yaml::KUBECTL.document::<File>(&it).ok());
    let file = file.filter(|file| !file.username.is_empty() && !file.password.is_empty());
    let file = file.ok_or("it is not a YAML map of strings with a username and a password")?;
    let source = "the credentials file".into();
    Ok(account(source, &file.username, &file.password, &file.servers.unwrap_or_default()))
}

/// Without the line ends that `echo` and block scalars add.
fn account(source: String, username: &str, password: &str, servers: &str) -> Account {
    Account {
        source,
        credentials: Credentials::new(username.trim(), password.trim_end_matches(['\r', '\n'])),
        servers: servers.replace(',', " ").split_whitespace().map(String::from).collect(),
    }
}

/// The credentials do not list a server, which says nothing of that server.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is not for this object's server; to send it there, list that in the key `servers` beside \
     the password"
)]
pub(crate) struct NotListed(String);

impl Account {
    /// Whoever names a server in an object need not know the password, and must not learn it.
    pub(crate) fn check(&self, server: &str) -> Result<(), NotListed> {
        let is_listed = self.servers.iter().any(|it| is_same_server(it, server));
        is_listed.then_some(()).ok_or_else(|| NotListed(self.source.clone()))
    }
}

impl VCenters {
    /// The clusters that name a server.
    pub(crate) async fn clusters_on(&self, server: &str) -> Result<Vec<VSphereCluster>> {
        let all = self.provider.watched.list::<VSphereCluster>().await?;
        let mut all =
            Vec::from_iter(all.readable().filter(|it| is_same_server(&it.spec.server, server)));
        all.sort_by_key(|it| (it.creation_timestamp(), it.namespace(), it.name_any()));
        Ok(all)
    }

    /// The account of a cluster: that of its `identityRef` if it has one, else the file's.
    pub(crate) async fn account(&self, cluster: Option<&VSphereCluster>) -> Result<Account> {
        let Some((cluster, identity)) =
            cluster.and_then(|it| Some((it, it.spec.identity_ref.as_ref()?)))
        else {
            let file = self.file.borrow().clone().map_err(anyhow::Error::msg);
            return Ok((*file.context("there is no identityRef and no credentials file")?).clone());
        };
        let key = match identity.kind {
            IdentityKind::Secret => capi::beside(cluster, &identity.name),
            _ => {
                self.shared_secret(&identity.name, &cluster.namespace().unwrap_or_default()).await?
            }
        };
        let secret = self.provider.home.get::<Secret>(key.clone()).await?;
        let data = secret.with_context(|| format!("Secret {key} does not exist"))?.data;
        let text = |name: &str| {
            let text = data.as_ref().and_then(|data| str::from_utf8(&data.get(name)?.0).ok());
            text.filter(|it| !it.is_empty()).with_context(|| format!("Secret {key} has no {name}"))
        };
        let servers = text("servers").unwrap_or_default();
        Ok(account(format!("Secret {key}"), text("username")?, text("password")?, servers))
    }

    /// The Secret of an identity, if the namespace may use it.
    async fn shared_secret(&self, name: &str, namespace: &str) -> Result<Key> {
        let (home, it) = (&self.provider.home, format!("VSphereClusterIdentity {name}"));
        let identity = strict::require::<VSphereClusterIdentity>(home, name).await?;
        ensure!(identity.status.ready == Some(true), "{it} is not ready");
        let allowed = identity.spec.allowed_namespaces;
        let allowed = allowed.with_context(|| format!("{it} has no allowedNamespaces"))?;
        let selector = Selector::try_from(allowed.selector)
            .with_context(|| format!("{it} has a bad selector in allowedNamespaces"))?;
        let allows = selector.selects_all()
            || (home.get::<Namespace>(Key::named(namespace)).await?)
                .is_some_and(|namespace| selector.matches(namespace.labels()));
        ensure!(allows, "{it} does not allow the namespace {namespace}");
        Ok(Key::new(&self.provider.namespace, &identity.spec.secret_name))
    }

    /// A [session](Self::session) with a cluster's own server and account.
    pub(crate) async fn session_of(
        &self,
        cluster: &VSphereCluster,
        leadership: &Leadership,
    ) -> Result<Session> {
        let (account, spec) = (self.account(Some(cluster)).await?, &cluster.spec);
        self.session((&spec.server, &spec.thumbprint), &account, leadership).await
    }

    /// A live session, which changes nothing once the leadership is lost.
    pub(crate) async fn session(
        &self,
        (server, thumbprint): (&str, &str),
        account: &Account,
        leadership: &Leadership,
    ) -> Result<Session> {
        account.check(server)?;
        let leadership = leadership.clone();
        let session = self.sessions.get(server, thumbprint, &account.credentials).await?;
        Ok(session.guarded(move |effect| leadership.check_for(effect).is_ok()))
    }

    /// The key of every `K`, each time the file has new credentials.
    pub(crate) fn file_changes<K: capi::Typed>(&self) -> impl Stream<Item = Key> + Send + use<K> {
        let all = self.provider.watched.watch::<K>();
        let changes = stream::unfold(self.file.subscribe(), |mut file| async move {
            file.changed().await.ok().map(|()| ((), file))
        });
        changes.flat_map(move |()| stream::iter(all.known_keys()))
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_file_needs_both_keys_in_any_layout() {
        for good in [
            "username: a\npassword: 0123",
            "---\r\nusername: 'a'  \r\npassword: true\r\nother: 1\r\n",
            r#"{"username": "a", "password": "b"}"#,
        ] {
            assert!(parse([good.as_bytes()]).is_ok(), "{good}");
        }
        let Account { credentials, .. } = parse([b"username: on\npassword: 0123"]).unwrap();
        assert_eq!((&*credentials.username, credentials.password.expose_secret()), ("on", "0123"));
        for bad in ["", "username: a", "username: a\npassword: ''", "- a", "username: [a"] {
            assert!(parse([bad.as_bytes()]).is_err(), "{bad}");
        }
    }
}
