//! Webhooks, called by a real API server.

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::{
    Api, CustomResourceExt, ResourceExt,
    api::{DeleteParams, PostParams},
    core::{ObjectMeta, Status, crd::merge_crds},
};
use kube_manager::{Admission, Controller, Manager, Tls, Webhook, Webhooks};
use kube_manager_testkit::{Objects, eventually, free_port};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    caller::{Caller, install},
    world::{Journal, Running, World, assert_fails_with, map},
};

/// A port and a certificate that the API server trusts.
pub(crate) struct Site {
    pub(crate) world: World,
    pub(crate) caller: Caller,
    pub(crate) certificates: TempDir,
}

impl Site {
    pub(crate) async fn new() -> Result<Self> {
        let (world, certificates) = (World::new().await?, TempDir::new()?);
        install(&world.plane.serving_certificate()?, certificates.path())?;
        Ok(Self { world, caller: Caller::https(free_port()?), certificates })
    }

    pub(crate) fn tls(&self) -> Tls {
        Tls::new().directory(self.certificates.path())
    }

    pub(crate) fn server(&self) -> Webhooks {
        Webhooks::new(self.caller.address()).tls(self.tls())
    }

    pub(crate) async fn start(&self, server: Webhooks) -> Result<Running> {
        let running = Running::start(Manager::new("hooks").webhooks(server))?;
        self.caller.listening().await?;
        Ok(running)
    }

    fn client_config(&self, path: &str) -> Result<Value> {
        let ca = std::fs::read(self.certificates.path().join("ca.crt"))?;
        let url = format!("https://{}{path}", self.caller.address());
        Ok(json!({"url": url, "caBundle": STANDARD.encode(ca)}))
    }

    async fn register(&self, kind: &str, resource: &str, path: &str, version: &str) -> Result<()> {
        let namespace = &self.world.namespace;
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": namespace},
            "webhooks": [{
                "name": "test.example.com",
                "admissionReviewVersions": [version],
                "sideEffects": "None",
                "clientConfig": self.client_config(path)?,
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "rules": [
                    {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": ["*"]},
                ],
            }],
        });
        self.world.plane.apply_yaml(&configuration.to_string()).await
    }

    fn api<K>(&self) -> Api<K>
    where
        K: kube::Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope>,
    {
        Api::namespaced(self.world.plane.client(), &self.world.namespace)
    }
}

fn dry_run() -> PostParams {
    PostParams { dry_run: true, ..PostParams::default() }
}

fn refusal<T>(outcome: kube::Result<T>) -> Result<(u16, String)> {
    match outcome {
        Err(kube::Error::Api(status)) => Ok((status.code, status.message)),
        Err(other) => Err(other.into()),
        Ok(_) => bail!("it was allowed"),
    }
}

#[expect(clippy::panic, reason = "the server must survive one")]
async fn validate(map: ConfigMap, request: Admission, journal: Journal) -> Result<()> {
    let value = |map: &ConfigMap| map.data.as_ref().and_then(|data| data.get("value").cloned());
    let old = request.old::<ConfigMap>()?.as_ref().and_then(value);
    let (operation, name, new) = (request.operation(), map.name_any(), value(&map));
    journal.note(format!("{operation:?} {name} {old:?} {new:?} dry={}", request.is_dry_run()));
    journal.note(request.user().username.clone().unwrap_or_default());
    request.warn("mind\nthe gap");
    match name.as_str() {
        "denied" => bail!("no such names"),
        "invalid" => Err(Status::failure("not this", "Invalid").with_code(422)).context("wrapped"),
        "panic" => panic!("oops"),
        _ => Ok(()),
    }
}

