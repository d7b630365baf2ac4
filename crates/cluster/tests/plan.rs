//! A plan holds for a whole process, so these tests have one of their own. Each sends the same
//! requests in a plan and then for real, and expects the same responses.

#![cfg(test)]

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use http::Request;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, ResourceExt, api::WatchEvent, api::WatchParams};
use kube_manager_cluster::{Cluster, ClusterConfig, internal::plan};
use kube_manager_testkit::{ControlPlane, User};
use serde_json::{Value, json};

async fn planner(plane: &ControlPlane) -> Result<(User, Cluster)> {
    plan::begin();
    let user = plane.user("planner").allow("*", &["*"], &["*"]).await?;
    let cluster = ClusterConfig::from(user.config()).connect().await?;
    Ok((user, cluster))
}

/// Sends `[verb, path, body]`, and gives the response without what differs between any two runs.
async fn send(client: &Client, namespace: &str, step: &Value) -> Result<Value> {
    let step: Value = serde_json::from_str(&step.to_string().replace("NS", namespace))?;
    let (verb, path) = (step[0].as_str().unwrap(), step[1].as_str().unwrap());
    let (method, content_type, query) = match verb {
        "apply" => ("PATCH", "apply-patch+yaml", "?fieldManager=us&force=true"),
        "merge" => ("PATCH", "merge-patch+json", "?fieldManager=them"),
        "json" => ("PATCH", "json-patch+json", ""),
        "strategic" => ("PATCH", "strategic-merge-patch+json", ""),
        method => (method, "json", ""),
    };
    let request = Request::builder().method(method).uri(format!("{path}{query}"));
    let body = step.get(2).map(|it| it.to_string().into_bytes()).unwrap_or_default();
    let request =
        request.header("content-type", format!("application/{content_type}")).body(body)?;
    Ok(match client.request::<Value>(request).await {
        Err(kube::Error::Api(status)) => {
            println!("{verb} {path}: {}", status.message);
            json!({"refused": status.code})
        }
        Ok(_) if matches!(verb, "DELETE") => json!("deleted"),
        response => {
            let mut response = response?;
            masked(response.get_mut("items").map(Value::take).unwrap_or(response))
        }
    })
}

fn masked(value: Value) -> Value {
    let varies =
        ["uid", "resourceVersion", "managedFields", "creationTimestamp", "apiVersion", "kind"];
    match value {
        Value::Object(fields) => (fields.into_iter().filter(|it| !varies.contains(&&*it.0)))
            .map(|(name, value)| match &*name {
                "deletionTimestamp" => (name, json!("then")),
                _ => (name, masked(value)),
            })
            .collect(),
        Value::Array(items) => items.into_iter().map(masked).collect(),
        other => other,
    }
}

/// `stored` is there before, and `steps` are compared.
async fn check(stored: Value, steps: Value) -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let ((user, cluster), namespace) = (planner(&plane).await?, plane.namespace("plan").await?);
    let all = async |client: Client, steps: &Value| {
        let mut responses = Vec::new();
        for step in steps.as_array().unwrap() {
            responses.push(send(&client, &namespace, step).await?);
            if step[1].as_str().unwrap().ends_with("customresourcedefinitions") {
                let crd = json!(["GET", format!("{}/bolts.NS.test", step[1].as_str().unwrap())]);
                let is_established = |it: Value| it["status"]["conditions"][1]["status"] == "True";
                let served = async || {
                    is_established(send(&client, &namespace, &crd).await?)
                        .then_some(())
                        .context("not yet")
                };
                kube_manager_testkit::eventually("the CRD", served).await?;
                responses.last_mut().map(Value::take);
            }
        }
        anyhow::Ok(responses)
    };
    let refused = all(plane.client(), &stored).await?.into_iter().find(|it| it["refused"].is_u64());
    assert_eq!(refused, None);

    let audit = plane.audit();
    let planned = all(cluster.client(), &steps).await?;
    audit.assert_stored_nothing(&user).await?;
    let real = all(plane.client(), &steps).await?;

    for (at, (planned, real)) in planned.iter().zip(&real).enumerate() {
        assert_eq!(planned, real, "step {at}: {}", steps[at]);
    }
    Ok(())
}

