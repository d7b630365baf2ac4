//! The pages say what is so, in Chromium.

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::{
    browser::{Browser, ENTER, ROWS, button},
    flux::{self, deployment, merged, put, ready},
    server::{GROUPS, Launch, anonymous, event, plane, tenant},
};

const ACTIONS: &str = "document.querySelectorAll('.actions button, .unfolded button').length";

fn applying(ids: &[String]) -> Value {
    let entries: Vec<_> = ids.iter().map(|id| json!({"id": id, "v": "v1"})).collect();
    merged(
        ready("True", "Succeeded", "", 1),
        json!({"status": {"inventory": {"entries": entries}}}),
    )
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn a_count_or_a_search_opens_what_it_found_and_a_list_shows_its_filter() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("counted").await?;
    let add = async |kind: &str, name: &str, fields| {
        put(&plane, &format!("{kind}/{ns}/{name}"), fields).await
    };
    add("HelmRelease", "cart", ready("True", "Succeeded", "", 99)).await?;
    for i in 0..10 {
        add("HelmRelease", &format!("cart-{i}"), ready("True", "Succeeded", "", 1)).await?;
    }
    for i in 0..12 {
        add("Alert", &format!("pager-{i}"), json!({"spec": {"suspend": i == 0}})).await?;
    }
    add("Kustomization", "patient", ready("False", "DependencyNotReady", "no such", 2880)).await?;
    let user = tenant(&plane, ns).await?;
    let start = async || Launch::new(ns)?.with(anonymous(user.name())).start(&plane).await;
    let server = start().await?;
    let browser = Browser::start(&server.url).await?;

    browser.open("/").await?;
    browser.shows(&["1 resource waiting"]).await?;
    browser.press(&format!("/cart{ENTER}")).await?;
    browser.expect("location.pathname", format!("/resource/HelmRelease/{ns}/cart")).await?;
    browser.press("/pager").await?;
    browser.click("//a[.='Show all matches'][contains(@href, 'pager')]").await?;
    browser.expect(ROWS, 12).await?;

    let hook = json!({"spec": {"type": "generic", "secretRef": {"name": "a"}, "resources": [{"kind": "Bucket", "name": "a"}]}});
    add("Receiver", "hook", merged(ready("False", "Failed", "no token", 1), hook)).await?;
    event(&plane, &format!("Receiver/{ns}/hook"), "Warning", "the token is missing", 1).await?;
    // Its first snapshot has the Receiver.
    let mut server = start().await?;
    let open = async |path: &str| {
        browser.evaluate(&format!("location.assign('{}{path}')", server.url)).await
    };
    for (label, count) in [("Failing", 1), ("Waiting", 1), ("Suspended", 1), ("Ready", 22)] {
        open("/").await?;
        browser.click(&format!("//a[contains(@class, 'figure')][.='{count}{label}']")).await?;
        browser.expect(ROWS, count).await?;
    }
    open("/events").await?;
    browser.shows(&["the token is missing"]).await?;

    open("/resources?kind=Nonsense&status=Broken&sort=odd").await?;
    browser.shows(&["No resources match"]).await?;
    let chosen = "[...document.querySelectorAll('option:checked, .chip[aria-pressed=true]')].map((it) => it.textContent)";
    browser
        .expect(chosen, json!(["Nonsense", "All namespaces", "Problems first", "Broken0"]))
        .await?;

    open("/resources?kind=Alert").await?;
    browser.expect(ROWS, 12).await?;
    server.begin_to_stop().await?;
    browser.click("//option[.='HelmRelease']").await?;
    browser.shows(&["The server cannot be reached", "cannot be loaded now"]).await?;
    browser.expect(ROWS, 0).await
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn a_resource_shows_its_true_state_and_offers_only_what_will_work() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("truthful").await?;
    let add = async |kind: &str, name: &str, fields| {
        put(&plane, &format!("{kind}/{ns}/{name}"), fields).await
    };
    let inventory = [
        format!("{ns}_ingress_apps_Deployment"),
        format!("{ns}_app_helm.toolkit.fluxcd.io_HelmRelease"),
    ];
    let elsewhere = json!({"spec": {"kubeConfig": {"secretRef": {"name": "edge"}}}});
    add("Kustomization", "remote", merged(applying(&inventory), elsewhere)).await?;
    add("Kustomization", "local", applying(&inventory)).await?;
    let paused = json!({"spec": {"paused": true}});
    add("Deployment", "ingress", merged(deployment("ingress", "stranger:1", true), paused)).await?;
    let held = json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}});
    add("HelmRelease", "app", merged(ready("True", "Succeeded", "", 1), held)).await?;
    flux::api(&plane, "HelmRelease", ns).delete("app", &Default::default()).await?;
    // No events and no pods.
    let user = plane.user("actor").allow_in(ns, "apps", &["*"], &["get", "restart"]);
    let user = GROUPS
        .into_iter()
        .fold(user, |user, group| user.allow_in(ns, group, &["*"], &["*"]))
        .await?;
    let server = Launch::new(ns)?.with(anonymous(user.name())).start(&plane).await?;
    let browser = Browser::start(&server.url).await?;
    let open =
        async |kind: &str, rest: &str| browser.open(&format!("/resource/{kind}/{ns}/{rest}")).await;

    open("HelmRelease", "app").await?;
    browser
        .shows(&["Terminating", "its finalizers: finalizers.fluxcd.io", "You may not list events"])
        .await?;
    browser
        .expect(&format!("[{ACTIONS}, document.querySelectorAll('.good').length]"), json!([0, 0]))
        .await?;
    let refused =
        server.client().act("resource", "reconcile", &format!("HelmRelease/{ns}/app")).await?;
    assert_eq!(refused.status, 409);
    browser.open("/").await?;
    browser.click("//a[contains(@class, 'figure')][.='1Terminating']").await?;
    browser.expect(ROWS, 1).await?;
    browser.open("/events").await?;
    browser.shows(&["You may not list events"]).await?;

    open("Kustomization", "local?tab=workloads").await?;
    browser.shows(&["stranger:1", "You may not list pods"]).await?;
    browser.lacks(&["Restart"]).await?;
    user.allow_in(ns, "apps", &["deployments"], &["patch"]).await?;
    open("Kustomization", "local?tab=workloads").await?;
    browser.click(&button("Restart")).await?;
    browser.click("//dialog//button[.='Restart']").await?;
    browser.shows(&["it is paused"]).await?;
    assert_eq!(
        flux::api(&plane, "Deployment", ns).get("ingress").await?.metadata.generation,
        Some(1)
    );

    for (tab, text) in [
        ("workloads", "In another cluster"),
        ("inventory", "2 objects in another cluster"),
        ("graph", "ingress"),
    ] {
        open("Kustomization", &format!("remote?tab={tab}")).await?;
        browser.shows(&[text]).await?;
        browser.lacks(&["Restart", "stranger:1", "Terminating"]).await?;
        browser.expect("document.querySelectorAll('a[href*=HelmRelease]').length", 0).await?;
    }

    browser.click(&button("Suspend")).await?;
    browser.click("//dialog//button[.='Suspend']").await?;
    browser.shows(&[&format!("Suspended by {}", user.name())]).await?;
    let kubectl = PatchParams { field_manager: Some("kubectl-patch".into()), ..<_>::default() };
    for suspend in [false, true] {
        let patch = Patch::Merge(json!({"spec": {"suspend": suspend}}));
        flux::api(&plane, "Kustomization", ns).patch("remote", &kubectl, &patch).await?;
    }
    open("Kustomization", "remote").await?;
    browser.expect("document.querySelector('.state strong')?.textContent", "Suspended").await?;
    browser.lacks(&["suspendedBy"]).await
}
