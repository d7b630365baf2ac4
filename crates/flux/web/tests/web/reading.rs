//! The read routes.

use std::io::Write;

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use kube_manager_testkit::ControlPlane;
use serde_json::{Value, json};

use crate::{
    flux::{artifact, deployment, merged, minutes_ago, put, ready},
    server::{Launch, about, anonymous, each, event, named, plane, tenant},
};

#[tokio::test]
async fn without_authentication_reads_respond_in_shape_and_actions_get_405() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("open").await?;
    let at = |kind: &str, name: &str| format!("{kind}/{ns}/{name}");
    let origin = json!({"status": {"artifact": {"metadata": {"org.opencontainers.image.source": "https://o.test"}}}});
    let source =
        merged(merged(ready("True", "Succeeded", "stored", 30), artifact("u", "r", 9)), origin);
    put(&plane, &at("GitRepository", "source"), source).await?;
    let applier = json!({
        "metadata": {
            "labels": {"team": "a", "kustomize.toolkit.fluxcd.io/name": "root", "kustomize.toolkit.fluxcd.io/namespace": "up"},
            "annotations": {"reconcile.fluxcd.io/requestedAt": "1"},
        },
        "status": {"inventory": {"entries": [{"id": format!("{ns}_web_apps_Deployment"), "v": "v1"}]}},
    });
    let applier = put(
        &plane,
        &at("Kustomization", "web-app"),
        merged(ready("False", "BuildFailed", "broken", 10), applier),
    )
    .await?;
    let time = &applier["status"]["conditions"][0]["lastTransitionTime"];
    put(&plane, &at("Alert", "chat"), json!({})).await?;
    put(&plane, &at("Deployment", "web"), deployment("web", "web:1", true)).await?;
    let waiting = json!({"name": "app", "image": "i", "imageID": "", "ready": false, "restartCount": 3,
                         "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "again"}}});
    let pod = json!({
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "app", "image": "web:1"}]},
        "status": {"phase": "Running", "containerStatuses": [waiting]},
    });
    put(&plane, &at("Pod", "web-1"), pod).await?;
    event(&plane, &at("Kustomization", "web-app"), "Warning", "it broke", 1).await?;
    event(&plane, &at("GitRepository", "source"), "Normal", "fetched", 5).await?;
    event(&plane, &at("Pod", "web-1"), "Warning", "not of Flux", 0).await?;
    let server = Launch::new(ns)?.start(&plane).await?;
    let client = server.client();

    let report = client.read("report").await?;
    assert_eq!(
        (&report["kind"], &report["spec"]["distribution"]["status"]),
        (&json!("FluxReport"), &json!("Installed"))
    );
    assert_eq!(report["spec"]["userInfo"], json!({"username": "flux-manager-0"}));
    assert!(report["spec"]["namespaces"].as_array().is_some_and(|all| all.contains(&json!(ns))));
    assert_eq!(
        client.cookie("auth-provider"),
        json!({"provider": "Anonymous", "url": "", "authenticated": true})
    );

    let row = json!({"name": "web-app", "kind": "Kustomization", "namespace": ns, "status": "Failed", "message": "broken", "lastReconciled": time});
    assert_eq!(
        client.read(&format!("resources?namespace={ns}&status=Failed")).await?,
        json!({"resources": [row], "counts": {"Failed": 1, "Ready": 2}, "forbidden": []})
    );
    for (query, names) in [
        ("", &["chat", "web-app", "source"][..]),
        ("kind=alert", &["chat"]),
        ("name=source", &["source"]),
        ("name=sour", &[]),
        ("name=WEB*", &["web-app"]),
        ("name=a,b%3Dc", &[]),
        ("kind=Nonsense", &[]),
    ] {
        let found = client.read(&format!("resources?namespace={ns}&{query}")).await?;
        assert_eq!(each(&found["resources"], "name"), names, "{query}");
    }
    let found = client.read(&format!("search?namespace={ns}&name=B-A")).await?;
    assert_eq!(found["resources"], json!([merged(row.clone(), json!({"message": ""}))]));

    let events = client.read(&format!("events?namespace={ns}")).await?;
    assert_eq!(
        each(&events["events"], "involvedObject"),
        ["Kustomization/web-app", "GitRepository/source"]
    );
    let expected = json!({"involvedObject": "Kustomization/web-app", "message": "it broke", "namespace": ns, "type": "Warning",
                          "lastTimestamp": events["events"][0]["lastTimestamp"].as_str()});
    assert_eq!(
        client.read(&format!("events?namespace={ns}&type=Warning")).await?,
        json!({"events": [expected], "counts": {"Normal": 1, "Warning": 1}, "forbidden": []})
    );
    assert_eq!(
        each(
            &client.read(&about("events", &at("GitRepository", "source"))).await?["events"],
            "message"
        ),
        ["fetched"]
    );

    let object = client.read(&about("resource", &at("kustomization", "web-app"))).await?;
    assert_eq!(
        object["metadata"],
        json!({"name": "web-app", "namespace": ns, "labels": {"team": "a"}})
    );
    let status = &object["status"];
    assert_eq!(
        status["reconcilerRef"],
        json!({"status": "Failed", "message": "broken", "lastReconciled": time, "managedBy": "Kustomization/up/root"})
    );
    assert_eq!(
        status["inventory"],
        json!([{"name": "web", "namespace": ns, "kind": "Deployment", "apiVersion": "apps/v1"}])
    );
    assert_eq!(
        status["sourceRef"],
        json!({"kind": "GitRepository", "name": "source", "namespace": ns, "url": "https://git.example.com/app",
               "originURL": "https://o.test", "originRevision": "", "status": "Ready", "message": "stored"})
    );
    assert_eq!(status["userActions"], json!([]));
    for name in ["absent", "..%2F..%2Fsecrets", "web-app%3Fwatch=1"] {
        assert_eq!(client.read(&about("resource", &at("Kustomization", name))).await?, json!({}));
    }
    for route in [
        "resource?kind=Bucket&name=a".into(),
        about("resource", &at("Secret", "a")),
        about("workload", &at("Pod", "web-1")),
    ] {
        assert_eq!(client.get(&format!("/api/v1/{route}")).await?.status, 400, "{route}");
    }

    let asked = [at("Bucket", "absent"), at("Kustomization", "web-app"), at("Secret", "a")]
        .map(|it| named(&it));
    let rows = client.post("favorites", json!({"favorites": asked})).await?.json()?;
    assert_eq!(
        (each(&rows["resources"], "status"), &rows["resources"][1]),
        (["NotFound", "Failed", "NotFound"].map(String::from).into(), &row)
    );
    assert_eq!(
        client.post("favorites", json!({"favorites": vec![&asked[0]; 1001]})).await?.status,
        413
    );
    assert_eq!(
        client.post("workloads", json!({"workloads": vec![&asked[0]; 2001]})).await?.status,
        413
    );

    let workload =
        client.read(&about("workload", &at("Deployment", "web"))).await?["workloadInfo"].take();
    assert_eq!(
        (&workload["status"], &workload["containerImages"]),
        (&json!("Current"), &json!(["web:1"]))
    );
    assert_eq!(each(&workload["pods"], "statusMessage"), ["app: CrashLoopBackOff: again"]);
    assert_eq!(
        (&workload["pods"][0]["status"], &workload["userActions"]),
        (&json!("Running"), &json!([]))
    );
    let asked = [at("CronJob", "absent"), at("Deployment", "web")].map(|it| named(&it));
    assert_eq!(
        each(
            &client.post("workloads", json!({"workloads": asked})).await?.json()?["workloads"],
            "status"
        ),
        ["NotFound", "Current"]
    );

    assert_eq!(
        client.act("resource", "suspend", &at("Kustomization", "web-app")).await?.status,
        405
    );
    assert_eq!(client.act("workload", "restart", &at("Deployment", "web")).await?.status, 405);
    assert_eq!(
        client
            .get(&about("/api/v1/artifact/download", &at("GitRepository", "source")))
            .await?
            .status,
        405
    );
    Ok(())
}

