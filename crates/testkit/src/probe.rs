//! Reading a program's health and metrics endpoints.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{Response, Uri};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

use crate::wait::DEFAULT_TIMEOUT;

const MAX_BODY: usize = 64 << 20;

/// Fetches a plain `http://` URL. Any status is a response, not an error.
///
/// Gives up after 60 s or 64 MiB.
pub async fn http_get(url: &str) -> Result<Response<String>> {
    let fetch = async {
        let uri: Uri = url.parse()?;
        ensure!(uri.scheme_str() == Some("http"), "the URL must start with http://");
        let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
        let (head, body) = client.get(uri).await?.into_parts();
        let body =
            Limited::new(body, MAX_BODY).collect().await.map_err(anyhow::Error::from_boxed)?;
        Ok(Response::from_parts(head, String::from_utf8_lossy(&body.to_bytes()).into_owned()))
    };
    let outcome = tokio::time::timeout(DEFAULT_TIMEOUT, fetch).await;
    outcome.unwrap_or_else(|late| Err(late.into())).with_context(|| format!("cannot get {url}"))
}

/// The value of the one sample in Prometheus or OpenMetrics `text` that has this
/// name and at least these labels. No match, or several, is an error.
///
/// ```
/// # use kube_manager_testkit::metric;
/// let text = r#"reconciles_total{controller="widget",result="error"} 3"#;
/// assert_eq!(metric(text, "reconciles_total", &[("result", "error")])?, 3.0);
/// # anyhow::Ok(())
/// ```
pub fn metric(text: &str, name: &str, labels: &[(&str, &str)]) -> Result<f64> {
    let (mut named, mut values) = (Vec::new(), Vec::new());
    for line in text.lines().map(str::trim) {
        let Some(rest) = line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' ', '\t']))
        else {
            continue;
        };
        let (found, value) = sample(rest).with_context(|| format!("malformed sample: {line}"))?;
        if labels.iter().all(|want| found.iter().any(|(key, text)| (*key, text.as_str()) == *want))
        {
            values.push(value);
        }
        named.push(line);
    }
    ensure!(!named.is_empty(), "there is no sample named {name}");
    let count = values.len();
    ensure!(count == 1, "{count} samples of {name} match {labels:?}, of:\n{}", named.join("\n"));
    Ok(values[0])
}

/// Parses what follows a sample's name: `{key="text",...} value`.
fn sample(rest: &str) -> Option<(Vec<(&str, String)>, f64)> {
    let (mut rest, mut labels) = (rest.trim_start(), Vec::new());
    if let Some(inside) = rest.strip_prefix('{') {
        rest = inside;
        loop {
            rest = rest.trim_start_matches([',', ' ', '\t']);
            if let Some(after) = rest.strip_prefix('}') {
                rest = after;
                break;
            }
            let (key, quoted) = rest.split_once('=')?;
            let mut chars = quoted.trim_start().strip_prefix('"')?.chars();
            let mut text = String::new();
            loop {
                match chars.next()? {
                    '"' => break,
                    '\\' => text.push(chars.next().map(|c| if c == 'n' { '\n' } else { c })?),
                    other => text.push(other),
                }
            }
            labels.push((key.trim_end(), text));
            rest = chars.as_str();
        }
    }
    Some((labels, rest.split_whitespace().next()?.parse().ok()?))
}
