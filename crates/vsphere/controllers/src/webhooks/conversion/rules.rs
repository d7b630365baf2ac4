//! How the two versions differ. A path that starts with `spec` holds in a template too.

use std::{sync::LazyLock, time::Duration};

use anyhow::{Context, Result};
use kube::core::ObjectMeta;
use kube_manager::flags::GoDuration;
use kube_manager_vsphere_api::{
    crds,
    keys::{CONVERSION_DATA, RETIRED_FIELDS},
};
use serde_json::{Map, Value, json};

use super::json::{each, fill, get, has, take, tidy};

/// A field's place in `v1beta1` and in `v1beta2`, in the order of the way up.
const MOVED: [(&str, &str); 9] = [
    ("spec.namingStrategy", "spec.naming"),
    ("spec.guestSoftPowerOffTimeout", TIMEOUT),
    ("status.conditions", "status.deprecated.v1beta1.conditions"),
    ("status.v1beta2.conditions", "status.conditions"),
    ("status.failureReason", "status.deprecated.v1beta1.failureReason"),
    ("status.failureMessage", "status.deprecated.v1beta1.failureMessage"),
    ("status.ready", PROVISIONED),
    ("status.vmID", "status.biosUUID"),
    ("status.vmstatus", PHASE),
];
const INTERFACES: [&str; 2] =
    ["spec.network.interfaces.primary", "spec.network.interfaces.secondary[]"];
/// What `v1beta2` has no place for, and so keeps in the annotation [`RETIRED_FIELDS`].
const RETIRED: [&str; 4] = [
    "spec.failureDomain",
    "spec.network.preferredAPIServerCidr",
    "spec.region.autoConfigure",
    "spec.zone.autoConfigure",
];
/// What is no longer reported. Kept, it would go stale.
const DROPPED: [&str; 2] = ["status.resourcePolicyName", "status.vmIp"];
/// Where only `v1beta2` tells unset from false or 0, so that the annotation decides.
const AMBIGUOUS: [&str; 11] = [
    "spec.clusterModules[].controlPlane",
    "spec.disableClusterModule",
    "spec.network.devices[].dhcp4",
    "spec.network.devices[].dhcp6",
    DEVICE_METRIC,
    "spec.network.devices[].skipIPAllocation",
    "spec.network.routes[].metric",
    "spec.numCoresPerSocket",
    PROVISIONED,
    "status.network[].connected",
    "status.ready",
];
const PHASES: [&str; 7] =
    ["NotFound", "Created", "PoweredOn", "Pending", "Ready", "Deleting", "Error"];
const DEVICE_METRIC: &str = "spec.network.devices[].routes[].metric";
const DOMAINS: &str = "status.failureDomains";
const METADATA: &str = "spec.template.metadata";
const PHASE: &str = "status.phase";
const PROVISIONED: &str = "status.initialization.provisioned";
const TIMEOUT: &str = "spec.guestSoftPowerOffTimeoutSeconds";

/// The conversions of one kind. `body` is an object without its metadata.
pub(super) struct Rules {
    pub(super) group: String,
    pub(super) kind: String,
    /// That of `v1beta2`.
    pub(super) schema: Value,
    /// The fields that only the annotation holds in `v1beta1`.
    only_new: Vec<&'static str>,
}

pub(super) static ALL: LazyLock<Vec<Rules>> = LazyLock::new(|| {
    let all = crds::govmomi().into_iter().chain(crds::supervisor()).map(|crd| {
        let [old, schema] =
            [0, 1].map(|at| json!(crd.spec.versions.get(at))["schema"]["openAPIV3Schema"].take());
        let mut only_new = vec![METADATA, "status.failureDomain", "status.nodeInfo"];
        only_new.retain(|path| has(&schema, path) && !has(&old, path));
        Rules { group: crd.spec.group, kind: crd.spec.names.kind, schema, only_new }
    });
    all.collect()
});

