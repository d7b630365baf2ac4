//! flux-manager installs Flux, stamps out tenants and prunes one.

pub(crate) mod home;

use std::path::Path;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch};
use kube_manager_flux_api::{FluxInstance, FluxReport, ResourceSet, keys};
use kube_manager_testkit::{ControlPlane, Objects, Process, eventually, free_port, http_get};
use serde_json::{Value, json};

use self::home::{Home, NAMESPACE};
use super::{Demo, Story, quoted};

const DEMO: &str = "demo";
const MANAGER: &str = "flux-manager";
const INSTANCE: &str = "flux-system/flux";
const SET: &str = "flux-system/tenants";
/// The tenant whose release fails, so that there is something to find.
const BROKEN: &str = "billing";

pub(super) struct Tenants {
    manager: Process,
    home: Home,
    metrics: String,
}

impl Demo for Tenants {
    const BINARY: &str = MANAGER;
    const INTRODUCTION: &str = "\
flux-manager installs Flux, and stamps out objects from templates. The manager and the API
server below are real, and listen on 127.0.0.1 only. There are no nodes, so no Flux runs: the
distribution is a small sample, and the demo writes the status of its controllers and objects.";
    const STEPS: usize = 5;
    const OUTCOME: &str = "Flux is installed, three tenants stand, and the fourth is gone";

    async fn start(story: &mut Story, deploy: &Path, binary: &Path) -> Result<Self> {
        story.step("Start a cluster, and flux-manager");
        let plane = ControlPlane::builder().garbage_collector().start().await?;
        let home = Home::start(plane, deploy).await?;
        story.say(DEMO, format_args!("started a cluster at {}", home.plane.url()));
        story.say(DEMO, "installed the CRDs and the RBAC in deploy/flux-manager");
        let metrics = format!("127.0.0.1:{}", free_port()?);
        let mut command = home.command(binary, &metrics);
        command.arg("--web-config-secret-name=flux-web").arg("--storage-path");
        let manager =
            Process::spawn(command.arg(deploy.join("../../crates/flux/controllers/sample")))?
                .quiet();
        Ok(Self { manager, home, metrics })
    }

    async fn show(&self, story: &mut Story) -> Result<()> {
        self.install_flux(story).await?;
        self.stamp_and_prune(story).await?;
        self.report(story).await
    }

    fn invite(&self, kubectl: &Path) {
        println!(
            "
The web interface is at

  http://127.0.0.1:{port}/

The cluster stays up until Ctrl-C. In another terminal, try:

  export KUBECONFIG={kubeconfig}
  {kubectl} --namespace {NAMESPACE} get fluxinstances,resourcesets
  {kubectl} --namespace {NAMESPACE} edit resourceset tenants
  curl http://{metrics}/metrics",
            port = self.home.web_port,
            kubeconfig = quoted(self.home.plane.kubeconfig()),
            kubectl = quoted(kubectl),
            metrics = self.metrics,
        );
    }

    fn manager(&self) -> &Process {
        &self.manager
    }
}

