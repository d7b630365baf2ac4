//! The schema of `v1beta1`, which has no types of its own: that of `v1beta2` with fewer limits,
//! and with some fields in other places.

use serde_json::{Map, Value, json};

const LIMITS: [&str; 8] = [
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "minProperties",
    "pattern",
];
/// The fields whose schema is the same in both versions, with all that is below them.
const ALIKE: [&str; 8] = [
    "capacity",
    "conditions",
    "cryptoKeyID",
    "cryptoProfile",
    "failureDomainSelector",
    "resources",
    "selector",
    "v1beta2",
];

/// Turns a kind's schema in `v1beta2` into that in `v1beta1`.
pub(super) fn derive(root: &mut Value, kind: &str, is_supervisor: bool) {
    remove(root, "required");
    let Some(Value::Object(top)) = root.get_mut("properties") else { return };
    if let Some(Value::Object(fields)) = top.get_mut("status").map(|it| &mut it["properties"]) {
        move_status(fields, kind, is_supervisor);
    }
    let mut spec = &mut top["spec"];
    if kind.ends_with("Template") {
        let template = &mut spec["properties"]["template"];
        template["required"] = json!(["spec"]);
        if is_supervisor || kind == "VSphereClusterTemplate" {
            remove(&mut template["properties"], "metadata");
        }
        spec = &mut template["properties"]["spec"];
    }
    move_spec(spec, kind.trim_end_matches("Template"));
    top.iter_mut().for_each(|(name, schema)| relax(name, schema, is_supervisor));
}

fn move_status(fields: &mut Map<String, Value>, kind: &str, is_supervisor: bool) {
    if let Some(conditions) = fields.remove("conditions") {
        let description = "What goes with the newer version.";
        let newer = json!({"type": "object", "description": description, "properties": {"conditions": conditions}});
        fields.insert("v1beta2".into(), newer);
    }
    let mut deprecated = fields.remove("deprecated").unwrap_or_default();
    if let Value::Object(legacy) = deprecated["properties"]["v1beta1"]["properties"].take() {
        fields.extend(legacy);
    }
    if let Some(mut initialization) = fields.remove("initialization") {
        fields.insert("ready".into(), initialization["properties"]["provisioned"].take());
    }
    if let Some(list) = fields.get_mut("failureDomains") {
        let (description, mut domain) = (list["description"].take(), list["items"].take());
        remove(&mut domain, "required");
        remove(&mut domain["properties"], "name");
        *list =
            json!({"type": "object", "description": description, "additionalProperties": domain});
    }
    rename(fields, "biosUUID", "vmID");
    rename(fields, "phase", "vmstatus");
    fields.retain(|name, _| name != "failureDomain" && name != "nodeInfo");
    match kind {
        "VSphereCluster" if is_supervisor => {
            fields.insert("resourcePolicyName".into(), unused("string"))
        }
        "VSphereMachine" if is_supervisor => fields.insert("vmIp".into(), unused("string")),
        _ => None,
    };
}

fn move_spec(spec: &mut Value, kind: &str) {
    match kind {
        "VSphereCluster" | "VSphereClusterIdentity" => remove(spec, "required"),
        "VSphereDeploymentZone" => spec["required"] = json!(["placementConstraint"]),
        "VSphereMachine" => spec["properties"]["failureDomain"] = unused("string"),
        _ => {}
    }
    let Some(Value::Object(fields)) = spec.get_mut("properties") else { return };
    rename(fields, "naming", "namingStrategy");
    if fields.remove("guestSoftPowerOffTimeoutSeconds").is_some() {
        let timeout =
            json!({"type": "string", "description": "How long trySoft waits. The default is 5m."});
        fields.insert("guestSoftPowerOffTimeout".into(), timeout);
        fields["network"]["properties"]["preferredAPIServerCidr"] = unused("string");
    }
}

/// Takes the limits off a field and off those below it, but for the few that `v1beta1` has.
fn relax(name: &str, schema: &mut Value, is_supervisor: bool) {
    match name {
        _ if ALIKE.contains(&name) => return,
        "network" if is_supervisor => {
            for at in ["primary", "secondary/items"] {
                let pointer = format!("/properties/interfaces/properties/{at}");
                let Some(interface) = schema.pointer_mut(&pointer) else { continue };
                let required = interface["required"].as_array_mut().into_iter().flatten();
                required.filter(|it| **it == "networkRef").for_each(|it| *it = "network".into());
                if let Some(fields) = interface["properties"].as_object_mut() {
                    rename(fields, "networkRef", "network");
                }
            }
            return;
        }
        _ => loosen(schema),
    }
    let below = match schema.get_mut("items") {
        Some(_) if name == "rules" => return,
        Some(items) if name == "addresses" && items["type"] == "object" && !is_supervisor => return,
        Some(items) => {
            loosen(items);
            items
        }
        None => &mut *schema,
    };
    if let Some(Value::Object(fields)) = below.get_mut("properties") {
        fields.iter_mut().for_each(|(name, field)| relax(name, field, is_supervisor));
    }

    match name {
        "template" | "secretName" if schema["type"] == "string" => schema["minLength"] = 1.into(),
        "namingStrategy" => loosen(&mut schema["properties"]["template"]),
        "identityRef" => schema["properties"]["name"]["minLength"] = 1.into(),
        "host" if is_supervisor => schema["maxLength"] = 512.into(),
        "dataDisks" => schema["maxItems"] = 29.into(),
        "routeMetric" => schema["format"] = "int64".into(),
        "powerOffMode" => schema["default"] = "hard".into(),
        "cloneMode" | "vmstatus" => remove(schema, "enum"),
        "region" | "zone" => schema["properties"]["autoConfigure"] = unused("boolean"),
        "addresses" if is_supervisor => {
            (schema["minItems"], schema["maxItems"]) = (1.into(), 10.into());
            schema["x-kubernetes-list-type"] = "atomic".into();
            remove(&mut schema["items"]["properties"]["type"], "enum");
        }
        "addressesFromPools" => {
            schema["items"]["required"] = json!(["kind", "name"]);
            schema["items"]["x-kubernetes-map-type"] = "atomic".into();
        }
        "bootstrapRef" => {
            remove(schema, "required");
            schema["x-kubernetes-map-type"] = "atomic".into();
            for part in ["apiVersion", "fieldPath", "kind", "namespace", "resourceVersion", "uid"] {
                schema["properties"][part] = unused("string");
            }
        }
        _ => {}
    }
}

pub(super) fn loosen(schema: &mut Value) {
    LIMITS.iter().for_each(|limit| remove(schema, limit));
    if schema["x-kubernetes-list-type"] == "atomic" {
        remove(schema, "x-kubernetes-list-type");
    }
}

fn unused(type_: &str) -> Value {
    json!({"type": type_, "description": "No longer used, and not stored."})
}

fn remove(object: &mut Value, name: &str) {
    object.as_object_mut().map(|fields| fields.remove(name));
}

fn rename(fields: &mut Map<String, Value>, new: &str, old: &str) {
    fields.remove(new).map(|schema| fields.insert(old.into(), schema));
}
