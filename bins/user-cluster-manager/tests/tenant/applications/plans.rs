//! `--plan`.

use std::fs;

use anyhow::Result;
use kube_manager_user_cluster_api::applications::installation_crd;
use serde_json::json;

use super::packaged;
use crate::tenant::Tenant;

#[tokio::test]
#[ignore = "needs helm"]
async fn a_plan_has_a_new_clusters_components_and_lists_helm_without_running_it() -> Result<()> {
    let tenant = Tenant::alone().await?;
    tenant.user.install_crds([installation_crd()]).await?;
    let sources = tenant.sources().await?;
    tenant.install("new", packaged(&sources), json!({})).await?;
    let leaders = tenant.cache_dir().join("pass-of-the-leader");
    fs::create_dir(&leaders)?;

    // Helm would act under the manager's account, so the audit log covers it too.
    let plan = tenant.plan(tenant.command()).await?;
    let effect = "kkp-app-installation-controller default/new: helm upgrade new/default-new";
    assert_eq!((plan.exit_code, plan.skipped()), (2, vec![effect.to_owned()]));
    assert!(plan.objects("create").contains(&"Deployment kube-system/coredns".to_owned()));
    assert!(leaders.exists() && tenant.cache_dir().read_dir()?.count() == 1);

    let _manager = tenant.start_ready(&[]).await?;
    tenant.installed("new").await?;
    tenant.assert_settles().await?;
    plan.assert_made(&[("* new/*: written, and not planned", "Helm writes it")]).await?;

    let bad = tenant.command().arg("-plan=yaml").output()?;
    assert!(bad.status.code() == Some(2) && bad.stdout.is_empty(), "{bad:?}");
    Ok(())
}
