//! Decides before each reconcile whether it may run, and deals with the objects for which not.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::atomic::{AtomicU64, Ordering},
};

use anyhow::{Result, anyhow};
use kube::{ResourceExt, core::DynamicObject};
use kube_manager_cluster::{
    Cluster, Error, ErrorKind, Event, Key, Kind, Object,
    internal::{self, Undecoded},
};
use serde_json::{Value, json};

use super::{Rules, Stall, Strict, Strictness, fields::Finding};
use crate::{Action, controller::pass::is_children_finalizer};

/// Objects that share a slot are only examined more often.
const SLOTS: usize = 2048;
/// The reason of the Event about a deletion without a clean-up.
const ORPHANED: &str = "CleanUpSkipped";

pub(in crate::controller) struct Gate {
    rules: Option<Rules>,
    /// By uid: the fingerprint of the spec that was last understood, or a hash of the last
    /// complaint. So a spec is examined once, and a retry records no second Event.
    verdicts: Box<[AtomicU64]>,
}

pub(in crate::controller) enum Admitted {
    Yes,
    /// The gate has done all there is to do.
    Handled(Action),
    /// Only a change to the object can help.
    No(anyhow::Error),
}

impl Gate {
    pub(in crate::controller) fn new<K: Object>(
        strictness: Strictness,
        kind: &Kind,
        finalizer: Option<String>,
    ) -> Self {
        // Every release of Kubernetes adds fields to these.
        let is_built_in = !kind.group().contains('.') || kind.group().ends_with(".k8s.io");
        let rules = match strictness {
            Strictness::Strict(rules) => Some(*rules),
            Strictness::Unsaid if !is_built_in && !K::metadata_api() => {
                let mut rules = Strict::<K>::new().rules;
                (rules.declared, rules.knowledge.spares_views) = (false, true);
                Some(rules)
            }
            _ => None,
        };
        let rules = rules.map(|mut rules| {
            rules.finalizers.extend(finalizer);
            rules
        });
        Self { rules, verdicts: (0..SLOTS).map(|_| AtomicU64::new(0)).collect() }
    }

    /// Whether an object that decodes needs no [`examine`](Self::examine).
    pub(in crate::controller) fn knows(&self, stored: &Undecoded) -> bool {
        self.rules.is_none() || self.slot(stored).load(Ordering::Relaxed) == stored.fingerprint()
    }

    /// `failure` is why the reconciler's type does not decode the object.
    pub(in crate::controller) async fn examine(
        &self,
        cluster: &Cluster,
        stored: &Undecoded,
        failure: Option<Error>,
    ) -> Result<Admitted> {
        let cluster = &cluster.of_kind(stored.kind().clone());
        let whole = self.rules.as_ref().and_then(|rules| Some((rules, stored.decode().ok()?)));
        let Some((rules, whole)): Option<(_, Value)> = whole else {
            return Ok(failure.map_or(Admitted::Yes, |it| self.undecodable(cluster, stored, it)));
        };
        let findings = rules.knowledge.findings(&whole);
        let stall = Stall::of(&findings, stored.meta("generation"));
        let is_shown = rules.shown(&whole["status"], None) != whole["status"];
        if stall.is_none() && failure.is_none() && !is_shown {
            self.slot(stored).store(stored.fingerprint(), Ordering::Relaxed);
            return Ok(Admitted::Yes);
        }
        let object = DynamicObject { types: None, metadata: stored.metadata(), data: json!({}) };
        let is_deleted = object.metadata.deletion_timestamp.is_some();
        if is_deleted && failure.is_none() && findings.iter().all(|it| rules.cleans_up_despite(it))
        {
            return Ok(Admitted::Yes);
        }
        if let Some(is_ours) = &rules.only
            && !is_ours(serde_json::from_value(whole.clone())?).await?
        {
            let is_understood = stall.is_none() && failure.is_none();
            let left_alone = Admitted::Handled(Action::await_change());
            return Ok(if is_understood { Admitted::Yes } else { left_alone });
        }

        if stall.is_none() && is_shown && rules.show(cluster, &object, None).await? {
            return Ok(Admitted::Handled(Action::retry()));
        }
        if is_deleted {
            rules.release(cluster, stored.kind(), &object, stall.as_ref()).await?;
            return Ok(Admitted::Handled(Action::await_change()));
        }
        match (stall, failure) {
            (Some(stall), _) => self.stall(rules, cluster, stored, (&object, &whole), &stall).await,
            (None, Some(failure)) => Ok(self.undecodable(cluster, stored, failure)),
            (None, None) => Ok(Admitted::Yes),
        }
    }

