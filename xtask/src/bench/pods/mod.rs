//! Realistic, varied Pods from a seed.
//!
//! A Pod is sent as a controller and a kubelet would send it, in two writes,
//! so the API server adds the defaults, the uid and the `managedFields`.

mod workload;

use fastrand::Rng;
use serde_json::{Value, json};

use workload::Workload;

/// The namespaces that the Pods are spread over.
pub(super) const NAMESPACES: [&str; 12] = [
    "ads",
    "analytics",
    "billing",
    "checkout",
    "content",
    "data-platform",
    "identity",
    "logistics",
    "messaging",
    "observability",
    "search",
    "storefront",
];

const SEED: u64 = 0x6b75_6265;
const NODES: u64 = 400;

/// One Pod, as the bodies of its two writes.
pub(super) struct Pod {
    pub(super) namespace: &'static str,
    pub(super) name: String,
    pub(super) containers: usize,
    pub(super) object: String,
    pub(super) status_patch: String,
}

/// An endless sequence of Pods, the same in every run.
pub(super) fn generate() -> impl Iterator<Item = Pod> {
    let mut seeds = Rng::with_seed(SEED);
    std::iter::repeat_with(move || seeds.fork()).flat_map(|mut rng| {
        let workload = Workload::new(&mut rng);
        (0..workload.replicas).map(move |_| pod(&workload, &mut rng))
    })
}

fn pod(workload: &Workload, rng: &mut Rng) -> Pod {
    let name = format!("{}-{}", workload.replica_set, suffix(rng, 5));
    let token = format!("kube-api-access-{}", suffix(rng, 5));
    let mut node = Rng::with_seed(rng.u64(..NODES));
    let host = [10, node.u8(..4), node.u8(..), node.u8(2..255)].map(|part| part.to_string());
    let address = format!("100.{}.{}.{}", rng.u8(64..128), rng.u8(..), rng.u8(2..255));

    let mut object = workload.template.clone();
    object["metadata"]["name"] = json!(name);
    let spec = &mut object["spec"];
    spec["nodeName"] = json!(format!("ip-{}.eu-west-1.compute.internal", host.join("-")));
    spec["serviceAccountName"] = json!("default");
    push(&mut spec["volumes"], token_volume(&token));
    let mount = json!({
        "name": token,
        "readOnly": true,
        "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
    });
    let started = workload.created + rng.i64(0..86_400);
    let mut statuses = Vec::new();
    let containers = spec["containers"].as_array_mut().into_iter().flatten();
    for (container, digest) in containers.zip(&workload.digests) {
        push(&mut container["volumeMounts"], mount.clone());
        statuses.push(container_status(container, digest, started, rng));
    }

    let ready = started + rng.i64(10..60);
    let conditions = [
        ("PodReadyToStartContainers", started + rng.i64(1..5)),
        ("Initialized", started),
        ("Ready", ready),
        ("ContainersReady", ready),
        ("PodScheduled", started),
    ]
    .map(|(kind, at)| json!({"type": kind, "status": "True", "lastTransitionTime": time(at)}));
    let host = host.join(".");
    let status = json!({"status": {
        "phase": "Running",
        "conditions": conditions,
        "hostIP": host,
        "hostIPs": [{"ip": host}],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": time(started),
        "containerStatuses": statuses,
    }});
    Pod {
        namespace: workload.namespace,
        name,
        containers: statuses.len(),
        object: object.to_string(),
        status_patch: status.to_string(),
    }
}

fn container_status(container: &Value, digest: &str, started: i64, rng: &mut Rng) -> Value {
    let image = container["image"].as_str().unwrap_or_default();
    let repository = image.rsplit_once(':').map_or(image, |(repository, _)| repository);
    let restarts = if rng.u8(..10) == 0 { rng.u8(1..9) } else { 0 };
    let mut status = json!({
        "name": container["name"],
        "image": image,
        "imageID": format!("{repository}@sha256:{digest}"),
        "containerID": format!("containerd://{}", hex(rng, 64)),
        "ready": true,
        "started": true,
        "restartCount": restarts,
        "state": {"running": {"startedAt": time(started + rng.i64(5..10))}},
    });
    if restarts > 0 {
        status["lastState"] = json!({"terminated": {
            "exitCode": 137,
            "reason": pick(rng, &["OOMKilled", "Error"]),
            "startedAt": time(started + 1),
            "finishedAt": time(started + 4),
            "containerID": format!("containerd://{}", hex(rng, 64)),
        }});
    }
    status
}

fn token_volume(name: &str) -> Value {
    json!({"name": name, "projected": {"sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [
            {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}},
        ]}},
    ]}})
}

/// Appends to a list that may not be there yet.
fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        absent => *absent = Value::Array(vec![item]),
    }
}

fn time(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string()
}

fn pick(rng: &mut Rng, words: &[&'static str]) -> &'static str {
    words[rng.usize(..words.len())]
}

/// Random lower-case hex digits.
pub(super) fn hex(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| rng.digit(16)).collect()
}

/// Random characters from the alphabet of generated Kubernetes names.
fn suffix(rng: &mut Rng, length: usize) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    (0..length).map(|_| char::from(ALPHABET[rng.usize(..ALPHABET.len())])).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn pods_repeat_between_runs_and_vary_within_one() {
        let bodies = || generate().take(500).map(|pod| pod.object + &pod.status_patch);
        assert!(bodies().eq(bodies()));

        let names: HashSet<_> = generate().take(500).map(|pod| pod.name).collect();
        let workloads: HashSet<_> = names.iter().map(|name| &name[..name.len() - 5]).collect();
        assert_eq!(names.len(), 500);
        assert!(workloads.len() > 25, "only {} workloads", workloads.len());
    }
}
