use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Effect, Objection, Part, Target, Write, Written, add_preconditions, fields, merge, nulls,
    patch::Patch,
};
use crate::{
    Cluster, Error, ErrorKind, Object, Result,
    cache::{Stored, unreadable},
    field_managers::{FieldManagers, Role},
    owner::{check_controller, controller_of},
    settled::{Memo, Recall},
};

/// A resource version that no object has. The server ignores it when the apply creates.
pub(crate) const ONLY_IF_ABSENT: &str = "1";

impl Cluster {
    /// Makes an object that is wholly ours look like `object`, by forced server-side apply.
    ///
    /// Fields that we applied before and no longer send are removed, as are those
    /// of a manager that we [succeed](crate::ClusterConfig::succeeds). So two
    /// places that apply parts of one object erase each other: use
    /// [`edit`](Self::edit) for that.
    ///
    /// Nothing is written when values and ownership match. Where the cache cannot
    /// tell, a dry run decides, and its response is remembered.
    ///
    /// If `object` has a controlling owner and another controls the stored one, this
    /// fails with [`Conflict`](ErrorKind::Conflict).
    ///
    /// A field that is `None` is not sent, and one that is a JSON null is.
    /// A `status` that has a subresource is ignored; see [`apply_status`](Self::apply_status).
    pub async fn apply<K: Object>(&self, object: &K) -> Result<Written<K>> {
        Target::of(self, "apply", object)?.apply_object(object).await
    }

    /// Like [`apply`](Self::apply), for the status subresource alone.
    ///
    /// `object` must have its uid, or the status could land on a successor of the same name.
    pub async fn apply_status<K: Object>(&self, object: &K) -> Result<Written<K>> {
        let target = Target::of(self, "apply the status of", object)?;
        if target.uid.is_none() {
            return Err(target.failed(Error::config("it has no uid")));
        }
        let status = target.stated(object)?.get_mut("status").map(Value::take);
        let mut wanted = status.map_or(json!({}), |status| json!({"status": status}));
        let (object, effect) = target.apply(Part::Status, &mut wanted).await?;
        target.written(&object, effect)
    }
}

/// Like [`Cluster::apply`], but a conflict if there is an `objection` to the stored object.
pub async fn apply_unless<K: Object>(
    cluster: &Cluster,
    object: &K,
    objection: &Objection<'_>,
) -> Result<Written<K>> {
    Target { objection: Some(objection), ..Target::of(cluster, "apply", object)? }
        .apply_object(object)
        .await
}

/// The part of an object that an apply can affect, and who owns what in it.
struct State {
    values: Value,
    ours: Option<Value>,
    earlier: Option<Value>,
    /// Some of `earlier` is under the program's file name, and moves even if nothing else changes.
    is_renamed: bool,
    others: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    manager: String,
    operation: String,
    subresource: String,
    fields_v1: Value,
}

impl Entry {
    fn role(&self, part: Part, managers: &FieldManagers) -> Option<Role> {
        let subresource = if part == Part::Status { "status" } else { "" };
        managers.role(&self.manager, &self.operation).filter(|_| self.subresource == subresource)
    }
}

