//! Brings an object into the form that server-side apply handles well.

use base64::prelude::{BASE64_STANDARD, Engine};
use kube_manager_cluster::internal::is_built_in;
use serde_json::{Map, Value};

use crate::{
    Id,
    id::{EXTENSIONS, RBAC},
};

const REGISTRATION: &str = "apiregistration.k8s.io";
const SERVER_METADATA: &[&str] =
    &["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];
/// Maps of strings, in which a null is the empty string rather than an absent field.
const STRING_MAPS: &[&str] = &[
    "annotations",
    "binaryData",
    "data",
    "labels",
    "matchLabels",
    "nodeSelector",
    "stringData",
    "volumeAttributes",
];
/// Fields that others fill in. To own a blank would be to wipe their value.
const FILLED_IN: &[&str] = &["caBundle", "clusterIP", "nodeName", "nodePort", "volumeName"];

/// Whether fields that mean nothing may be dropped from it. In a role they may not: without
/// a misspelt `resourceNames`, a rule would grant more than was meant.
pub(crate) fn is_tidied(id: &Id) -> bool {
    is_built_in(id.group()) && !id.is(RBAC, "Role") && !id.is(RBAC, "ClusterRole")
}

/// Whether a CRD defines its kind, or an aggregated server.
pub(crate) fn is_custom(id: &Id) -> bool {
    !is_built_in(id.group()) && ![EXTENSIONS, REGISTRATION].contains(&id.group())
}

/// The object must be a map with a map as `metadata`. An error quotes no value.
pub(crate) fn normalise(id: &Id, object: &mut Value) -> Result<(), String> {
    let is_crd = id.is(EXTENSIONS, "CustomResourceDefinition");
    retain(&mut object["metadata"], |field, value| {
        !SERVER_METADATA.contains(&field) && !value.is_null()
    });
    retain(object, |field, _| field != "status" || is_crd);
    for field in ["labels", "annotations"] {
        if let Some(map) = object["metadata"].get_mut(field) {
            check_strings(map, &format!("metadata.{field}"))?;
        }
    }
    // Maps of strings whose names other kinds give to other things.
    let strings = match (id.group(), id.kind()) {
        ("", "Service" | "ReplicationController") => object.pointer_mut("/spec/selector"),
        ("storage.k8s.io", _) => object.get_mut("parameters"),
        _ => None,
    };
    strings.and_then(Value::as_object_mut).into_iter().for_each(blank_nulls);
    if is_tidied(id) {
        tidy(object);
    }

    let pod = match (id.group(), id.kind()) {
        ("", "Secret") => return fold_string_data(object),
        ("", "Service") => {
            object.get_mut("spec").into_iter().for_each(default_protocols);
            return Ok(());
        }
        // The aggregation controller writes the rules.
        (RBAC, "ClusterRole") if object["aggregationRule"].is_object() => {
            let is_empty =
                |rules: &Value| rules.is_null() || rules.as_array().is_some_and(Vec::is_empty);
            retain(object, |field, value| field != "rules" || !is_empty(value));
            return Ok(());
        }
        ("admissionregistration.k8s.io", _) => {
            let hooks = items(object.get_mut("webhooks"));
            hooks.filter_map(|hook| hook.get_mut("clientConfig")).for_each(drop_blank_bundle);
            return Ok(());
        }
        (REGISTRATION, "APIService") => {
            object.get_mut("spec").into_iter().for_each(drop_blank_bundle);
            return Ok(());
        }
        _ if is_crd => {
            if let Some(config) = object.pointer_mut("/spec/conversion/webhook/clientConfig") {
                retain(config, |field, value| field != "caBundle" || is_certificate(value));
            }
            return Ok(());
        }
        ("", "Pod") => "/spec",
        ("batch", "CronJob") => "/spec/jobTemplate/spec/template/spec",
        ("apps" | "batch", _) => "/spec/template/spec",
        _ => return Ok(()),
    };
    for field in ["containers", "initContainers"] {
        for container in items(object.pointer_mut(&format!("{pod}/{field}"))) {
            default_protocols(container);
            if id.is("", "Pod") {
                keep_filled_in(container, "resources");
            }
        }
    }
    if let Some(template) = object.pointer_mut("/spec/template").filter(|_| id.is("batch", "Job")) {
        keep_filled_in(template, "metadata");
    }
    Ok(())
}

/// Go's types always send these maps, so an earlier apply may own one as empty. The server has
/// filled it in for good since, and an apply that left it out would remove that.
fn keep_filled_in(holder: &mut Value, field: &str) {
    holder.as_object_mut().map(|holder| holder.entry(field).or_insert(Map::new().into()));
}

fn retain(map: &mut Value, test: impl Fn(&str, &Value) -> bool) {
    if let Value::Object(map) = map {
        map.retain(|field, value| test(field, value));
    }
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

fn check_strings<'a>(map: &'a mut Value, path: &str) -> Result<&'a Map<String, Value>, String> {
    let map = map.as_object_mut().ok_or_else(|| format!("{path} must be a map"))?;
    for (key, value) in map.iter_mut() {
        match value {
            Value::String(_) => {}
            Value::Null => *value = "".into(),
            _ => return Err(format!("{path}[{key:?}] must be a string; quote it")),
        }
    }
    Ok(map)
}

fn tidy(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(map) => map.retain(|field, value| {
            match value {
                Value::Null => return false,
                Value::Array(items) if items.is_empty() => return false,
                Value::Object(map) if STRING_MAPS.contains(&&**field) => blank_nulls(map),
                // A driver's own settings.
                _ if field == "opaque" => {}
                _ => tidy(value),
            }
            !(FILLED_IN.contains(&&**field) && (*value == "" || *value == 0))
        }),
        _ => {}
    }
}

