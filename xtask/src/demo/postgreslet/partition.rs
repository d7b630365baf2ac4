//! The clusters around postgreslet, and the actors that they lack. The benchmark uses them too.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use kube_manager_testkit::{ControlPlane, User};
use serde_json::{Value, json};

/// The control cluster's namespace for orders.
pub(crate) const ORDERS: &str = "orders";
/// An address that is reserved for examples.
const ADDRESS: &str = "203.0.113.7";
const HOME: &str = "postgreslet-system";
/// From the folder of manifests.
const FIXTURES: &str = "../../bins/postgreslet/tests/fixtures";
const CONTROL: &str = r#"
{apiVersion: v1, kind: Namespace, metadata: {name: postgreslet-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: orders}}
---
apiVersion: v1
kind: Secret
metadata: {name: backup, namespace: orders}
stringData:
  config: |
    {"s3endpoint": "https://s3.example", "s3bucketname": "acme", "s3region": "eu-1",
     "s3accesskey": "example", "s3secretkey": "example", "schedule": "15 2 * * *", "retention": "7"}
"#;

pub(crate) struct Partition {
    pub(crate) control: ControlPlane,
    pub(crate) service: ControlPlane,
    pub(crate) on_control: User,
    pub(crate) on_service: User,
}

/// The namespace and the name of the database that [`Partition::order`] asks for.
pub(crate) fn place_of(order: &str) -> (String, String) {
    (format!("shop-{order}"), format!("pgacme-{order}"))
}

impl Partition {
    pub(crate) async fn start(deploy: &Path) -> Result<Self> {
        let (control, service) = tokio::try_join!(ControlPlane::start(), ControlPlane::start())?;
        let crds = kube_manager_postgreslet_api::crds();
        let fixture = |name: &str| fs::read_to_string(deploy.join(FIXTURES).join(name));
        let (stand_ins, inputs) = (fixture("stand-in-crds.yaml")?, fixture("inputs.yaml")?);
        tokio::try_join!(control.install_crds(crds), service.apply_yaml(&stand_ins))?;
        for (plane, inputs, rbac) in
            [(&control, CONTROL, "control/rbac.yaml"), (&service, &inputs, "service-rbac.yaml")]
        {
            let rbac =
                fs::read_to_string(deploy.join(rbac)).context(format!("cannot read {rbac}"))?;
            plane.apply_yaml(inputs).await?;
            plane.apply_yaml(&rbac).await?;
        }
        let on_control = control.service_account(HOME, "postgreslet-control").await?;
        let on_service = service.service_account(HOME, "postgreslet").await?;
        Ok(Self { control, service, on_control, on_service })
    }

    pub(crate) fn command(&self, program: &Path, metrics: &str) -> Command {
        let mut command = Command::new(program);
        (command.env_clear())
            .env("KUBECONFIG", self.on_service.kubeconfig())
            .env("CONTROLPLANE_KUBECONFIG", self.on_control.kubeconfig())
            .env("PARTITION_ID", "east")
            .env("LOAD_BALANCER_IP", ADDRESS)
            .env("METRICS_ADDR_SVC_MGR", metrics)
            .env("ENABLE_NETPOL", "true")
            .env("ENABLE_RANDOM_STORAGE_ENCRYPTION_SECRET", "true")
            .env("ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK", "false");
        command
    }

    /// As a customer, orders a database. `name` is made of lower-case letters and digits.
    pub(crate) async fn order(&self, name: &str) -> Result<()> {
        let order = json!({
            "apiVersion": "database.fits.cloud/v1", "kind": "Postgres", "metadata": {"name": name},
            "spec": {
                "partitionID": "east", "tenant": "acme", "projectID": "shop", "version": "16",
                "size": {"cpu": "1", "memory": "2Gi", "storageSize": "10Gi"},
                "accessList": {"sourceRanges": ["192.0.2.0/24"]}, "backupSecretRef": "backup",
            },
        });
        self.control.apply_yaml_in(ORDERS, &order.to_string()).await
    }

    /// As the operator, makes two users' Secrets and reports that the database runs.
    pub(crate) async fn play_operator(&self, order: &str) -> Result<()> {
        let (namespace, name) = place_of(order);
        let path = format!("/apis/acid.zalan.do/v1/namespaces/{namespace}/postgresqls/{name}");
        let database = self.set_status(&path, json!({"PostgresClusterStatus": "Running"})).await?;
        for user in ["acmedbo", "postgres"] {
            let name = format!("{user}.{name}.credentials");
            let secret = json!({
                "apiVersion": "v1", "kind": "Secret",
                "metadata": {"name": name, "labels": database["metadata"]["labels"]},
                "stringData": {"username": user, "password": "example"},
            });
            self.service.apply_yaml_in(&namespace, &secret.to_string()).await?;
        }
        Ok(())
    }

    /// Sets the status of the service cluster's object at `path`, and returns the object.
    pub(crate) async fn set_status(&self, path: &str, status: Value) -> Result<Value> {
        let request = http::Request::patch(format!("{path}/status"))
            .header("content-type", "application/merge-patch+json")
            .body(json!({"status": status}).to_string().into())?;
        Ok(self.service.client().request(request).await?)
    }
}