impl Target<'_> {
    async fn apply_object<K: Object>(&self, object: &K) -> Result<Written<K>> {
        let mut wanted = self.render(object)?;
        nulls::remove_unset(&mut wanted, object, &self.kind);
        let (object, effect) = self.apply(Part::Main, &mut wanted).await?;
        match self.shed_labels(&object).await.map_err(|error| self.failed(error))? {
            Some(relabelled) => self.written(&relabelled, Effect::Updated),
            None => self.written(&object, effect),
        }
    }

    fn check_objection(&self, stored: &Stored) -> Result<()> {
        let metadata = || stored.body.field(&["metadata"]).unwrap_or_default();
        let objection = self.objection.and_then(|objection| objection(&metadata()));
        objection.map_or(Ok(()), |cause| Err(Error::new(ErrorKind::Conflict, cause)))
    }

    async fn apply(&self, part: Part, wanted: &mut Value) -> Result<(Arc<Stored>, Effect)> {
        merge::remove_server_fields(wanted);
        if part == Part::Main
            && wanted.get("status").is_some()
            && self.cluster.has_status_subresource(&self.kind).await.map_err(|e| self.failed(e))?
        {
            wanted.as_object_mut().map(|wanted| wanted.remove("status"));
        }
        *wanted = ownable(wanted.take());

        // A metadata-only watch has neither the values nor the field sets to compare.
        let mut attempt = u32::from(self.metadata_only);
        loop {
            // A narrowed watch cannot rule out a namesake, but the apply's precondition can.
            let is_new = attempt == 0
                && self.objection.is_some()
                && self.uid.is_none()
                && self.cluster.lacks(&self.kind, &self.key, &wanted["metadata"]["labels"]);
            let outcome = match if is_new { None } else { self.current(attempt).await? } {
                None if self.uid.is_some() => return Err(self.gone()),
                None => match Box::pin(self.send_apply(part, wanted, None)).await {
                    // This NotFound is about the namespace.
                    Err(error) if error.is(ErrorKind::NotFound) => return Err(self.failed(error)),
                    outcome => outcome.map(|created| (created, Effect::Created)),
                },
                Some(hit) => {
                    let state = self.cached_state(part, wanted, &hit.object)?;
                    match check_controller(wanted, &state.values)
                        .and_then(|()| self.check_objection(&hit.object))
                    {
                        Ok(()) => self.apply_over(part, wanted, hit.object, state).await,
                        // The cache may not show yet that the other owner has let go.
                        Err(conflict) if !hit.is_live() => Err(conflict),
                        Err(conflict) => return Err(self.failed(conflict)),
                    }
                }
            };
            match outcome {
                Err(error) if Self::should_retry(&error, attempt) => attempt += 1,
                outcome => return outcome.map_err(|error| self.failed(error)),
            }
        }
    }

    /// Removes the label of a shard that the owner has left. An apply removes only what its own
    /// field manager set, and each shard may have another.
    async fn shed_labels(&self, object: &Stored) -> Result<Option<Arc<Stored>>> {
        let Some(inheritance) = self.cluster.scope().inheritance else { return Ok(None) };
        let stored = json!({"metadata": object.body.field::<Value>(&["metadata"])});
        let mut wanted = stored.clone();
        inheritance.label(&mut wanted);
        let Some(patch) = Patch::between(&stored, wanted) else { return Ok(None) };
        let body = patch.into_body(object);
        Box::pin(self.send(Write::patch(Part::Main, &body), object.version)).await.map(Some)
    }

    async fn apply_over(
        &self,
        part: Part,
        wanted: &Value,
        seen: Arc<Stored>,
        state: State,
    ) -> Result<(Arc<Stored>, Effect)> {
        if state.earlier.is_none()
            && state
                .ours
                .as_ref()
                .is_some_and(|ours| fields::is_applied(wanted, &state.values, ours))
        {
            return Ok((seen, Effect::Unchanged));
        }
        let (memo, settled) = (state.memo(&seen, part, wanted), &self.cluster.shared.settled);
        let recall = settled.lock().recall(&memo);
        if recall == Recall::NoOp {
            return Ok((seen, Effect::Unchanged));
        }
        if recall != Recall::WantedOtherwise
            && !state.is_renamed
            && !Box::pin(self.would_change(part, wanted, &seen, &state)).await?
        {
            settled.lock().remember(memo);
            return Ok((seen, Effect::Unchanged));
        }

        let base = match state.earlier {
            Some(_) => Box::pin(self.take_over(part, &seen)).await?,
            None => seen.clone(),
        };
        let response =
            Box::pin(self.send_apply(part, wanted, Some(&base))).await.map_err(|error| {
                if error.is(ErrorKind::Invalid) && state.ours.is_none() && state.earlier.is_none() {
                    return error.advise(
                        "if another manager wrote it, name that in ClusterConfig::succeeds",
                    );
                }
                error
            })?;
        let effect =
            if response.same_revision(&seen) { Effect::Unchanged } else { Effect::Updated };
        Ok((response, effect))
    }

    async fn send_apply(
        &self,
        part: Part,
        wanted: &Value,
        seen: Option<&Stored>,
    ) -> Result<Arc<Stored>> {
        let mut body = self.with_identity(wanted, seen);
        // Another owner may be adopting or creating the object at this moment.
        let adopts = controller_of(wanted).is_some_and(|ours| {
            let owners = seen.and_then(|it| it.meta::<Vec<OwnerReference>>("ownerReferences"));
            !owners.is_some_and(|owners| owners.contains(&ours))
        });
        match seen {
            // A custom resource's status endpoint ignores the uid, so only the version guards it.
            Some(seen) if adopts || part == Part::Status => add_preconditions(&mut body, seen),
            None if adopts || self.objection.is_some() => {
                body["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into()
            }
            _ => {}
        }
        let response =
            self.send(Write::apply(part, &body), seen.map_or(0, |it| it.version)).await?;
        let state = self.cached_state(part, wanted, &response)?;
        self.cluster.shared.settled.lock().remember(state.memo(&response, part, wanted));
        Ok(response)
    }

    /// Asks the server, by dry runs.
    async fn would_change(
        &self,
        part: Part,
        wanted: &Value,
        seen: &Stored,
        now: &State,
    ) -> Result<bool> {
        let mut body = self.with_identity(wanted, Some(seen));
        add_preconditions(&mut body, seen);
        let Some(then) = self.outcome_of(Write::apply(part, &body), wanted).await? else {
            return Ok(true);
        };
        let Some(earlier) = &now.earlier else {
            return Ok(then.values != now.values || then.ours != now.ours);
        };
        if then.values != now.values {
            return Ok(true);
        }

        // Taking over would also remove what only the earlier manager owns. Much of
        // that is usually defaults, which the server would put straight back.
        let mut kept = then.others;
        then.ours.iter().for_each(|ours| fields::unite(&mut kept, ours));
        let whole: Value = seen.decode(&self.kind)?;
        let mut pruned = whole.clone();
        fields::remove(&mut pruned, earlier, &kept);
        let Some(mut patch) = merge::difference(&whole, &pruned) else { return Ok(false) };
        add_preconditions(&mut patch, seen);
        let then = self.outcome_of(Write::patch(part, &patch), wanted).await?;
        Ok(then.is_none_or(|then| then.values != now.values))
    }

    /// The state that a write would lead to, unless the server finds it invalid.
    async fn outcome_of(&self, write: Write<'_>, wanted: &Value) -> Result<Option<State>> {
        let part = write.part;
        let mut response: Value = match self.dry_run(write).await {
            Ok(response) => serde_json::from_slice(&response).map_err(unreadable)?,
            Err(error) if error.is(ErrorKind::Invalid) => return Ok(None),
            Err(error) => return Err(error),
        };
        let entries = take_entries(&mut response);
        let entries = entries.iter().filter_map(|entry| Entry::deserialize(entry).ok()).collect();
        Ok(Some(self.state(part, wanted, response, entries)))
    }

    /// Moves the earlier managers' fields to ours, so that the apply removes those we do not send.
    async fn take_over(&self, part: Part, seen: &Stored) -> Result<Arc<Stored>> {
        let live = self.cluster.fetch_json(&self.kind, &self.key).await?;
        let mut live: Value = serde_json::from_slice(&live).map_err(unreadable)?;
        let managers = &self.cluster.shared.managers;
        let (mut entries, mut united) = (take_entries(&mut live), Value::Null);
        entries.retain(|json| {
            let entry = Entry::deserialize(json).unwrap_or_default();
            let is_ours = entry.role(part, managers).is_some();
            if is_ours {
                fields::unite(&mut united, &entry.fields_v1);
            }
            !is_ours
        });
        entries.push(json!({
            "manager": managers.ours(),
            "operation": "Apply",
            "subresource": if part == Part::Status { "status" } else { "" },
            "apiVersion": self.kind.api_version(),
            "time": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
            "fieldsType": "FieldsV1",
            "fieldsV1": united,
        }));
        // The preconditions fail if `live` is newer than what the decision rests on.
        let mut patch = json!({"metadata": {"managedFields": entries}});
        add_preconditions(&mut patch, seen);
        self.send(Write::patch(Part::Main, &patch), seen.version).await
    }

    fn with_identity(&self, wanted: &Value, seen: Option<&Stored>) -> Value {
        let mut body = wanted.clone();
        body["apiVersion"] = self.kind.api_version().into();
        body["kind"] = self.kind.name().into();
        body["metadata"]["name"] = self.key.name().into();
        if let Some(seen) = seen {
            body["metadata"]["uid"] = seen.uid().into();
        }
        body
    }

    fn cached_state(&self, part: Part, wanted: &Value, object: &Stored) -> Result<State> {
        let entries: Option<Vec<Entry>> = object.managed.as_ref().and_then(|m| m.decode().ok());
        Ok(self.state(part, wanted, object.decode(&self.kind)?, entries.unwrap_or_default()))
    }

    fn state(&self, part: Part, wanted: &Value, mut values: Value, entries: Vec<Entry>) -> State {
        if part == Part::Status {
            values = json!({"status": values.get("status")});
        } else if wanted.get("status").is_none() {
            values.as_object_mut().map(|values| values.remove("status"));
        }
        merge::remove_server_fields(&mut values);
        // The cache holds none, and a dry run's response may.
        if !self.kind.can_hold_null() {
            nulls::remove_all(&mut values);
        }

        let (ours, earlier, is_renamed, others) = Default::default();
        let mut state = State { values, ours, earlier, is_renamed, others };
        for entry in entries {
            let role = entry.role(part, &self.cluster.shared.managers);
            state.is_renamed |= role == Some(Role::Renamed);
            let set = match role {
                Some(Role::Ours) => state.ours.get_or_insert_default(),
                Some(Role::Earlier | Role::Renamed) => state.earlier.get_or_insert_default(),
                None => &mut state.others,
            };
            match (&set, entry.fields_v1) {
                (Value::Null, first @ Value::Object(_)) => *set = first,
                (_, further) => fields::unite(set, &further),
            }
        }
        state
    }
}

impl State {
    fn memo(&self, object: &Stored, part: Part, wanted: &Value) -> Memo {
        Memo::of_apply(object, part, wanted, (&self.values, &self.ours, &self.earlier))
    }
}

fn take_entries(object: &mut Value) -> Vec<Value> {
    match object.pointer_mut("/metadata/managedFields").map(Value::take) {
        Some(Value::Array(entries)) => entries,
        _ => Vec::new(),
    }
}

/// An object without the fields that name it, which no manager owns.
fn ownable(mut object: Value) -> Value {
    let Some(fields) = object.as_object_mut() else { return object };
    fields.retain(|name, value| {
        if let ("metadata", Value::Object(meta)) = (name.as_str(), value) {
            meta.retain(|name, _| name != "name" && name != "namespace");
            return !meta.is_empty();
        }
        name != "apiVersion" && name != "kind"
    });
    object
}
