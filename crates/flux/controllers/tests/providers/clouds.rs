//! Workload identity, through the real SDKs, with real ServiceAccount tokens.

use anyhow::Result;
use axum::response::Response;
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use kube_manager_flux_controllers::{Tenancy, providers::Options};
use serde_json::{Value, json};

use crate::{
    env::{Env, SECRET, id},
    forge_mock,
    mock::{Asked, Mock, basic, claims, in_an_hour, reply},
};

const ECR: (&str, &str) =
    ("ECRArtifactTag", "oci://123456789012.dkr.ecr.eu-west-1.amazonaws.com/app");
const ACR: (&str, &str) = ("ACRArtifactTag", "oci://shop.azurecr.io/app");
const GAR: (&str, &str) = ("GARArtifactTag", "oci://europe-docker.pkg.dev/app");
const DEVOPS: (&str, &str) = ("AzureDevOpsTag", "https://dev.azure.com/org/My%20Project/_git/app");
/// Each with its cargo feature.
const ALL: [((&str, &str), &str, bool); 4] = [
    (ECR, "aws", cfg!(feature = "aws")),
    (ACR, "azure", cfg!(feature = "azure")),
    (DEVOPS, "azure", cfg!(feature = "azure")),
    (GAR, "gcp", cfg!(feature = "gcp")),
];

const ROLE: &str = "arn:aws:iam::123456789012:role/reader";
const POOL: &str = "projects/1/locations/global/workloadIdentityPools/p/providers/k8s";
/// What the process's own token file holds.
const OWN: &str = "own-token";

/// The clouds trust the ServiceAccount `reader`, and the process's own token.
fn is_trusted(token: &str, audience: &str) -> bool {
    token == OWN || {
        let claims = claims(token);
        claims["aud"] == json!([audience]) && claims["sub"].as_str().unwrap().ends_with(":reader")
    }
}

fn respond(asked: &Asked) -> Response {
    match &*asked.path {
        "/" => aws(asked),
        "/tenant/oauth2/v2.0/token" | "/oauth2/exchange" => azure(asked),
        path if path.starts_with("/v1/") => gcp(asked),
        path if path.starts_with("/v2/") => registry(asked),
        _ => forge_mock::respond(asked),
    }
}

fn aws(asked: &Asked) -> Response {
    if asked.field("Action") == "AssumeRoleWithWebIdentity" {
        let token = asked.field("WebIdentityToken");
        if !is_trusted(token, "sts.amazonaws.com")
            || asked.field("RoleArn") != ROLE
            || asked.field("RoleSessionName").len() > 64
        {
            let error = format!(
                "<Error><Code>AccessDenied</Code><Message>no trust in {token}</Message></Error>"
            );
            return reply(403, &[], format!("<ErrorResponse>{error}</ErrorResponse>"));
        }
        let credentials = format!(
            "<AccessKeyId>KEY</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey>\
             <SessionToken>session</SessionToken><Expiration>{:.0}</Expiration>",
            in_an_hour()
        );
        let result = format!(
            "<AssumeRoleWithWebIdentityResult><Credentials>{credentials}</Credentials></AssumeRoleWithWebIdentityResult>"
        );
        return reply(
            200,
            &[],
            format!(
                "<AssumeRoleWithWebIdentityResponse>{result}</AssumeRoleWithWebIdentityResponse>"
            ),
        );
    }
    let signature = asked.header("authorization");
    assert!(
        signature.contains("Credential=KEY/") && signature.contains("/eu-west-1/ecr/"),
        "{signature}"
    );
    assert_eq!(asked.header("x-amz-security-token"), "session");
    assert!(asked.header("x-amz-target").ends_with(".GetAuthorizationToken"), "{asked:?}");
    let login = json!({"authorizationToken": STANDARD.encode(format!("AWS:{SECRET}")), "expiresAt": in_an_hour().as_second()});
    reply(200, &[], json!({"authorizationData": [login]}))
}

fn refresh_token() -> String {
    format!("{SECRET}.{}.", URL_SAFE_NO_PAD.encode(json!({"exp": 4_000_000_000_u64}).to_string()))
}

