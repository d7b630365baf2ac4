use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, ResourceExt,
    runtime::wait::{await_condition, conditions::is_crd_established},
};
use kube_manager_cluster::Cluster;

const ESTABLISH_LIMIT: Duration = Duration::from_secs(60);

/// [Applies](Cluster::apply) CRDs, and waits for up to a minute until each is established.
///
/// It needs `get`, `list`, `watch`, `create` and `patch` on CustomResourceDefinitions.
pub async fn install_crds(
    cluster: &Cluster,
    crds: impl IntoIterator<Item = CustomResourceDefinition>,
) -> Result<()> {
    for crd in crds.into_iter().collect::<Vec<_>>() {
        let name = cluster.apply(&crd).await?.name_any();
        let established = await_condition(Api::all(cluster.client()), &name, is_crd_established());
        tokio::time::timeout(ESTABLISH_LIMIT, established)
            .await
            .with_context(|| format!("CRD {name} is not established; see its status"))?
            .with_context(|| format!("cannot wait for CRD {name}"))?;
    }
    Ok(())
}