    async fn stall(
        &self,
        rules: &Rules,
        cluster: &Cluster,
        stored: &Undecoded,
        (object, whole): (&DynamicObject, &Value),
        stall: &Stall,
    ) -> Result<Admitted> {
        let (kind, key) = (stored.kind(), Key::of(object));
        let shown = async {
            let status = &whole["status"];
            let may_write = rules.shown(status, Some(stall)) != *status
                && (rules.declared
                    || status["conditions"].is_null()
                    || (internal::our_managed_fields(cluster, kind, key.clone()).await?.iter())
                        .any(|fields| fields.get("f:status").is_some()));
            if may_write { rules.show(cluster, object, Some(stall)).await } else { Ok(false) }
        };
        let shown = shown.await;
        if self.is_news(stored, stall) {
            cluster.record(object, Event::warning(stall.reason(), stall.message()));
            if let Some(observer) = &rules.observer {
                let mut whole = whole.clone();
                whole["status"] = rules.shown(&whole["status"], Some(stall));
                observer(&serde_json::from_value(whole)?, stall);
            }
        }
        let error = anyhow!("{kind} {key} is stalled: {}", stall.message());
        match shown {
            Ok(_) => Ok(Admitted::No(error)),
            Err(cause) => Err(anyhow!("{error}; its status does not say so: {cause}")),
        }
    }

    fn undecodable(&self, cluster: &Cluster, stored: &Undecoded, failure: Error) -> Admitted {
        let kind = stored.kind();
        // A type's own `Deserialize` may quote what it read.
        let message = match kind.group().is_empty() && kind.name() == "Secret" {
            true => "it does not fit the controller's type".to_owned(),
            false => failure.to_string(),
        };
        let object = DynamicObject { types: None, metadata: stored.metadata(), data: json!({}) };
        if self.is_news(stored, &message) {
            cluster.record(&object, Event::warning(Stall::UNDECODABLE, message));
        }
        Admitted::No(failure.into())
    }

    fn is_news(&self, stored: &Undecoded, complaint: impl Hash) -> bool {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let verdict = hasher.hash_one((stored.fingerprint(), complaint));
        self.slot(stored).swap(verdict, Ordering::Relaxed) != verdict
    }

    fn slot(&self, stored: &Undecoded) -> &AtomicU64 {
        &self.verdicts[stored.identity() as usize % SLOTS]
    }
}

impl Rules {
    fn cleans_up_despite(&self, finding: &Finding) -> bool {
        let mut below =
            self.harmless_to_clean_up.iter().filter_map(|it| finding.path.strip_prefix(it));
        below.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    /// The status with a stall, or without any. Null stands for no status.
    fn shown(&self, status: &Value, stall: Option<&Stall>) -> Value {
        let before = match status {
            Value::Null if stall.is_some() => &json!({}),
            Value::Object(_) => status,
            _ => return status.clone(),
        };
        let mut after = before.clone();
        (self.dialect)(&mut after, stall);
        // Indexing a map leaves a null behind.
        if let Some(fields) = after.as_object_mut() {
            fields.retain(|name, value| !value.is_null() || before.get(name) == Some(value));
        }
        match after {
            after if after == *before => status.clone(),
            // The type's status may have fields that must be there.
            after if after == json!({}) => Value::Null,
            after => after,
        }
    }

    /// Writes the status, and says whether that changed the object.
    async fn show(
        &self,
        cluster: &Cluster,
        object: &DynamicObject,
        stall: Option<&Stall>,
    ) -> Result<bool, Error> {
        let edited = cluster.edit(object, |live| {
            // A newer spec is another run's to judge.
            if live.metadata.generation == object.metadata.generation {
                match self.shown(&live.data["status"], stall) {
                    Value::Null => _ = live.data.as_object_mut().map(|it| it.remove("status")),
                    status => live.data["status"] = status,
                }
            }
        });
        match edited.await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            edited => Ok(edited?.changed()),
        }
    }

    /// Lets a deleted object go, and leaves what it stood for.
    async fn release(
        &self,
        cluster: &Cluster,
        kind: &Kind,
        object: &DynamicObject,
        stall: Option<&Stall>,
    ) -> Result<()> {
        let (mut ours, unnamed): (Vec<_>, Vec<_>) =
            object.finalizers().iter().partition(|name| self.finalizers.contains(name));
        let may_be_ours =
            |name: &&String| self.finalizers.is_empty() || is_children_finalizer(name);
        if unnamed.iter().any(may_be_ours) {
            let managed = match internal::our_managed_fields(cluster, kind, Key::of(object)).await {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                managed => managed?,
            };
            ours.extend(unnamed.into_iter().filter(may_be_ours).filter(|name| {
                let field = format!("v:{}", json!(name));
                managed.iter().any(|it| it["f:metadata"]["f:finalizers"].get(&field).is_some())
            }));
        }
        let mut released = false;
        for finalizer in &ours {
            released |= cluster.remove_finalizer(object, finalizer).await?;
        }
        if released {
            let cause = stall.map_or("it does not decode", Stall::cause);
            let message = format!("deleted without a clean-up, so what it made is left: {cause}");
            tracing::warn!("{kind} {} is {message}", Key::of(object));
            cluster.record(object, Event::warning(ORPHANED, message));
        }
        Ok(())
    }
}