impl Rules {
    pub(super) fn of(group: &str, kind: &str) -> Result<&'static Self> {
        ALL.iter().find(|it| it.group == group && it.kind == kind).context("the kind has no CRD")
    }

    pub(super) fn up(&self, metadata: &mut ObjectMeta, body: &mut Value) -> Result<()> {
        let annotations = metadata.annotations.as_mut().filter(|_| self.is_annotated());
        let saved = annotations.and_then(|it| it.remove(CONVERSION_DATA));
        let saved: Value = serde_json::from_str(saved.as_deref().unwrap_or("null"))
            .with_context(|| format!("the annotation {CONVERSION_DATA} is not JSON"))?;
        let retired = RETIRED.iter().filter(|it| !self.has(it));
        let retired =
            retired.filter_map(|it| Some(((*it).to_owned(), take(body, &self.path(it))?)));
        let retired = Map::from_iter(retired);
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.remove(RETIRED_FIELDS);
        if !retired.is_empty() {
            annotations.insert(RETIRED_FIELDS.into(), Value::Object(retired).to_string());
        }
        metadata.annotations.take_if(|it| it.is_empty());

        for path in DROPPED {
            take(body, path);
        }
        for (old, new) in MOVED.iter().filter(|(_, new)| self.has(new)) {
            let Some(value) = take(body, &self.path(old)) else { continue };
            let text = value.as_str().unwrap_or_default();
            let value = match *new {
                TIMEOUT => {
                    seconds(text).with_context(|| format!("{old} is no duration, such as 5m"))?
                }
                PHASE => json!(PHASES.iter().find(|it| it.to_lowercase() == text)),
                _ => value,
            };
            fill(body, &self.path(new), value);
        }
        take(body, "status.v1beta2");
        self.rename_networks(body, "network", "networkRef");
        if let Some(mut reference) = take(body, "spec.bootstrapRef") {
            fill(body, "spec.bootstrapRef.name", take(&mut reference, "name").unwrap_or_default());
        }
        if let Some(Value::Object(domains)) = take(body, DOMAINS) {
            let mut list = Vec::from_iter(domains);
            list.sort_by(|a, b| a.0.cmp(&b.0));
            let list = list.into_iter().map(|(name, mut domain)| {
                fill(&mut domain, "name", name);
                fill(&mut domain, "controlPlane", false);
                domain
            });
            fill(body, DOMAINS, Vec::from_iter(list));
        }
        if self.is_annotated() {
            self.restore(body, &saved);
        }
        tidy(body, &self.schema);
        Ok(())
    }

    /// Takes from the annotation what `v1beta1` could not say. In all else the object wins.
    fn restore(&self, body: &mut Value, saved: &Value) {
        for path in &self.only_new {
            fill(body, path, get(saved, path).clone());
        }
        if self.has(PROVISIONED) {
            fill(body, "status.initialization", json!({}));
        }
        let devices =
            |it: &Value| get(it, &self.path("spec.network.devices")).as_array().map(Vec::len);
        let has_same_devices = devices(body) == devices(saved);
        for path in AMBIGUOUS.iter().filter(|it| **it != DEVICE_METRIC || has_same_devices) {
            each(body, saved, &self.path(path), &|map, name, saved| {
                if map.get(name).is_none_or(is_zero) {
                    map.remove(name);
                    map.extend(is_zero(saved).then(|| (name.into(), saved.clone())));
                }
            });
        }
    }

    pub(super) fn down(&self, metadata: &mut ObjectMeta, body: &mut Value) {
        tidy(body, &self.schema);
        // The Go provider does not annotate the supervisor's cluster template, and loses its metadata.
        let is_optional = self.kind == "VSphereClusterTemplate" && self.is_supervisors();
        if self.is_annotated() && !(is_optional && get(body, METADATA).is_null()) {
            metadata
                .annotations
                .get_or_insert_default()
                .insert(CONVERSION_DATA.into(), body.to_string());
        }
        for path in &self.only_new {
            take(body, path);
        }
        for path in AMBIGUOUS.iter().filter(|_| self.is_annotated()) {
            each(body, &Value::Null, &self.path(path), &|map, name, _| match name {
                "metric" => _ = map.entry(name).or_insert(0.into()),
                "controlPlane" => _ = map.entry(name).or_insert(false.into()),
                _ => map.retain(|field, value| field != name || !is_zero(value)),
            });
        }
        for (old, new) in MOVED.iter().rev() {
            let Some(value) = take(body, &self.path(new)) else { continue };
            let value = match *new {
                TIMEOUT => duration(value.as_i64().unwrap_or_default()).into(),
                PHASE => json!(PHASES.iter().find(|it| value == **it).map(|it| it.to_lowercase())),
                _ => value,
            };
            fill(body, &self.path(old), value);
        }
        take(body, "status.deprecated");
        take(body, "status.initialization");
        self.rename_networks(body, "networkRef", "network");
        if let Some(Value::Array(domains)) = take(body, DOMAINS) {
            let map = domains.into_iter().filter_map(|mut domain| {
                let name = take(&mut domain, "name")?.as_str()?.to_owned();
                domain.as_object_mut()?.retain(|_, value| *value != false);
                Some((name, domain))
            });
            fill(body, DOMAINS, Map::from_iter(map));
        }
        self.spell_out(metadata, body);
        self.put_back(metadata, body);
    }

    /// Anybody may have edited the annotation, so a value of another type is ignored.
    fn put_back(&self, metadata: &mut ObjectMeta, body: &mut Value) {
        let saved = metadata.annotations.as_mut().and_then(|it| it.remove(RETIRED_FIELDS));
        metadata.annotations.take_if(|it| it.is_empty());
        let saved: Value = saved.and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
        for path in RETIRED.into_iter().filter(|it| !self.has(it)) {
            let value = &saved[path];
            let is_switch = path.ends_with("autoConfigure");
            if value.is_boolean() && is_switch || value.is_string() && !is_switch {
                fill(body, &self.path(path), value.clone());
            }
        }
    }

    /// Adds what `v1beta1` always has.
    fn spell_out(&self, metadata: &ObjectMeta, body: &mut Value) {
        let has_ready = self.kind == "VSphereMachine" || self.is_supervisors();
        let is_set = |path| !get(body, path).is_null();
        let (has_bootstrap, has_namespaces) =
            (is_set("spec.bootstrapRef"), is_set("spec.allowedNamespaces"));
        let always = [
            ("spec.allowedNamespaces.selector", json!({}), has_namespaces),
            ("spec.bootstrapRef.apiVersion", json!("v1"), has_bootstrap),
            ("spec.bootstrapRef.kind", json!("Secret"), has_bootstrap),
            ("spec.bootstrapRef.namespace", json!(metadata.namespace), has_bootstrap),
            ("spec.controlPlaneEndpoint.host", json!(""), self.has("spec.controlPlaneEndpoint")),
            ("spec.controlPlaneEndpoint.port", json!(0), self.has("spec.controlPlaneEndpoint")),
            ("spec.placementConstraint", json!({}), self.has("spec.placementConstraint")),
            ("status.ready", json!(false), has_ready && self.has(PROVISIONED)),
            ("status", json!({}), self.has("status")),
        ];
        for (path, value, _) in always.into_iter().filter(|(.., applies)| *applies) {
            fill(body, &self.path(path), value);
        }
        if has(&self.schema, METADATA) && !self.only_new.contains(&METADATA) {
            fill(body, METADATA, json!({}));
        }
    }

    fn rename_networks(&self, body: &mut Value, from: &str, to: &str) {
        for interface in INTERFACES {
            each(
                body,
                &Value::Null,
                &self.path(&format!("{interface}.{from}")),
                &|map, name, _| {
                    map.remove(name).map(|network| map.insert(to.into(), network));
                },
            );
        }
    }

    /// The others have nothing that `v1beta1` could lose, and pass the annotation along.
    fn is_annotated(&self) -> bool {
        !matches!(
            &*self.kind,
            "VSphereDeploymentZone" | "VSphereFailureDomain" | "ProviderServiceAccount"
        )
    }

    fn is_supervisors(&self) -> bool {
        self.group.starts_with("vmware.")
    }

    fn has(&self, path: &str) -> bool {
        has(&self.schema, &self.path(path))
    }

    fn path(&self, path: &str) -> String {
        let is_nested = self.kind.ends_with("Template") && path.starts_with("spec");
        format!("{}{path}", if is_nested { "spec.template." } else { "" })
    }
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0
}

/// Cut toward zero.
fn seconds(duration: &str) -> Result<Value> {
    let size =
        duration.strip_prefix('-').unwrap_or(duration).parse::<GoDuration>()?.get().as_secs();
    let size = i32::try_from(size).unwrap_or(i32::MAX);
    Ok(if duration.starts_with('-') { -size } else { size }.into())
}

fn duration(seconds: i64) -> String {
    let size = GoDuration::from(Duration::from_secs(seconds.unsigned_abs()));
    format!("{}{size}", if seconds < 0 { "-" } else { "" })
}
