//! The roles and bindings of groups and owners, and Roles for every namespace.

use anyhow::{Result, ensure};
use k8s_openapi::api::{
    authorization::v1::SubjectAccessReview,
    core::v1::Namespace,
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role},
};
use kube::ResourceExt;
use kube_manager_testkit::{ControlPlane, FaultProxy, Objects, eventually};
use serde_json::{Value, json};

use crate::tenant::{Tenant, scenario};

const OWNER: &str = "-owner-email=owner@example.com";
const BINDINGS: &str = "component=userClusterBinding";

pub(crate) fn offered_role(resource: &str) -> Value {
    json!({
        "metadata": {"labels": {"component": "userClusterRole", "team": "a"}},
        "rules": [{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}],
    })
}

pub(crate) async fn purge_roles(tenant: &Tenant) -> Result<()> {
    tenant.user.purge::<Role>("component=userClusterRole").await
}

async fn may(user: &ControlPlane, group: &str, verb: &str, resource: &str) -> Result<bool> {
    let request = json!({"verb": verb, "resource": resource});
    let spec = json!({"user": "someone", "groups": [group], "resourceAttributes": request});
    let review = user.create::<SubjectAccessReview>("", json!({"spec": spec})).await?;
    Ok(review["status"]["allowed"] == true)
}

/// Waits until these roles have a binding each, and no other has; gives them in that order.
async fn until_bound(user: &ControlPlane, roles: &[&str]) -> Result<Vec<(String, Value)>> {
    eventually("one binding for each role", async || {
        let mut found = user.all::<ClusterRoleBinding>(BINDINGS).await?;
        found.sort_by_key(|it| it.data["roleRef"]["name"].to_string());
        let bound: Vec<_> = found.iter().map(|it| &it.data["roleRef"]["name"]).collect();
        ensure!(json!(bound) == json!(roles), "bound are {bound:?}");
        Ok(found.iter().map(|it| (it.name_any(), it.data["subjects"].clone())).collect())
    })
    .await
}

#[test]
fn the_groups_rights_return_and_viewers_see_no_secrets() -> Result<()> {
    scenario(async |tenant| {
        let user = &tenant.user;
        let manager = tenant.start_ready(&[]).await?;
        let [owners, editors, viewers] =
            ["owners", "editors", "viewers"].map(|group| format!("system:kubermatic:{group}"));
        let role = user.read::<ClusterRole>(&viewers).await?;
        let binding = user.read::<ClusterRoleBinding>(&viewers).await?;

        let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]});
        let rules = &offered_role("secrets")["rules"];
        user.patch::<ClusterRole>(&viewers, json!({"rules": rules, "aggregationRule": selectors}))
            .await?;
        user.delete::<ClusterRole>(&owners).await?;
        user.delete::<ClusterRoleBinding>(&editors).await?;
        user.patch::<ClusterRoleBinding>(&owners, json!({"subjects": null})).await?;
        user.until::<ClusterRole>(&viewers, |it| {
            it["rules"] == role["rules"] && it["aggregationRule"].is_null()
        })
        .await?;
        user.until::<ClusterRole>(&owners, Value::is_object).await?;
        user.until::<ClusterRoleBinding>(&editors, Value::is_object).await?;
        user.until::<ClusterRoleBinding>(&owners, |it| it["subjects"][0]["name"] == "owners")
            .await?;

        manager.stop().await?;
        user.delete::<ClusterRoleBinding>(&viewers).await?;
        let too_much = json!({"kind": "ClusterRole", "name": "cluster-admin"});
        let wrong = json!({"roleRef": too_much, "subjects": binding["subjects"]});
        user.create::<ClusterRoleBinding>(&viewers, wrong).await?;
        let manager = tenant.start_ready(&[]).await?;

        assert_eq!(user.read::<ClusterRoleBinding>(&viewers).await?["roleRef"], binding["roleRef"]);
        let cases = [
            ("viewers", "list", "pods", true),
            ("viewers", "list", "secrets", false),
            ("viewers", "delete", "pods", false),
            ("editors", "delete", "secrets", true),
            ("owners", "delete", "secrets", true),
        ];
        eventually("the rights to be in force", async || {
            for case @ (group, verb, resource, allowed) in cases {
                ensure!(may(user, group, verb, resource).await? == allowed, "not so: {case:?}");
            }
            Ok(())
        })
        .await?;
        manager.stop().await
    })
}

#[test]
fn three_roles_get_one_binding_each_whose_subjects_belong_to_people() -> Result<()> {
    scenario(async |tenant| {
        let (user, roles) = (&tenant.user, ["cluster-admin", "edit", "view"]);
        user.purge::<ClusterRoleBinding>(BINDINGS).await?;
        let manager = tenant.start_ready(&[OWNER]).await?;

        let first = until_bound(user, &roles).await?;
        let (admins, subjects) = &first[0];
        let (prefix, role) = admins.split_once(':').unwrap();
        assert_eq!((prefix.len(), role), (10, "cluster-admin"));
        assert!(prefix.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit()));
        let group = "rbac.authorization.k8s.io";
        assert_eq!(
            *subjects,
            json!([{"apiGroup": group, "kind": "User", "name": "owner@example.com"}])
        );
        assert!(first[1].1.is_null() && first[2].1.is_null());
        assert_eq!(user.all::<ClusterRole>("component=userClusterRole").await?.len(), 3);

        user.patch::<ClusterRoleBinding>(admins, json!({"subjects": null})).await?;
        manager.stop().await?;
        let manager = tenant.start_ready(&[OWNER]).await?;
        user.delete::<ClusterRoleBinding>(&first[1].0).await?;
        until_bound(user, &roles).await?;
        tenant.assert_settles().await?;

        let second = until_bound(user, &roles).await?;
        assert_eq!([&second[0], &second[2]], [&(admins.clone(), Value::Null), &first[2]]);
        assert_ne!(second[1].0, first[1].0);
        manager.stop().await
    })
}

