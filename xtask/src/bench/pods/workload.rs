//! What the Pods of one ReplicaSet have in common.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{NAMESPACES, hex, pick, push, suffix, time};

#[rustfmt::skip]
const SUBJECTS: &[&str] = &[
    "account", "audit", "basket", "catalog", "coupon", "customer", "delivery", "email", "feed",
    "fraud", "geo", "image", "inventory", "invoice", "ledger", "loyalty", "order", "payment",
    "pricing", "profile", "ranking", "refund", "review", "session", "shipment", "tax", "video",
];
#[rustfmt::skip]
const ROLES: &[&str] = &[
    "api", "worker", "gateway", "indexer", "consumer", "scheduler", "cache", "frontend", "sync",
    "exporter", "router", "renderer",
];
const REGISTRIES: &[&str] =
    &["registry.example.com", "images.example.org/prod", "eu.mirror.example.net/apps"];
const SIDECARS: &[&str] = &["envoy", "fluent-bit", "otel-agent", "sql-proxy", "oauth2-proxy"];

pub(super) struct Workload {
    pub(super) namespace: &'static str,
    pub(super) replica_set: String,
    pub(super) replicas: usize,
    /// Seconds since the epoch.
    pub(super) created: i64,
    pub(super) template: Value,
    /// The image digest of each container.
    pub(super) digests: Vec<String>,
}

impl Workload {
    pub(super) fn new(rng: &mut Rng) -> Self {
        let namespace = pick(rng, &NAMESPACES);
        let app = format!("{}-{}", pick(rng, SUBJECTS), pick(rng, ROLES));
        let hash = suffix(rng, 10);
        let replica_set = format!("{app}-{hash}");
        let version = version(rng);
        let created = 1_750_000_000 + rng.i64(0..15_000_000);
        let uid = [8, 4, 4, 4, 12].map(|length| hex(rng, length)).join("-");

        let mut template = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "generateName": format!("{replica_set}-"),
                "labels": {"app.kubernetes.io/name": app, "pod-template-hash": hash},
                "ownerReferences": [{
                    "apiVersion": "apps/v1",
                    "kind": "ReplicaSet",
                    "name": replica_set,
                    "uid": uid,
                    "controller": true,
                    "blockOwnerDeletion": true,
                }],
            },
            "spec": {"containers": [{
                "name": app,
                "image": format!("{}/{namespace}/{app}:{version}", pick(rng, REGISTRIES)),
                "resources": {"requests": resources(rng)},
            }]},
        });
        if rng.u8(..4) == 0 {
            let name = pick(rng, SIDECARS);
            let image = format!("{}/{name}:{}", pick(rng, REGISTRIES), self::version(rng));
            push(&mut template["spec"]["containers"], json!({"name": name, "image": image}));
        }
        let containers = template["spec"]["containers"].as_array().map_or(0, Vec::len);

        // The server's defaults, the status and managedFields make up the rest
        // of the 6 to 8 KB, and a sidecar takes most of the room there is.
        let size = if containers == 1 { rng.usize(1100..1700) } else { rng.usize(750..1150) };
        let mut features = FEATURES.to_vec();
        rng.shuffle(&mut features);
        let facts = Facts { app: &app, namespace, version: &version, created };
        for feature in features {
            let mut grown = template.clone();
            feature(&mut grown, &facts, rng);
            if grown.to_string().len() <= size {
                template = grown;
            }
        }

        let replicas = match rng.u8(..20) {
            0 => rng.usize(30..100),
            1..=6 => rng.usize(6..20),
            _ => rng.usize(1..6),
        };
        let digests = (0..containers).map(|_| hex(rng, 64)).collect();
        Self { namespace, replica_set, replicas, created, template, digests }
    }
}

struct Facts<'a> {
    app: &'a str,
    namespace: &'a str,
    version: &'a str,
    created: i64,
}

