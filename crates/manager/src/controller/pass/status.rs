//! Gathers a reconcile's changes to its own object, and writes them once, with its outcome.

use std::{
    any::TypeId,
    fmt,
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::object::HasStatus;
use kube_manager_cluster::{Cluster, Error, Event, IgnoreNotFound, Object, internal};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Owner, Pass, Steps, replay::replay};
use crate::controller::{Action, Context, Controller, Outcome, Report, outcome::combine, terminal};

/// Puts a report into an object, and may give an Event for when that is written.
pub(super) type Reporter<K> = Box<dyn Fn(&mut K, &Report) -> Option<Event> + Send + Sync>;
pub(super) type Observer<K> = Box<dyn Fn(&K, &Report, &Cluster) + Send + Sync>;

impl<K: Object, S> Controller<K, S> {
    /// Shows each reconcile's [`Outcome`] in these conditions, as [kstatus's](Report::set_in), and
    /// sets `status.observedGeneration` if the type has it. A change of `Ready` also gets an Event.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::policy::v1::PodDisruptionBudget as Widget;
    /// # use kube_manager::{Cluster, Controller};
    /// # fn example(home: &Cluster) {
    /// let widgets = Controller::<Widget>::new(home)
    ///     .reports(|it| it.status.get_or_insert_default().conditions.get_or_insert_default());
    /// # }
    /// ```
    pub fn reports(
        mut self,
        conditions: impl Fn(&mut K) -> &mut Vec<Condition> + Send + Sync + 'static,
    ) -> Self {
        self.steps.reporter = Some(Box::new(move |object, report| {
            let before = conditions(object).clone();
            let is_transition = report.set_in(conditions(object));
            if *conditions(object) != before {
                observe_generation(object, report.generation);
            }
            let (reason, message) = (report.reason_or_default(), &report.message);
            is_transition.then(|| match report.outcome {
                Outcome::Ready => Event::normal(reason, "it is ready"),
                Outcome::Waiting => Event::normal(reason, message),
                Outcome::Stalled | Outcome::Failed => Event::warning(reason, message),
            })
        }));
        self
    }

    /// Like [`reports`](Self::reports), for a status of another dialect, and without Events.
    /// `mapping` gets the latest object, with the reconcile's changes.
    pub fn reports_with(
        mut self,
        mapping: impl Fn(&mut K, &Report) + Send + Sync + 'static,
    ) -> Self {
        self.steps.reporter = Some(Box::new(move |object, report| {
            mapping(object, report);
            None
        }));
        self
    }

    /// Calls `observer` after each reconcile and its status write, as for a metric or an Event.
    pub fn on_outcome(
        mut self,
        observer: impl Fn(&K, &Report, &Cluster) + Send + Sync + 'static,
    ) -> Self {
        self.steps.observers.push(Box::new(observer));
        self
    }

    /// Records a Warning Event for each reconcile that fails or stalls, with its reason or else this one.
    pub fn warns(self, reason: &'static str) -> Self {
        self.on_outcome(move |object, report, cluster| {
            if report.outcome >= Outcome::Stalled {
                let reason = report.reason.as_deref().unwrap_or(reason);
                cluster.record(object, Event::warning(reason, &report.message));
            }
        })
    }
}

/// The type alone knows whether it has the field.
fn observe_generation<K: Object>(object: &mut K, generation: Option<i64>) {
    let Ok(mut json) = serde_json::to_value(&*object) else { return };
    if let Some(Value::Object(status)) = json.get_mut("status") {
        status.insert("observedGeneration".into(), json!(generation));
        if let Ok(observed) = internal::from_value(&json) {
            *object = observed;
        }
    }
}

impl<K: Object, S> Steps<K, S> {
    /// Writes the status. A failure of that counts only if the reconcile had none.
    pub(in crate::controller) async fn report(
        &self,
        pass: &Pass,
        result: Result<Action>,
    ) -> Result<Action> {
        let owner = pass.owner()?;
        let mut report = Report::of(&result);
        if report.outcome == Outcome::Ready {
            // The children's changes are triggers, so their health leaves the result as it is.
            let unhealthy = std::mem::take(&mut pass.notes.lock().unhealthy);
            report = Report::of(&combine(unhealthy, Ok(report.action)));
        }
        report.generation = owner.stored.meta("generation");

        let mut event = None;
        let written = match &self.reporter {
            Some(reporter) => {
                pass.write(owner, Some(|it: &mut K| event = reporter(it, &report))).await
            }
            None => pass.write(owner, None::<fn(&mut K)>).await,
        };
        let (latest, result) = match written.ignore_not_found() {
            Ok(latest) if self.reporter.is_some() && pass.notes.lock().has_changed_spec => {
                (latest.flatten(), result.map(|_| Action::requeue(Duration::ZERO)))
            }
            Ok(latest) => (latest.flatten(), result),
            Err(error) if report.outcome == Outcome::Failed => {
                tracing::warn!("{error:#}");
                (None, result)
            }
            Err(error) => (None, combine(result.err().into_iter().collect(), Err(error.into()))),
        };
        if let Some((latest, event)) = latest.as_ref().zip(event) {
            owner.cluster.record(latest, event);
        }
        if !self.observers.is_empty() {
            let latest = latest.map_or_else(|| owner.stored.decode(), Ok)?;
            self.observers.iter().for_each(|observer| observer(&latest, &report, &owner.cluster));
        }
        result
    }
}

/// An object before and after a change, as JSON. A `Value` of a long list is twenty times as large.
pub(super) type Edit = [Arc<str>; 2];

fn text(json: &Value) -> Arc<str> {
    json.to_string().into()
}