#[test]
fn a_lagging_watch_causes_no_second_binding_and_none_for_a_role_that_is_gone() -> Result<()> {
    scenario(async |tenant| {
        let (user, proxy) = (&tenant.user, FaultProxy::start(&tenant.user)?);
        let kubeconfig = format!("-kubeconfig={}", proxy.kubeconfig(&tenant.on_user)?.display());
        let manager = tenant.start_ready(&[OWNER, &kubeconfig]).await?;
        until_bound(user, &["cluster-admin", "edit", "view"]).await?;

        let bindings_lag = proxy.when().resource("clusterrolebindings").hold_events();
        let by_hand = json!({
            "metadata": {"labels": {"component": "userClusterBinding"}},
            "roleRef": {"kind": "ClusterRole", "name": "auditor"},
        });
        user.create::<ClusterRoleBinding>("by-hand", by_hand).await?;
        user.create::<ClusterRole>("auditor", offered_role("pods")).await?;
        tenant.assert_settles().await?;
        until_bound(user, &["auditor", "cluster-admin", "edit", "view"]).await?;
        bindings_lag.lift();

        let _roles_lag = proxy.when().resource("clusterroles").hold_events();
        user.delete::<ClusterRole>("auditor").await?;
        user.delete::<ClusterRoleBinding>("by-hand").await?;
        tenant.assert_settles().await?;
        until_bound(user, &["cluster-admin", "edit", "view"]).await?;
        manager.stop().await
    })
}

#[test]
fn a_source_role_reaches_every_namespace_and_is_withdrawn() -> Result<()> {
    scenario(async |tenant| {
        let user = &tenant.user;
        let manager = tenant.start_ready(&[]).await?;
        let (closing, taken) = (user.namespace("closing").await?, user.namespace("taken").await?);
        user.delete::<Namespace>(&closing).await?;
        user.create::<Role>(&format!("{taken}/reader"), json!({})).await?;
        user.create::<Role>("default/unrelated", offered_role("pods")).await?;
        let until_cloned = async |namespace: &str, name: &str, resource: &str| {
            let wanted = offered_role(resource);
            let is_clone = |it: &Value| {
                it["rules"] == wanted["rules"]
                    && it["metadata"]["labels"] == wanted["metadata"]["labels"]
                    && it["metadata"]["finalizers"].is_null()
            };
            user.until::<Role>(&format!("{namespace}/{name}"), is_clone).await
        };

        for name in ["reader", "unlabelled"] {
            user.create::<Role>(&format!("kube-system/{name}"), offered_role("pods")).await?;
            until_cloned("default", name, "pods").await?;
        }
        let refusal = user.event("reader", "CloningRoleFailed").await?["message"].to_string();
        assert!(refusal.contains(&format!("{taken}/reader")), "{refusal}");
        let later = user.namespace("later").await?;
        until_cloned(&later, "reader", "pods").await?;
        let source = user.read::<Role>("kube-system/reader").await?;
        assert_eq!(
            source["metadata"]["finalizers"],
            json!(["kubermatic.k8c.io/user-cluster-role"])
        );

        user.patch::<Role>("kube-system/reader", offered_role("services")).await?;
        until_cloned("default", "reader", "services").await?;
        until_cloned(&later, "reader", "services").await?;
        user.delete::<Role>("default/reader").await?;
        until_cloned("default", "reader", "services").await?;
        let stripped = json!({"rules": null});
        user.patch::<Role>(&format!("{later}/reader"), stripped).await?;
        until_cloned(&later, "reader", "services").await?;

        user.delete::<Role>("kube-system/reader").await?;
        user.patch::<Role>("kube-system/unlabelled", json!({"metadata": {"labels": null}})).await?;
        user.until::<Role>("kube-system/reader", Value::is_null).await?;
        user.until::<Role>("kube-system/unlabelled", |it| it["metadata"]["finalizers"].is_null())
            .await?;

        let left = user.all::<Role>("component=userClusterRole").await?;
        assert_eq!(left.iter().map(ResourceExt::name_any).collect::<Vec<_>>(), ["unrelated"]);
        let own = user.read::<Role>(&format!("{taken}/reader")).await?;
        assert!(own.is_object() && own["rules"].is_null(), "{own}");
        user.delete::<Role>(&format!("{taken}/reader")).await?;
        assert!(!manager.log().contains(&closing), "{}", manager.log());
        manager.stop().await?;
        purge_roles(tenant).await
    })
}
