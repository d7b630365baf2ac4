//! What a write would do to an object as the plan has left it.
//!
//! The server knows only the stored object. So a later write is worked out here, and the server
//! is then asked about the whole way from the stored object to that result.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use serde_json::{Value, json};

use super::{
    address::{Address, Id},
    assigned::Assigned,
    dry_run::{Answer, Failure, Server, parse, reply},
    shadow::{Entry, keep_server_fields, stated},
};
use crate::{
    Result,
    transport::{Body, JSON},
    write::{APPLY_PATCH, JSON_PATCH, MERGE_PATCH, ONLY_IF_ABSENT, fields, merge},
};

/// Where an object is tried out while its own namespace is only planned.
const STAND_IN: &str = "default";

/// Other subresources, such as `proxy` and `exec`, would act whatever the query says.
pub(super) fn has_dry_run(address: &Address, request: &Request<Bytes>) -> bool {
    let is_named = !address.id.name.is_empty();
    match (request.method(), &*address.subresource) {
        (&Method::POST, "") => !is_named,
        (&Method::POST, "eviction") | (&Method::DELETE, "") => is_named,
        (&Method::PATCH | &Method::PUT, "" | "status" | "scale") => is_named,
        _ => false,
    }
}

pub(super) async fn write(
    server: &Server<'_>,
    mut address: Address,
    request: Request<Bytes>,
) -> Result<Response<Body>> {
    let content_type = request.headers().get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let (method, content_type) = (request.method().clone(), content_type.unwrap_or(JSON));
    let body = match request.body() {
        body if body.is_empty() => json!({}),
        body if content_type == JSON_PATCH => {
            serde_json::from_slice(body).map_err(crate::cache::unreadable)?
        }
        body => parse(body)?,
    };
    if address.id.name.is_empty() {
        address.id.name = body["metadata"]["name"].as_str().unwrap_or_default().into();
    }
    let is_kept = address.query.remove("dryRun").is_none() && body["dryRun"].is_null();
    let (id, _turn) = (&address.id, server.shadow.turn(&address.id).await);
    let entry = server.shadow.state().entries.get(id).cloned();
    let write = Write { server, address: &address, method, content_type, body, entry, is_kept };
    let answer = write.run().await;

    let mut state = server.shadow.state();
    match &answer {
        _ if !is_kept => {}
        // Callers count on these, and on a budget's refusal of an eviction.
        Err(failure) if !matches!(failure.code(), 404 | 409 | 429) => {
            let cause = failure.error(id.resource.is("", "secrets")).to_string();
            let object = format!("{} in cluster {}", id.path(), server.transport.cluster);
            state.refused.insert(id.clone(), (object, cause));
        }
        _ => drop(state.refused.remove(id)),
    }
    match answer {
        Ok(object) => {
            Ok(reply(StatusCode::OK, Server::shaped(&server.headers, &object).to_string()))
        }
        Err(failure) => failure.into_response(),
    }
}

struct Write<'a> {
    server: &'a Server<'a>,
    address: &'a Address,
    method: Method,
    content_type: &'a str,
    body: Value,
    /// What the plan has done to the object so far.
    entry: Option<Entry>,
    /// Whether the caller did not ask for a dry run itself.
    is_kept: bool,
}

/// An object, and whether the server has checked it.
type Checked = (Value, bool);

