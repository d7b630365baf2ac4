use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use kube_manager_testkit::ControlPlane;

use crate::support::{assert_fails, code, create};

#[tokio::test]
async fn a_user_may_do_just_what_is_allowed_and_at_once() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let (own, other) = (plane.namespace("own").await?, plane.namespace("other").await?);
    let user = plane
        .user("user")
        .allow("", &["configmaps"], &["list"])
        .allow_in(&own, "", &["configmaps"], &["create"])
        .await?;
    let maps = |namespace| Api::<ConfigMap>::namespaced(user.client(), namespace);
    assert_eq!(code(create(&maps(&own), "a").await), 200);
    assert_eq!(code(create(&maps(&other), "a").await), 403);
    assert_eq!(code(maps(&other).list(&Default::default()).await), 200);

    let secrets = Api::<Secret>::namespaced(user.client(), &own);
    assert_eq!(code(secrets.list(&Default::default()).await), 403);
    user.allow_in(&own, "", &["secrets"], &["list"]).await?;
    assert_eq!(code(secrets.list(&Default::default()).await), 200);

    let namesake = plane.user("user").await?;
    assert_ne!(namesake.name(), user.name());
    assert!(!format!("{user:?}").contains(user.token()));
    assert_fails(plane.user("Not Valid").await, &["cannot create user \"Not Valid\""]);
    Ok(())
}

#[tokio::test]
async fn a_service_account_has_the_rules_of_its_manifests() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("deploy").await?;
    let deploy = "\
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: 'operator:maps'}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: 'operator:maps'}
subjects: [{kind: ServiceAccount, name: operator}]
";
    plane.apply_yaml_in(&namespace, deploy).await?;
    let operator = plane.service_account(&namespace, "operator").await?;
    assert_eq!(operator.name(), format!("system:serviceaccount:{namespace}:operator"));
    let maps = Api::namespaced(operator.client(), &namespace);
    assert_eq!(code(create(&maps, "a").await), 200);
    assert_eq!(code(maps.get("a").await), 403);
    assert_fails(plane.service_account(&namespace, "typo").await, &["/typo", "not found"]);
    Ok(())
}

#[tokio::test]
async fn a_revoked_token_fails_and_its_successor_works() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let old = plane.user("rotating").await?;
    let new = old.reissue().await?;
    assert_eq!(new.name(), old.name());
    assert_eq!(code(old.client().list_api_groups().await), 200);
    old.revoke().await?;
    assert_eq!(code(old.client().list_api_groups().await), 401);
    assert_eq!(code(new.client().list_api_groups().await), 200);
    assert_fails(plane.admin().revoke().await, &["administrator"]);
    Ok(())
}

#[tokio::test]
async fn a_client_certificate_stands_for_its_user() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("cert").await?;
    let user = plane.user("cert").allow("", &["configmaps"], &["create"]).await?;
    let certificate = plane.client_certificate(&user)?;
    let mut config = user.config();
    config.auth_info.token = None;
    config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate.cert_pem()));
    config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(certificate.key_pem()).into());

    let audit = plane.audit();
    create(&Api::namespaced(config.try_into()?, &namespace), "a").await?;
    assert_eq!(audit.writes(&user).await?.len(), 1);
    Ok(())
}
