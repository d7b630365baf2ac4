//! The ClusterRoleBinding that all databases' operators share, with one subject for each.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, Subject};
use kube::ResourceExt;
use kube_manager::{Change, Cluster, Desired, Error, Index, Watch};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

const ACCOUNT: &str = "ServiceAccount";
/// A write costs as much as the binding is long, so the rest after it is that long too. In a
/// burst of orders, more of them then share a write, and the cost of each stays level.
const REST_PER_SUBJECT: Duration = Duration::from_millis(1);
const LONGEST_REST: Duration = Duration::from_secs(1);

pub(super) struct Binding {
    /// Without subjects.
    template: ClusterRoleBinding,
    account: String,
    pub(super) watch: Watch<ClusterRoleBinding>,
    /// By the namespaces that are bound exactly once. A pass need not read the whole list.
    bound: Index<ClusterRoleBinding>,
    /// Namespaces that wait for their turn. Whoever writes next adds them all.
    joining: Mutex<BTreeSet<String>>,
    /// It holds the earliest time for the next namespaces to join.
    turn: tokio::sync::Mutex<Instant>,
}

impl Binding {
    pub(super) fn new(service: &Cluster, mut template: ClusterRoleBinding) -> Self {
        let subjects = template.subjects.take().unwrap_or_default();
        let subject = subjects.into_iter().find(|subject| subject.kind == ACCOUNT);
        let account = subject.map_or_else(|| "postgres-operator".into(), |subject| subject.name);
        let watch =
            service.watch::<ClusterRoleBinding>().field("metadata.name", &template.name_any());
        let name = account.clone();
        let bound = watch.index(move |binding| {
            let once = census(binding).into_iter().filter(|((_, it), n)| *it == name && *n == 1);
            once.map(|((namespace, _), _)| namespace.to_owned()).collect::<Vec<_>>()
        });
        Self {
            template,
            account,
            watch,
            bound,
            joining: Mutex::default(),
            turn: Instant::now().into(),
        }
    }

    pub(super) fn is(&self, item: &Desired) -> bool {
        item.kind.name() == "ClusterRoleBinding" && item.key.name() == self.template.name_any()
    }

    /// Gives a namespace's operator its subject.
    pub(super) async fn join(&self, namespace: &str) -> Result<(), Error> {
        if self.has(namespace).await? {
            return Ok(());
        }
        self.joining.lock().insert(namespace.into());
        let mut turn = self.turn.lock().await;
        self.joining.lock().remove(namespace);
        if !self.has(namespace).await? {
            sleep_until(*turn).await;
            let mut batch = std::mem::take(&mut *self.joining.lock());
            batch.insert(namespace.into());
            let add = |binding: &mut ClusterRoleBinding| self.add(binding, &batch);
            let written = self.watch.cluster().ensure(&self.template, add).await?.into_inner();
            let subjects = written.subjects.map_or(0, |all| all.len()).try_into();
            let rest = subjects.map_or(LONGEST_REST, |count: u32| REST_PER_SUBJECT * count);
            *turn = Instant::now() + rest.min(LONGEST_REST);
        }
        Ok(())
    }

    pub(super) async fn leave(&self, namespace: &str) -> Result<(), Error> {
        let _turn = self.turn.lock().await;
        let Some(binding) = self.watch.get(&self.template.name_any()).await? else { return Ok(()) };
        let remove = |binding: &mut ClusterRoleBinding| {
            let subjects = binding.subjects.iter_mut();
            subjects.for_each(|all| all.retain(|it| self.namespace_of(it) != Some(namespace)));
        };
        self.watch.cluster().edit(&binding, remove).await.map(drop)
    }

    async fn has(&self, namespace: &str) -> Result<bool, Error> {
        Ok(!self.bound.list(namespace).await?.is_empty())
    }

    fn add(&self, binding: &mut ClusterRoleBinding, namespaces: &BTreeSet<String>) {
        let (subjects, mut present) = (binding.subjects.get_or_insert_default(), HashSet::new());
        subjects.retain(|subject| {
            let ours = self.namespace_of(subject).and_then(|it| namespaces.get(it));
            ours.is_none_or(|namespace| present.insert(namespace))
        });
        subjects.extend(namespaces.iter().filter(|it| !present.contains(it)).map(|namespace| {
            let (kind, name) = (ACCOUNT.into(), self.account.clone());
            Subject { kind, name, namespace: Some(namespace.clone()), api_group: None }
        }));
    }

    fn namespace_of<'a>(&self, subject: &'a Subject) -> Option<&'a str> {
        subject
            .namespace
            .as_deref()
            .filter(|_| subject.kind == ACCOUNT && subject.name == self.account)
    }
}

/// The namespaces in which a change took an account's subject away, or doubled it.
pub(super) fn drifted_namespaces(change: &Change<'_, ClusterRoleBinding>) -> Vec<String> {
    let (before, after) = (change.before().unwrap_or_default(), change.after().unwrap_or_default());
    let (before, after) = (census(&before), census(&after));
    let drifted = before.keys().chain(after.keys()).filter(|it| after.get(it) != Some(&1));
    drifted.map(|(namespace, _)| (*namespace).to_owned()).collect()
}

/// How often each account is a subject, by its namespace and name.
fn census(binding: &ClusterRoleBinding) -> BTreeMap<(&str, &str), usize> {
    let mut counts = BTreeMap::new();
    for subject in binding.subjects.iter().flatten().filter(|it| it.kind == ACCOUNT) {
        let namespace = subject.namespace.as_deref().unwrap_or_default();
        *counts.entry((namespace, subject.name.as_str())).or_default() += 1;
    }
    counts
}
