//! Actions and their audit.

use std::{collections::HashSet, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::{Json, Router, routing::post};
use kube_manager_flux_api::keys;
use kube_manager_testkit::{ControlPlane, eventually};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    flux::{self, deployment, merged, put},
    server::{GROUPS, Launch, about, anonymous, each, plane, tenant},
};

async fn stored(plane: &ControlPlane, path: &str) -> Result<Value> {
    let parts: Vec<_> = path.split('/').collect();
    Ok(json!(flux::api(plane, parts[0], parts[1]).get(parts[2]).await?))
}

async fn all(plane: &ControlPlane, kind: &str, namespace: &str) -> Result<Vec<Value>> {
    Ok(flux::api(plane, kind, namespace)
        .list(&Default::default())
        .await?
        .iter()
        .map(|it| json!(it))
        .collect())
}

/// The audit events of a namespace, once there are `count`, as `object action subject`.
async fn audited(plane: &ControlPlane, namespace: &str, count: usize) -> Result<Vec<String>> {
    let events = eventually("the audit events", async || {
        let events = all(plane, "Event", namespace).await?;
        ensure!(events.len() >= count, "{events:?}");
        Ok(events)
    });
    let mut lines = Vec::new();
    for event in events.await? {
        assert_eq!(
            json!([event["type"], event["reason"], event["source"]["component"]]),
            json!(["Normal", "WebAction", "flux-operator-web-ui"])
        );
        let note = |key| {
            event["metadata"]["annotations"][format!("event.toolkit.fluxcd.io/{key}")]
                .as_str()
                .unwrap_or_default()
        };
        assert!(note("username").contains("tenant"), "{event}");
        let line =
            format!("{} {} {}", event["involvedObject"]["kind"], note("action"), note("subject"));
        lines.push(line.replace('"', "").replace(&format!("/{namespace}/"), "/").trim().to_owned());
    }
    lines.sort();
    Ok(lines)
}

#[tokio::test]
async fn an_action_needs_its_own_verb_and_patch() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("verbs").await?;
    let (path, group) = (&format!("Kustomization/{ns}/app"), "kustomize.toolkit.fluxcd.io");
    let before = put(&plane, path, json!({})).await?;
    for (first, second) in [("patch", "suspend"), ("suspend", "patch")] {
        let user = tenant(&plane, ns).await?;
        user.allow_in(ns, group, &["kustomizations"], &[first]).await?;
        let server = Launch::new(ns)?.with(anonymous(user.name())).start(&plane).await?;
        let client = server.client();
        assert_eq!(
            client.read(&about("resource", path)).await?["status"]["userActions"],
            json!([])
        );
        assert_eq!(
            client.act("resource", "suspend", path).await?.status,
            403,
            "with {first} alone"
        );
        assert_eq!(stored(&plane, path).await?["spec"], before["spec"]);

        user.allow_in(ns, group, &["kustomizations"], &[second]).await?;
        assert_eq!(client.act("resource", "suspend", path).await?.json()?["success"], true);
        assert_eq!(client.act("resource", "resume", path).await?.status, 403);
        user.allow_in(ns, group, &["kustomizations"], &["resume"]).await?;
        client.act("resource", "resume", path).await?.json()?;
    }
    assert_eq!(all(&plane, "Event", ns).await?, [] as [Value; 0], "nothing is audited by default");
    Ok(())
}

