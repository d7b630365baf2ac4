use std::sync::Arc;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Effect, FieldManagers, Part, Target, Write, Written, add_preconditions, fields, managers::Role,
    merge, settled::Memo,
};
use crate::{
    Cluster, Error, ErrorKind, Object, Result,
    cache::{Stored, unreadable},
};

const DRY_RUN: &str = "&dryRun=All";

impl Cluster {
    /// Makes an object that is wholly ours look like `object`, by forced server-side apply.
    ///
    /// Fields that we applied before and no longer send are removed, as are those
    /// of a manager that we [succeed](crate::ClusterConfig::succeeds). So two
    /// places that apply parts of one object erase each other: use
    /// [`edit`](Self::edit) for that.
    ///
    /// Nothing is written when values and ownership match. Where the cache cannot
    /// tell, a dry run decides, and its answer is remembered.
    ///
    /// A `status` that has a subresource is ignored; see [`apply_status`](Self::apply_status).
    pub async fn apply<K: Object>(&self, object: &K) -> Result<Written<K>> {
        let target = Target::of(self, "apply", object)?;
        let mut wanted = target.render(object)?;
        let (object, effect) = target.apply(Part::Main, &mut wanted).await?;
        target.written(&object, effect)
    }

    /// Like [`apply`](Self::apply), for the status subresource alone.
    ///
    /// `object` must have its uid, or the status could land on a successor of the same name.
    pub async fn apply_status<K: Object>(&self, object: &K) -> Result<Written<K>> {
        let target = Target::of(self, "apply the status of", object)?;
        if target.uid.is_none() {
            return Err(target.failed(Error::config("it has no uid")));
        }
        let mut wanted = json!({"status": target.serialize(object)?.get("status")});
        let (object, effect) = target.apply(Part::Status, &mut wanted).await?;
        target.written(&object, effect)
    }
}