impl Tenants {
    async fn install_flux(&self, story: &mut Story) -> Result<()> {
        let plane = &self.home.plane;
        story.step("Ask for Flux 2.x");
        plane.apply_yaml(include_str!("cluster.yaml")).await?;
        story.say(DEMO, format_args!("created FluxInstance {INSTANCE}"));
        for controller in ["source", "kustomize", "helm", "notification"] {
            let key = format!("{NAMESPACE}/{controller}-controller");
            let generation =
                plane.until::<Deployment>(&key, Value::is_object).await?["metadata"]["generation"]
                    .take();
            let status = json!({
                "observedGeneration": generation,
                "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
                "conditions": [
                    {"type": "Available", "status": "True"},
                    {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
                ],
            });
            plane.set_status::<Deployment>(&key, status).await?;
        }
        story.say(DEMO, "as the Deployment controller, marked four Deployments as rolled out");
        let sync = "Applied revision: main@sha1:4f1c2ab";
        self.play("source.toolkit.fluxcd.io/v1", "GitRepository", |_| Ok("stored artifact"))
            .await?;
        self.play("kustomize.toolkit.fluxcd.io/v1", "Kustomization", |_| Ok(sync)).await?;
        let instance = plane.until::<FluxInstance>(INSTANCE, is_ready).await?;
        let revision = instance["status"]["lastAppliedRevision"].as_str().unwrap_or_default();
        let version = revision.split('@').next().unwrap_or_default();
        story.say(MANAGER, format_args!("installed Flux {version}: {} objects", size(&instance)));
        Ok(())
    }

    async fn stamp_and_prune(&self, story: &mut Story) -> Result<()> {
        let plane = &self.home.plane;
        story.step("One ResourceSet stamps out four tenants");
        plane.apply_yaml(include_str!("tenants.yaml")).await?;
        story.say(DEMO, format_args!("created ResourceSet {SET}, with a template and four inputs"));
        let mut set = plane.until::<ResourceSet>(SET, is_ready).await?;
        let tenants = plane.all::<Namespace>(keys::RESOURCE_SET_NAME).await?;
        let tenants: Vec<_> = tenants.into_iter().filter_map(|it| it.metadata.name).collect();
        story.say(
            MANAGER,
            format_args!("created {} objects, in {}", size(&set), tenants.join(", ")),
        );

        story.step("Remove an input");
        let mut inputs = set["spec"]["inputs"].take();
        inputs.as_array_mut().and_then(Vec::pop);
        plane.patch::<ResourceSet>(SET, json!({"spec": {"inputs": inputs}})).await?;
        story.say(DEMO, "took the team Legacy out of the inputs");
        let pruned =
            plane.until::<ResourceSet>(SET, |now| is_ready(now) && size(now) < size(&set)).await?;
        plane.until::<Namespace>("legacy", Value::is_null).await?;
        let gone = size(&set) - size(&pruned);
        story.say(
            MANAGER,
            format_args!("pruned its {gone} objects, and kept the other {}", size(&pruned)),
        );
        Ok(())
    }

    async fn report(&self, story: &mut Story) -> Result<()> {
        let plane = &self.home.plane;
        story.step("One tenant's release fails");
        self.play("source.toolkit.fluxcd.io/v1", "OCIRepository", |_| Ok("stored artifact"))
            .await?;
        self.play("helm.toolkit.fluxcd.io/v2", "HelmRelease", |namespace| match namespace {
            BROKEN => Err("Helm upgrade failed: timed out waiting for Deployment billing/ledger"),
            _ => Ok("Helm install succeeded"),
        })
        .await?;
        story.say(DEMO, format_args!("as Flux, marked all as ready but the release in {BROKEN}"));

        let request = json!({"metadata": {"annotations": {keys::REQUESTED_AT: "demo"}}});
        plane.patch::<FluxReport>(INSTANCE, request).await?;
        let fails_once = |report: &Value| {
            let mut kinds = report["spec"]["reconcilers"].as_array().into_iter().flatten();
            kinds.any(|it| it["kind"] == "HelmRelease" && it["stats"]["failing"] == 1)
        };
        plane.until::<FluxReport>(INSTANCE, fails_once).await?;
        story.say(MANAGER, "counted one failing HelmRelease in the FluxReport");

        let url = format!("http://127.0.0.1:{}/api/v1/report", self.home.web_port);
        eventually("the web interface to show it", async || {
            let response = http_get(&url).await?.into_body();
            ensure!(fails_once(&serde_json::from_str(&response)?), "it shows none");
            Ok(())
        })
        .await?;
        story.say(MANAGER, "showed it in the web interface");
        Ok(())
    }

    /// Gives every object of a Flux kind the `Ready` that `verdict` has for its namespace.
    async fn play(
        &self,
        api_version: &str,
        kind: &str,
        verdict: impl Fn(&str) -> Result<&'static str, &'static str>,
    ) -> Result<()> {
        let (group, version) = api_version.split_once('/').unwrap_or_default();
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        let all = Api::<DynamicObject>::all_with(self.home.plane.client(), &resource);
        let objects = eventually(kind, async || {
            let objects = all.list(&Default::default()).await?.items;
            ensure!(!objects.is_empty(), "there is none");
            Ok(objects)
        });
        for kube::core::ObjectMeta { namespace, name, generation, .. } in
            objects.await?.into_iter().map(|object| object.metadata)
        {
            let (namespace, name) = (namespace.unwrap_or_default(), name.unwrap_or_default());
            let (status, reason, message) = match verdict(&namespace) {
                Ok(message) => ("True", "Succeeded", message),
                Err(message) => ("False", "UpgradeFailed", message),
            };
            let ready = json!({
                "type": "Ready", "status": status, "reason": reason, "message": message,
                "lastTransitionTime": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
            });
            let patch =
                json!({"status": {"observedGeneration": generation, "conditions": [ready]}});
            let api = Api::<DynamicObject>::namespaced_with(
                self.home.plane.client(),
                &namespace,
                &resource,
            );
            api.patch_status(&name, &Default::default(), &Patch::Merge(patch)).await?;
        }
        Ok(())
    }
}

pub(crate) fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

pub(crate) fn size(owner: &Value) -> usize {
    owner["status"]["inventory"]["entries"].as_array().map_or(0, Vec::len)
}
