//! Workloads with their usage and logs, Helm values, and the objects of an inventory.

use anyhow::{Result, ensure};
use axum::{Router, extract::Path, routing::get};
use kube_manager_flux_api::keys;
use kube_manager_testkit::{ControlPlane, User, eventually};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    browser::{Browser, ENTER, button},
    flux::{deployment, merged, put, ready},
    issuer::{self, Mock},
    server::{Launch, Server, about, anonymous, each, named, plane, tenant},
    shop, tls,
};

/// A node of this name, whose kubelet is a mock on loopback that serves logs.
async fn node(plane: &ControlPlane, name: &str) -> Result<()> {
    let log = async |Path((_, pod, _)): Path<(String, String, String)>| match &*pod {
        "web-1" => "2026-01-01T00:00:01Z first\n2026-01-01T00:00:03Z <u>third</u>\n".into(),
        "web-2" => "2026-01-01T00:00:02.5Z second\n".into(),
        _ => {
            (0..2000).map(|line| format!("2026-01-01T00:00:00Z {line:>999}\n")).collect::<String>()
        }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = tls::front(&plane.serving_certificate()?, listener.local_addr()?.port()).await?;
    let kubelet = Router::new().route("/containerLogs/{namespace}/{pod}/{container}", get(log));
    tokio::spawn(axum::serve(listener, kubelet).into_future());
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": url::Url::parse(&url)?.port()}},
    });
    put(plane, &format!("Node//{name}"), json!({"status": status})).await.map(drop)
}

/// A Deployment with two pods, which a Kustomization has applied, and a tenant of their namespace.
async fn start() -> Result<(ControlPlane, String, User, Server)> {
    let plane = plane().await?;
    let ns = plane.namespace("workloads").await?;
    shop::install_metrics_crd(&plane).await?;
    node(&plane, &ns).await?;
    let ids = ["web_apps_Deployment", "login__Secret", "flags__ConfigMap"]
        .map(|id| json!({"id": format!("{ns}_{id}"), "v": "v1"}));
    let inventory = json!({"status": {"inventory": {"entries": ids}}});
    put(
        &plane,
        &format!("Kustomization/{ns}/app"),
        merged(ready("True", "Done", "", 1), inventory),
    )
    .await?;
    let managed = json!({"metadata": {"labels": {keys::KUSTOMIZATION_NAME: "app", keys::KUSTOMIZATION_NAMESPACE: ns}}});
    put(&plane, &format!("Deployment/{ns}/web"), merged(deployment("web", "web:1", true), managed))
        .await?;
    put(&plane, &format!("Secret/{ns}/login"), json!({"stringData": {"password": "hunter2"}}))
        .await?;
    put(
        &plane,
        &format!("ConfigMap/{ns}/flags"),
        json!({"data": {"values.yaml": "db: {host: h, port: 1}"}}),
    )
    .await?;
    for (name, app) in [("web-1", "web"), ("web-2", "web"), ("talker", "other")] {
        let metadata = json!({"labels": {"app": app}});
        let container = json!({"name": "app", "image": "a", "resources": {"limits": {"cpu": "2"}}});
        put(
            &plane,
            &format!("Pod/{ns}/{name}"),
            json!({"metadata": metadata, "spec": {"nodeName": ns, "containers": [container]}}),
        )
        .await?;
        let used = json!({"name": "app", "usage": {"cpu": "250m", "memory": "3Mi"}});
        put(
            &plane,
            &format!("PodMetrics/{ns}/{name}"),
            json!({"metadata": metadata, "containers": [used]}),
        )
        .await?;
    }
    let user = tenant(&plane, &ns).await?;
    let server = Launch::new(&ns)?.with(anonymous(user.name())).start(&plane).await?;
    Ok((plane, ns, user, server))
}

