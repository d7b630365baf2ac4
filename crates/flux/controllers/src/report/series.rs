//! `flux_resource_info`: one series for each Flux object, always 1.

use kube_manager::Metrics;
use serde_json::Value;

use super::row::{is_static, is_suspended};
use crate::{
    json::{first_text, ready, text},
    lifecycle::{Info, without_credentials},
};

pub(crate) fn gauge(metrics: &Metrics) -> Info<12> {
    Info::new(metrics, "flux_resource_info", &["revision", "url", "ref", "source_name", "path"])
}

pub(crate) fn labels(object: &Value) -> [String; 12] {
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
        without_credentials(text(object, url)).as_str(),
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
