//! A management cluster and a simulated vCenter, for the demo and the benchmark.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube_manager_testkit::{ControlPlane, Objects, User, free_port};
use kube_manager_vsphere_api::capi::{Cluster, Machine};
use kube_manager_vsphere_api::govmomi::{VSphereCluster, VSphereMachine};
use kube_manager_vsphere_api::{crds, keys};
use kube_manager_vsphere_simulator::{PASSWORD, POOL, Simulator, Switch, TEMPLATE, USERNAME};
use serde_json::{Value, json};

/// The namespace, and the name of the cluster in it.
pub(crate) const NAME: &str = "demo";
const GROUP: &str = "infrastructure.cluster.x-k8s.io";

pub(crate) struct Site {
    pub(crate) plane: ControlPlane,
    pub(crate) account: User,
    pub(crate) vcenter: Simulator,
    webhook_port: u16,
    certificate: PathBuf,
}

pub(crate) fn key(name: &str) -> String {
    format!("{NAME}/{name}")
}

pub(crate) fn is_provisioned(object: &Value) -> bool {
    object["status"]["initialization"]["provisioned"] == true
}

impl Site {
    pub(crate) async fn start(deploy: &Path) -> Result<Self> {
        let (plane, vcenter) = tokio::try_join!(ControlPlane::start(), Simulator::start())?;
        vcenter.set(Switch::Dhcp, true).await?;
        plane.install_crds(crds::cluster_api_stand_ins()).await?;
        let ours = Vec::from_iter(crds::govmomi().iter().map(|it| json!(it).to_string()));
        let webhook_port = free_port()?;
        let certificate = plane.install_webhooks(&ours.join("\n---\n"), webhook_port).await?;
        for namespace in ["capv-system", NAME] {
            plane.create::<Namespace>(namespace, json!({})).await?;
        }
        for rbac in ["common/rbac.yaml", "rbac-govmomi.yaml"] {
            plane.apply_yaml(&fs::read_to_string(deploy.join(rbac))?).await?;
        }
        let account = plane.service_account("capv-system", "capv-controller-manager").await?;
        Ok(Self { plane, account, vcenter, webhook_port, certificate })
    }

    /// Must precede the manager's start. From here on, no write of its kinds succeeds without it.
    pub(crate) async fn register_webhooks(&self, deploy: &Path) -> Result<()> {
        let text = fs::read_to_string(deploy.join("webhooks-govmomi.yaml"))?;
        self.plane.install_webhooks(&text, self.webhook_port).await.map(drop)
    }

    pub(crate) fn command(&self, program: &Path, metrics: &str) -> Command {
        let mut command = Command::new(program);
        (command.env_clear())
            .env("KUBECONFIG", self.account.kubeconfig())
            .env("POD_NAMESPACE", "capv-system")
            .env("WEBHOOK_BIND_HOST", "127.0.0.1")
            .args(["--health-addr=0", "--insecure-diagnostics", "--diagnostics-address", metrics])
            .args(["--webhook-port", &self.webhook_port.to_string(), "--webhook-cert-dir"])
            .arg(&self.certificate);
        command
    }

    /// Plays a user and Cluster API.
    pub(crate) async fn add_cluster(&self) -> Result<()> {
        let servers = self.vcenter.server();
        let login =
            json!({"stringData": {"username": USERNAME, "password": PASSWORD, "servers": servers}});
        self.plane.create::<Secret>(&key("vcenter"), login).await?;
        let reference = json!({"apiGroup": GROUP, "kind": "VSphereCluster", "name": NAME});
        let cluster = json!({"spec": {"infrastructureRef": reference}});
        let cluster = self.plane.create::<Cluster>(&key(NAME), cluster).await?;
        let spec = json!({
            "server": self.vcenter.server(),
            "thumbprint": self.vcenter.thumbprint_sha256(),
            "identityRef": {"kind": "Secret", "name": "vcenter"},
        });
        let body = json!({"metadata": child_of(&cluster), "spec": spec});
        self.plane.create::<VSphereCluster>(&key(NAME), body).await.map(drop)
    }

    /// Waits for the VSphereCluster and, as Cluster API does, passes its readiness on.
    pub(crate) async fn finish_cluster(&self) -> Result<Value> {
        let ready = self.plane.until::<VSphereCluster>(&key(NAME), is_provisioned).await?;
        self.plane
            .set_status::<Cluster>(
                &key(NAME),
                json!({"initialization": {"infrastructureProvisioned": true}}),
            )
            .await?;
        Ok(ready)
    }

    /// Plays Cluster API and its bootstrap provider.
    pub(crate) async fn add_machine(&self, name: &str) -> Result<()> {
        let data = json!({"stringData": {"value": format!("#cloud-config\nhostname: {name}\n")}});
        self.plane.create::<Secret>(&key(name), data).await?;
        let spec = json!({
            "clusterName": NAME,
            "bootstrap": {"dataSecretName": name},
            "infrastructureRef": {"apiGroup": GROUP, "kind": "VSphereMachine", "name": name},
        });
        let machine = json!({"metadata": {"labels": {keys::CLUSTER_NAME: NAME}}, "spec": spec});
        let machine = self.plane.create::<Machine>(&key(name), machine).await?;
        let spec = json!({
            "template": TEMPLATE, "datacenter": "DC0", "resourcePool": POOL, "datastore": "LocalDS_0",
            "numCPUs": 4, "memoryMiB": 8192,
            "network": {"devices": [{"networkName": "VM Network", "dhcp4": true}]},
        });
        let body = json!({"metadata": child_of(&machine), "spec": spec});
        self.plane.create::<VSphereMachine>(&key(name), body).await.map(drop)
    }
}

fn child_of(owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let owner =
        json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
    json!({"labels": {keys::CLUSTER_NAME: NAME}, "ownerReferences": [owner]})
}