#[tokio::test]
async fn applied_workloads_are_listed_with_their_applier_and_usage() -> Result<()> {
    let (plane, ns, user, server) = start().await?;
    let (client, web) = (server.client(), format!("Deployment/{ns}/web"));
    let listed = client.read("workloads").await?["workloads"].take();
    assert_eq!(each(&listed, "name"), ["web"]);
    assert_eq!([&listed[0]["reconcilerName"], &listed[0]["reconcilerStatus"]], ["app", "Ready"]);
    for (route, count) in [
        ("workloads?name=!web", 0),
        ("workloads?name=!x*", 1),
        ("workloads?kind=CronJob", 0),
        ("workloads/search?name=E", 1),
    ] {
        assert_eq!(each(&client.read(route).await?["workloads"], "name").len(), count, "{route}");
    }
    assert_eq!(
        client.get(&format!("/api/v1/workloads?name={}", "a".repeat(254))).await?.status,
        400
    );
    let favorites = client.post("favorites", json!({"favorites": [named(&web)]})).await?.json()?;
    assert_eq!(each(&favorites["resources"], "status"), ["Current"]);

    let object = eventually("the first scrape", async || {
        let object = client.read(&about("workload", &web)).await?;
        ensure!(object["workloadInfo"]["metrics"][0]["cpu"] == 0.5, "{object}");
        Ok(object)
    });
    let object = object.await?;
    let info = &object["workloadInfo"];
    assert_eq!(
        [&object["metadata"]["name"], &info["reconciler"]["metadata"]["name"]],
        ["web", "app"]
    );
    assert_eq!(
        [&info["pods"][0]["metrics"][0]["cpu"], &info["pods"][0]["resources"]["cpuLimits"]],
        [0.25, 2.0]
    );
    let many = client.post("workloads", json!({"workloads": [named(&web)]})).await?.json()?;
    assert_eq!(many["workloads"][0]["samples"][0], info["metrics"][0]);

    let disabled = merged(anonymous(user.name()), json!({"metrics": {"disabled": true}}));
    let server = Launch::new(&ns)?.with(disabled).start(&plane).await?;
    server.client().read("report").await?;
    assert_eq!(
        server.client().read(&about("workload", &web)).await?["workloadInfo"]["metrics"],
        json!([])
    );

    // One who sees the namespace, and may not list Deployments there.
    let stranger = plane.user("stranger").allow_in(&ns, keys::GROUP, &["*"], &["get"]).await?;
    let server = Launch::new(&ns)?.with(anonymous(stranger.name())).start(&plane).await?;
    assert_eq!(server.client().read("workloads").await?["workloads"], json!([]));
    Ok(())
}

#[tokio::test]
async fn logs_are_read_as_the_user_merged_by_time_and_cut_at_their_beginning() -> Result<()> {
    let (plane, ns, user, server) = start().await?;
    let (client, route) =
        (server.client(), |query: &str| format!("/api/v1/workload/logs?namespace={ns}&{query}"));
    assert_eq!(client.get(&route("name=web-1")).await?.status, 403);
    user.allow_in(&ns, "", &["pods/log"], &["get"]).await?;

    let both = client.get(&route("name=web-1&pod=web-2&pod=absent&container=app")).await?.json()?;
    let lines = [("web-1", "01Z first"), ("web-2", "02.5Z second"), ("web-1", "03Z <u>third</u>")];
    assert_eq!(
        both["logs"],
        lines.map(|(pod, rest)| format!("[{pod}/app] 2026-01-01T00:00:{rest}\n")).concat()
    );
    assert!(both["errors"][0].as_str().is_some_and(|it| it.contains("absent")), "{both}");
    let long = client.get(&route("name=talker")).await?.json()?;
    let long = long["logs"].as_str().unwrap_or_default();
    assert!(long.ends_with(" 1999\n") && (500 << 10..=512 << 10).contains(&long.len()));
    for (query, status) in [
        ("name=absent", 404),
        ("name=..%2Fa", 400),
        ("name=web-1&tailLines=0", 400),
        ("name=web-1&sinceTime=soon", 400),
    ] {
        assert_eq!(client.get(&route(query)).await?.status, status, "{query}");
    }
    let open = Launch::new(&ns)?.start(&plane).await?;
    assert_eq!(open.client().get(&route("name=web-1")).await?.status, 405);
    Ok(())
}

