//! ConfigMaps and Secrets that take their data from others. No error quotes that data.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager::{Cluster, Key, internal::input::Yaml};
use kube_manager_flux_api::keys::{CONVERT_KUBECONFIG_FROM, COPY_FROM};
use serde_json::{Map, Value, json};

use super::links::Followed;
use crate::rendered::Rendered;

/// The most that all copies of one set may add up to.
const SIZE_LIMIT: usize = 64 << 20;

/// One object's wish for another's data.
pub(super) struct Copy {
    /// The place of the object among the rendered ones.
    at: usize,
    target: String,
    source: Followed,
    /// For a kubeconfig, the keys of the Secret to try.
    kubeconfig_keys: Option<Vec<String>>,
}

impl Copy {
    pub(super) fn source(&self) -> Followed {
        self.source.clone()
    }
}

pub(super) fn find(objects: &[Rendered]) -> Result<Vec<Copy>> {
    let mut copies = Vec::new();
    for (at, object) in
        objects.iter().map(Rendered::get).enumerate().filter(|(_, it)| it["apiVersion"] == "v1")
    {
        let (meta, kind) = (&object["metadata"], object["kind"].as_str().unwrap_or_default());
        for (annotation, source_kind) in match kind {
            "ConfigMap" => &[(COPY_FROM, "ConfigMap"), (CONVERT_KUBECONFIG_FROM, "Secret")][..],
            "Secret" => &[(COPY_FROM, "Secret")],
            _ => &[],
        } {
            let Some(value) = meta["annotations"].get(annotation) else { continue };
            let text = |field: &str| meta[field].as_str().unwrap_or_default();
            let target = format!("{kind}/{}/{}", text("namespace"), text("name"));
            let converts = *annotation == CONVERT_KUBECONFIG_FROM;
            let (source, key) = reference(value.as_str().unwrap_or_default(), converts)
                .with_context(|| {
                    format!("{target}: {annotation} is {value}, not namespace/name")
                })?;
            let keys =
                key.map_or(vec!["kubeconfig".into(), "value".into()], |key| vec![key.into()]);
            let (source, kubeconfig_keys) =
                ((source_kind.to_string(), source), converts.then_some(keys));
            copies.push(Copy { at, target, source, kubeconfig_keys });
        }
    }
    Ok(copies)
}

/// `namespace/name`, and with `keyed` perhaps `:key`.
pub(super) fn reference(text: &str, keyed: bool) -> Option<(Key, Option<&str>)> {
    let split = text.trim().split_once(':').filter(|_| keyed);
    let (place, key) = split.map_or((text.trim(), None), |(place, key)| (place, Some(key)));
    let (namespace, name) = place.split_once('/')?;
    let is_whole = !namespace.is_empty() && !name.is_empty() && key != Some("");
    (is_whole && !name.contains('/')).then(|| (Key::new(namespace, name), key))
}

/// Reads each source once, as whoever `cluster` is.
pub(super) async fn fill(
    cluster: &Cluster,
    copies: &[Copy],
    objects: &mut [Rendered],
) -> Result<()> {
    let (mut sources, mut size) = (HashMap::new(), 0);
    for Copy { at, target, source: from, kubeconfig_keys } in copies {
        let filled = async {
            if !sources.contains_key(from) {
                let source = read(cluster, from).await?;
                sources.insert(from, (source.to_string().len(), source));
            }
            let (length, source) = &sources[from];
            size += length;
            ensure!(size <= SIZE_LIMIT, "the set's copies add up to more than 64 MiB");
            objects[*at].edit(|target| match kubeconfig_keys {
                Some(keys) => convert(source, keys, target),
                None => copy(source, target),
            })
        };
        filled.await.with_context(|| format!("cannot fill {target} from {}/{}", from.0, from.1))?;
    }
    Ok(())
}

/// The `data` of a ConfigMap or a Secret, with its `binaryData` or its `type`.
pub(super) async fn read(cluster: &Cluster, (kind, key): &Followed) -> Result<Value> {
    let source = match kind.as_str() {
        "Secret" => cluster
            .get::<Secret>(key.clone())
            .await?
            .map(|it| json!({"data": it.data, "type": it.type_})),
        _ => (cluster.get::<ConfigMap>(key.clone()).await?)
            .map(|it| json!({"data": it.data, "binaryData": it.binary_data})),
    };
    source.context("it does not exist")
}