#[tokio::test]
async fn each_resource_action_has_its_effect_and_its_audit_event() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("resource-actions").await?;
    let [release, set, alert] =
        ["HelmRelease", "ResourceSet", "Alert"].map(|kind| format!("{kind}/{ns}/app"));
    for path in [&release, &set, &alert] {
        put(&plane, path, json!({})).await?;
    }
    let user = tenant(&plane, ns).await?;
    for group in GROUPS {
        user.allow_in(ns, group, &["*"], &["patch", "reconcile", "suspend", "resume"]).await?;
    }
    let (socket, forwarded) =
        (TcpListener::bind("127.0.0.1:0").await?, Arc::new(Mutex::new(Vec::<Value>::new())));
    let (receiver, inbox) = (Some(format!("http://{}/", socket.local_addr()?)), forwarded.clone());
    let routes = Router::new()
        .route("/", post(async move |Json(event): Json<Value>| inbox.lock().push(event)));
    tokio::spawn(axum::serve(socket, routes).into_future());
    let spec =
        merged(anonymous(user.name()), json!({"userActions": {"audit": ["reconcile", "suspend"]}}));
    let server = Launch { receiver, ..Launch::new(ns)? }.with(spec).start(&plane).await?;
    let client = server.client();
    let after = async |action: &str, path: &str| {
        client.act("resource", action, path).await?.json()?;
        let mut object = stored(&plane, path).await?;
        anyhow::Ok((object["metadata"]["annotations"].take(), object))
    };

    let (first, object) = after("reconcile", &release).await?;
    assert!(
        first[keys::REQUESTED_AT].is_string() && first[keys::REQUESTED_AT] == first[keys::FORCE_AT]
    );
    assert!(
        each(&object["metadata"]["managedFields"], "manager").contains(&"flux-operator-web".into())
    );
    let (notes, object) = after("suspend", &release).await?;
    assert_eq!(
        (&object["spec"]["suspend"], &notes[keys::SUSPENDED_BY]),
        (&json!(true), &json!(user.name()))
    );
    assert_eq!(after("suspend", &release).await?.1, object, "a second suspend changes nothing");
    assert_eq!(client.act("resource", "reconcile", &release).await?.status, 409);
    let (notes, object) = after("resume", &release).await?;
    assert!(object["spec"]["suspend"].is_null() && notes[keys::SUSPENDED_BY].is_null());
    assert_ne!(notes[keys::REQUESTED_AT], first[keys::REQUESTED_AT]);

    assert!(after("reconcile", &set).await?.0[keys::FORCE_AT].is_null());
    assert_eq!(after("suspend", &set).await?.0[keys::RECONCILE], "disabled");
    let shown = client.read(&about("resource", &set)).await?;
    assert_eq!(shown["metadata"]["annotations"][keys::SUSPENDED_BY], user.name());
    let notes = after("resume", &set).await?.0;
    assert_eq!(
        (&notes[keys::RECONCILE], &notes[keys::SUSPENDED_BY]),
        (&json!("enabled"), &Value::Null)
    );
    after("reconcile", &set).await?;

    for (route, action, path, status) in [
        ("resource", "reconcile", alert, 400),
        ("resource", "restart", release.clone(), 400),
        ("resource", "download", release.clone(), 400),
        ("resource", "", release.clone(), 400),
        ("workload", "suspend", format!("Deployment/{ns}/app"), 400),
        ("workload", "delete", format!("Deployment/{ns}/app"), 400),
        ("workload", "restart", release, 400),
        ("resource", "reconcile", format!("Bucket/{ns}/"), 400),
        ("resource", "reconcile", format!("Bucket/{ns}/absent"), 404),
    ] {
        assert_eq!(client.act(route, action, &path).await?.status, status, "{action} {path}");
    }

    let expected = [
        "HelmRelease reconcile",
        "HelmRelease suspend",
        "ResourceSet reconcile",
        "ResourceSet reconcile",
        "ResourceSet suspend",
    ];
    assert_eq!(audited(&plane, ns, 5).await?, expected);
    let posts = eventually("the forwarded events", async || {
        Some(forwarded.lock().clone()).filter(|it| it.len() == 5).context("too few")
    });
    let mut tokens = HashSet::new();
    for post in posts.await? {
        let group = post["involvedObject"]["apiVersion"]
            .as_str()
            .and_then(|it| it.split('/').next())
            .context("no group")?;
        assert!(tokens.insert(
            post["metadata"][format!("{group}/token")].as_str().context("no token")?.to_owned()
        ));
        assert_eq!(
            (&post["reason"], &post["reportingController"]),
            (&json!("WebAction"), &json!("flux-operator-web-ui"))
        );
    }
    Ok(())
}