#[tokio::test]
async fn objects_and_helm_values_are_read_as_the_user_and_never_as_the_manager() -> Result<()> {
    let (plane, ns, user, server) = start().await?;
    let (open, release) = (Launch::new(&ns)?.start(&plane).await?, format!("HelmRelease/{ns}/app"));
    let from = json!([
        {"kind": "ConfigMap", "name": "flags"},
        {"kind": "ConfigMap", "name": "absent", "optional": true},
        {"kind": "Secret", "name": "login", "valuesKey": "password", "targetPath": "db.password"},
    ]);
    put(&plane, &release, json!({"spec": {"valuesFrom": from, "values": {"db": {"port": 2}}}}))
        .await?;
    let objects = [
        ("apps/v1", "Deployment", "web"),
        ("v1", "Secret", "login"),
        ("apps/v1", "DaemonSet", "absent"),
        ("no.example/v1", "Such", "kind"),
    ];
    let objects = objects.map(|(version, kind, name)| json!({"apiVersion": version, "kind": kind, "namespace": ns, "name": name}));
    let read = async |server: &Server| {
        let found = server
            .client()
            .post("inventory/objects", json!({"objects": objects}))
            .await?
            .json()?["objects"]
            .take();
        anyhow::Ok((
            found,
            server.client().read(&about("resource", &release)).await?["status"].take(),
        ))
    };

    let (found, status) = read(&open).await?;
    assert_eq!(
        (each(&found, "error"), &status["helmValues"]),
        (vec!["Forbidden".into(); 4], &Value::Null)
    );
    let (found, status) = read(&server).await?;
    assert_eq!(each(&found, "error"), ["", "Forbidden", "NotFound", "NotFound"]);
    assert_eq!([&found[0]["status"], &found[0]["object"]["kind"]], ["Current", "Deployment"]);
    assert!(
        status["helmValuesError"].as_str().is_some_and(|it| it.contains("forbidden")),
        "{status}"
    );

    user.allow_in(&ns, "", &["secrets", "configmaps"], &["get"]).await?;
    let (found, status) = read(&server).await?;
    assert_eq!(found[1]["object"]["data"], json!({"password": "***"}));
    assert_eq!(
        status["helmValues"],
        json!({"db": {"host": "h", "port": 2, "password": "hunter2"}})
    );
    Ok(())
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn the_pages_show_workloads_usage_logs_manifests_and_values() -> Result<()> {
    let (plane, ns, user, server) = start().await?;
    user.allow_in(&ns, "", &["pods/log", "configmaps"], &["get"]).await?;
    put(
        &plane,
        &format!("HelmRelease/{ns}/app"),
        json!({"spec": {"valuesFrom": [{"kind": "ConfigMap", "name": "flags"}]}}),
    )
    .await?;
    let browser = Browser::start(&server.url).await?;

    browser.open("/workloads").await?;
    browser.shows(&["Kustomization app"]).await?;
    browser.click("//a[.='web']").await?;
    browser.shows(&["web-2", "500m", "6.0 MiB", "Managed by"]).await?;
    browser.click("//button[@aria-label='Favorite web']").await?;
    browser.click("//nav[@class='tabs']/a[.='Logs']").await?;
    browser.shows(&["first", "second", "<u>third</u>"]).await?;
    browser.set_width(360).await?;
    browser.expect("document.documentElement.scrollWidth <= innerWidth", true).await?;
    browser.set_width(1400).await?;
    browser.open("/favorites").await?;
    browser.shows(&["Current"]).await?;
    browser.press("/web").await?;
    browser.expect("document.querySelectorAll('dialog [role=option]').length > 0", true).await?;
    browser.press(&ENTER.to_string()).await?;
    browser.expect("location.pathname", format!("/workload/Deployment/{ns}/web")).await?;

    browser.open(&format!("/resource/Kustomization/{ns}/app")).await?;
    browser.shows(&["500m"]).await?;
    browser.click("//nav[@class='tabs']/a[starts-with(., 'Inventory')]").await?;
    browser.shows(&["Forbidden"]).await?;
    browser.click("//button[.='flags']").await?;
    browser.shows(&["kind: ConfigMap"]).await?;
    browser.click("//dialog//button[.='Close']").await?;
    browser.open(&format!("/resource/HelmRelease/{ns}/app?tab=values")).await?;
    browser.shows(&["host: h"]).await?;
    browser.assert_clean_console().await
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn the_page_starts_the_login_itself_except_after_a_sign_out() -> Result<()> {
    let (mock, launch) = (Mock::start().await?, Launch::new("default")?);
    mock.state.lock().visitor = json!({"sub": "auto", "email": "auto@example.com"});
    let more = json!({"insecure": true, "authentication": {"oauth2": {"autoLogin": true}}});
    let spec = merged(issuer::config(launch.port, &mock.url), more);
    let server = launch.with(spec).start(&plane().await?).await?;
    let browser = Browser::start(&server.url).await?;

    browser.open("/user/profile").await?;
    browser.shows(&["email: auto@example.com"]).await?;
    browser.evaluate("sessionStorage.clear()").await?;
    browser.click(&button("Sign out")).await?;
    browser.shows(&["Sign in to Flux"]).await?;
    browser.expect("sessionStorage.length", 0).await
}