type Feature = fn(&mut Value, &Facts<'_>, &mut Rng);

/// A workload takes as many of these, in a random order, as fit its size.
const FEATURES: &[Feature] = &[
    labels, annotation, annotation, env, env, env, env, env, env, port, probe, probe, volume,
    volume, args, limits, security, placement,
];

fn labels(pod: &mut Value, facts: &Facts<'_>, rng: &mut Rng) {
    let labels = &mut pod["metadata"]["labels"];
    labels["app.kubernetes.io/version"] = json!(facts.version);
    match rng.u8(..3) {
        0 => labels["helm.sh/chart"] = json!(format!("{}-{}", facts.app, version(rng))),
        1 => labels["app.kubernetes.io/part-of"] = json!(facts.namespace),
        _ => labels["team"] = json!(pick(rng, SUBJECTS)),
    }
}

fn annotation(pod: &mut Value, facts: &Facts<'_>, rng: &mut Rng) {
    let (key, value) = match rng.u8(..4) {
        0 => ("checksum/config", hex(rng, 64)),
        1 => ("kubectl.kubernetes.io/restartedAt", time(facts.created)),
        2 => ("prometheus.io/port", rng.u16(9000..9999).to_string()),
        _ => ("example.com/commit", hex(rng, 40)),
    };
    pod["metadata"]["annotations"][key] = json!(value);
}

fn env(pod: &mut Value, facts: &Facts<'_>, rng: &mut Rng) {
    let subject = pick(rng, SUBJECTS);
    let name = |ending: &str| format!("{}_{ending}", subject.to_uppercase());
    let variable = match rng.u8(..6) {
        0 | 1 => {
            let (role, namespace) = (pick(rng, ROLES), pick(rng, &NAMESPACES));
            let url = format!("http://{subject}-{role}.{namespace}.svc:{}", rng.u16(3000..9999));
            json!({"name": name("URL"), "value": url})
        }
        2 => json!({"name": name("TIMEOUT_MS"), "value": (rng.u32(1..200) * 50).to_string()}),
        3 => json!({"name": name("CLIENT_ID"), "value": hex(rng, 24)}),
        4 => {
            let from = json!({"name": format!("{}-{}", facts.app, suffix(rng, 6)), "key": subject});
            json!({"name": name("TOKEN"), "valueFrom": {"secretKeyRef": from}})
        }
        _ => json!({"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}),
    };
    push_named(&mut main_container(pod)["env"], variable);
}

fn port(pod: &mut Value, _: &Facts<'_>, rng: &mut Rng) {
    let name = pick(rng, &["http", "grpc", "metrics"]);
    main_container(pod)["ports"] = json!([{"name": name, "containerPort": rng.u16(3000..9999)}]);
}

fn probe(pod: &mut Value, _: &Facts<'_>, rng: &mut Rng) {
    let port = rng.u16(3000..9999);
    let mut probe = match rng.u8(..5) {
        0 => json!({"tcpSocket": {"port": port}}),
        1 => json!({"exec": {"command": ["/bin/check", format!("--addr=:{port}")]}}),
        _ => {
            let path = pick(rng, &["/healthz", "/ready", "/actuator/health", "/-/ping"]);
            json!({"httpGet": {"path": path, "port": port}})
        }
    };
    probe["initialDelaySeconds"] = json!(rng.u8(1..60));
    main_container(pod)[pick(rng, &["readinessProbe", "livenessProbe", "startupProbe"])] = probe;
}

fn volume(pod: &mut Value, facts: &Facts<'_>, rng: &mut Rng) {
    let source = format!("{}-{}", facts.app, suffix(rng, 10));
    let (name, kind, source) = match rng.u8(..4) {
        0 => ("config", "configMap", json!({"name": source})),
        1 => ("tls", "secret", json!({"secretName": source})),
        2 => ("data", "persistentVolumeClaim", json!({"claimName": source})),
        _ => ("scratch", "emptyDir", json!({})),
    };
    let mount = json!({"name": name, "mountPath": format!("/var/lib/{}/{name}", facts.app)});
    push_named(&mut pod["spec"]["volumes"], json!({"name": name, kind: source}));
    push_named(&mut main_container(pod)["volumeMounts"], mount);
}

fn args(pod: &mut Value, _: &Facts<'_>, rng: &mut Rng) {
    main_container(pod)["args"] = json!([
        format!("--log-level={}", pick(rng, &["debug", "info", "warn"])),
        format!("--{}-workers={}", pick(rng, SUBJECTS), rng.u8(1..64)),
    ]);
}

fn limits(pod: &mut Value, _: &Facts<'_>, rng: &mut Rng) {
    let memory = format!("{}Gi", rng.u8(2..16));
    main_container(pod)["resources"]["limits"] = json!({"memory": memory});
}

fn security(pod: &mut Value, _: &Facts<'_>, rng: &mut Rng) {
    main_container(pod)["securityContext"] = json!({
        "runAsUser": rng.u16(1000..),
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
    });
}

fn placement(pod: &mut Value, facts: &Facts<'_>, rng: &mut Rng) {
    let spec = &mut pod["spec"];
    if rng.bool() {
        spec["nodeSelector"] = json!({"example.com/pool": facts.namespace});
    } else {
        spec["topologySpreadConstraints"] = json!([{
            "maxSkew": rng.u8(1..4),
            "topologyKey": "topology.kubernetes.io/zone",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": {"app.kubernetes.io/name": facts.app}},
        }]);
    }
}

fn main_container(pod: &mut Value) -> &mut Value {
    &mut pod["spec"]["containers"][0]
}

fn push_named(list: &mut Value, item: Value) {
    if !list.as_array().into_iter().flatten().any(|other| other["name"] == item["name"]) {
        push(list, item);
    }
}

fn resources(rng: &mut Rng) -> Value {
    let (cpu, memory) = (rng.u32(1..40) * 25, rng.u32(1..32) * 64);
    json!({"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")})
}

fn version(rng: &mut Rng) -> String {
    format!("{}.{}.{}", rng.u8(..9), rng.u8(..40), rng.u8(..20))
}