impl Write<'_> {
    async fn run(&self) -> Answer {
        let (id, subresource) = (&self.address.id, &*self.address.subresource);
        let is_post = self.method == Method::POST && subresource.is_empty();
        let stored = if is_post { None } else { self.server.get(id).await?.map(Arc::new) };
        let current = self.entry.as_ref().map_or(stored.clone(), |it| it.planned.after.clone());
        let Some(current) = current else {
            if !is_post && (self.content_type != APPLY_PATCH || !subresource.is_empty()) {
                return Err(Failure::not_found(id));
            }
            let created = self.create(&self.body, !is_post).await?;
            return Ok(self.keep(None, created));
        };
        if is_post {
            return Err(Failure::new(StatusCode::CONFLICT, "AlreadyExists", id, "already exists"));
        }
        // A namesake that the plan has deleted is no base for its successor.
        let stored = stored.filter(|it| it["metadata"]["uid"] == current["metadata"]["uid"]);
        match subresource {
            "scale" => self.scale(current, stored.is_some()).await,
            "eviction" => self.delete(current, stored.is_some()).await,
            _ if self.method == Method::DELETE => self.delete(current, stored.is_some()).await,
            _ if self.entry.is_none() => {
                let changed = self.as_it_is(&self.body).await?;
                Ok(self.keep(Some(current), (changed, true)))
            }
            _ => {
                let wanted = self.work_out(&current, stored.is_some()).await?;
                let changed = self.settle(&current, wanted, stored.as_deref()).await?;
                Ok(self.keep(Some(current), changed))
            }
        }
    }

    fn path(&self) -> String {
        let path = format!("{}/{}", self.address.id.path(), self.address.subresource);
        path.trim_end_matches('/').into()
    }

    /// The caller's request as a dry run on the stored object.
    async fn as_it_is(&self, body: &Value) -> Answer {
        let (path, query) = (self.path(), self.address.query_with(&[]));
        self.server.dry_run(self.method.clone(), (&path, &query), self.content_type, body).await
    }

    fn field_manager(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("fieldManager", self.address.parameter("fieldManager")).finish()
    }

    fn applier(&self) -> (String, String) {
        (self.address.parameter("fieldManager").into(), self.address.subresource.clone())
    }

    /// Takes the outcome into the plan, unless it is no change. Returns the response.
    fn keep(&self, old: Option<Arc<Value>>, (new, is_checked): Checked) -> Value {
        let metadata = &new["metadata"];
        let is_held = merge::has_content(&metadata["finalizers"])
            || self.address.id.resource.is("", "namespaces");
        let is_gone = !metadata["deletionTimestamp"].is_null() && !is_held;
        if !self.is_kept || old.as_deref() == Some(&new) {
            return new;
        }
        let id = Id::of(&self.address.id.resource, metadata);
        let object = (&self.server.transport.cluster, id);
        let new = self.server.shadow.step(object, old, new, is_gone, |entry| {
            entry.planned.is_checked &= is_checked;
            entry.has_own_status |= self.address.subresource == "status";
            if self.content_type == APPLY_PATCH {
                entry.applied.insert(self.applier(), stated(&self.body));
            }
        });
        Value::clone(&new)
    }

    fn check_preconditions(&self, current: &Value, given: &Value) -> Answer<()> {
        let differs = |name: &&str| {
            given[name].as_str().is_some_and(|it| !it.is_empty() && current["metadata"][name] != it)
        };
        match ["uid", "resourceVersion"].iter().any(differs) {
            false => Ok(()),
            true => {
                let id = &self.address.id;
                Err(Failure::new(StatusCode::CONFLICT, "Conflict", id, "has been modified"))
            }
        }
    }

    async fn delete(&self, current: Arc<Value>, is_stored: bool) -> Answer {
        let mut body = self.body.clone();
        let options = body.get_mut("deleteOptions").map_or(self.body.clone(), Value::take);
        self.check_preconditions(&current, &options["preconditions"])?;
        if is_stored {
            self.as_it_is(&body).await?;
        }
        let mut deleted = Value::clone(&current);
        let metadata = &mut deleted["metadata"];
        if metadata["deletionTimestamp"].is_null() {
            (metadata["deletionTimestamp"], metadata["deletionGracePeriodSeconds"]) =
                (now(), 0.into());
            next_generation(metadata);
        }
        Ok(self.keep(Some(current), (deleted, true)))
    }

    async fn scale(&self, current: Arc<Value>, is_stored: bool) -> Answer {
        let body = stated(&self.body);
        let scale = if is_stored { self.as_it_is(&body).await? } else { body };
        let mut scaled = Value::clone(&current);
        let replicas = scale["spec"]["replicas"].as_i64().unwrap_or(0);
        json_patch::merge(&mut scaled, &json!({"spec": {"replicas": replicas}}));
        if scaled != *current {
            next_generation(&mut scaled["metadata"]);
        }
        self.keep(Some(current), (scaled, is_stored));
        Ok(scale)
    }

    /// What the request makes of `current`, before defaults.
    async fn work_out(&self, current: &Value, is_stored: bool) -> Answer {
        let mut wanted = current.clone();
        match self.content_type {
            _ if self.method == Method::PUT => wanted = self.body.clone(),
            MERGE_PATCH => json_patch::merge(&mut wanted, &self.body),
            JSON_PATCH => {
                let operations = serde_json::from_value::<json_patch::Patch>(self.body.clone());
                if !operations.is_ok_and(|it| json_patch::patch(&mut wanted, &it).is_ok()) {
                    let (code, id) = (StatusCode::UNPROCESSABLE_ENTITY, &self.address.id);
                    return Err(Failure::new(code, "Invalid", id, "does not fit the patch"));
                }
            }
            _ => {
                self.check_preconditions(current, &self.body["metadata"])?;
                return self.merge_by_schema(current, is_stored).await;
            }
        }
        self.check_preconditions(current, &wanted["metadata"])?;
        Ok(parse(wanted.to_string().as_bytes())?)
    }

    /// An apply or a strategic merge patch, whose rules for lists only the server knows.
    async fn merge_by_schema(&self, current: &Value, is_stored: bool) -> Answer {
        let (body, entry) = (stated(&self.body), self.entry.as_ref());
        let is_apply = self.content_type == APPLY_PATCH;
        if let Some(earlier) = entry.and_then(|it| it.applied.get(&self.applier()))
            && is_apply
        {
            return Ok(merge::merge(current, earlier, body));
        }
        let mut change = (json!({}), body.clone());
        if let Some(stored) = self.server.get(&self.address.id).await?.filter(|_| is_stored) {
            match self.as_it_is(&body).await {
                Ok(answer) => change = (stated(&stored), answer),
                // It may clash only with fields that the plan has taken over, and now removes.
                Err(failure) if failure.code() == 422 => {}
                Err(failure) => return Err(failure),
            }
        }
        let (manager, subresource) = self.applier();
        let split = |object: &Value| -> (Vec<Value>, Vec<Value>) {
            let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
            entries.cloned().partition(|it| {
                let part = it["subresource"].as_str().unwrap_or_default();
                is_apply
                    && it["operation"] == "Apply"
                    && it["manager"] == manager
                    && part == subresource
            })
        };
        let ((ours_before, mut entries), (ours, _)) = (split(current), split(&change.1));
        entries.extend(ours);
        let (mut wanted, mut kept) = (current.clone(), Value::Null);
        entries.iter().for_each(|it| fields::unite(&mut kept, &it["fieldsV1"]));
        ours_before.iter().for_each(|it| fields::remove(&mut wanted, &it["fieldsV1"], &kept));
        let mut wanted = merge::merge(&wanted, &change.0, stated(&change.1));
        wanted["metadata"]["managedFields"] = entries.into();
        Ok(wanted)
    }

    /// Has the server default, prune and validate `wanted`, and take of it what this subresource takes.
    async fn settle(
        &self,
        current: &Value,
        wanted: Value,
        stored: Option<&Value>,
    ) -> Answer<Checked> {
        let is_status = self.address.subresource == "status";
        let mut goal = stated(&wanted);
        let (answer, is_checked) = match stored {
            _ if goal == stated(current) => (goal, true),
            None if is_status => (goal, true),
            None => {
                goal.as_object_mut().map(|it| it.remove("status"));
                let assigned = Assigned::take(&self.address.id.resource, &mut goal, current);
                let (mut new, is_checked) = self.create(&goal, false).await?;
                assigned.restore(&mut new);
                (new, is_checked)
            }
            Some(stored) => {
                let patch = merge::difference(&stated(stored), &goal).unwrap_or(json!({}));
                let url = (&*self.path(), &*self.field_manager());
                (self.server.dry_run(Method::PATCH, url, MERGE_PATCH, &patch).await?, true)
            }
        };
        let has_own_status =
            stored.is_none() || self.entry.as_ref().is_some_and(|it| it.has_own_status);
        let mut new = match is_status {
            true => with_status(current.clone(), &answer),
            false if has_own_status => with_status(answer, current),
            false => answer,
        };
        keep_server_fields(&mut new, current);
        if let Some(entries) = wanted["metadata"].get("managedFields") {
            new["metadata"]["managedFields"] = entries.clone();
        }
        let is_spec = |it: &(&String, &Value)| !matches!(&**it.0, "metadata" | "status");
        let fields = [current, &new].map(|it| it.as_object().into_iter().flatten().filter(is_spec));
        let [before, after] = fields.map(std::collections::BTreeMap::from_iter);
        if before != after {
            next_generation(&mut new["metadata"]);
        }
        Ok((new, is_checked))
    }

    /// A new object. What stands in its way may be there only because the plan was not carried out.
    async fn create(&self, object: &Value, by_apply: bool) -> Answer<Checked> {
        let id = &self.address.id;
        let created: Vec<Id> =
            self.server.shadow.state().created(&id.resource.server).cloned().collect();
        let stands_in =
            created.iter().any(|it| it.resource.is("", "namespaces") && it.name == id.namespace);
        let (mut place, mut body) = (id.clone(), stated(object));
        if stands_in {
            (place.namespace, body["metadata"]["namespace"]) = (STAND_IN.into(), STAND_IN.into());
        }
        let (method, content_type) = match by_apply {
            true => {
                body["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into();
                (Method::PATCH, APPLY_PATCH)
            }
            false => {
                place.name.clear();
                (Method::POST, JSON)
            }
        };
        let url = (&*place.path(), &*self.field_manager());
        let failure = match self.server.dry_run(method, url, content_type, &body).await {
            Ok(mut new) => {
                if stands_in {
                    new["metadata"]["namespace"] = id.namespace.clone().into();
                }
                return Ok((established(new), true));
            }
            Err(failure) => failure,
        };
        let error = failure.error(false);
        let says = |text: &str| error.server_message().contains(text);
        let is_missed = |it: &Id| {
            says(&format!("{:?} not found", it.name)) || object["roleRef"]["name"] == it.name
        };
        let is_the_plans_doing = match failure.code() {
            0 | 500.. => false,
            400 | 422 => stands_in && (says("AdmissionPolicy") || says("admission webhook")),
            // A namesake is in the way, which the plan has deleted or which is in the stand-in.
            409 if stands_in || self.entry.is_some() => {
                if let Some(new) = self.under_another_name(place, body).await {
                    return Ok((new, true));
                }
                true
            }
            409 => false,
            _ => {
                let is_planned_kind = self.server.shadow.state().definition(&id.resource).is_some();
                stands_in
                    || is_planned_kind && failure.code() == 404
                    || created.iter().any(is_missed)
            }
        };
        if is_the_plans_doing { Ok((unchecked(id, object), false)) } else { Err(failure) }
    }

    async fn under_another_name(&self, mut place: Id, mut body: Value) -> Option<Value> {
        let (id, name) = (&self.address.id, format!("plan{:016x}", fastrand::u64(..)));
        (place.name, body) = (String::new(), stated(&body));
        body["metadata"]["name"] = name.clone().into();
        let url = (&*place.path(), &*self.field_manager());
        let new = self.server.dry_run(Method::POST, url, JSON, &body).await.ok()?;
        // Defaults repeat the name, as in a Job's labels.
        let mut new = parse(new.to_string().replace(&name, &id.name).as_bytes()).ok()?;
        if !id.namespace.is_empty() {
            new["metadata"]["namespace"] = id.namespace.clone().into();
        }
        Some(new)
    }
}