fn deployment(container: Value) -> Value {
    let labels = json!({"app": "a"});
    let mut containers = json!([{"name": "a", "image": "a:1"}]);
    json_patch::merge(&mut containers[0], &container);
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
    }})
}

fn changes_to(a: &str) -> Vec<Value> {
    let env = |name: &str| json!({"env": [{"name": name, "value": "1"}]});
    let sidecar = json!({"containers": [{"name": "b", "image": "b:1"}]});
    let steps = json!([
        ["merge", a, {"metadata": {"finalizers": ["example.com/hold"], "labels": {"x": "1"}}}],
        ["merge", format!("{a}/status"), {"status": {"replicas": 1}, "spec": {"replicas": 9}}],
        ["apply", a, deployment(env("B"))],
        ["apply", a, deployment(env("B"))],
        ["json", a, [{"op": "add", "path": "/spec/paused", "value": true}]],
        ["json", a, [{"op": "test", "path": "/spec/paused", "value": false}]],
        ["strategic", a, {"spec": {"minReadySeconds": 3}}],
        ["apply", a, deployment(json!({"image": "a:2", "ports": [{"containerPort": 80}]}))],
        ["merge", a, {"spec": {"replicas": -1}}],
        ["merge", a, {"metadata": {"resourceVersion": "1"}, "spec": {"replicas": 2}}],
        ["merge", a, {"spec": {"template": {"spec": sidecar}}}],
        ["DELETE", a, {"preconditions": {"uid": "another"}}],
        ["DELETE", a],
        ["GET", a],
        ["merge", a, {"metadata": {"finalizers": null}}],
        ["GET", a],
        ["merge", a, {"spec": {"replicas": 2}}],
    ]);
    steps.as_array().unwrap().clone()
}

#[tokio::test]
async fn writes_to_a_stored_object_build_on_each_other() -> Result<()> {
    let a = "/apis/apps/v1/namespaces/NS/deployments/a";
    let stored = deployment(json!({"env": [{"name": "A", "value": "1"}], "workingDir": "/"}));
    check(json!([["apply", a, stored]]), changes_to(a).into()).await
}

#[tokio::test]
async fn a_planned_namespace_is_filled_with_defaults_and_validation() -> Result<()> {
    let all = "/apis/apps/v1/namespaces/NS-new/deployments";
    let first = json!([
        ["POST", all, deployment(json!({}))],
        ["POST", "/api/v1/namespaces", {"metadata": {"name": "NS-new"}}],
        ["POST", all, deployment(json!({"name": "No Name"}))],
        ["apply", format!("{all}/a"), deployment(json!({"workingDir": "/"}))],
        ["POST", all, deployment(json!({}))],
        ["GET", format!("{all}?labelSelector=x%3D1")],
        ["GET", format!("{all}?fieldSelector=metadata.name%3Da")],
    ]);
    let steps = [first.as_array().unwrap().clone(), changes_to(&format!("{all}/a"))].concat();
    check(json!([]), steps.into()).await
}

#[tokio::test]
async fn an_apply_after_a_take_over_removes_the_earlier_managers_fields() -> Result<()> {
    let (all, a) = ("/api/v1/namespaces/NS/configmaps", "/api/v1/namespaces/NS/configmaps/a");
    let map = |data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data});
    let ours = json!({
        "manager": "us", "operation": "Apply", "apiVersion": "v1",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {"f:old": {}, "f:kept": {}}},
    });
    let steps = json!([
        ["merge", a, {"metadata": {"managedFields": [ours]}}],
        ["apply", a, map(json!({"kept": "2"}))],
        ["GET", all],
        ["DELETE", a, {"propagationPolicy": "Background"}],
        ["GET", all],
        ["POST", all, map(json!({"again": "1"}))],
        ["GET", all],
    ]);
    check(json!([["POST", all, map(json!({"old": "1", "kept": "1", "theirs": "1"}))]]), steps).await
}

