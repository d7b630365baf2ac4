//! `flux_resource_info`: one series for each Flux object, always 1.

use std::collections::HashSet;

use kube_manager::{
    Metrics,
    metrics::{Family, Gauge},
};
use parking_lot::Mutex;
use serde_json::Value;

use crate::report::{
    row::{is_static, is_suspended},
    value::{first_text, ready, text},
};

const LABELS: [&str; 12] = [
    "uid",
    "kind",
    "name",
    "exported_namespace",
    "ready",
    "reason",
    "suspended",
    "revision",
    "url",
    "ref",
    "source_name",
    "path",
];

pub(crate) type Labels = [String; LABELS.len()];

pub(crate) struct Series {
    family: Family<Gauge, { LABELS.len() }>,
    shown: Mutex<HashSet<Labels>>,
}

impl Series {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let help = "The state of each Flux object, in its labels.";
        Self { family: metrics.gauge("flux_resource_info", help, LABELS), shown: Mutex::default() }
    }

    /// Series that stay are not touched, so no scrape misses one.
    pub(crate) fn replace(&self, wanted: HashSet<Labels>) {
        let mut shown = self.shown.lock();
        for labels in shown.difference(&wanted) {
            self.family.remove(labels.each_ref().map(String::as_str));
        }
        for labels in wanted.difference(&shown) {
            self.family.with(labels.each_ref().map(String::as_str)).set(1.0);
        }
        *shown = wanted;
    }
}

pub(crate) fn labels(object: &Value) -> Labels {
    let (kind, first) = (text(object, "/kind"), |pointers: &[&str]| first_text(object, pointers));
    let verdict = match text(ready(object), "/status") {
        _ if is_static(object) => "True",
        "" => "Unknown",
        verdict => verdict,
    };
    // A Receiver has none: whoever knows its path can trigger it.
    let url = match kind {
        "Bucket" => "/spec/endpoint",
        "ImageRepository" => "/spec/image",
        _ => "/spec/url",
    };
    [
        text(object, "/metadata/uid"),
        kind,
        text(object, "/metadata/name"),
        text(object, "/metadata/namespace"),
        verdict,
        text(ready(object), "/reason"),
        if is_suspended(object) { "True" } else { "False" },
        first(&["/status/lastAttemptedRevision", "/status/artifact/revision"]),
        without_login(text(object, url)).as_str(),
        first(&[
            "/spec/ref/name",
            "/spec/ref/semver",
            "/spec/ref/tag",
            "/spec/ref/branch",
            "/spec/bucketName",
        ]),
        first(&[
            "/spec/sourceRef/name",
            "/spec/chart/spec/sourceRef/name",
            "/spec/chartRef/name",
            "/spec/imageRepositoryRef/name",
        ]),
        if kind == "Kustomization" { text(object, "/spec/path") } else { "" },
    ]
    .map(str::to_owned)
}

/// An HTTP URL's user and password may be a token. `ssh://git@…` keeps its user.
pub(crate) fn without_login(url: &str) -> String {
    let Some((scheme @ ("http" | "https"), rest)) = url.split_once("://") else {
        return url.into();
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_has_its_own_fields() {
        for (kind, spec, expected) in [
            ("Bucket", json!({"endpoint": "e", "bucketName": "b"}), ["e", "b", "", ""]),
            ("Receiver", json!({}), ["", "", "", ""]),
            ("ImageRepository", json!({"image": "i"}), ["i", "", "", ""]),
            ("ImagePolicy", json!({"imageRepositoryRef": {"name": "r"}}), ["", "", "r", ""]),
            ("HelmRelease", json!({"chartRef": {"name": "c"}}), ["", "", "c", ""]),
            (
                "HelmRelease",
                json!({"chart": {"spec": {"sourceRef": {"name": "s"}}}}),
                ["", "", "s", ""],
            ),
            ("Kustomization", json!({"sourceRef": {"name": "s"}, "path": "p"}), ["", "", "s", "p"]),
            (
                "GitRepository",
                json!({"url": "https://u:p@h/a@b", "ref": {"branch": "b", "tag": "t"}}),
                ["https://h/a@b", "t", "", ""],
            ),
            ("GitRepository", json!({"url": "ssh://git@h/r"}), ["ssh://git@h/r", "", "", ""]),
        ] {
            let object = json!({"kind": kind, "spec": spec, "status": {"webhookPath": "/hook"}});
            assert_eq!(labels(&object)[8..], expected, "{object}");
        }
    }
}
