//! mcs-manager between a hub and a member.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::Service;
use kube::Api;
use kube::api::Patch;
use kube_manager_mcs_api::hub::{self, v1beta1::InternalMemberCluster};
use kube_manager_mcs_api::member::{self, MultiClusterService, ServiceImport};
use kube_manager_testkit::{ControlPlane, Process, free_port};
use serde_json::json;
use tempfile::TempDir;

use super::{Demo, Story, quoted};

const DEMO: &str = "demo";
const MANAGER: &str = "mcs-manager";
const ON_HUB: &str = "fleet-member-east";
const SYSTEM: &str = "fleet-system";
/// An address that is reserved for examples.
const ADDRESS: &str = "203.0.113.7";

const JOIN: &str = "
apiVersion: cluster.kubernetes-fleet.io/v1beta1
kind: InternalMemberCluster
metadata: {name: east}
spec: {state: Join, heartbeatPeriodSeconds: 5}
";
const IMPORT: &str = "
apiVersion: networking.fleet.azure.com/v1alpha1
kind: MultiClusterService
metadata: {name: web}
spec: {serviceImport: {name: web}}
";

pub(super) struct Fleet {
    manager: Process,
    hub: ControlPlane,
    member: ControlPlane,
    metrics: String,
    _token: TempDir,
}

impl Demo for Fleet {
    const BINARY: &str = MANAGER;
    const INTRODUCTION: &str = "\
mcs-manager imports a service from a fleet of clusters into one member of that fleet.
The manager and the API servers below are real, and listen on 127.0.0.1 only. There are
no nodes and no cloud, so the demo plays the user, the exporting agent and the cloud's
load balancer.";
    const STEPS: usize = 6;
    const OUTCOME: &str = "The service is imported";

    async fn start(story: &mut Story, deploy: &Path, binary: &Path) -> Result<Self> {
        story.step("Start two clusters");
        let (hub, member) = tokio::try_join!(ControlPlane::start(), ControlPlane::start())?;
        story.say(DEMO, format_args!("started the hub at {}", hub.url()));
        story.say(DEMO, format_args!("started the member \"east\" at {}", member.url()));
        tokio::try_join!(hub.install_crds(hub::crds()), member.install_crds(member::crds()))?;
        for (plane, name) in [(&hub, ON_HUB), (&member, SYSTEM), (&member, "shop")] {
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            plane.apply_yaml(&namespace.to_string()).await?;
        }
        let read =
            |name| fs::read_to_string(deploy.join(name)).context(format!("cannot read {name}"));
        hub.apply_yaml_in(ON_HUB, &read("hub/rbac.yaml")?).await?;
        member.apply_yaml(&read("member-rbac.yaml")?).await?;
        story.say(DEMO, "installed the CRDs, and the RBAC in deploy/mcs-manager");

        story.step("Run mcs-manager under that RBAC, and join the fleet");
        let dir = tempfile::tempdir()?;
        let (token, metrics) = (dir.path().join("token"), format!("127.0.0.1:{}", free_port()?));
        fs::write(&token, hub.service_account(ON_HUB, MANAGER).await?.token())?;
        let manager = Process::spawn(
            (Command::new(binary).env_clear())
                .args(["--enable-v1alpha1-apis=false", "--enable-v1beta1-apis=true"])
                .args(["--metrics-bind-address", &metrics, "--hub-metrics-bind-address=0"])
                .args(["--health-probe-bind-address=0", "--hub-health-probe-bind-address=0"])
                .env("KUBECONFIG", member.service_account(SYSTEM, MANAGER).await?.kubeconfig())
                .env("HUB_SERVER_URL", hub.url())
                .env("HUB_CERTIFICATE_AUTHORITY", STANDARD.encode(hub.ca_pem()))
                .env("CONFIG_PATH", token)
                .env("MEMBER_CLUSTER_NAME", "east"),
        )?
        .quiet();
        Ok(Self { manager, hub, member, metrics, _token: dir })
    }

    async fn show(&self, story: &mut Story) -> Result<()> {
        self.join(story).await?;
        self.import(story).await
    }