fn blank_nulls(map: &mut Map<String, Value>) {
    map.values_mut().filter(|it| it.is_null()).for_each(|it| *it = "".into());
}

/// `Cg==`, a line feed, is the customary stand-in for a bundle that is injected later.
fn drop_blank_bundle(holder: &mut Value) {
    retain(holder, |field, value| {
        field != "caBundle" || !(value.is_null() || value == "" || value == "Cg==")
    });
}

fn fold_string_data(secret: &mut Value) -> Result<(), String> {
    if let Some(data) = secret.get_mut("data") {
        check_strings(data, "data")?;
    }
    let Some(mut plain) = secret.as_object_mut().and_then(|it| it.remove("stringData")) else {
        return Ok(());
    };
    for (key, value) in check_strings(&mut plain, "stringData")? {
        secret["data"][key] = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
    }
    Ok(())
}

fn default_protocols(holder: &mut Value) {
    for port in items(holder.get_mut("ports")).filter_map(Value::as_object_mut) {
        if port.get("protocol").is_none_or(|protocol| protocol == "") {
            port.insert("protocol".into(), "TCP".into());
        }
    }
}

fn is_certificate(bundle: &Value) -> bool {
    let encoded = bundle.as_str().unwrap_or_default().replace(['\r', '\n'], "");
    let pem = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    String::from_utf8_lossy(&pem).contains("-----BEGIN CERTIFICATE-----")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Manifest;

    fn object(kind: &str, mut fields: Value) -> Value {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
        fields["metadata"]["name"] = "x".into();
        fields
    }

    #[test]
    fn each_kind_gets_its_form() {
        let conversion = |config| json!({"spec": {"conversion": {"webhook": {"clientConfig": config}}}, "status": {}});
        let pod =
            |port| json!({"spec": {"template": {"spec": {"initContainers": [{"ports": [port]}]}}}});
        let crd = "apiextensions.k8s.io/v1 CustomResourceDefinition";
        let pem = json!({"caBundle": BASE64_STANDARD.encode("-----BEGIN CERTIFICATE-----\n")});
        let untouched = json!({"spec": {"a": null, "b": [], "caBundle": ""}});
        for (kind, before, after) in [
            (
                "v1 Secret",
                json!({"data": {"a": "eA==", "b": "eA=="}, "stringData": {"b": "y", "c": null}}),
                json!({"data": {"a": "eA==", "b": "eQ==", "c": ""}}),
            ),
            (
                "v1 Service",
                json!({"spec": {"clusterIP": "", "ports": [{"nodePort": 0}, {"protocol": "UDP"}]}}),
                json!({"spec": {"ports": [{"protocol": "TCP"}, {"protocol": "UDP"}]}}),
            ),
            ("apps/v1 Deployment", pod(json!({})), pod(json!({"protocol": "TCP"}))),
            (
                "apps/v1 Deployment",
                json!({"metadata": {"uid": "u", "labels": null}, "spec": {"replicas": null}, "status": {}}),
                json!({"spec": {}}),
            ),
            (
                "v1 ConfigMap",
                json!({"data": {"caBundle": "", "n": null}}),
                json!({"data": {"caBundle": "", "n": ""}}),
            ),
            (crd, conversion(json!({"caBundle": "Cg=="})), conversion(json!({}))),
            (crd, conversion(pem.clone()), conversion(pem.clone())),
            (
                "v1 Service",
                json!({"spec": {"selector": {"version": null}}}),
                json!({"spec": {"selector": {"version": ""}}}),
            ),
            (
                "storage.k8s.io/v1 StorageClass",
                json!({"parameters": {"zone": null}}),
                json!({"parameters": {"zone": ""}}),
            ),
            (
                "admissionregistration.k8s.io/v1 MutatingWebhookConfiguration",
                json!({"webhooks": [{"clientConfig": {"caBundle": "Cg=="}}, {"clientConfig": pem}]}),
                json!({"webhooks": [{"clientConfig": {}}, {"clientConfig": pem}]}),
            ),
            (
                "apiregistration.k8s.io/v1 APIService",
                json!({"spec": {"caBundle": ""}}),
                json!({"spec": {}}),
            ),
            (
                "rbac.authorization.k8s.io/v1 ClusterRole",
                json!({"aggregationRule": {}, "rules": []}),
                json!({"aggregationRule": {}}),
            ),
            ("example.com/v1 Widget", untouched.clone(), untouched),
            (
                "rbac.authorization.k8s.io/v1 ClusterRole",
                json!({"rules": []}),
                json!({"rules": []}),
            ),
        ] {
            assert_eq!(*Manifest::new(object(kind, before)).unwrap().object(), object(kind, after));
        }
    }

    #[test]
    fn a_malformed_object_is_refused_by_field_and_not_by_value() {
        for (given, problem) in [
            (json!([]), "apiVersion must be a string"),
            (json!({"apiVersion": "v1", "kind": "Pod", "metadata": 7}), "metadata.name must be"),
            (object("v1 Pod", json!({"metadata": {"namespace": 7}})), "metadata.namespace must be"),
            (
                object("v1 Pod", json!({"metadata": {"labels": []}})),
                "metadata.labels must be a map",
            ),
            (
                object("v1 Secret", json!({"stringData": {"pin": 1234}})),
                r#"stringData["pin"] must"#,
            ),
            (
                object("v1 Secret", json!({"data": "1234", "stringData": {"a": ""}})),
                "data must be a map",
            ),
        ] {
            let error = Manifest::new(given).unwrap_err().to_string();
            assert!(error.contains(problem) && !error.contains("1234"), "{error}");
        }
    }
}
