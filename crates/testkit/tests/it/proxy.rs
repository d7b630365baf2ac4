//! Each fault is tried over HTTP/1.1 and over HTTP/2.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::stream::{LocalBoxStream, StreamExt};
use http::{Request, Version};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Api, WatchEvent, WatchParams};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config, ResourceExt};
use kube_manager_testkit::{ControlPlane, FaultProxy, Process, Programs, User, eventually};
use tokio::time::timeout;

use crate::support::{assert_fails, code, create};

const MOMENT: Duration = Duration::from_millis(300);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const VERSIONS: [Version; 2] = [Version::HTTP_11, Version::HTTP_2];

type Events = LocalBoxStream<'static, kube::Result<WatchEvent<ConfigMap>>>;

struct Scene {
    plane: ControlPlane,
    namespace: String,
    user: User,
    proxy: FaultProxy,
    version: Version,
    /// Through the proxy.
    maps: Api<ConfigMap>,
    /// Around it.
    direct: Api<ConfigMap>,
}

impl Scene {
    async fn new(version: Version) -> Result<Self> {
        Self::on(ControlPlane::shared().await?, version).await
    }

    async fn on(plane: ControlPlane, version: Version) -> Result<Self> {
        let namespace = plane.namespace("proxy").await?;
        let user = plane.user("proxied").allow("", &["configmaps"], &["*"]).await?;
        let proxy = FaultProxy::start(&plane)?;
        let maps = Api::namespaced(client(proxy.config(&user), version, None)?, &namespace);
        let direct = Api::namespaced(plane.client(), &namespace);
        Ok(Self { plane, namespace, user, proxy, version, maps, direct })
    }

    /// A client with no connection yet.
    fn fresh(&self) -> Result<Api<ConfigMap>> {
        let client = client(self.proxy.config(&self.user), self.version, None)?;
        Ok(Api::namespaced(client, &self.namespace))
    }

    async fn watch(&self) -> Result<Events> {
        Ok(self.maps.watch(&WatchParams::default().disable_bookmarks(), "0").await?.boxed_local())
    }

    async fn wait_for_connections(&self, count: usize) -> Result<()> {
        eventually("connections to close", async || {
            ensure!(self.proxy.open_connections() == count, "{}", self.proxy.open_connections());
            Ok(())
        })
        .await
    }
}

fn client(config: Config, version: Version, ping: Option<Duration>) -> Result<Client> {
    if version == Version::HTTP_11 {
        return Ok(config.try_into()?);
    }
    let mut roots = rustls::RootCertStore::empty();
    roots.add(config.root_cert.clone().unwrap().remove(0).into())?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let https = hyper_rustls::HttpsConnectorBuilder::new().with_tls_config(tls).https_only();
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .http2_keep_alive_interval(ping)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .build::<_, Body>(https.enable_http2().build());
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, "default"))
}

async fn next(events: &mut Events) -> String {
    match timeout(Duration::from_secs(60), events.next()).await.unwrap() {
        Some(Ok(WatchEvent::Added(map))) => map.name_any(),
        Some(Ok(WatchEvent::Error(status))) => format!("{} {}", status.code, status.reason),
        Some(Ok(other)) => format!("{other:?}"),
        Some(Err(_)) | None => "end".to_owned(),
    }
}

async fn list(maps: &Api<ConfigMap>) -> u16 {
    code(maps.list(&Default::default()).await)
}

async fn hangs(future: impl Future) -> bool {
    timeout(MOMENT, future).await.is_err()
}

