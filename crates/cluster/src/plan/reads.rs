//! Gets, lists, watches and discovery, with the planned objects in place of the stored ones.

use std::collections::BTreeMap;

use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, stream};
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use super::{
    address::{Address, Id},
    dry_run::{Failure, Server, parse, reply},
    shadow::{Shadow, Step},
};
use crate::{
    Error, Result,
    cache::unreadable,
    transport::{Body, OBJECT_LIMIT, is_watch},
};

pub(super) async fn read(
    server: &Server<'_>,
    address: &Address,
    request: Request<Bytes>,
) -> Result<Response<Body>> {
    match (&*address.id.name, &*address.subresource) {
        ("", _) if is_watch(request.uri()) => watch(server, address, request).await,
        ("", _) => list(server, address, request).await,
        (_, "" | "status") => get(server, &address.id, request).await,
        _ => server.transport.send_on(request, None).await,
    }
}

async fn whole(server: &Server<'_>, request: Request<Bytes>) -> Result<(StatusCode, Bytes)> {
    let (head, body) = server.transport.send_on(request, None).await?.into_parts();
    Ok((head.status, server.transport.collect(body).await?))
}

async fn get(server: &Server<'_>, id: &Id, request: Request<Bytes>) -> Result<Response<Body>> {
    // Asked in any case, since the caller may not be allowed to read it.
    let (code, body) = whole(server, request).await?;
    let mut state = server.shadow.state();
    parse(&body).iter().for_each(|object| state.saw(&id.resource, object));
    let is_planned_kind = code == 404 && state.definition(&id.resource).is_some();
    match state.entries.get(id).map(|it| it.planned.after.as_deref()) {
        _ if !code.is_success() && code != 404 => Ok(reply(code, body)),
        Some(Some(object)) => {
            Ok(reply(StatusCode::OK, Server::shaped(&server.headers, object).to_string()))
        }
        None if !is_planned_kind => Ok(reply(code, body)),
        _ => Failure::not_found(id).into_response(),
    }
}

/// As much of an object as tells whether the plan has it, and what it must keep secret.
#[derive(Default, Deserialize)]
struct Glance {
    #[serde(default)]
    metadata: Names,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    namespace: String,
    name: String,
}

fn is_planned(shadow: &Shadow, address: &Address, object: &RawValue) -> bool {
    let Names { namespace, name } =
        serde_json::from_str::<Glance>(object.get()).unwrap_or_default().metadata;
    let (resource, mut state) = (address.id.resource.clone(), shadow.state());
    if resource.is("", "secrets") {
        parse(object.get().as_bytes()).iter().for_each(|it| state.saw(&resource, it));
    }
    state.entries.contains_key(&Id { resource, namespace, name })
}

async fn list(
    server: &Server<'_>,
    address: &Address,
    request: Request<Bytes>,
) -> Result<Response<Body>> {
    let (code, mut body) = whole(server, request).await?;
    if code == 404 && server.shadow.state().definition(&address.id.resource).is_some() {
        body = r#"{"apiVersion": "v1", "kind": "List", "metadata": {}, "items": []}"#.into();
    } else if !code.is_success() {
        return Ok(reply(code, body));
    }
    let text = String::from_utf8_lossy(&body);
    let mut page: BTreeMap<&str, Box<RawValue>> =
        serde_json::from_str(&text).map_err(unreadable)?;
    let (Some(items), Some(metadata)) = (page.get("items"), page.get("metadata")) else {
        return Ok(reply(code, body.clone()));
    };
    let items: Option<Vec<Box<RawValue>>> =
        serde_json::from_str(items.get()).map_err(unreadable)?;
    let mut metadata: BTreeMap<String, Value> =
        serde_json::from_str(metadata.get()).map_err(unreadable)?;
    // From here on the watch tells, so a step during the rest of this function is not lost.
    let shown = server.shadow.state().steps.len();
    let mut items = items.unwrap_or_default();
    items.retain(|item| !is_planned(server.shadow, address, item));

    if metadata.get("continue").is_none_or(|token| token == "") {
        let mut state = server.shadow.state();
        for (id, entry) in &state.entries {
            if let Some(object) = entry.planned.after.as_ref().filter(|it| address.selects(id, it))
            {
                items.push(raw(&Server::shaped(&server.headers, object))?);
            }
        }
        let ours = state.next_version();
        let theirs = metadata.insert("resourceVersion".into(), ours.clone().into());
        let theirs = theirs.as_ref().and_then(Value::as_str).unwrap_or_default();
        state.lists.insert(ours, (theirs.into(), shown));
    }
    page.extend([("items", raw(&items)?), ("metadata", raw(&metadata)?)]);
    Ok(reply(StatusCode::OK, serde_json::to_vec(&page).map_err(Error::config)?))
}

fn raw(value: &impl serde::Serialize) -> Result<Box<RawValue>> {
    to_raw_value(value).map_err(Error::config)
}

