//! A seed and an empty user cluster, for the demo and the benchmark of user-cluster-manager.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use kube::Api;
use kube::api::Patch;
use kube_manager_testkit::{ControlPlane, User};
use kube_manager_user_cluster_api::{machines::INITIALIZERS, seed::Cluster, stand_in_crds};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const MANAGER: &str = "user-cluster-manager";
/// The Cluster's name.
pub(crate) const NAME: &str = "demo";
const NAMESPACE: &str = "cluster-demo";

const SEED: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: cluster-demo}
---
apiVersion: kubermatic.k8c.io/v1
kind: Cluster
metadata: {name: demo}
spec:
  version: 1.35.7
  clusterNetwork: {services: {cidrBlocks: [10.96.0.0/16]}}
";

pub(crate) struct Tenant {
    pub(crate) seed: ControlPlane,
    pub(crate) user: ControlPlane,
    pub(crate) on_seed: User,
    pub(crate) on_user: User,
    files: TempDir,
}

impl Tenant {
    pub(crate) async fn start(deploy: &Path) -> Result<Self> {
        // The manager's webhooks name hosts that only a real seed has.
        let user = ControlPlane::builder().apiserver_arg(
            "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
        );
        let (seed, user) = tokio::try_join!(ControlPlane::start(), user.start())?;
        let read =
            |name| fs::read_to_string(deploy.join(name)).context(format!("cannot read {name}"));
        seed.install_crds(stand_in_crds()).await?;
        seed.apply_yaml(SEED).await?;
        seed.apply_yaml(&authority()?.to_string()).await?;
        seed.apply_yaml(&read("seed-rbac.yaml")?).await?;
        user.apply_yaml(&read("user/rbac.yaml")?).await?;

        // An address that is reserved for examples, and only copied into objects.
        let status =
            json!({"namespaceName": NAMESPACE, "address": {"ip": "192.0.2.10", "port": 6443}});
        let patch = Patch::Merge(json!({"status": status}));
        Api::<Cluster>::all(seed.client()).patch_status(NAME, &Default::default(), &patch).await?;

        let files = tempfile::tempdir()?;
        fs::write(files.path().join("ca-bundle.pem"), user.ca_pem())?;
        fs::create_dir(files.path().join("cache"))?;
        let on_seed = seed.service_account(NAMESPACE, MANAGER).await?;
        let on_user = user.service_account("kube-system", MANAGER).await?;
        Ok(Self { seed, user, on_seed, on_user, files })
    }

    pub(crate) fn command(&self, program: &Path, metrics: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        for (flag, path) in [
            ("-kubeconfig", self.on_user.kubeconfig()),
            ("-seed-kubeconfig", self.on_seed.kubeconfig()),
            ("-ca-bundle", &self.files.path().join("ca-bundle.pem")),
            ("-application-cache", &self.files.path().join("cache")),
        ] {
            command.arg(flag).arg(path);
        }
        command
            .args(["-namespace", NAMESPACE, "-cluster-name", NAME, "-version", "1.35.7"])
            .args(["-cluster-url", self.user.url(), "-dns-cluster-ip", "10.96.0.10"])
            .args(["-konnectivity-enabled", "-konnectivity-server-host", "127.0.0.1"])
            .args(["-ipam-controller-network", "10.9.0.0/16,10.9.0.1,10.9.0.1"])
            .args(["-metrics-listen-address", metrics, "-health-listen-address=0"])
            .args(["-kubermatic-release=v2.31.0", "-log-format=Console"]);
        command
    }
}

/// A Machine of 2 cores, 4 GiB of memory and 20 GiB of disk that wants an address.
pub(crate) fn machine(name: &str) -> Value {
    let size = json!({"cpus": 2, "memoryMB": 4096, "diskSizeGB": 20, "templateVMName": "ubuntu"});
    let config =
        json!({"cloudProvider": "vsphere", "cloudProviderSpec": size, "operatingSystem": "ubuntu"});
    json!({
        "apiVersion": "cluster.k8s.io/v1alpha1",
        "kind": "Machine",
        "metadata": {"namespace": "kube-system", "name": name, "annotations": {INITIALIZERS: "ipam"}},
        "spec": {"versions": {"kubelet": "1.35.7"}, "providerSpec": {"value": config}},
    })
}

fn authority() -> Result<Value> {
    let key = KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256)?;
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": NAMESPACE, "name": "ca"},
        "stringData": {"ca.crt": params.self_signed(&key)?.pem(), "ca.key": key.serialize_pem()},
    }))
}