fn azure(asked: &Asked) -> Response {
    if asked.path == "/oauth2/exchange" {
        assert_eq!(
            (asked.field("grant_type"), asked.field("service")),
            ("access_token", "shop.azurecr.io")
        );
        assert_eq!(
            asked.field("access_token"),
            format!("{SECRET}-https://containerregistry.azure.net/.default")
        );
        return reply(200, &[], json!({"refresh_token": refresh_token()}));
    }
    let token = asked.field("client_assertion");
    if !is_trusted(token, "api://AzureADTokenExchange") || asked.field("client_id") != "client" {
        return reply(
            401,
            &[],
            json!({"error_description": format!("AADSTS700213: no trust in {token}")}),
        );
    }
    reply(
        200,
        &[],
        json!({"access_token": format!("{SECRET}-{}", asked.field("scope")), "expires_in": 3599}),
    )
}

fn gcp(asked: &Asked) -> Response {
    if asked.path
        == "/v1/projects/-/serviceAccounts/reader@shop.iam.gserviceaccount.com:generateAccessToken"
    {
        assert_eq!(asked.header("authorization"), format!("Bearer {SECRET}"));
        return reply(
            200,
            &[],
            json!({"accessToken": format!("{SECRET}-2"), "expireTime": in_an_hour().to_string()}),
        );
    }
    let (token, audience) = (asked.field("subject_token"), format!("//iam.googleapis.com/{POOL}"));
    if !is_trusted(token, &audience) || asked.field("audience") != audience {
        return reply(
            400,
            &[],
            json!({"error": "invalid_grant", "error_description": format!("no trust in {token}")}),
        );
    }
    let kind = "urn:ietf:params:oauth:token-type:access_token";
    reply(
        200,
        &[],
        json!({"access_token": SECRET, "issued_token_type": kind, "token_type": "Bearer", "expires_in": 3600}),
    )
}

/// Its one tag says which login it was given.
fn registry(asked: &Asked) -> Response {
    let logins = [
        ("aws", basic("AWS", SECRET)),
        ("azure", basic("00000000-0000-0000-0000-000000000000", &refresh_token())),
        ("gcp", basic("oauth2accesstoken", SECRET)),
        ("impersonated", basic("oauth2accesstoken", &format!("{SECRET}-2"))),
    ];
    match logins.iter().find(|(_, login)| login == asked.header("authorization")) {
        Some((tag, _)) => {
            reply(200, &[("docker-content-digest", &digest())], json!({"tags": [tag]}))
        }
        None => reply(401, &[("www-authenticate", "Basic realm=\"r\"")], ""),
    }
}

fn digest() -> String {
    format!("sha256:{}", "a".repeat(64))
}

fn spec((kind, url): (&str, &str), account: Option<&str>) -> Value {
    let mut spec = json!({"type": kind, "url": url, "filter": {"limit": 1}});
    if let Some(account) = account {
        spec["serviceAccountName"] = account.into();
    }
    spec
}

async fn account(env: &Env, name: &str, more: &[(&str, &str)]) -> Result<()> {
    let mut annotations = json!({
        "eks.amazonaws.com/role-arn": ROLE,
        "azure.workload.identity/client-id": "client",
        "azure.workload.identity/tenant-id": "tenant",
        "gcp.auth.fluxcd.io/workload-identity-provider": POOL,
    });
    more.iter().for_each(|(key, value)| annotations[key] = (*value).into());
    env.create("ServiceAccount", name, json!({"metadata": {"annotations": annotations}})).await
}

/// With a default account, so that the SDKs never look for credentials of the machine.
pub(crate) async fn start() -> Result<Env> {
    let cloud_tenancy =
        Tenancy { default_service_account: Some("reader".into()), ..Tenancy::default() };
    let options = Options { cloud_tenancy, ..Options::default() };
    let env = Env::with_options(Mock::start(respond).await?, options).await?;
    account(&env, "reader", &[]).await?;
    Ok(env)
}