/// A HelmRelease whose objects are known only to Helm's storage.
async fn helm_release(plane: &ControlPlane, ns: &str) -> Result<()> {
    let manifest = "---\napiVersion: v1\nkind: Service\nmetadata: {name: app}\n\
                    ---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: app}\n";
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(json!({"manifest": manifest}).to_string().as_bytes())?;
    let secret = json!({"stringData": {"release": STANDARD.encode(gzip.finish()?)}});
    put(plane, &format!("Secret/{ns}/sh.helm.release.v1.app.v2"), secret).await?;
    let release = |version: i32| -> Value {
        json!({"name": "app", "namespace": "target", "version": version, "chartName": "app", "chartVersion": "1", "status": "deployed",
               "digest": "d", "configDigest": "d", "firstDeployed": minutes_ago(9), "lastDeployed": minutes_ago(9)})
    };
    let fields = json!({
        "spec": {"chart": null, "chartRef": {"kind": "HelmChart", "name": "chart"}},
        "status": {"storageNamespace": ns, "history": [release(2), release(1)]},
    });
    put(plane, &format!("HelmRelease/{ns}/app"), fields).await.map(drop)
}

#[tokio::test]
async fn a_resource_leads_to_its_release_its_repository_and_its_providers() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("related").await?;
    helm_release(&plane, ns).await?;
    let from = json!([{"name": "named"}, {"name": "absent"}, {"selector": {"matchLabels": {"pick": "me"}}}]);
    for (kind, name, fields) in [
        ("HelmChart", "chart", json!({})),
        ("HelmRepository", "source", json!({})),
        ("ResourceSetInputProvider", "named", json!({})),
        ("ResourceSetInputProvider", "picked", json!({"metadata": {"labels": {"pick": "me"}}})),
        ("ResourceSetInputProvider", "other", json!({})),
        ("ResourceSet", "set", json!({"spec": {"inputsFrom": from}})),
    ] {
        put(&plane, &format!("{kind}/{ns}/{name}"), fields).await?;
    }
    let user = tenant(&plane, ns).await?;
    let server = Launch::new(ns)?.with(anonymous(user.name())).start(&plane).await?;
    let status = async |kind: &str, name: &str| {
        anyhow::Ok(server.client().read(&about("resource", &format!("{kind}/{ns}/{name}"))).await?["status"].take())
    };

    let refused = status("HelmRelease", "app").await?;
    assert!(
        refused["inventoryError"].as_str().is_some_and(|it| it.contains("forbidden")),
        "{refused}"
    );
    assert_eq!(
        (&refused["inventory"], &refused["sourceRef"]["kind"]),
        (&Value::Null, &json!("HelmRepository"))
    );
    user.allow_in(ns, "", &["secrets"], &["get"]).await?;
    let inventory = status("HelmRelease", "app").await?["inventory"].take();
    assert_eq!(
        [each(&inventory, "kind"), each(&inventory, "namespace")],
        [["Service", "ClusterRole"], ["target", ""]]
    );

    let provider = |name| json!({"name": name, "namespace": ns, "type": "Static"});
    assert_eq!(
        status("ResourceSet", "set").await?["inputProviderRefs"],
        json!([provider("named"), provider("picked")])
    );
    Ok(())
}