async fn watch(
    server: &Server<'_>,
    address: &Address,
    mut request: Request<Bytes>,
) -> Result<Response<Body>> {
    let (version, shown) = match address.parameter("resourceVersion") {
        start @ ("" | "0") => (start.into(), 0),
        version => match server.shadow.state().lists.get(version) {
            Some(known) => known.clone(),
            // Only a list tells both where the server is and where the plan is.
            None => {
                let expired = Failure::new(StatusCode::GONE, "Expired", &address.id, "is too old");
                return expired.into_response();
            }
        },
    };
    let url =
        format!("{}?{}", address.id.path(), address.query_with(&[("resourceVersion", &version)]));
    *request.uri_mut() = url.try_into().map_err(Error::config)?;
    let response = server.transport.send_on(request, None).await?;
    let is_planned_kind = server.shadow.state().definition(&address.id.resource).is_some();
    let stored = match response.status() {
        StatusCode::NOT_FOUND if is_planned_kind => stream::pending().boxed(),
        code if !code.is_success() => return Ok(response),
        _ => stored_events(server.shadow, address.clone(), response.into_body()).boxed(),
    };
    let planned = planned_events(server.shadow, address.clone(), server.headers.clone(), shown);
    // It ends with the server's stream.
    let both = stream::select(stored.map(Some).chain(stream::iter([None])), planned.map(Some));
    let chunks = both.scan((), |(), chunk| std::future::ready(chunk));
    Ok(reply(StatusCode::OK, "").map(|_| Body::Planned(chunks.boxed())))
}

/// The server's events, in whole lines, but for those about an object that the plan has written.
fn stored_events(
    shadow: &'static Shadow,
    address: Address,
    body: Body,
) -> impl Stream<Item = Result<Bytes>> {
    #[derive(Deserialize)]
    struct Event {
        object: Box<RawValue>,
    }
    let mut unread = BytesMut::new();
    body.into_data_stream().map(move |chunk| {
        unread.extend_from_slice(&chunk?);
        let lines = unread.split_to(memchr::memrchr(b'\n', &unread).map_or(0, |end| end + 1));
        if unread.len() > OBJECT_LIMIT {
            return Err(Error::unavailable("a watch event is too large"));
        }
        let kept = lines.split_inclusive(|it| *it == b'\n').filter(|line| {
            let event = serde_json::from_str::<Event>(&String::from_utf8_lossy(line));
            !event.is_ok_and(|event| is_planned(shadow, &address, &event.object))
        });
        Ok(kept.flatten().copied().collect())
    })
}

fn planned_events(
    shadow: &'static Shadow,
    address: Address,
    headers: HeaderMap,
    from: usize,
) -> impl Stream<Item = Result<Bytes>> {
    let steps = stream::unfold(from, move |at| async move {
        loop {
            let stepped = shadow.stepped.notified();
            if let Some(step) = shadow.state().steps.get(at).cloned() {
                return Some((step, at + 1));
            }
            stepped.await;
        }
    });
    steps.filter_map(move |Step { id, old, new, is_gone }| {
        let was_in = old.is_some_and(|old| address.selects(&id, &old));
        let what = match (was_in, !is_gone && address.selects(&id, &new)) {
            (false, false) => None,
            (false, true) => Some("ADDED"),
            (true, true) => Some("MODIFIED"),
            (true, false) => Some("DELETED"),
        };
        std::future::ready(what.map(|what| {
            let object = Server::shaped(&headers, &new);
            Ok(format!("{{\"type\":\"{what}\",\"object\":{object}}}\n").into())
        }))
    })
}

/// Any path that names no resource. A group's version gains the kinds of planned CRDs.
pub(super) async fn discovery(
    server: &Server<'_>,
    request: Request<Bytes>,
) -> Result<Response<Body>> {
    let api_version = request.uri().path().trim_start_matches("/apis/").to_owned();
    let url = server.transport.settings.kube.cluster_url.to_string();
    let planned = server.shadow.state().definitions(&url, &api_version);
    if planned.is_empty() {
        return server.transport.send_on(request, None).await;
    }
    let (code, body) = whole(server, request).await?;
    let mut resources = match code {
        StatusCode::NOT_FOUND => Vec::new(),
        StatusCode::OK => parse(&body)?["resources"].as_array().cloned().unwrap_or_default(),
        _ => return Ok(reply(code, body)),
    };
    for (crd, version) in planned {
        let names = &crd["spec"]["names"];
        let plural = names["plural"].as_str().unwrap_or_default();
        let status = version["subresources"].get("status").map(|_| format!("{plural}/status"));
        for name in [plural.to_owned()].into_iter().chain(status) {
            resources.retain(|it| it["name"] != name);
            resources.push(json!({
                "name": name, "singularName": "", "kind": names["kind"],
                "namespaced": crd["spec"]["scope"] == "Namespaced",
                "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"],
            }));
        }
    }
    let list = json!({
        "apiVersion": "v1", "kind": "APIResourceList",
        "groupVersion": api_version, "resources": resources,
    });
    Ok(reply(StatusCode::OK, list.to_string()))
}