#[tokio::test]
async fn a_planned_crd_is_served_and_a_planned_role_can_be_bound() -> Result<()> {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let names = json!({"kind": "Bolt", "plural": "bolts"});
    let spec =
        json!({"group": "NS.test", "scope": "Namespaced", "names": names, "versions": [version]});
    let (bolts, rbac) = (
        "/apis/NS.test/v1/namespaces/NS/bolts",
        "/apis/rbac.authorization.k8s.io/v1/namespaces/NS",
    );
    let bolt = json!({"apiVersion": "NS.test/v1", "kind": "Bolt", "metadata": {"name": "a"}, "spec": {"size": 1}});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "a"});
    let steps = json!([
        ["GET", bolts],
        ["POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {"metadata": {"name": "bolts.NS.test"}, "spec": spec}],
        ["GET", format!("{bolts}/a")],
        ["POST", bolts, bolt],
        ["merge", format!("{bolts}/a/status"), {"status": {"is": "tight"}}],
        ["merge", format!("{bolts}/a"), {"spec": {"size": 2}}],
        ["GET", bolts],
        ["POST", format!("{rbac}/roles"), {"metadata": {"name": "a"}, "rules": []}],
        ["POST", format!("{rbac}/rolebindings"), {"metadata": {"name": "a"}, "roleRef": role}],
    ]);
    check(json!([]), steps).await
}

#[tokio::test]
async fn a_watch_tells_of_planned_writes_and_of_others_to_the_rest() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let ((_, cluster), namespace) = (planner(&plane).await?, plane.namespace("plan").await?);
    let (planned, real, all) =
        (cluster.client(), plane.client(), "/api/v1/namespaces/NS/configmaps");
    let create =
        |name: &str| json!(["POST", all, {"metadata": {"name": name, "labels": {"in": "1"}}}]);
    let label = |name: &str, labels: Value| json!(["merge", format!("{all}/{name}"), {"metadata": {"labels": labels}}]);
    send(&real, &namespace, &create("stored")).await?;
    let api = Api::<ConfigMap>::namespaced(planned.clone(), &namespace);
    let version = api.list(&Default::default()).await?.metadata.resource_version.unwrap();
    send(&planned, &namespace, &create("new")).await?;
    let mut events = api.watch(&WatchParams::default().labels("in"), &version).await?.boxed();

    send(&planned, &namespace, &label("stored", json!({"x": "1"}))).await?;
    send(&planned, &namespace, &label("new", json!({"in": null}))).await?;
    send(&real, &namespace, &label("stored", json!({"y": "1"}))).await?;
    send(&real, &namespace, &create("theirs")).await?;

    let mut seen = Vec::new();
    while seen.len() < 4 {
        seen.push(match events.try_next().await?.unwrap() {
            WatchEvent::Added(it) => format!("added {}", it.name_any()),
            WatchEvent::Modified(it) => {
                format!("modified {} {:?}", it.name_any(), it.labels().keys())
            }
            WatchEvent::Deleted(it) => format!("deleted {}", it.name_any()),
            _ => continue,
        });
    }
    seen.sort();
    assert_eq!(
        seen,
        ["added new", "added theirs", "deleted new", r#"modified stored ["in", "x"]"#]
    );
    Ok(())
}

#[tokio::test]
async fn what_has_no_dry_run_is_not_sent() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let ((user, cluster), namespace) = (planner(&plane).await?, plane.namespace("plan").await?);
    let (audit, client) = (plane.audit(), cluster.client());
    let event = json!(["POST", "/api/v1/namespaces/NS/events", {"metadata": {"name": "a"}}]);
    assert_eq!(send(&client, &namespace, &event).await?["metadata"]["name"], "a");

    for (method, path) in [("POST", "services/a/proxy/restart"), ("DELETE", "configmaps")] {
        let step = json!([method, format!("/api/v1/namespaces/NS/{path}")]);
        let error = format!("{:#}", send(&client, &namespace, &step).await.unwrap_err());
        let effect = format!("{method} /api/v1/namespaces/{namespace}/{path} in cluster default");
        assert!(
            error.contains("a plan skips this") && plan::record().skipped.contains(&effect),
            "{error}"
        );
    }
    assert!(audit.requests(&user).await?.is_empty());
    Ok(())
}