#[tokio::test]
async fn requests_pass_as_their_user_and_are_recorded() -> Result<()> {
    for version in VERSIONS {
        let scene = Scene::new(version).await?;
        let Scene { plane, proxy, user, maps, .. } = &scene;
        let audit = plane.audit();
        create(maps, "a").await?;
        assert_eq!(audit.writes(user).await?.len(), 1);
        let secrets = Api::<Secret>::all(maps.clone().into_client());
        assert_eq!(code(secrets.list(&Default::default()).await), 403);
        let extra = Request::get("/version?a=b%20c").header("x-extra", "1").body(Vec::new())?;
        proxy.client(&plane.admin()).request_text(extra).await?;

        let seen = proxy.requests();
        assert_eq!(seen.iter().map(|it| &it.verb).collect::<Vec<_>>(), ["create", "list", "get"]);
        assert_eq!((seen[0].version, &seen[0].namespace), (version, &scene.namespace));
        assert_eq!(seen[2].headers["x-extra"], "1");
        assert_eq!(seen[2].parameter("a").unwrap(), "b c");
        assert_ne!(seen[0].connection, seen[2].connection);
        assert!(!format!("{seen:?}").contains(user.token()));

        let events = scene.watch().await?;
        assert_eq!(proxy.open_watches().len(), 1);
        drop((events, secrets, scene.maps));
        eventually("the proxy to let go", async || {
            ensure!(scene.proxy.open_watches().is_empty() && scene.proxy.open_connections() == 0);
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_go_client_is_served_while_the_test_blocks() -> Result<()> {
    let Scene { proxy, user, namespace, direct, .. } = Scene::new(Version::HTTP_2).await?;
    let cache = tempfile::tempdir()?;
    let mut kubectl = std::process::Command::new(Programs::locate()?.kubectl());
    kubectl.env("KUBECONFIG", proxy.kubeconfig(&user)?).env("KUBECACHEDIR", cache.path());
    assert!(kubectl.args(["create", "cm", "go", "-n", &namespace]).output()?.status.success());
    direct.get("go").await?;
    assert_eq!(proxy.requests()[0].version, Version::HTTP_2);

    let _fault = proxy.when().user_agent("kubectl").verb("create").answer(403);
    let again = Process::spawn(&mut kubectl)?;
    again.wait_for_log("the fault proxy responded with 403").await?;
    assert_eq!(code(create(&Api::namespaced(proxy.client(&user), &namespace), "rs").await), 200);
    Ok(())
}

#[tokio::test]
async fn a_cut_ends_open_connections_and_refusal_stops_new_ones() -> Result<()> {
    for version in VERSIONS {
        let scene = Scene::new(version).await?;
        let mut events = scene.watch().await?;
        scene.proxy.refuse();
        assert_eq!(list(&scene.fresh()?).await, 0);
        create(&scene.direct, "before").await?;
        assert_eq!(next(&mut events).await, "before");

        scene.proxy.heal();
        scene.proxy.cut();
        create(&scene.direct, "after").await?;
        assert_eq!(next(&mut events).await, "end");
        scene.wait_for_connections(0).await?;
        assert_eq!(list(&scene.maps).await, 200);
    }
    Ok(())
}

#[tokio::test]
async fn a_black_hole_is_silent_and_stays_open() -> Result<()> {
    for version in VERSIONS {
        let scene = Scene::new(version).await?;
        let mut events = scene.watch().await?;
        scene.proxy.black_hole();
        create(&scene.direct, "unseen").await?;
        assert!(hangs(events.next()).await);
        assert_eq!(scene.proxy.open_connections(), 1);
        assert_eq!(list(&scene.fresh()?).await, 200);

        scene.proxy.black_hole_all();
        let seen = scene.proxy.requests().len();
        assert!(hangs(create(&scene.maps, "swallowed")).await);
        assert!(hangs(list(&scene.fresh()?)).await);
        assert_eq!(scene.proxy.requests().len(), seen);

        scene.proxy.heal();
        assert_eq!(list(&scene.fresh()?).await, 200);
        assert!(hangs(events.next()).await);
        scene.proxy.cut();
        assert_eq!(next(&mut events).await, "end");
    }
    Ok(())
}

#[tokio::test]
async fn a_black_hole_answers_no_ping() -> Result<()> {
    let mut scene = Scene::new(Version::HTTP_2).await?;
    let pinging = client(scene.proxy.config(&scene.user), Version::HTTP_2, Some(MOMENT))?;
    scene.maps = Api::namespaced(pinging, &scene.namespace);
    let mut events = scene.watch().await?;
    assert!(
        timeout(PING_TIMEOUT + 3 * MOMENT, events.next()).await.is_err(),
        "pings go unanswered"
    );
    scene.proxy.black_hole();
    assert!(hangs(events.next()).await);
    // Only the client's own ping timer can end this.
    assert_eq!(next(&mut events).await, "end");
    scene.wait_for_connections(0).await
}

#[tokio::test]
async fn statuses_strike_only_what_matches() -> Result<()> {
    for version in VERSIONS {
        let scene = Scene::new(version).await?;
        let Scene { plane, proxy, maps, direct, .. } = &scene;
        let misses = [
            proxy.when().resource("secrets").answer(500),
            proxy.when().resource("configmaps/status").answer(500),
            proxy.when().namespace("elsewhere").answer(500),
            proxy.when().name("other").answer(500),
            proxy.when().user(&plane.admin()).answer(500),
        ];
        let lists = proxy.when().verb("list").resource("configmaps").times(2).answer(410);
        drop(scene.watch().await?);
        assert_eq!([list(maps).await, list(maps).await, list(maps).await], [410, 410, 200]);
        assert_eq!(lists.hits(), 2);

        let writes = proxy.when().writes().user(&scene.user).answer(500);
        assert_eq!(code(create(maps, "a").await), 500);
        assert_eq!(code(direct.get("a").await), 404);
        writes.lift();
        create(maps, "a").await?;

        let _throttled = proxy.when().name("a").throttle(Duration::from_millis(1500));
        let get = Request::get(format!("{}/a", maps.resource_url())).body(Body::empty())?;
        let response = maps.clone().into_client().send(get).await?;
        assert_eq!(response.status(), 429);
        assert_eq!(response.headers()["retry-after"], "2");
        proxy.heal();
        maps.get("a").await?;
        assert!(misses.iter().all(|fault| fault.hits() == 0));
    }
    let idle = FaultProxy::start(&ControlPlane::shared().await?.with_timeout(MOMENT))?;
    assert_fails(idle.when().answer(500).wait_for_hits(1).await, &["there were 0"]);
    Ok(())
}

#[tokio::test]
async fn delays_hold_the_request_or_its_response() -> Result<()> {
    for version in VERSIONS {
        let Scene { proxy, maps, direct, .. } = Scene::new(version).await?;
        let (slow, start) = (proxy.when().delay(MOMENT), Instant::now());
        assert_eq!(list(&maps).await, 200);
        assert!(start.elapsed() >= MOMENT);
        slow.lift();

        for (name, stored) in [("request", 404), ("answer", 200)] {
            let fault = match name {
                "request" => proxy.when().delay(Duration::MAX),
                _ => proxy.when().delay_answer(Duration::MAX),
            };
            let maps = maps.clone();
            let mut write = tokio::spawn(async move { create(&maps, name).await });
            fault.wait_for_hits(1).await?;
            assert!(hangs(&mut write).await);
            assert_eq!(code(direct.get(name).await), stored);
            fault.lift();
            write.await??;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_write_lands_though_its_response_is_dropped() -> Result<()> {
    for version in VERSIONS {
        let Scene { proxy, maps, .. } = Scene::new(version).await?;
        let fault = proxy.when().verb("create").times(1).drop_answer();
        assert_eq!(code(create(&maps, "a").await), 0);
        assert_eq!(code(create(&maps, "a").await), 409);
        assert_eq!(fault.hits(), 1);
    }
    Ok(())
}

#[tokio::test]
async fn held_events_come_in_order_unless_the_watch_expires() -> Result<()> {
    for version in VERSIONS {
        let scene = Scene::new(version).await?;
        let Scene { proxy, maps, .. } = &scene;
        let mut events = scene.watch().await?;
        let held = proxy.when().resource("configmaps").hold_events();
        // Larger than any one frame.
        let mut big = crate::support::config_map("b");
        big.data = Some([("text".to_owned(), "x".repeat(500_000))].into());
        create(maps, "c").await?;
        maps.create(&Default::default(), &big).await?;
        create(maps, "a").await?;
        held.wait_for_hits(1).await?;
        assert!(hangs(events.next()).await);
        held.lift();
        for name in ["c", "b", "a"] {
            assert_eq!(next(&mut events).await, name);
        }

        let held = proxy.when().hold_events();
        create(maps, "lost").await?;
        held.wait_for_hits(1).await?;
        assert_eq!(proxy.when().resource("secrets").expire_watches(), 0);
        assert_eq!(proxy.when().resource("configmaps").expire_watches(), 1);
        assert_eq!(next(&mut events).await, "410 Expired");
        assert!(events.next().await.is_none());
    }
    Ok(())
}

#[tokio::test]
async fn the_proxy_outlasts_a_restart_of_the_api_server() -> Result<()> {
    let scene = Scene::on(ControlPlane::start().await?, Version::HTTP_2).await?;
    let mut events = scene.watch().await?;
    scene.plane.stop_apiserver().await?;
    assert_eq!(next(&mut events).await, "end");
    assert_eq!(list(&scene.maps).await, 0);
    scene.plane.start_apiserver().await?;
    let audit = scene.plane.audit();
    create(&scene.maps, "a").await?;
    assert_eq!(audit.writes(&scene.user).await?.len(), 1);
    Ok(())
}
