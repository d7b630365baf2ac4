//! Gathers the objects, with each controller's Deployment set up.

use anyhow::{Context, Result, ensure};
use kube_manager_flux_api::{instance::Storage, keys};
use serde_json::{Value, json};

use super::{
    deployment::{self, Role},
    plan::Plan,
    shards, sync,
};
use crate::distribution::{
    object::{Object, require_room},
    yaml,
};
use crate::json::weigh;

pub(super) const CONTROLLER_ROLE: &str = "crd-controller";

pub(super) fn objects(plan: &Plan<'_>) -> Result<Vec<Object>> {
    let (mut objects, mut weight) = (vec![namespace(plan)?], 0);
    let mut add = |more: Vec<Object>| {
        weight += more.iter().map(|it| weigh(&it.value)).sum::<usize>();
        objects.extend(more);
        require_room(weight)
    };
    if plan.cluster.network_policy != Some(false) {
        add(read(plan, "policies", str::to_owned)?)?;
    }
    add(rbac(plan)?)?;
    for &component in &plan.components {
        let mut own = read(plan, component.name(), str::to_owned)?;
        for shard in plan.shards.iter().filter(|_| plan.is_sharded(component)) {
            add(shards::copies(plan, component, &own, shard)?)?;
        }
        for object in own.iter_mut().filter(|it| it.kind() == "Deployment") {
            deployment::set_up(plan, component, Role::Main, object)?;
        }
        add(own)?;
    }
    if let Some(storage) = &plan.spec.storage {
        add(vec![claim(storage)?])?;
    }
    if let Some(settings) = &plan.spec.sync {
        add(sync::objects(plan, settings)?)?;
    }
    Ok(objects)
}

fn read(plan: &Plan<'_>, name: &str, prepare: impl Fn(&str) -> String) -> Result<Vec<Object>> {
    let (text, path) = plan.release.file("flux", name)?;
    let text = prepare(text.with_context(|| format!("the distribution has no {path}"))?);
    let documents = yaml::documents(&text, yaml::V1_2).context(path.clone())?;
    // Building on would prune what the file should hold, CRDs included.
    ensure!(!documents.is_empty(), "{path} has no objects");
    documents.into_iter().map(Object::new).collect::<Result<_>>().context(path)
}

fn namespace(plan: &Plan<'_>) -> Result<Object> {
    let mut labels = json!({});
    if !plan.is_openshift() {
        labels["pod-security.kubernetes.io/warn"] = "restricted".into();
        labels["pod-security.kubernetes.io/warn-version"] = "latest".into();
    }
    let annotations = json!({keys::PRUNE: keys::DISABLED});
    let metadata = json!({"name": plan.namespace, "labels": labels, "annotations": annotations});
    Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
}

fn rbac(plan: &Plan<'_>) -> Result<Vec<Object>> {
    let mut objects = read(plan, "rbac", |text| text.replace("flux-system", plan.namespace))?;
    let own: Vec<_> = objects.iter().map(|it| (json!(it.kind()), json!(it.name()))).collect();
    let suffixed = |name: &str| format!("{name}-{}", plan.namespace);
    let issues_tokens = plan.release.minor() < (2, 6) || plan.has_object_identity();
    for object in &mut objects {
        object.set(&["metadata", "name"], suffixed(object.name()));
        object.move_to(plan.namespace);
        let role = &object.value["roleRef"];
        if own.iter().any(|(kind, name)| role["kind"] == *kind && role["name"] == *name) {
            object.set(&["roleRef", "name"], suffixed(role["name"].as_str().unwrap_or_default()));
        }
        if !issues_tokens
            && object.first_name == CONTROLLER_ROLE
            && let Some(rules) = object.list("/rules")
        {
            rules.retain(|rule: &Value| rule["resources"] != json!(["serviceaccounts/token"]));
        }
    }
    Ok(objects)
}

pub(super) fn claim(storage: &Storage) -> Result<Object> {
    Object::new(json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "source-controller"},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": storage.class,
            "resources": {"requests": {"storage": storage.size}},
        },
    }))
}
