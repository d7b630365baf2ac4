//! What becomes of objects that exist already.

use kube::core::DynamicObject;
use serde_json::{Value, json};

use super::modes::Mode;

/// Renders an object, lets someone else change it, and enforces it again.
fn adopt(name: &str, change: impl FnOnce(&mut Value)) -> Value {
    let (mode, mut live) = (Mode::full(), Mode::full().render(name));
    change(&mut live);
    let mut live: DynamicObject = serde_json::from_value(live).unwrap();
    let object = mode.find(name).unwrap();
    object.enforce(&mut live).unwrap();
    assert!(object.holds_in(&live));
    json!(live)
}

#[test]
fn a_workload_keeps_its_selector_and_the_labels_that_match_it() {
    let selector = json!({"matchLabels": {"app": "old", "k8s-app": "dns"}});
    let adopted = adopt("Deployment kube-system/coredns", |it| {
        it["spec"]["selector"] = selector.clone();
        it["spec"]["template"]["metadata"]["labels"] = selector["matchLabels"].clone();
    });
    assert_eq!(adopted["spec"]["selector"], selector);
    assert_eq!(
        adopted["spec"]["template"]["metadata"]["labels"],
        json!({"app": "old", "k8s-app": "dns", "app.kubernetes.io/name": "kube-dns"})
    );
}

#[test]
fn the_autoscaler_outranks_the_defaults_and_the_cluster_outranks_both() {
    let sizes = |name: &str, annotation: Value| {
        let adopted = adopt(&format!("Deployment gatekeeper-system/{name}"), |it| {
            it["metadata"]["annotations"]["updated-by-vpa"] = annotation.to_string().into();
        });
        adopted["spec"]["template"]["spec"]["containers"][0]["resources"].clone()
    };
    let recommended = json!({"requests": {"cpu": "3000m"}, "limits": {"cpu": "4"}});
    let (controller, audit) = ("gatekeeper-controller-manager", "gatekeeper-audit");
    assert_eq!(
        sizes(controller, json!([{"name": controller, "requires": recommended}])),
        json!({"requests": {"cpu": "3"}, "limits": {"cpu": "4"}})
    );
    assert_eq!(
        sizes(audit, json!([{"name": audit, "requires": recommended}])),
        json!({"requests": {"cpu": "500m", "memory": "1Gi"}})
    );
    for useless in [json!("junk"), json!([{"name": "other", "requires": recommended}])] {
        assert_eq!(sizes(controller, useless)["limits"], json!({"memory": "512Mi"}));
    }
}

#[test]
fn a_webhook_that_is_repaired_keeps_the_bundle_that_gatekeeper_gave_it() {
    let name = "ValidatingWebhookConfiguration gatekeeper-validating-webhook-configuration";
    let adopted = adopt(name, |it| {
        it["webhooks"][1]["clientConfig"]["caBundle"] = "dGhlaXJz".into();
        it["webhooks"][1]["failurePolicy"] = "Fail".into();
        it["webhooks"].as_array_mut().unwrap().reverse();
    });
    assert_eq!(adopted["webhooks"][1]["clientConfig"]["caBundle"], "dGhlaXJz");
    assert_eq!(adopted["webhooks"][1]["failurePolicy"], "Ignore");
    assert_eq!(adopted["webhooks"][0]["clientConfig"].get("caBundle"), None);
}

#[test]
fn other_entries_stay_except_among_the_ssh_keys() {
    let add = |it: &mut Value| it["data"]["other"] = "eA==".into();
    assert_eq!(adopt("Secret kube-system/cloud-config-csi", add)["data"]["other"], "eA==");
    let keys = adopt("Secret kube-system/usersshkeys", add);
    assert_eq!(keys["data"].as_object().unwrap().keys().collect::<Vec<_>>(), ["alice"]);
}

#[test]
fn what_would_widen_a_role_or_a_policy_goes() {
    for (name, pointer, addition) in [
        ("ClusterRole system:coredns", "/rules/0", json!({"resourceNames": ["x"]})),
        ("NetworkPolicy kube-system/default-deny", "/spec", json!({"ingress": [{}]})),
        ("NetworkPolicy kube-system/kube-dns", "/spec/egress/0/ports/0", json!({"endPort": 65535})),
    ] {
        let adopted = adopt(name, |it| {
            let place = it.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
            place.extend(addition.as_object().unwrap().clone());
        });
        let (field, _) = addition.as_object().unwrap().iter().next().unwrap();
        let left = &adopted.pointer(pointer).unwrap()[field];
        assert!(left.is_null() || *left == json!([]), "{name} still has {field}: {left}");
    }
}