    fn invite(&self, kubectl: &Path) {
        println!(
            "
The clusters stay up until Ctrl-C. In another terminal, name their kubeconfigs:

  member={member}
  hub={hub}
  kubectl={kubectl}

and try:

  \"$kubectl\" --kubeconfig \"$member\" get multiclusterservices,services --all-namespaces
  curl http://{metrics}/metrics

To make the member leave the fleet, which removes the import:

  \"$kubectl\" --kubeconfig \"$hub\" --namespace {ON_HUB} patch \\
    internalmemberclusters.cluster.kubernetes-fleet.io east \\
    --type merge --patch '{{\"spec\": {{\"state\": \"Leave\"}}}}'",
            member = quoted(self.member.kubeconfig()),
            hub = quoted(self.hub.kubeconfig()),
            kubectl = quoted(kubectl),
            metrics = self.metrics,
        );
    }

    fn manager(&self) -> &Process {
        &self.manager
    }
}

impl Fleet {
    async fn join(&self, story: &Story) -> Result<()> {
        self.hub.apply_yaml_in(ON_HUB, JOIN).await?;
        story.say(DEMO, "set InternalMemberCluster east to Join, on the hub");
        let joined = |record: &InternalMemberCluster| {
            let agents = record.status.iter().flat_map(|status| &status.agent_status);
            agents
                .flat_map(|agent| &agent.conditions)
                .any(|it| it.reason == hub::REASON_AGENT_JOINED)
        };
        self.hub.wait_for(ON_HUB, "east", joined).await?;
        story.say(MANAGER, "reported Joined=True to the hub");
        Ok(())
    }

    async fn import(&self, story: &mut Story) -> Result<()> {
        let (member, options) = (&self.member, Default::default());
        let valid = |expected| {
            move |mcs: &MultiClusterService| {
                let mut conditions = mcs.status.iter().flat_map(|status| &status.conditions);
                conditions.any(|it| it.type_ == member::CONDITION_VALID && it.status == expected)
            }
        };

        story.step("A user asks for the fleet's service \"web\"");
        member.apply_yaml_in("shop", IMPORT).await?;
        story.say(DEMO, "as the user, created MultiClusterService shop/web in the member");
        member.wait_for::<ServiceImport>("shop", "web", |_| true).await?;
        story.say(MANAGER, "created ServiceImport shop/web");
        member.wait_for("shop", "web", valid("Unknown")).await?;
        story.say(MANAGER, "reported Valid=Unknown, since no cluster exports it yet");

        story.step("Another cluster exports it");
        let export = json!({"clusters": [{"cluster": "west"}], "ports": [{"port": 80}]});
        let imports = Api::<ServiceImport>::namespaced(member.client(), "shop");
        imports.patch_status("web", &options, &Patch::Merge(json!({"status": export}))).await?;
        story.say(DEMO, "as the exporting agent, put cluster \"west\" and port 80 in the import");
        let serves = |service: &Service| {
            service.spec.as_ref().is_some_and(|spec| {
                spec.type_.as_deref() == Some("LoadBalancer")
                    && spec.ports.iter().flatten().map(|port| port.port).eq([80])
            })
        };
        member.wait_for(SYSTEM, "shop-web", serves).await?;
        story.say(MANAGER, "created the LoadBalancer Service fleet-system/shop-web on port 80");
        member.wait_for("shop", "web", valid("True")).await?;
        story.say(MANAGER, "reported Valid=True");

        story.step("The Service gets an address");
        let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": ADDRESS}]}}});
        let services = Api::<Service>::namespaced(member.client(), SYSTEM);
        services.patch_status("shop-web", &options, &Patch::Merge(status)).await?;
        story.say(DEMO, format_args!("as the cloud's load balancer, gave the Service {ADDRESS}"));
        let has_address = |mcs: &MultiClusterService| {
            json!(mcs.status)["loadBalancer"]["ingress"][0]["ip"] == ADDRESS
        };
        member.wait_for("shop", "web", has_address).await?;
        story.say(MANAGER, format_args!("showed {ADDRESS} on MultiClusterService shop/web"));
        Ok(())
    }
}
