//! Installs CRDs without taking anything from those that the server has.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, ResourceExt,
    runtime::wait::{await_condition, conditions::is_crd_established},
};
use kube_manager_cluster::Cluster;
use serde_json::{Value, json};

const ESTABLISH_LIMIT: Duration = Duration::from_secs(60);
const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

/// Creates or upgrades CRDs, and waits for up to a minute until each is established.
///
/// It never drops a version, a field or an enum value that the server's CRD has, since the server
/// would prune it from every object. Such a CRD, as from a newer release, stays as it is and only
/// gains what it lacks of ours.
///
/// It needs `get`, `list`, `watch`, `create` and `patch` on CustomResourceDefinitions.
pub async fn install_crds(
    cluster: &Cluster,
    crds: impl IntoIterator<Item = CustomResourceDefinition>,
) -> Result<()> {
    for crd in crds.into_iter().collect::<Vec<_>>() {
        let name = crd.name_any();
        cluster.ensure(&crd, |live| upgrade(live, &crd)).await?;
        let established = await_condition(Api::all(cluster.client()), &name, is_crd_established());
        tokio::time::timeout(ESTABLISH_LIMIT, established)
            .await
            .with_context(|| format!("CRD {name} is not established; see its status"))?
            .with_context(|| format!("cannot wait for CRD {name}"))?;
    }
    Ok(())
}

fn upgrade(live: &mut CustomResourceDefinition, ours: &CustomResourceDefinition) -> Result<()> {
    let (before, mut spec) = (json!(live.spec), json!(ours.spec));
    // What the server defaults, and the authority that an injector adds, are no difference.
    for (parent, field) in [
        ("", "conversion"),
        ("/conversion/webhook/clientConfig", "caBundle"),
        ("/names", "listKind"),
        ("/names", "singular"),
    ] {
        if let Some(theirs) = before.pointer(parent).and_then(|it| it.get(field))
            && let Some(Value::Object(parent)) = spec.pointer_mut(parent)
        {
            parent.entry(field).or_insert_with(|| theirs.clone());
        }
    }
    let kept = keep_crd_fields(&mut spec, &before);
    if !kept.is_empty() {
        let name = ours.name_any();
        tracing::warn!("CRD {name} keeps what this program's lacks: {}", kept.join(", "));
    }
    live.spec = serde_json::from_value(spec)?;
    // The server stores no empty list.
    live.spec.names.categories.take_if(|it| it.is_empty());
    live.spec.names.short_names.take_if(|it| it.is_empty());
    for version in &mut live.spec.versions {
        version.additional_printer_columns.take_if(|it| it.is_empty());
    }
    live.labels_mut().extend(ours.labels().clone());
    live.annotations_mut().extend(ours.annotations().clone());
    Ok(())
}

/// Makes a CRD's spec safe to write over `live`, and names what it would have dropped.
///
/// If that is anything, `live` is taken to be the newer one, so its validation, conversion and
/// storage version stay too.
pub fn keep_crd_fields(ours: &mut Value, live: &Value) -> Vec<String> {
    let dropped = widen(&mut ours.clone(), live);
    if !dropped.is_empty() {
        let older = std::mem::replace(ours, live.clone());
        widen(ours, &older);
    }
    dropped
}

/// Gives a CRD's spec what only `other` has, and names that.
fn widen(spec: &mut Value, other: &Value) -> Vec<String> {
    let mut added = Vec::new();
    let Some(Value::Array(versions)) = spec.get_mut("versions") else { return added };
    for theirs in other["versions"].as_array().into_iter().flatten() {
        let name = theirs["name"].as_str().unwrap_or_default();
        let Some(version) = versions.iter_mut().find(|it| it["name"] == name) else {
            let mut version = theirs.clone();
            version["storage"] = false.into();
            versions.push(version);
            added.push(format!("version {name}"));
            continue;
        };
        if theirs["served"] == true && version["served"] != true {
            version["served"] = true.into();
            added.push(format!("version {name}"));
        }
        for (subresource, value) in theirs["subresources"].as_object().into_iter().flatten() {
            if version["subresources"][subresource].is_null() {
                version["subresources"][subresource] = value.clone();
                added.push(format!("{name}/{subresource}"));
            }
        }
        if let Some(schema) = version.pointer_mut("/schema/openAPIV3Schema") {
            widen_schema(schema, &theirs["schema"]["openAPIV3Schema"], name, true, &mut added);
        }
    }
    added
}

fn widen_schema(
    schema: &mut Value,
    other: &Value,
    path: &str,
    root: bool,
    added: &mut Vec<String>,
) {
    if !schema.is_object() || !other.is_object() {
        return;
    }
    let is_map = |schema: &Value| schema["additionalProperties"].is_object();
    let has_fields =
        |schema: &Value| schema["properties"].as_object().is_some_and(|it| !it.is_empty());
    // No schema can be both, so one has to stand.
    if schema["type"] != other["type"]
        || is_map(schema) && has_fields(other)
        || has_fields(schema) && is_map(other)
    {
        if other["type"] == "object" || other["type"] == "array" || other[OPEN] == true {
            added.push(path.to_owned());
        }
        return;
    }
    if other[OPEN] == true && schema[OPEN] != true {
        schema[OPEN] = true.into();
        added.push(format!("{path}.*"));
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        for value in other["enum"].as_array().into_iter().flatten() {
            if !values.contains(value) {
                values.push(value.clone());
                added.push(format!("{path}={value}"));
            }
        }
    }
    // Objects that were written for either must still be valid.
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| other["required"].as_array().is_some_and(|it| it.contains(name)));
        if required.is_empty() {
            schema.as_object_mut().map(|schema| schema.remove("required"));
        }
    }
    for (name, theirs) in other["properties"].as_object().into_iter().flatten() {
        // The server keeps these whether or not a schema lists them.
        if root && matches!(&**name, "apiVersion" | "kind" | "metadata") {
            continue;
        }
        let path = format!("{path}.{name}");
        match &mut schema["properties"][name] {
            ours @ Value::Null => {
                *ours = theirs.clone();
                added.push(path);
            }
            ours => widen_schema(ours, theirs, &path, false, added),
        }
    }
    for (inner, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        let Some(theirs) = other.get(inner).filter(|it| **it != false) else { continue };
        let path = format!("{path}{step}");
        match schema.get_mut(inner) {
            Some(ours) => widen_schema(ours, theirs, &path, false, added),
            None => {
                schema[inner] = theirs.clone();
                added.push(path);
            }
        }
    }
}
