use std::sync::Arc;

use serde_json::Value;

use super::{Effect, Part, Target, Write, Written, merge, patch::Patch};
use crate::{
    Cluster, Error, ErrorKind, Object, Result,
    cache::{Intake, Stored, from_value},
    read::Hit,
    settled::{Memo, Recall},
};

/// What an editing closure returns: `()`, or `anyhow::Result<()>` to be able to refuse.
#[diagnostic::on_unimplemented(
    message = "an editing closure returns `()` or `anyhow::Result<()>`, not `{Self}`",
    note = "wrap a result that may fail as `Ok(result?)`; end any other last statement with `;`"
)]
pub trait Verdict {
    #[doc(hidden)]
    fn into_result(self) -> anyhow::Result<()>;
}

impl Verdict for () {
    fn into_result(self) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Verdict for anyhow::Result<()> {
    fn into_result(self) -> Self {
        self
    }
}

impl Cluster {
    /// Changes an object through a closure, and sends only what the closure changed.
    ///
    /// `object` says which one; the closure gets its latest state, and runs again
    /// if someone else wrote in between. Fields that `K` does not know survive,
    /// inside list items too. A change to `status` goes to the status subresource
    /// where the kind has one.
    ///
    /// Fails with [`NotFound`](ErrorKind::NotFound) if the object is gone, also
    /// when another has taken its name.
    ///
    /// The closure should keep the server's defaults. One that removes a default
    /// causes a write that changes nothing, once per object version and process.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::Node;
    /// # async fn example(home: kube_manager_cluster::Cluster, node: Node) -> kube_manager_cluster::Result<()> {
    /// home.edit(&node, |node| node.spec.get_or_insert_default().unschedulable = Some(true)).await?;
    /// # Ok(()) }
    /// ```
    pub async fn edit<K: Object, V: Verdict>(
        &self,
        object: &K,
        change: impl FnMut(&mut K) -> V,
    ) -> Result<Written<K>> {
        Target::of(self, "edit", object)?.edit(None, change).await
    }

    /// [Edits](Self::edit) the object that has the name of `initial`, or, if there
    /// is none, creates `initial` after passing it through the closure.
    pub async fn ensure<K: Object, V: Verdict>(
        &self,
        initial: &K,
        change: impl FnMut(&mut K) -> V,
    ) -> Result<Written<K>> {
        let target = Target { uid: None, version: 0, ..Target::of(self, "ensure", initial)? };
        target.edit(Some(initial), change).await
    }

    /// Adds a finalizer, and returns the object to go on with.
    ///
    /// It fails for a terminating object that lacks the finalizer, so work that
    /// follows it can count on being cleaned up.
    pub async fn add_finalizer<K: Object>(&self, object: &K, finalizer: &str) -> Result<K> {
        let edited = self.edit(object, |object| {
            let finalizers = object.meta_mut().finalizers.get_or_insert_default();
            if !finalizers.iter().any(|other| other == finalizer) {
                finalizers.push(finalizer.to_owned());
            }
        });
        let edited = edited.await?;
        if let Some(writes) = self.scope().writes.filter(|_| edited.changed()) {
            writes.added_finalizer();
        }
        Ok(edited.into_inner())
    }