#[tokio::test]
async fn each_workload_action_has_its_effect_and_its_audit_event() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("workload-actions").await?;
    let at = |kind: &str, name: &str| format!("{kind}/{ns}/{name}");
    let owned_by = |owner: &Value| {
        let owner = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
                           "uid": owner["metadata"]["uid"], "controller": true});
        json!({"metadata": {"ownerReferences": [owner]}})
    };
    put(&plane, &at("Kustomization", "app"), json!({})).await?;
    let managed = json!({"metadata": {"labels": {keys::KUSTOMIZATION_NAME: "app", keys::KUSTOMIZATION_NAMESPACE: ns}}});
    let web =
        put(&plane, &at("Deployment", "web"), merged(deployment("web", "web:1", true), managed))
            .await?;
    let replicas = put(
        &plane,
        &at("ReplicaSet", "web-a"),
        merged(json!({"spec": deployment("web", "web:1", true)["spec"]}), owned_by(&web)),
    )
    .await?;
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "web:1"}]}});
    put(&plane, &at("Pod", "web-a-1"), merged(pod.clone(), owned_by(&replicas))).await?;
    let nightly =
        json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": pod}}}});
    put(&plane, &at("CronJob", "nightly"), nightly).await?;
    let user = tenant(&plane, ns).await?;
    let spec = merged(anonymous(user.name()), json!({"userActions": {"audit": ["*"]}}));
    let server = Launch::new(ns)?.with(spec).start(&plane).await?;
    let client = server.client();

    user.allow_in(ns, "apps", &["deployments"], &["patch"]).await?;
    assert_eq!(client.act("workload", "restart", &at("Deployment", "web")).await?.status, 403);
    assert_eq!(client.act("workload", "delete", &at("Pod", "web-a-1")).await?.status, 403);
    user.allow_in(ns, "apps", &["deployments"], &["restart"]).await?;
    user.allow_in(ns, "batch", &["cronjobs", "jobs"], &["restart", "create"]).await?;
    user.allow_in(ns, "", &["pods"], &["delete"]).await?;

    client.act("workload", "restart", &at("Deployment", "web")).await?.json()?;
    let web =
        client.read(&about("workload", &at("Deployment", "web"))).await?["workloadInfo"].take();
    assert!(web["restartedAt"].is_string(), "{web}");
    assert_eq!(
        (&web["userActions"], &web["containerImages"]),
        (&json!(["restart", "deletePods"]), &json!(["web:1"]))
    );
    assert_eq!(client.act("workload", "restart", &at("Deployment", "absent")).await?.status, 404);
    user.allow_in(ns, "apps", &["daemonsets"], &["patch", "restart"]).await?;
    let manual = json!({"spec": {"updateStrategy": {"type": "OnDelete"}}, "status": null});
    put(&plane, &at("DaemonSet", "agent"), merged(deployment("agent", "a:1", true), manual))
        .await?;
    assert_eq!(client.act("workload", "restart", &at("DaemonSet", "agent")).await?.status, 409);

    client.act("workload", "delete", &at("Pod", "web-a-1")).await?.json()?;
    assert_eq!(client.act("workload", "delete", &at("Pod", "web-a-1")).await?.status, 404);

    client.act("workload", "restart", &at("CronJob", "nightly")).await?.json()?;
    let job = all(&plane, "Job", ns).await?.pop().context("no Job")?;
    let (metadata, template) = (&job["metadata"], &job["spec"]["template"]);
    assert!(metadata["name"].as_str().is_some_and(|name| name.starts_with("nightly-")));
    assert_eq!(
        json!([
            metadata["ownerReferences"][0]["name"],
            metadata["ownerReferences"][0]["controller"]
        ]),
        json!(["nightly", true])
    );
    assert_eq!(metadata["annotations"]["fluxcd.controlplane.io/createdBy"], user.name());
    // As the Job's controller would.
    put(&plane, &at("Pod", "nightly-1"), template.clone()).await?;
    let nightly =
        client.read(&about("workload", &at("CronJob", "nightly"))).await?["workloadInfo"].take();
    assert_eq!(
        (&nightly["status"], each(&nightly["pods"], "createdBy")),
        (&json!("Idle"), vec![user.name().to_owned()])
    );

    let expected = [
        "CronJob restart CronJob/nightly",
        "Kustomization delete Pod/web-a-1",
        "Kustomization restart Deployment/web",
    ];
    assert_eq!(audited(&plane, ns, 3).await?, expected);
    Ok(())
}

#[tokio::test]
async fn fine_grained_access_needs_only_the_actions_own_verb() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("fine-grained").await?;
    let (path, group) = (&format!("Kustomization/{ns}/app"), "kustomize.toolkit.fluxcd.io");
    put(&plane, path, json!({})).await?;
    let user = tenant(&plane, ns).await?;
    user.allow_in(ns, group, &["kustomizations"], &["suspend"]).await?;
    let spec = merged(anonymous(user.name()), json!({"userActions": {"access": "FineGrained"}}));

    let weak = plane.user("weak").allow("*", &["*"], &["get", "list", "impersonate"]).await?;
    let launch = Launch { through: Some(weak.config()), ..Launch::new(ns)?.with(spec.clone()) };
    let server = launch.start(&plane).await?;
    assert_eq!(server.client().act("resource", "suspend", path).await?.status, 500);

    let server = Launch::new(ns)?.with(spec).start(&plane).await?;
    let client = server.client();
    assert_eq!(
        client.read(&about("resource", path)).await?["status"]["userActions"],
        json!(["suspend"])
    );
    client.act("resource", "suspend", path).await?.json()?;
    assert_eq!(client.act("resource", "resume", path).await?.status, 403);
    assert_eq!(stored(&plane, path).await?["spec"]["suspend"], true);
    Ok(())
}