fn states([before, after]: &Edit) -> Result<[Value; 2]> {
    Ok([before.parse()?, after.parse()?])
}

fn replay_all(live: &mut Value, edits: &[Edit]) -> Result<()> {
    edits
        .iter()
        .try_for_each(|edit| states(edit).map(|[before, after]| replay(live, &before, &after)))
}

impl Pass {
    /// Makes the changes so far, and then `more`, to the latest object. `None` if there is neither.
    pub(super) async fn write<K: Object>(
        &self,
        owner: &Owner,
        mut more: Option<impl FnMut(&mut K)>,
    ) -> Result<Option<K>, Error> {
        let changes = self.notes.lock().changes.clone();
        if changes.is_empty() && more.is_none() {
            return Ok(None);
        }
        let stored: K = owner.stored.decode()?;
        let edited = owner.cluster.edit(&stored, |latest| {
            if !changes.is_empty() {
                let mut json = serde_json::to_value(&*latest)?;
                replay_all(&mut json, &changes)?;
                *latest = internal::from_value(&json).map_err(anyhow::Error::msg)?;
            }
            more.iter_mut().for_each(|more| more(latest));
            anyhow::Ok(())
        });
        let edited = edited.await?;
        self.notes.lock().changes.drain(..changes.len());
        Ok(Some(edited.into_inner()))
    }

    fn change<K: 'static>(&self, edit: impl FnOnce(&[Edit]) -> Result<Edit>) {
        let is_owner = self.owner.as_ref().is_some_and(|it| it.view == TypeId::of::<K>());
        // The author's closure may come back for the notes.
        let earlier = self.notes.lock().changes.clone();
        let edit = match is_owner {
            true => edit(&earlier),
            false => Err(terminal(anyhow!(
                "{} is not the controller's type",
                std::any::type_name::<K>()
            ))),
        };
        match edit
            .and_then(|edit| Ok(((edit[0] != edit[1]).then(|| states(&edit)).transpose()?, edit)))
        {
            Ok((Some([before, after]), edit)) if before != after => {
                let mut notes = self.notes.lock();
                notes.has_changed_spec |= before["spec"] != after["spec"];
                notes.changes.push(edit);
            }
            Ok(_) => {}
            Err(error) => self.notes.lock().errors.push(error),
        }
    }
}

impl<S> Context<S> {
    /// Changes the status of the object that is reconciled. All changes are written together when
    /// the reconcile ends, however it ends.
    ///
    /// ```no_run
    /// # use serde::{Deserialize, Serialize};
    /// # #[derive(kube::CustomResource, Clone, Debug, Deserialize, Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "Widget", status = "Status", schema = "disabled")]
    /// # struct WidgetSpec {}
    /// # #[derive(Clone, Debug, Default, Deserialize, Serialize)]
    /// # struct Status { replicas: i32 }
    /// # fn example(widget: Widget, cx: kube_manager::Context) {
    /// cx.status(&widget, |status| status.replicas = 3);
    /// # }
    /// ```
    pub fn status<K>(&self, object: &K, change: impl FnOnce(&mut K::Status))
    where
        K: Object + HasStatus<Status: Default + Serialize + DeserializeOwned>,
    {
        self.pass.change::<K>(|earlier| {
            let mut before = json!({"status": object.status()});
            replay_all(&mut before, earlier)?;
            let mut status = internal::from_value::<Option<_>>(&before["status"])
                .map_err(anyhow::Error::msg)?
                .unwrap_or_default();
            change(&mut status);
            let after = serde_json::to_value(status)?;
            Ok([text(&before), format!(r#"{{"status":{after}}}"#).into()])
        });
    }

    /// A copy of the object that is reconciled, to change and read as the reconcile goes.
    #[doc(alias = "patch.Helper", alias = "SerialPatcher")]
    pub fn draft<K: Object>(&self, object: K) -> Draft<K> {
        let saved = text(&serde_json::to_value(&object).unwrap_or_default());
        Draft { object, saved, pass: self.pass.clone() }
    }
}

/// The object that is reconciled, from [`Context::draft`]. Its changes are written when the
/// reconcile ends, however it ends. What others wrote meanwhile stays, their conditions too.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Node;
/// # use kube_manager::{Action, Context};
/// async fn reconcile(node: Node, cx: Context) -> anyhow::Result<Action> {
///     let mut node = cx.draft(node);
///     node.spec.get_or_insert_default().provider_id = Some("metal://7".into());
///     Ok(Action::await_change())
/// }
/// ```
pub struct Draft<K: Object> {
    object: K,
    saved: Arc<str>,
    pass: Arc<Pass>,
}

impl<K: Object> Draft<K> {
    /// Writes the changes so far, as before an effect that a crash must not forget.
    /// It fails with [`NotFound`](crate::ErrorKind::NotFound) if the object is gone.
    pub async fn save(&mut self) -> Result<(), Error> {
        self.hand_over();
        match &self.pass.owner {
            Some(owner) => self.pass.write(owner, None::<fn(&mut K)>).await.map(drop),
            None => Ok(()),
        }
    }

    fn hand_over(&mut self) {
        self.pass.change::<K>(|_| {
            let now = text(&serde_json::to_value(&self.object)?);
            Ok([std::mem::replace(&mut self.saved, now.clone()), now])
        });
    }
}

impl<K: Object> Drop for Draft<K> {
    fn drop(&mut self) {
        self.hand_over();
    }
}

impl<K: Object> Deref for Draft<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.object
    }
}

impl<K: Object> DerefMut for Draft<K> {
    fn deref_mut(&mut self) -> &mut K {
        &mut self.object
    }
}

impl<K: Object> fmt::Debug for Draft<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Draft").field(&self.object.meta().name).finish()
    }
}
