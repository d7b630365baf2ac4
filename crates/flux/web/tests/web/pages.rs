//! The pages, in Chromium.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube_manager_flux_web::Options;
use kube_manager_testkit::ControlPlane;
use serde_json::json;

use crate::{
    browser::{Browser, ENTER, ROWS, button},
    downloads,
    flux::{self, merged, put, ready},
    issuer,
    server::{Launch, anonymous, event, plane, tenant},
    shop,
};

const CHECKOUT: &str = "/resource/HelmRelease/shop/checkout";
const HERE: &str = "location.pathname + location.search";

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn every_page_renders_and_suspend_and_resume_work() -> Result<()> {
    let plane = ControlPlane::start().await?;
    shop::populate(&plane).await?;
    let admin = json!({"username": "on-call@example.com", "groups": ["system:masters"]});
    let spec = json!({"authentication": {"type": "Anonymous", "anonymous": admin}});
    let launch = Launch::new("flux-system")?.with(spec);
    let options = Options {
        artifact_servers: [(downloads::HOST.into(), downloads::file_server().await?)].into(),
        ..launch.options.clone()
    };
    let mut server = Launch { options, ..launch }.start(&plane).await?;
    if std::env::var_os("KEEP_PAGES").is_some() {
        println!("the pages are at {}; end with Ctrl-C", server.url);
        return server.outcome().await;
    }
    let browser = Browser::start(&server.url).await?;

    let tab = |name: &str| format!("{CHECKOUT}?tab={name}");
    for (path, texts) in [
        (
            "/".into(),
            &[
                "3 resources failing",
                shop::UPGRADE_FAILED,
                "4 of 4 ready",
                "388 MiB",
                "212m",
                "./clusters/production",
                "v2.8.0",
            ][..],
        ),
        ("/resources?namespace=payments".into(), &["ledger", "settlement", "Progressing"]),
        ("/events?type=Warning".into(), &["authentication required"]),
        (
            CHECKOUT.into(),
            &[
                "UpgradeFailed",
                "Manages Deployment checkout:",
                "checkout 3.4.0",
                "https://charts.example.com",
            ],
        ),
        (tab("graph"), &["Depends on · HelmRelease", "abandoned-carts", "2 objects"]),
        (tab("events"), &["Configured HelmChart"]),
        (tab("inventory"), &["7 objects", "checkout-flags"]),
        (tab("workloads"), &["CrashLoopBackOff", "shop/worker:3.4.1", "Run now"]),
        (
            tab("yaml"),
            &[
                "    env:\n      - name: QUEUE\n        value: orders\n    motd: |\n      one\n      two\n",
            ],
        ),
        ("/resource/GitRepository/flux-system/flux-system".into(), &["1.8 MiB", "Download"]),
        ("/resource/ResourceSet/shop/previews".into(), &["pull-requests", "- id: main"]),
        ("/resource/ResourceSetInputProvider/shop/pull-requests".into(), &["gift-cards"]),
        ("/resource/Alert/flux-system/on-call".into(), &["This kind needs no reconciling"]),
        ("/resource/Bucket/shop/absent".into(), &["Resource not found"]),
        ("/favorites".into(), &["No favorites yet"]),
        ("/user/profile".into(), &["system:masters"]),
        ("/no/such/page".into(), &["Page not found"]),
    ] {
        browser.set_width(1400).await?;
        browser.open(&path).await?;
        browser.shows(texts).await?;
        browser.set_width(360).await?;
        browser.expect("document.documentElement.scrollWidth <= innerWidth", true).await?;
    }
    browser.set_width(1400).await?;

    // From the first page to a failure's graph in one click, and to its events in another.
    browser.open("/").await?;
    browser.click("//a[@aria-label='Graph of checkout']").await?;
    browser.click("//nav[@class='tabs']/a[starts-with(., 'Events')]").await?;
    browser.expect(HERE, tab("events")).await?;

    let suspended = async || {
        anyhow::Ok(
            json!(flux::api(&plane, "HelmRelease", "shop").get("checkout").await?)["spec"]["suspend"]
                == true,
        )
    };
    browser.click(&button("Suspend")).await?;
    browser.click("//dialog//button[.='Cancel']").await?;
    browser.click(&button("Suspend")).await?;
    assert!(!suspended().await?);
    browser.click("//dialog//button[.='Suspend']").await?;
    browser.shows(&["Suspended by on-call@example.com"]).await?;
    assert!(suspended().await?);
    browser.click(&button("Resume")).await?;
    browser.shows(&["UpgradeFailed"]).await?;
    assert!(!suspended().await?);

    browser.click("//nav[@class='tabs']/a[starts-with(., 'Workloads')]").await?;
    browser.click(&button("Restart")).await?;
    browser.click("//dialog//button[.='Restart']").await?;
    browser.shows(&["Restarted"]).await?;

    // By keyboard alone: search, then the list and its filter.
    browser.press(&format!("/ns:payments kind:kust led{ENTER}")).await?;
    browser.expect(HERE, "/resource/Kustomization/payments/ledger").await?;
    browser.click("//button[@aria-label='Favorite ledger']").await?;
    browser.open("/favorites").await?;
    browser.shows(&["kustomize build failed"]).await?;
    browser.press(&format!("j{ENTER}")).await?;
    browser.expect(HERE, "/resource/Kustomization/payments/ledger").await?;
    browser.click("//nav/a[.='Resources']").await?;
    browser.click("//button[contains(@class, 'chip')][starts-with(., 'Failed')]").await?;
    browser.expect(&format!("[{HERE}, {ROWS}]"), json!(["/resources?status=Failed", 3])).await?;

    browser.open("/resource/GitRepository/flux-system/flux-system").await?;
    browser.click(&button("Download")).await?;
    assert_eq!(
        browser.downloaded("GitRepository-flux-system-flux-system.tar.gz").await?,
        downloads::CONTENT
    );

    let background = "getComputedStyle(document.body).backgroundColor";
    for colour in ["rgb(245, 246, 248)", "rgb(13, 16, 22)"] {
        browser.click("//button[contains(@class, 'theme')]").await?;
        browser.open("/").await?;
        browser.expect(background, colour).await?;
    }
    browser.shows(&["Needs attention"]).await?;
    browser.assert_clean_console().await?;

    server.begin_to_stop().await?;
    browser.click("//nav/a[.='Events']").await?;
    browser.shows(&["The server cannot be reached"]).await
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn markup_in_a_name_message_or_annotation_shows_as_text() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("markup").await?;
    let markup = |place: &str| format!("<img src=x onerror=alert(1)><u>{place}</u>");
    let (name, message, note, said) =
        (&markup("name"), &markup("message"), &markup("note"), &markup("event"));
    let fields = json!({
        "metadata": {"annotations": {"note": note}},
        "spec": {"path": markup("path")},
        "status": {"inventory": {"entries": [{"id": format!("_{name}_rbac.authorization.k8s.io_ClusterRole"), "v": "v1"}]}},
    });
    let path = format!("Kustomization/{ns}/app");
    put(&plane, &path, merged(ready("False", "Failed", message, 1), fields)).await?;
    let origin = json!({"status": {"artifact": {"metadata": {"org.opencontainers.image.source": "javascript:alert(1)"}}}});
    put(&plane, &format!("GitRepository/{ns}/source"), merged(flux::artifact("u", "r", 1), origin))
        .await?;
    event(&plane, &path, "Warning", said, 1).await?;
    event(&plane, &format!("Kustomization/{ns}/{name}"), "Warning", "about markup", 1).await?;
    let server =
        Launch::new(ns)?.with(anonymous(tenant(&plane, ns).await?.name())).start(&plane).await?;
    let browser = Browser::start(&server.url).await?;

    for (page, texts) in [
        ("/".into(), &[message.as_str()][..]),
        ("/resources".into(), &[message]),
        ("/events".into(), &[said, name]),
        (format!("/resource/{path}"), &[message, note, said, "javascript:alert(1)"]),
        (format!("/resource/{path}?tab=graph"), &[name]),
        (format!("/resource/{path}?tab=inventory"), &[name]),
        (format!("/resource/{path}?tab=yaml"), &[note, message]),
        (format!("/resource/Bucket/{ns}/{}", name.replace('/', "%2F")), &[name]),
    ] {
        browser.open(&page).await?;
        browser.shows(texts).await?;
        browser.expect("document.querySelectorAll('img, u').length", 0).await?;
        browser
            .expect("[...document.links].every((link) => /^https?:$/.test(link.protocol))", true)
            .await?;
    }
    browser.assert_clean_console().await
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn the_yaml_on_a_page_reads_back_as_the_object() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("yaml").await?;
    let words = [
        "", "a", "no", "null", "~", "1.0", "0x1f", "5m", "1h30m", "a: b", "a #b", "- a", "a:",
        "./a", ".5", "*a", "é", " a",
    ];
    let mut texts = words.map(String::from).to_vec();
    for end in ["\n", "\n\n", "\nb", "\n b\n", "\n\nb\n", "\r\n", " ", "\n ", "\t"] {
        texts.extend(words.map(|word| format!("{word}{end}")));
    }
    let keys: serde_json::Map<_, _> = texts.iter().map(|it| (it.clone(), json!(it))).collect();
    let values = json!({"texts": texts, "keys": keys, "nests": [[], {}, [[1, true], {"a": [{"b": "c\nd", "e": 1.5}]}]]});
    let release =
        put(&plane, &format!("HelmRelease/{ns}/app"), json!({"spec": {"values": values}})).await?;
    let server = Launch::new(ns)?.start(&plane).await?;
    let browser = Browser::start(&server.url).await?;

    browser.open(&format!("/resource/HelmRelease/{ns}/app?tab=yaml")).await?;
    browser.shows(&["nests:"]).await?;

    let shown = browser.evaluate("document.querySelector('.yaml').textContent + '\\n'").await?;
    let read: serde_json::Value = serde_saphyr::from_str(shown.as_str().unwrap_or_default())?;
    assert_eq!(read["spec"], release["spec"]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn a_list_of_2500_rows_draws_what_is_scrolled_to_and_filters_all() -> Result<()> {
    let plane = &ControlPlane::builder().audit(false).start().await?;
    flux::install_own_crds(plane).await?;
    flux::install_flux_crds(plane).await?;
    // Its age puts it beyond the 2,500 that the server gives.
    put(plane, "Bucket/default/oldest", ready("False", "Failed", "long forgotten", 9000)).await?;
    let create = |i| async move {
        put(plane, &format!("Bucket/default/bucket-{i:04}"), json!({})).await.map(drop)
    };
    stream::iter(0..2500).map(create).buffer_unordered(16).try_collect::<()>().await?;
    let server = Launch::new("default")?.start(plane).await?;
    let browser = Browser::start(&server.url).await?;

    browser.open("/resources?sort=name").await?;
    browser.shows(&["Only the newest", "2,500 of 2,501", "bucket-0000"]).await?;
    browser.expect(ROWS, 100).await?;
    browser.evaluate("window.reader = setInterval(() => scrollBy(0, 1e6), 20)").await?;
    browser.expect(ROWS, 2500).await?;
    browser.shows(&["bucket-2499"]).await?;

    // Back returns to the row that was opened.
    let row = "document.querySelector('a[href$=bucket-1234]')";
    browser
        .evaluate(&format!("clearInterval(reader), {row}.scrollIntoView({{block: 'center'}})"))
        .await?;
    browser.click("//a[.='bucket-1234']").await?;
    browser.shows(&["Latest events"]).await?;
    browser.evaluate("history.back()").await?;
    let in_view = "((it) => [it.textContent, Math.abs(it.getBoundingClientRect().top) < innerHeight])(document.activeElement)";
    browser.expect(in_view, json!(["bucket-1234", true])).await?;

    browser.evaluate("scrollTo(0, 0)").await?;
    browser.click("//input[@aria-label='Name']").await?;
    browser.press("BUCKET-24*7").await?;
    browser.expect(ROWS, 10).await?;
    browser.open("/resources?name=t-24").await?;
    browser
        .expect(
            &format!("[{ROWS}, document.querySelector('.chip b')?.textContent]"),
            json!([100, "100"]),
        )
        .await?;
    browser.open("/resources").await?;
    browser.click("//button[contains(@class, 'chip')][starts-with(., 'Failed')]").await?;
    browser.shows(&["long forgotten"]).await?;

    // A chip changes no count, and a complete result has no note.
    let chips = "[...document.querySelectorAll('.chip b')].map((it) => it.textContent).join(' ')";
    browser.open("/resources?name=o").await?;
    browser.expect(chips, "1 1 0 0 0 0 0").await?;
    browser.click("//button[contains(@class, 'chip')][starts-with(., 'Failed')]").await?;
    browser.shows(&["long forgotten"]).await?;
    browser.expect(chips, "1 1 0 0 0 0 0").await?;
    browser.lacks(&["Only the newest"]).await?;
    browser.assert_clean_console().await
}

#[tokio::test]
#[ignore = "needs chromedriver, node and npm"]
async fn a_browser_signs_in_at_a_real_provider_returns_to_its_page_and_signs_out() -> Result<()> {
    let launch = Launch::new("default")?;
    let (_provider, url) = issuer::real(launch.port).await?;
    let spec = merged(issuer::config(launch.port, &url), json!({"insecure": true}));
    let server = launch.with(spec).start(&plane().await?).await?;
    let browser = Browser::start(&server.url).await?;

    browser.open("/oauth2/callback?state=stale").await?;
    browser.shows(&["Sign in to Flux", "The sign-in was refused"]).await?;
    browser.open("/resources?kind=Bucket&status=Failed").await?;
    browser.click("//a[starts-with(., 'Sign in')]").await?;
    browser.shows(&["You may not list resources", "On-call <b>engineer</b>"]).await?;
    browser.expect(HERE, "/resources?kind=Bucket&status=Failed").await?;
    browser.click("//nav/a[.='Overview']").await?;
    browser.shows(&["No namespace is visible to you"]).await?;
    browser.click("//a[@aria-label='Profile']").await?;
    browser.shows(&["email: on-call@example.com", "Session started"]).await?;
    browser.click(&button("Sign out")).await?;
    browser.shows(&["Sign in to Flux"]).await?;
    browser.assert_clean_console().await
}
