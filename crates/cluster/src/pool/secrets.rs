//! Keeps one task for each kubeconfig Secret.

use std::{collections::HashMap, sync::Arc};

use futures::{StreamExt, channel::mpsc};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    ResourceExt,
    core::{Expression, PartialObjectMeta},
};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::{Shared, member::Member};
use crate::{Error, Key, Result, change::Subscription};

const CLUSTER_API_LABEL: &str = "cluster.x-k8s.io/cluster-name";
const MULTICLUSTER_LABEL: &str = "sigs.k8s.io/multicluster-runtime-kubeconfig";

/// Cluster API gives its label to certificate authorities and bootstrap data too.
/// Watching metadata keeps those, and every credential, out of the cache.
type SecretMeta = PartialObjectMeta<Secret>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    ClusterApi,
    MulticlusterRuntime,
}

impl Form {
    pub(super) fn data_key(self) -> &'static str {
        match self {
            Self::ClusterApi => "value",
            Self::MulticlusterRuntime => "kubeconfig",
        }
    }

    fn selector(self) -> Expression {
        match self {
            Self::ClusterApi => Expression::Exists(CLUSTER_API_LABEL.into()),
            Self::MulticlusterRuntime => {
                Expression::Equal(MULTICLUSTER_LABEL.into(), "true".into())
            }
        }
    }

    /// The cluster that a selected Secret is the kubeconfig of.
    fn cluster_name(self, secret: &SecretMeta) -> Option<Arc<str>> {
        let name = secret.metadata.name.as_deref()?;
        if self == Self::MulticlusterRuntime {
            return Some(name.into());
        }
        let cluster = secret.labels().get(CLUSTER_API_LABEL)?;
        let namespace = secret.metadata.namespace.as_deref()?;
        (name.strip_suffix("-kubeconfig")? == cluster)
            .then(|| format!("{namespace}/{cluster}").into())
    }
}

pub(super) fn follow(shared: Arc<Shared>) -> Result<impl Future<Output = ()>> {
    let (home, form) = (&shared.settings.home, shared.settings.form);
    if form == Form::MulticlusterRuntime && home.namespace().is_none() {
        return Err(Error::config(
            "a multicluster-runtime pool follows one namespace; pass home.in_namespace(..)",
        ));
    }
    let (sender, mut changes) = mpsc::unbounded();
    let secrets = home.watch::<SecretMeta>().labels(form.selector());
    let subscription = Subscription::new(&secrets, move |change| {
        let name = change.after().and_then(|secret| form.cluster_name(&secret));
        let _ = sender.unbounded_send((change.key().clone(), name));
    })?;

    Ok(async move {
        let _subscription = subscription;
        let mut tasks: HashMap<Key, (Arc<Notify>, AbortOnDropHandle<()>)> = HashMap::new();
        while let Some((secret, name)) = changes.next().await {
            match (name, tasks.get(&secret)) {
                (Some(_), Some((changed, _))) => changed.notify_one(),
                (Some(name), None) => {
                    let changed = Arc::new(Notify::new());
                    let member =
                        Member::join(shared.clone(), name, secret.clone(), changed.clone());
                    tasks.insert(
                        secret,
                        (changed, AbortOnDropHandle::new(tokio::spawn(member.run()))),
                    );
                }
                (None, _) => {
                    // The member must have left before a successor of its name can join.
                    if let Some((_, task)) = tasks.remove(&secret) {
                        task.abort();
                        let _ = task.await;
                    }
                }
            }
        }
    })
}