#[tokio::test]
async fn a_validator_sees_each_operation_and_its_verdict_reaches_the_user() -> Result<()> {
    for version in ["v1", "v1beta1"] {
        let (site, journal) = (Site::new().await?, Journal::default());
        let noting = journal.clone();
        let hook = Webhook::validating(move |map, request| validate(map, request, noting.clone()));
        let running = site.start(site.server().add(hook)).await?;
        site.register("Validating", "configmaps", "/validate--v1-configmap", version).await?;
        let maps = site.api::<ConfigMap>();
        let create = async |name| refusal(maps.create(&dry_run(), &map(name)).await);

        let (code, message) =
            eventually("the webhook to apply", async || create("denied").await).await?;
        assert!(code == 403 && message.ends_with("denied the request: no such names"), "{message}");
        assert_eq!(create("invalid").await?.0, 422);
        let (code, message) = create("panic").await?;
        assert!(code == 500 && message.ends_with("panicked: oops"), "{message}");
        running.shows("controller_runtime_webhook_panics_total", &[], 1.0).await?;

        site.world.put("a", "1").await?;
        site.world.put("a", "2").await?;
        maps.delete("a", &DeleteParams::default()).await?;
        for entry in [
            "Create denied None None dry=true",
            r#"Create a None Some("1") dry=false"#,
            r#"Update a Some("1") Some("2") dry=false"#,
            r#"Delete a Some("2") Some("2") dry=false"#,
            site.world.plane.admin().name(),
        ] {
            assert!(journal.count(entry) > 0, "{entry} is not in {:?}", journal.entries());
        }

        let body = serde_json::to_vec(&map("b"))?;
        let request = kube::core::Request::new(maps.resource_url()).create(&dry_run(), body)?;
        let response = site.world.plane.client().send(request.map(Into::into)).await?;
        assert_eq!(response.headers()["warning"], "299 - \"mind the gap\"");
    }
    Ok(())
}

#[tokio::test]
async fn a_raw_handler_knows_its_request_and_patches_what_it_changed() -> Result<()> {
    let site = Site::new().await?;
    let hook = Webhook::raw::<Pod, _>(async |mut pod, request: Admission| {
        let (namespace, name) = (request.namespace().unwrap_or_default(), request.name());
        pod["status"]["message"] = format!("{namespace} {name} {:?}", request.subresource()).into();
        Ok(pod)
    });
    let _running = site.start(site.server().add(hook)).await?;
    site.register("Mutating", "pods/status", "/mutate--v1-pod", "v1").await?;
    let (plane, key) = (&site.world.plane, format!("{}/a", site.world.namespace));
    plane
        .create::<Pod>(&key, json!({"spec": {"containers": [{"name": "c", "image": "c"}]}}))
        .await?;

    let status = eventually("the webhook to apply", async || {
        plane.set_status::<Pod>(&key, json!({"reason": "Kept"})).await?;
        let status = plane.read::<Pod>(&key).await?["status"].take();
        ensure!(status["message"].is_string());
        Ok(status)
    });
    let status = status.await?;
    assert_eq!(status["message"], format!("{} a Some(\"status\")", site.world.namespace));
    assert_eq!(status["reason"], "Kept");
    Ok(())
}