/// A new object as far as we can tell without the server.
fn unchecked(id: &Id, object: &Value) -> Value {
    let mut new = stated(object);
    merge::normalize(&mut new, id.resource.is("", "secrets"));
    let uid = uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid();
    let (uid, prefix) = (uid.to_string(), new["metadata"]["generateName"].as_str());
    let generated = prefix.filter(|_| id.name.is_empty()).map(|it| format!("{it}{}", &uid[..5]));
    let metadata = json!({
        "name": generated.as_ref().unwrap_or(&id.name),
        "namespace": Some(&id.namespace).filter(|it| !it.is_empty()),
        "uid": uid, "generation": 1, "creationTimestamp": now(),
    });
    json_patch::merge(&mut new, &json!({"metadata": metadata}));
    new
}

/// The server's own controller does this to a CRD at once.
fn established(mut new: Value) -> Value {
    if new["kind"] == "CustomResourceDefinition" {
        let conditions = ["NamesAccepted", "Established"]
            .map(|it| json!({"type": it, "status": "True", "lastTransitionTime": now()}));
        let status = json!({"acceptedNames": new["spec"]["names"], "conditions": conditions});
        json_patch::merge(&mut new, &json!({"status": status}));
    }
    new
}

fn with_status(mut object: Value, source: &Value) -> Value {
    match source.get("status") {
        Some(status) => object["status"] = status.clone(),
        None => drop(object.as_object_mut().map(|it| it.remove("status"))),
    }
    object
}

fn next_generation(metadata: &mut Value) {
    if let Some(generation) = metadata["generation"].as_i64() {
        metadata["generation"] = generation.saturating_add(1).into();
    }
}

fn now() -> Value {
    jiff::Timestamp::now().strftime("%FT%TZ").to_string().into()
}