fn copy(source: &Value, target: &mut Value) -> Result<()> {
    if target["kind"] == "ConfigMap" {
        target["data"] = source["data"].clone();
        if source["binaryData"].as_object().is_some_and(|data| !data.is_empty()) {
            target["binaryData"] = source["binaryData"].clone();
        }
        return Ok(());
    }
    target["stringData"] = Value::Null;
    if is_blank(target.get("type")) {
        target["type"] = source["type"].clone();
    }
    data_of(target)?.extend(source["data"].as_object().cloned().unwrap_or_default());
    Ok(())
}

fn convert(secret: &Value, keys: &[String], target: &mut Value) -> Result<()> {
    let Some(encoded) = keys.iter().find_map(|key| secret["data"][key].as_str()) else {
        bail!("it has no key {}", keys.join(" or "));
    };
    let text = decode(encoded).context("its kubeconfig is no text")?;
    let config = Yaml::KUBECTL.document::<Value>(&text).ok();
    let config = config.context("its kubeconfig is no YAML")?;

    let mut clusters = Vec::new();
    for (at, entry) in config["clusters"].as_array().into_iter().flatten().enumerate() {
        let field = |name: &str| entry["cluster"][name].as_str().filter(|it| !it.is_empty());
        let lacks = |what| format!("clusters[{at}] of its kubeconfig has no {what}");
        let server = field("server").with_context(|| lacks("server"))?;
        let authority = field("certificate-authority-data").and_then(decode);
        let authority = authority.with_context(|| lacks("readable certificate-authority-data"))?;
        clusters.push([("address", server.to_owned()), ("ca.crt", authority)]);
    }
    let data = data_of(target)?;
    for (key, value) in clusters.into_iter().next().context("its kubeconfig has no cluster")? {
        if is_blank(data.get(key)) {
            data.insert(key.into(), value.into());
        }
    }
    Ok(())
}

fn decode(base64: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(base64.replace(char::is_whitespace, "")).ok()?).ok()
}

fn is_blank(value: Option<&Value>) -> bool {
    value.is_none_or(|value| value.is_null() || value == "")
}

fn data_of(target: &mut Value) -> Result<&mut Map<String, Value>> {
    if target["data"].is_null() {
        target["data"] = json!({});
    }
    target["data"].as_object_mut().context("the template's data is no map")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(kubeconfig: &str, data: Value) -> Result<Value, String> {
        let secret = json!({"data": {"value": BASE64_STANDARD.encode(kubeconfig)}});
        let (mut map, keys) = (json!({"data": data}), ["kubeconfig".into(), "value".into()]);
        convert(&secret, &keys, &mut map).map_err(|error| format!("{error:#}"))?;
        Ok(map["data"].take())
    }

    #[test]
    fn a_kubeconfig_gives_its_first_cluster_where_the_template_is_silent() {
        let config = "\u{feff}clusters:\r\n- cluster: {server: 'https://a', certificate-authority-data: UEVN}  \r\n";
        let expected = |address| Ok(json!({"address": address, "ca.crt": "PEM"}));
        assert_eq!(converted(config, Value::Null), expected("https://a"));
        assert_eq!(converted(config, json!({"address": "mine"})), expected("mine"));

        let second = format!("{config}- cluster: {{server: hunter2}}");
        for (config, problem) in
            [(&*second, "clusters[1]"), ("[hunter2", "no YAML"), ("hunter2", "no cluster")]
        {
            let error = converted(config, Value::Null).unwrap_err();
            assert!(error.contains(problem) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_reference_needs_both_parts() {
        assert_eq!(reference(" a/b:c ", true), Some((Key::new("a", "b"), Some("c"))));
        for bad in ["", "a", "/b", "a/", "a/b/c", "a/b:"] {
            assert_eq!(reference(bad, true), None, "{bad}");
        }
    }
}