#[derive(Clone, Debug, Deserialize, kube::Resource, Serialize)]
#[resource(inherit = Pod)]
struct ThinPod {
    metadata: ObjectMeta,
    spec: ThinSpec,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct ThinSpec {
    containers: Vec<ThinContainer>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct ThinContainer {
    name: String,
    image: String,
}

#[tokio::test]
async fn a_defaulter_neither_strips_nor_misplaces_what_its_type_lacks() -> Result<()> {
    let site = Site::new().await?;
    let hook = Webhook::defaulting(async |mut pod: ThinPod, _| {
        let containers = &mut pod.spec.containers;
        containers.reverse();
        containers[0].image.push_str(":pinned");
        containers.insert(0, ThinContainer { name: "proxy".into(), image: "proxy".into() });
        Ok(pod)
    });
    let _running = site.start(site.server().add(hook)).await?;
    site.register("Mutating", "pods", "/mutate--v1-pod", "v1").await?;

    let pod: Pod = serde_json::from_value(json!({
        "metadata": {"name": "p"},
        "spec": {"hostname": "kept", "containers": [
            {"name": "a", "image": "a", "workingDir": "/a"},
            {"name": "b", "image": "b", "workingDir": "/b"},
        ]},
    }))?;
    let spec = eventually("the webhook to apply", async || {
        let spec = site.api::<Pod>().create(&dry_run(), &pod).await?.spec.context("no spec")?;
        ensure!(spec.containers.len() == 3, "nothing was added");
        Ok(spec)
    })
    .await?;
    let containers = spec.containers.iter().map(|it| json!([it.image, it.working_dir]));
    assert_eq!(
        containers.collect::<Value>(),
        json!([["proxy", null], ["b:pinned", "/b"], ["a", "/a"]])
    );
    assert_eq!(spec.hostname.as_deref(), Some("kept"));
    Ok(())
}

macro_rules! plank {
    ($module:ident, $version:literal, $unit:ident) => {
        pub(crate) mod $module {
            #[derive(
                Clone,
                Debug,
                kube::CustomResource,
                schemars::JsonSchema,
                serde::Deserialize,
                serde::Serialize,
            )]
            #[kube(group = "hooks.example.com", version = $version, kind = "Plank", namespaced)]
            pub(crate) struct PlankSpec {
                pub(crate) $unit: u32,
            }
        }
    };
}
plank!(v1, "v1", metres);
plank!(v2, "v2", centimetres);
plank!(v3, "v3", millimetres);

/// Each version converts to and from v2.
pub(crate) fn with_conversions(server: Webhooks) -> Webhooks {
    server
        .add(Webhook::converting(async |v1::Plank { metadata, spec }| {
            ensure!(spec.metres != 13, "unlucky");
            assert_ne!(spec.metres, 666);
            Ok(v2::Plank { metadata, spec: v2::PlankSpec { centimetres: spec.metres * 100 } })
        }))
        .add(Webhook::converting(async |v2::Plank { metadata, spec }| {
            Ok(v1::Plank { metadata, spec: v1::PlankSpec { metres: spec.centimetres / 100 } })
        }))
        .add(Webhook::converting(async |v2::Plank { metadata, spec }| {
            Ok(v3::Plank { metadata, spec: v3::PlankSpec { millimetres: spec.centimetres * 10 } })
        }))
        .add(Webhook::converting(async |v3::Plank { metadata, spec }| {
            Ok(v2::Plank { metadata, spec: v2::PlankSpec { centimetres: spec.millimetres / 10 } })
        }))
}

#[tokio::test]
async fn a_controller_lists_through_its_own_conversion_webhook() -> Result<()> {
    let (site, journal) = (Site::new().await?, Journal::default());
    let mut crd = merge_crds(vec![v1::Plank::crd(), v2::Plank::crd(), v3::Plank::crd()], "v1")?;
    crd.spec.conversion = serde_json::from_value(json!({
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": site.client_config("/convert")?},
    }))?;
    site.world.plane.install_crds([crd]).await?;
    // The stored version needs no conversion.
    let plank = v1::Plank::new("stored", v1::PlankSpec { metres: 2 });
    site.api().create(&PostParams::default(), &plank).await?;
    assert_fails_with(site.api::<v3::Plank>().get("stored").await.context("get"), "conversion");

    let cluster = site.world.cluster().await?;
    let manager = Manager::new("planks")
        .elect(site.world.lease(&cluster, "planks"))
        .add(journal.follow(Controller::<v3::Plank>::new(&cluster)))
        .webhooks(with_conversions(site.server()));
    let _running = Running::start(manager)?;
    journal.sees("stored").await?;
    assert_eq!(site.api::<v3::Plank>().get("stored").await?.spec.millimetres, 2000);

    let plank = v3::Plank::new("new", v3::PlankSpec { millimetres: 5000 });
    site.api().create(&PostParams::default(), &plank).await?;
    assert_eq!(site.api::<v1::Plank>().get("new").await?.spec.metres, 5);
    journal.sees("new").await
}