/// Each type exports its tag, or names the feature that this build lacks.
async fn assert_all_export(env: &Env, account: Option<&str>) -> Result<()> {
    for (service, feature, built) in ALL {
        let outcome = env.reconcile("p", spec(service, account)).await?;
        if !built {
            outcome.assert_failed(&format!("without the cargo feature `{feature}`"));
        } else if service == DEVOPS {
            assert_eq!(outcome.column("tag"), ["v1.99.0"]);
        } else {
            assert_eq!(
                outcome.inputs(),
                json!([{"id": id(feature), "tag": feature, "digest": digest()}])
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_accounts_token_is_traded_once_at_each_cloud() -> Result<()> {
    let env = start().await?;
    assert_all_export(&env, Some("reader")).await?;
    env.mock.take();

    assert_all_export(&env, None).await?;

    assert!(env.mock.take().iter().all(|it| it.method != "POST"));
    Ok(())
}

#[tokio::test]
async fn another_account_gets_no_cached_token_and_its_own_is_not_quoted() -> Result<()> {
    let env = start().await?;
    assert_all_export(&env, None).await?;
    account(&env, "stranger", &[]).await?;
    env.create("ServiceAccount", "bare", json!({})).await?;

    for (service, _, _) in ALL.into_iter().filter(|(_, _, built)| *built) {
        for (account, cause) in
            [("stranger", "no trust in ***"), ("bare", "annotation"), ("absent", "does not exist")]
        {
            env.reconcile("p", spec(service, Some(account)))
                .await?
                .assert_failed(cause)
                .assert_failed(account);
        }
    }
    Ok(())
}

#[cfg(feature = "gcp")]
#[tokio::test]
async fn a_google_service_account_is_impersonated_once_it_is_named() -> Result<()> {
    let env = start().await?;
    assert_eq!(env.reconcile("p", spec(GAR, None)).await?.column("tag"), ["gcp"]);

    account(
        &env,
        "reader",
        &[("iam.gke.io/gcp-service-account", "reader@shop.iam.gserviceaccount.com")],
    )
    .await?;
    assert_eq!(env.reconcile("p", spec(GAR, None)).await?.column("tag"), ["impersonated"]);

    account(&env, "reader", &[("iam.gke.io/gcp-service-account", "../x")]).await?;
    env.reconcile("p", spec(GAR, None))
        .await?
        .assert_failed("not the address of a service account");
    Ok(())
}

#[tokio::test]
async fn a_clouds_token_is_not_sent_to_another_registry() -> Result<()> {
    let env = start().await?;
    let url = format!("{}/app", env.mock.url.replace("http", "oci"));
    for (kind, _) in [ECR, ACR, GAR] {
        env.reconcile("p", spec((kind, &url), None))
            .await?
            .assert_failed("not a registry of this type");
    }
    assert!(env.mock.take().is_empty());
    Ok(())
}

/// The SDKs read the environment, so this test runs itself again with one that is set up for them.
#[tokio::test]
async fn without_an_account_the_credentials_of_the_process_serve() -> Result<()> {
    const HOME: &str = "PROVIDERS_TEST_CREDENTIALS";
    let Some(home) = std::env::var_os(HOME).map(std::path::PathBuf::from) else {
        let home = tempfile::tempdir()?;
        let inherited = std::env::vars_os().filter(|(name, _)| {
            !["AWS_", "AZURE_", "GOOGLE_"].iter().any(|it| name.to_string_lossy().starts_with(it))
        });
        let output = tokio::process::Command::new(std::env::current_exe()?)
            .args(["--exact", "clouds::without_an_account_the_credentials_of_the_process_serve"])
            .env_clear()
            .envs(inherited)
            .env(HOME, home.path())
            .envs([
                ("AWS_ACCESS_KEY_ID", "KEY"),
                ("AWS_SECRET_ACCESS_KEY", SECRET),
                ("AWS_SESSION_TOKEN", "session"),
            ])
            .envs([
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("AZURE_CLIENT_ID", "client"),
                ("AZURE_TENANT_ID", "tenant"),
            ])
            .env("AZURE_FEDERATED_TOKEN_FILE", home.path().join("token"))
            .env("GOOGLE_APPLICATION_CREDENTIALS", home.path().join("google.json"))
            .kill_on_drop(true)
            .output()
            .await?;
        let log = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && log.contains("1 passed"), "{log}");
        return Ok(());
    };

    let cloud_tenancy = Tenancy { trusted_namespaces: vec!["*".into()], ..Tenancy::default() };
    let options = Options { cloud_tenancy, ..Options::default() };
    let env = Env::with_options(Mock::start(respond).await?, options).await?;
    let google = json!({
        "type": "external_account",
        "audience": format!("//iam.googleapis.com/{POOL}"),
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": format!("{}/v1/token", env.mock.url),
        "credential_source": {"file": home.join("token")},
    });
    std::fs::write(home.join("token"), OWN)?;
    std::fs::write(home.join("google.json"), google.to_string())?;
    assert_all_export(&env, None).await
}
