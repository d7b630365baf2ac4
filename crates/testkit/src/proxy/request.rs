//! A request as the API server will understand it.

use std::time::Instant;

use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, Method, Version};
use percent_encoding::percent_decode_str;

/// A request that reached a [`FaultProxy`](crate::FaultProxy). Text that does
/// not apply is empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProxiedRequest {
    /// The HTTP method.
    pub method: Method,
    /// The path, as sent.
    pub path: String,
    /// The query, as sent.
    pub query: String,
    /// The headers. `Debug` hides the token.
    pub headers: HeaderMap,
    /// The HTTP version.
    pub version: Version,
    /// When it arrived.
    pub received: Instant,
    /// The connection that carried it; they are numbered as they open.
    pub connection: u64,
    /// The verb, as RBAC names it.
    pub verb: String,
    /// The plural name, such as `configmaps`.
    pub resource: String,
    /// The subresource, such as `status`.
    pub subresource: String,
    /// The namespace in the path.
    pub namespace: String,
    /// The name in the path, or the one that a list or watch selects by `metadata.name`.
    pub name: String,
}

impl ProxiedRequest {
    /// The decoded value of a query parameter.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs =
            self.query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| decode(&value.replace('+', " ")))
    }

    pub(super) fn new(head: &Parts, connection: u64) -> Self {
        let segments: Vec<&str> = head.uri.path().split('/').filter(|it| !it.is_empty()).collect();
        let (namespace, target): (&str, &[&str]) = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => match rest {
                ["namespaces", _, "status" | "finalize"] => ("", rest),
                ["namespaces", namespace, target @ ..] if !target.is_empty() => (namespace, target),
                _ => ("", rest),
            },
            _ => ("", &[]),
        };
        let part = |index: usize| decode(target.get(index).unwrap_or(&""));
        let mut request = Self {
            method: head.method.clone(),
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            headers: head.headers.clone(),
            version: head.version,
            received: Instant::now(),
            connection,
            verb: String::new(),
            resource: part(0),
            subresource: part(2),
            namespace: decode(namespace),
            name: part(1),
        };
        if let Some(token) = request.headers.get_mut(AUTHORIZATION) {
            token.set_sensitive(true);
        }

        let collection = target.len() == 1;
        let watching = (request.parameter("watch"))
            .is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"));
        request.verb = match head.method {
            Method::GET if collection && watching => "watch",
            Method::GET if collection => "list",
            Method::POST => "create",
            Method::PUT => "update",
            Method::DELETE if collection => "deletecollection",
            ref other => other.as_str(),
        }
        .to_lowercase();
        if collection && let Some(selector) = request.parameter("fieldSelector") {
            let name = selector.split(',').find_map(|term| term.strip_prefix("metadata.name="));
            name.unwrap_or_default().trim_start_matches('=').clone_into(&mut request.name);
        }
        request
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(method: &str, uri: &str) -> String {
        let request = http::Request::builder().method(method).uri(uri).body(()).unwrap();
        let it = ProxiedRequest::new(&request.into_parts().0, 0);
        [it.verb, it.namespace, it.resource, it.name, it.subresource].join("|")
    }

    #[test]
    fn requests_are_read_as_rbac_reads_them() {
        for (method, uri, expected) in [
            ("GET", "/version", "get||||"),
            ("GET", "/apis/apps/v1", "get||||"),
            ("GET", "/api/v1/pods?watch=false", "list||pods||"),
            ("GET", "/api/v1/namespaces/a/pods?&watch=1", "watch|a|pods||"),
            ("GET", "/api/v1/pods?watch=true&fieldSelector=metadata.name%3D%3Dp", "watch||pods|p|"),
            ("GET", "/api/v1/pods?fieldSelector=metadata.name!%3Dp", "list||pods||"),
            ("GET", "/api/v1/namespaces/a", "get||namespaces|a|"),
            ("PUT", "/api/v1/namespaces/a/finalize", "update||namespaces|a|finalize"),
            ("POST", "/apis/apps/v1/namespaces/a/deployments", "create|a|deployments||"),
            ("PATCH", "/apis/x.io/v1/things/a%3Ab/status", "patch||things|a:b|status"),
            ("DELETE", "/api/v1/namespaces/a/pods/p", "delete|a|pods|p|"),
            ("DELETE", "/api/v1/namespaces/a/pods", "deletecollection|a|pods||"),
        ] {
            assert_eq!(describe(method, uri), expected, "{method} {uri}");
        }
    }

    #[test]
    fn any_name_survives_and_no_path_panics() {
        let mut random = fastrand::Rng::with_seed(7);
        let words = ["api", "apis", "v1", "namespaces", "status", "", "%", "%ff", "?watch", "&="];
        for _ in 0..2000 {
            let name: String = (0..random.usize(1..9)).map(|_| random.char(' '..='ÿ')).collect();
            let uri = format!("/api/v1/namespaces/n/pods/{}", crate::rest::segment(&name));
            assert_eq!(describe("GET", &uri), format!("get|n|pods|{name}|"));

            let noise: String = (0..random.usize(1..9))
                .map(|_| format!("/{}", random.choice(words).unwrap()))
                .collect();
            assert!(describe("PATCH", &noise).starts_with("patch|"));
        }
    }
}