    /// Removes a finalizer, and says whether the object had it. An object that is gone is no error.
    pub async fn remove_finalizer<K: Object>(&self, object: &K, finalizer: &str) -> Result<bool> {
        let mut had = false;
        let edited = self.edit(object, |object| {
            let finalizers = object.meta_mut().finalizers.get_or_insert_default();
            had = finalizers.extract_if(.., |other| other == finalizer).count() > 0;
        });
        match edited.await {
            Ok(_) => Ok(had),
            Err(error) if error.is(ErrorKind::NotFound) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

/// How far an edit has come. A closure that runs again must not repeat a part that has landed.
#[derive(Default)]
struct Progress {
    sent: Option<Part>,
    /// The uid of the object on which it landed.
    landed_on: Option<String>,
    effect: Option<Effect>,
}

impl Progress {
    fn landed(&mut self, part: Part, object: &Stored) {
        (self.sent, self.landed_on) = (Some(part), Some(object.uid().into()));
    }
}

impl Target<'_> {
    async fn edit<K: Object, V: Verdict>(
        mut self,
        initial: Option<&K>,
        mut change: impl FnMut(&mut K) -> V,
    ) -> Result<Written<K>> {
        let (mut progress, mut attempt) = (Progress::default(), 0);
        let mut current = self.current(attempt).await?;
        loop {
            let outcome = match (&current, initial) {
                (Some(hit), _) => {
                    let (object, patch) = self.plan(hit, &mut change)?;
                    let Some(patch) = patch else {
                        let effect = progress.effect.unwrap_or(Effect::Unchanged);
                        return Ok(Written { object, effect });
                    };
                    Box::pin(self.patch(hit.object.clone(), patch, &mut progress)).await
                }
                (None, Some(initial)) if progress.sent.is_none() => {
                    let mut object: K = from_value(&self.render(initial)?)
                        .map_err(|_| self.failed(Error::config("it does not survive serde")))?;
                    change(&mut object)
                        .into_result()
                        .map_err(|e| self.failed(Error::refused(e)))?;
                    Box::pin(self.create_with_status(&object, &mut progress)).await
                }
                (None, _) => return Err(self.gone()),
            };
            match outcome {
                Ok(response) => {
                    return self.written(&response, progress.effect.unwrap_or(Effect::Unchanged));
                }
                // A create's NotFound is about the namespace.
                Err(error) if current.is_none() && error.is(ErrorKind::NotFound) => {
                    return Err(self.failed(error));
                }
                Err(error) if Self::should_retry(&error, attempt) => attempt += 1,
                Err(error) => return Err(self.failed(error)),
            }
            if let (Some(hit), None) = (&current, initial) {
                self.uid = Some(hit.object.uid().into());
            }
            // A namesake would get the rest of the change without the part that has landed.
            self.uid = progress.landed_on.take().or(self.uid);
            current = self.current(attempt).await?;
        }
    }

    async fn create_with_status<K: Object>(
        &self,
        object: &K,
        progress: &mut Progress,
    ) -> Result<Arc<Stored>> {
        let body = self.render(object)?;
        let status = self.stated(object)?.get_mut("status").map(Value::take);
        let status = status.filter(merge::has_content);
        // Creating ignores a status that has a subresource. Asking first leaves nothing half made.
        let separate = status.is_some() && self.cluster.has_status_subresource(&self.kind).await?;
        let created = self.create(body).await?;
        progress.effect = Some(Effect::Created);
        match status {
            Some(status) if separate => {
                progress.landed(Part::Main, &created);
                let stored: Value = created.decode(&self.kind)?;
                let mut wanted = stored.clone();
                merge::lay_over(&mut wanted["status"], status);
                match Patch::between(&stored, wanted) {
                    Some(patch) => self.patch(created, patch, progress).await,
                    None => Ok(created),
                }
            }
            _ => Ok(created),
        }
    }

    /// Runs the closure. Returns its object, and the patch to it unless nothing changed.
    fn plan<K: Object, V: Verdict>(
        &self,
        hit: &Hit,
        change: &mut impl FnMut(&mut K) -> V,
    ) -> Result<(K, Option<Patch>)> {
        let mut object: K = hit.decode(&self.kind)?;
        let before = self.stated(&object)?;
        change(&mut object).into_result().map_err(|cause| self.failed(Error::refused(cause)))?;
        let mut after = self.stated(&object)?;
        self.inherit(&mut after);
        if after == before {
            return Ok((object, None));
        }
        let stored: Value = hit.object.decode(&self.kind)?;
        let merged = merge::merge(&stored, &before, after);
        drop(before);
        Ok((object, Patch::between(&stored, merged)))
    }

    /// Sends a patch: in two requests if it touches a status subresource and more.
    async fn patch(
        &self,
        mut seen: Arc<Stored>,
        mut main: Patch,
        progress: &mut Progress,
    ) -> Result<Arc<Stored>> {
        let separate =
            main.touches_status() && self.cluster.has_status_subresource(&self.kind).await?;
        let status = if separate { main.split_off_status() } else { None };
        let mut parts = [(Part::Main, Some(main)), (Part::Status, status)];
        if seen.terminating {
            // The main part may remove the last finalizer.
            parts.reverse();
        }
        for (part, patch) in parts {
            let Some(patch) = patch.filter(|it| !it.is_empty() && progress.sent != Some(part))
            else {
                continue;
            };
            let body = patch.into_body(&seen);
            let memo = Memo::of_patch(&seen, part, &body);
            if self.is_settled(memo, Write::patch(part, &body), &seen).await? {
                continue;
            }
            let response = self.send(Write::patch(part, &body), seen.version).await?;
            progress.landed(part, &response);
            if response.same_revision(&seen) && !super::is_finalized(&self.kind, &response) {
                self.cluster.shared.settled.lock().remember(memo);
            } else {
                progress.effect.get_or_insert(Effect::Updated);
            }
            seen = response;
        }
        Ok(seen)
    }

    /// Whether the server has shown this write to change nothing, and still would.
    async fn is_settled(&self, memo: Memo, write: Write<'_>, seen: &Stored) -> Result<bool> {
        let shared = &self.cluster.shared;
        let recall = shared.settled.lock().recall(&memo);
        if recall != Recall::Expired {
            return Ok(recall == Recall::NoOp);
        }
        let then = Intake::one(&self.kind, &shared.managers, &self.dry_run(write).await?)?;
        let is_no_op = then.decode::<Value>(&self.kind)? == seen.decode::<Value>(&self.kind)?;
        if is_no_op {
            shared.settled.lock().remember(memo);
        }
        Ok(is_no_op)
    }
}
