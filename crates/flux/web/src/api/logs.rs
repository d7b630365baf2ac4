//! The logs of pods, read as the user.

use std::collections::{BTreeSet, VecDeque};

use axum::{Json, extract::Query, http::StatusCode};
use futures::{AsyncBufReadExt, StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::LogParams};
use kube_manager::names::{is_dns_label, is_dns_subdomain};
use serde_json::{Value, json};

use super::Call;
use crate::{
    failure::{Failure, Result},
    user::PARALLEL,
};

/// Of each stream, and of all together, the newest so many bytes are kept.
const SIZE_LIMIT: usize = 512 << 10;
const STREAMS: usize = 50;
const LINES: i64 = 1000;
const MOST_LINES: i64 = 5000;

/// `GET /workload/logs`
pub(crate) async fn logs(
    call: Call,
    Query(query): Query<Vec<(String, String)>>,
) -> Result<Json<Value>> {
    if call.user.impersonation.is_none() {
        return Err(Failure::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "logs need authentication, which is not configured",
        ));
    }
    let all = |name: &'static str| {
        query.iter().filter(move |it| it.0 == name && !it.1.is_empty()).map(|it| it.1.as_str())
    };
    let (namespace, name) =
        (all("namespace").next().unwrap_or_default(), all("name").next().unwrap_or_default());
    let (pods, containers): (BTreeSet<_>, BTreeSet<_>) =
        (all("pod").chain([name]).collect(), all("container").collect());
    if !is_dns_label(namespace) || !pods.iter().all(|it| is_dns_subdomain(it)) {
        return Err(Failure::bad_request("namespace and name must name a pod, as must each pod"));
    }
    if pods.len() * containers.len().max(1) > STREAMS {
        return Err(Failure::bad_request(format!(
            "a request may name {STREAMS} containers of pods at most"
        )));
    }
    let lines =
        all("tailLines").next().map_or(Some(LINES), |it| it.parse().ok().filter(|it| *it > 0));
    let since = all("sinceTime").next().map(str::parse).transpose();
    let params = LogParams {
        tail_lines: Some(
            lines
                .ok_or_else(|| Failure::bad_request("tailLines must be a positive number"))?
                .min(MOST_LINES),
        ),
        since_time: since
            .map_err(|_| Failure::bad_request("sinceTime must be an RFC 3339 time"))?,
        previous: all("previous").any(|it| it == "true"),
        timestamps: true,
        ..LogParams::default()
    };

    let (api, mut reads) = (Api::namespaced(call.user.store().0.client(), namespace), Vec::new());
    for pod in pods {
        let named = containers.iter().map(|it| Some(it.to_string()));
        for container in named.chain(containers.is_empty().then_some(None)) {
            reads.push(tail(&api, pod, LogParams { container, ..params.clone() }));
        }
    }
    let streams: Vec<_> = stream::iter(reads).buffered(PARALLEL).collect().await;
    // A container that has not started hides no other.
    let failures: Vec<_> = streams.iter().filter_map(|it| it.as_ref().err()).collect();
    if let Some(first) = failures.first().filter(|_| failures.len() == streams.len()) {
        return Err((*first).clone());
    }
    let errors: Vec<_> = failures.iter().map(|it| &it.message).collect();
    let logs = merged(streams.iter().flatten(), streams.len() > 1);
    Ok(Json(
        json!({"pod": name, "container": Vec::from_iter(containers).join(","), "logs": logs, "errors": errors}),
    ))
}

/// Its origin, and the end of a container's log. The server's own limit would keep the beginning.
async fn tail(api: &Api<Pod>, pod: &str, params: LogParams) -> Result<(String, String)> {
    let (mut log, mut kept) = (Box::pin(api.log_stream(pod, &params).await?), VecDeque::new());
    let cut_short =
        |_| Failure::new(StatusCode::BAD_GATEWAY, format!("the log of {pod} was cut short"));
    loop {
        let chunk = log.fill_buf().await.map_err(cut_short)?;
        let length = chunk.len();
        if length == 0 {
            break;
        }
        kept.extend(chunk);
        kept.drain(..kept.len().saturating_sub(SIZE_LIMIT));
        log.consume_unpin(length);
    }
    let origin = params.container.map_or(pod.into(), |it| format!("{pod}/{it}"));
    Ok((origin, String::from_utf8_lossy(kept.make_contiguous()).into()))
}

/// The newest lines of all, by the time that each begins with. One without is the rest of a line that was cut.
fn merged<'a>(streams: impl Iterator<Item = &'a (String, String)>, with_origin: bool) -> String {
    let mut lines = Vec::new();
    for (origin, log) in streams {
        lines.extend(log.lines().map(|line| {
            (line.split(' ').next().and_then(|it| it.parse::<Timestamp>().ok()), origin, line)
        }));
    }
    lines.sort_by_key(|(time, ..)| *time);
    let (mut kept, mut size) = (VecDeque::new(), 0);
    for (_, origin, line) in lines.into_iter().rev() {
        let line = if with_origin { format!("[{origin}] {line}\n") } else { format!("{line}\n") };
        size += line.len();
        if size > SIZE_LIMIT && !kept.is_empty() {
            break;
        }
        kept.push_front(line);
    }
    kept.into_iter().collect()
}
