//! Applications, with the real Helm and git.

mod crashes;
mod fetching;
mod other_releases;
mod plans;
mod releases;
pub(crate) mod sources;
mod values;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use kube_manager_testkit::{Audit, Objects, eventually};
use kube_manager_user_cluster_api::applications::{
    ApplicationDefinition as Definition, ApplicationInstallation as Installation,
};
use serde_json::{Value, json};

use self::sources::{PASSWORD, Sources, TOKEN, USER};
use crate::tenant::{NAMESPACE, Tenant};

/// A key of the seed's Secret `login`.
fn login(key: &str) -> Value {
    json!({"name": "login", "key": key})
}

fn signed_in() -> Value {
    json!({"username": login("user"), "password": login("password")})
}

/// Chart `hello` from the repository.
fn packaged(sources: &Sources) -> Value {
    let url = format!("{}/charts", sources.url);
    let helm = json!({"url": url, "chartName": "hello", "chartVersion": "1.0.0", "credentials": signed_in()});
    json!({"source": {"helm": helm}})
}

/// Each application has one name: its definition's, its installation's and its namespace's.
impl Tenant {
    async fn sources(&self) -> Result<Sources> {
        // As `kubectl create secret --from-file` leaves them.
        let data = json!({
            "user": USER,
            "password": format!("{PASSWORD}\r\n"),
            "token": format!("{TOKEN}\n"),
            "wrong": "wrong sesame",
        });
        let metadata = json!({"annotations": {"apps.kubermatic.k8c.io/secret-type": "helm"}});
        let secret = json!({"metadata": metadata, "stringData": data});
        self.seed.create::<Secret>(&format!("{NAMESPACE}/login"), secret).await?;
        self.user.create::<Node>("worker", json!({})).await?;
        Sources::start().await
    }

    /// Offers version 1.0 of an application, and installs it.
    async fn install(&self, name: &str, template: Value, spec: Value) -> Result<()> {
        let versions = [json!({"version": "1.0", "template": template})];
        let offer = json!({"description": "", "method": "helm", "versions": versions});
        self.seed.create::<Definition>(name, json!({"spec": offer})).await?;
        self.order(name, spec).await
    }

    async fn order(&self, name: &str, mut spec: Value) -> Result<()> {
        spec["namespace"]["name"] = name.into();
        spec["applicationRef"] = json!({"name": name, "version": "1.0"});
        let key = format!("default/{name}");
        self.user.create::<Installation>(&key, json!({"spec": spec})).await.map(drop)
    }

    async fn respec(&self, name: &str, spec: Value) -> Result<()> {
        self.user.patch::<Installation>(&format!("default/{name}"), json!({"spec": spec})).await
    }

    async fn touch(&self, name: &str, value: &str) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {"touched": value}}});
        self.user.patch::<Installation>(&format!("default/{name}"), patch).await
    }

    /// Waits for a condition about the present generation to have this reason, and gives the status.
    async fn reports(&self, name: &str, reason: &str) -> Result<Value> {
        let has_it = |it: &Value| {
            let conditions = it["status"]["conditions"].as_object();
            conditions.into_iter().flat_map(|all| all.values()).any(|condition| {
                condition["reason"] == reason
                    && condition["observedGeneration"] == it["metadata"]["generation"]
            })
        };
        let key = format!("default/{name}");
        Ok(self.user.until::<Installation>(&key, has_it).await?["status"].take())
    }

    async fn installed(&self, name: &str) -> Result<Value> {
        self.reports(name, "InstallationSuccessful").await
    }

    /// Why the chart could not be fetched.
    async fn refused(&self, name: &str) -> Result<String> {
        let status = self.reports(name, "DownloadSourceFailed").await?;
        Ok(status["conditions"]["ManifestsRetrieved"]["message"].as_str().unwrap().to_owned())
    }

    /// Waits until a pass has found the release as wanted, which it ends by reading the release.
    async fn until_checked(&self, since: &Audit, name: &str) -> Result<()> {
        eventually(&format!("a pass over {name}"), async || {
            let requests = since.requests(&self.on_user).await?;
            let reads = requests.iter().filter(|it| {
                (&*it.verb, &*it.resource, &*it.namespace) == ("get", "secrets", name)
            });
            ensure!(reads.count() >= 2, "it has not read the release twice");
            Ok(())
        })
        .await
    }

    async fn gone(&self, name: &str) -> Result<()> {
        self.user.until::<Installation>(&format!("default/{name}"), Value::is_null).await.map(drop)
    }

    /// The data of the ConfigMap that chart `hello` makes.
    async fn hello(&self, name: &str) -> Result<Value> {
        Ok(self.user.read::<ConfigMap>(&format!("{name}/hello")).await?["data"].take())
    }

    /// Runs Helm as the user cluster's administrator, in an application's namespace.
    async fn helm(&self, sources: &Sources, name: &str, arguments: &[&str]) -> Result<String> {
        let place = ["--namespace", name, "--kubeconfig", self.user.kubeconfig().to_str().unwrap()];
        sources.run("helm", &[arguments, &place].concat()).await
    }
}