/// The part of an object that an apply can affect, and who owns what in it.
struct State {
    values: Value,
    ours: Option<Value>,
    earlier: Option<Value>,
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
    async fn apply(&self, part: Part, wanted: &mut Value) -> Result<(Arc<Stored>, Effect)> {
        merge::remove_nulls(wanted);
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
            let outcome = match self.current(attempt).await? {
                None if self.uid.is_some() => return Err(self.gone()),
                None => match Box::pin(self.send_apply(part, wanted, None)).await {
                    // This NotFound is about the namespace.
                    Err(error) if error.is(ErrorKind::NotFound) => return Err(self.failed(error)),
                    outcome => outcome.map(|created| (created, Effect::Created)),
                },
                Some(hit) => self.apply_over(part, wanted, hit.object).await,
            };
            match outcome {
                Err(error) if Self::should_retry(&error, attempt) => attempt += 1,
                outcome => return outcome.map_err(|error| self.failed(error)),
            }
        }
    }

    async fn apply_over(
        &self,
        part: Part,
        wanted: &Value,
        seen: Arc<Stored>,
    ) -> Result<(Arc<Stored>, Effect)> {
        let state = self.cached_state(part, wanted, &seen)?;
        if state.earlier.is_none()
            && state
                .ours
                .as_ref()
                .is_some_and(|ours| fields::is_applied(wanted, &state.values, ours))
        {
            return Ok((seen, Effect::Unchanged));
        }
        let (memo, settled) = (state.memo(&seen, part, wanted), &self.cluster.shared.settled);
        if settled.lock().holds(&memo) {
            return Ok((seen, Effect::Unchanged));
        }
        if !settled.lock().wanted_otherwise(&memo)
            && !Box::pin(self.would_change(part, wanted, &seen, &state)).await?
        {
            settled.lock().remember(memo);
            return Ok((seen, Effect::Unchanged));
        }

        let base = match state.earlier {
            Some(_) => Box::pin(self.take_over(part, &seen)).await?,
            None => seen.clone(),
        };
        let answer =
            Box::pin(self.send_apply(part, wanted, Some(&base))).await.map_err(|error| {
                if error.is(ErrorKind::Invalid) && state.ours.is_none() && state.earlier.is_none() {
                    return error.advise(
                        "if another manager wrote it, name that in ClusterConfig::succeeds",
                    );
                }
                error
            })?;
        let effect = if answer.same_revision(&seen) { Effect::Unchanged } else { Effect::Updated };
        Ok((answer, effect))
    }

    async fn send_apply(
        &self,
        part: Part,
        wanted: &Value,
        seen: Option<&Stored>,
    ) -> Result<Arc<Stored>> {
        let mut body = self.with_identity(wanted, seen);
        // A custom resource's status endpoint ignores the uid, so only the version guards it.
        if let (Part::Status, Some(seen)) = (part, seen) {
            add_preconditions(&mut body, seen);
        }
        let answer = self.send(apply_patch(part, &body)).await?;
        let state = self.cached_state(part, wanted, &answer)?;
        self.cluster.shared.settled.lock().remember(state.memo(&answer, part, wanted));
        Ok(answer)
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
        let Some(then) = self.dry_run(apply_patch(part, &body), wanted).await? else {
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
        let then = self.dry_run(Write::merge_patch(part, &patch), wanted).await?;
        Ok(then.is_none_or(|then| then.values != now.values))
    }

    /// The state that a write would lead to, unless the server finds it invalid.
    async fn dry_run(&self, write: Write<'_>, wanted: &Value) -> Result<Option<State>> {
        let part = write.part;
        let mut answer: Value = match self.request(write, DRY_RUN).await {
            Ok(answer) => serde_json::from_slice(&answer).map_err(unreadable)?,
            Err(error) if error.is(ErrorKind::Invalid) => return Ok(None),
            Err(error) => return Err(error),
        };
        let entries = take_entries(&mut answer);
        Ok(Some(self.state(part, wanted, answer, &entries)))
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
        self.send(Write::merge_patch(Part::Main, &patch)).await
    }

    fn with_identity(&self, wanted: &Value, seen: Option<&Stored>) -> Value {
        let mut body = wanted.clone();
        body["apiVersion"] = self.kind.api_version().into();
        body["kind"] = self.kind.name().into();
        body["metadata"]["name"] = self.key.name().into();
        if let Some(seen) = seen {
            body["metadata"]["uid"] = (*seen.uid).into();
        }
        body
    }

    fn cached_state(&self, part: Part, wanted: &Value, object: &Stored) -> Result<State> {
        let entries: Option<Vec<Value>> = object.managed.as_ref().and_then(|m| m.decode().ok());
        Ok(self.state(part, wanted, object.decode(&self.kind)?, &entries.unwrap_or_default()))
    }

    fn state(&self, part: Part, wanted: &Value, mut values: Value, entries: &[Value]) -> State {
        if part == Part::Status {
            values = json!({"status": values.get("status")});
        } else if wanted.get("status").is_none() {
            values.as_object_mut().map(|values| values.remove("status"));
        }
        merge::remove_server_fields(&mut values);

        let mut state = State { values, ours: None, earlier: None, others: Value::Null };
        for entry in entries.iter().filter_map(|entry| Entry::deserialize(entry).ok()) {
            let set = match entry.role(part, &self.cluster.shared.managers) {
                Some(Role::Ours) => state.ours.get_or_insert_default(),
                Some(Role::Earlier) => state.earlier.get_or_insert_default(),
                None => &mut state.others,
            };
            fields::unite(set, &entry.fields_v1);
        }
        state
    }
}

impl State {
    fn memo(&self, object: &Stored, part: Part, wanted: &Value) -> Memo {
        Memo::of_apply(object, part, wanted, (&self.values, &self.ours, &self.earlier))
    }
}

fn apply_patch(part: Part, body: &Value) -> Write<'_> {
    let content_type = "application/apply-patch+yaml";
    Write { method: Method::PATCH, part, content_type, options: "&force=true", body }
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
