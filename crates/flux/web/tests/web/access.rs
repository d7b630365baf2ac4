//! What a user does not see.

use anyhow::Result;
use serde_json::json;

use crate::{
    flux::{deployment, merged, put, ready},
    server::{Launch, about, anonymous, each, event, named, plane, tenant},
};

#[tokio::test]
async fn a_one_namespace_user_sees_nothing_else() -> Result<()> {
    let plane = plane().await?;
    let (ours, theirs) = (&plane.namespace("ours").await?, &plane.namespace("theirs").await?);
    // Flux runs in their namespace, and everything there has the word "hidden" in it.
    let component = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "flux"}}});
    let pointing_out = json!({"spec": {"sourceRef": {"name": "lent", "namespace": theirs}}});
    for (path, fields) in [
        (
            format!("Kustomization/{ours}/app"),
            merged(ready("False", "Failed", "ours", 1), pointing_out),
        ),
        (format!("Kustomization/{theirs}/{theirs}"), ready("False", "Failed", "hidden", 1)),
        (format!("Kustomization/{theirs}/app"), ready("False", "Failed", "hidden", 1)),
        (format!("GitRepository/{theirs}/lent"), json!({"spec": {"url": "https://hidden.test/"}})),
        (
            format!("Deployment/{theirs}/app"),
            merged(deployment("app", "hidden:1", true), component),
        ),
    ] {
        put(&plane, &path, fields).await?;
    }
    event(&plane, &format!("Kustomization/{ours}/app"), "Warning", "ours", 1).await?;
    event(&plane, &format!("Kustomization/{theirs}/app"), "Warning", "hidden", 1).await?;
    let user = tenant(&plane, ours).await?;

    for cached in [false, true] {
        let spec = merged(anonymous(user.name()), json!({"search": {"cached": cached}}));
        let server = Launch::new(theirs)?.with(spec).start(&plane).await?;
        let client = server.client();
        let mut seen = Vec::new();

        let report = client.read("report").await?["spec"].take();
        assert_eq!(report["namespaces"], json!([ours]));
        assert_eq!(
            report["userInfo"],
            json!({"username": user.name(), "impersonation": {"username": user.name()}})
        );
        for reconciler in report["reconcilers"].as_array().into_iter().flatten() {
            let count = i32::from(reconciler["kind"] == "Kustomization");
            assert_eq!(
                reconciler["stats"],
                json!({"running": count, "failing": count, "suspended": 0})
            );
        }
        assert!(each(&report["reconcilers"], "kind").contains(&"Kustomization".into()));
        assert_eq!(report["counts"], json!({"Kustomization": {"Failed": 1}}));
        seen.push(report);

        for (route, list) in
            [("resources", "resources"), ("search", "resources"), ("events", "events")]
        {
            for query in ["", "name=app", "kind=Kustomization"] {
                let found = client.read(&format!("{route}?{query}")).await?;
                assert_eq!(each(&found[list], "namespace"), [ours.as_str()], "{route}?{query}");
            }
            let found = client.read(&format!("{route}?namespace={theirs}")).await?;
            assert_eq!(found[list], json!([]));
            assert!(found["counts"].as_object().is_none_or(|it| it.is_empty()), "{found}");
        }
        for (route, kind) in [
            ("resource", "Kustomization"),
            ("workload", "Deployment"),
            ("artifact/download", "GitRepository"),
        ] {
            // What exists answers as what does not.
            for name in ["app", "lent", "absent"] {
                let response = client
                    .get(&about(&format!("/api/v1/{route}"), &format!("{kind}/{theirs}/{name}")))
                    .await?;
                assert_eq!(response.status, 403, "{route}");
                seen.push(response.body.into());
            }
        }
        for (route, list, kind) in
            [("favorites", "resources", "Kustomization"), ("workloads", "workloads", "Deployment")]
        {
            let found = client
                .post(route, json!({route: [named(&format!("{kind}/{theirs}/app"))]}))
                .await?
                .json()?;
            assert_eq!(each(&found[list], "status"), ["NotFound"]);
            seen.push(found);
        }
        seen.push(client.read(&about("resource", &format!("Kustomization/{ours}/app"))).await?);
        assert!(!json!(seen).to_string().contains("hidden"), "{}", json!(seen));
    }
    Ok(())
}

#[tokio::test]
async fn groups_without_a_username_get_no_more_than_those_groups() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("grouped").await?;
    plane
        .apply_yaml_in(
            ns,
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
              roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
              subjects: [{kind: Group, name: grouped-team}]}",
        )
        .await?;
    for (group, namespaces) in [("grouped-team", json!([ns])), ("strangers", json!([]))] {
        let spec =
            json!({"authentication": {"type": "Anonymous", "anonymous": {"groups": [group]}}});
        let server = Launch::new(ns)?.with(spec).start(&plane).await?;
        assert_eq!(server.client().read("report").await?["spec"]["namespaces"], namespaces);
        assert_eq!(server.client().read("resources").await?["resources"], json!([]));
    }
    Ok(())
}

#[tokio::test]
async fn counts_search_and_cached_lists_lack_a_kind_that_the_user_may_not_list() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("kinds").await?;
    put(&plane, &format!("ResourceSet/{ns}/app"), json!({})).await?;
    put(&plane, &format!("Bucket/{ns}/hidden"), ready("False", "Failed", "hidden", 1)).await?;
    let user = plane
        .user("narrow")
        .allow_in(ns, "fluxcd.controlplane.io", &["*"], &["get", "list"])
        .await?;
    for cached in [false, true] {
        let spec = merged(anonymous(user.name()), json!({"search": {"cached": cached}}));
        let server = Launch::new(ns)?.with(spec).start(&plane).await?;
        let client = server.client();
        let report = client.read("report").await?["spec"].take();
        assert_eq!(report["counts"], json!({"ResourceSet": {"Unknown": 1}}));
        assert!(!report["reconcilers"].to_string().contains(r#""failing":1"#), "{report}");
        for route in ["search", "resources"] {
            assert_eq!(each(&client.read(route).await?["resources"], "name"), ["app"], "{route}");
        }
        assert_eq!(client.read("resources?kind=Bucket").await?["forbidden"], json!(["Bucket"]));
    }
    Ok(())
}
