//! Credentials that live in files and programs.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager_cluster::{Cluster, ClusterConfig, ErrorKind};
use kube_manager_testkit::eventually;
use serde_json::{Value, json};

use crate::support::*;

/// A kubeconfig whose authority is the file `ca.crt` beside it.
async fn connect(
    env: &Env,
    directory: &Path,
    user: Value,
) -> kube_manager_cluster::Result<Cluster> {
    let cluster = json!({"server": env.plane.url(), "certificate-authority": "ca.crt"});
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    });
    let path = directory.join("kubeconfig");
    assert!(fs::write(&path, kubeconfig.to_string()).is_ok());
    Ok(Cluster::from_kubeconfig("files", path).await?.in_namespace(&env.namespace))
}

#[tokio::test]
async fn a_refused_token_is_read_again_at_once() -> Result<()> {
    let env = Env::new().await?;
    let old = env.plane.user("old").allow_in(&env.namespace, "", &["configmaps"], &["*"]).await?;
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, format!("\u{feff}{} \r\n", old.token()))?;
    let config = ClusterConfig::for_server(env.proxy.url())?.token_file(&file);
    let cluster = env.connect(config.certificate_authority(env.proxy.ca_pem().as_bytes())?).await?;
    cluster.create(&map("a", "")).await?;

    let _revoked = env.proxy.when().user(&old).answer(401);
    assert_eq!(failure(cluster.create(&map("b", "")).await)?.code(), Some(401));
    fs::write(&file, old.reissue().await?.token())?;

    cluster.create(&map("b", "")).await?;
    Ok(())
}

#[tokio::test]
async fn certificate_and_authority_files_are_read_again() -> Result<()> {
    let env = Env::new().await?;
    let allowed =
        env.plane.user("new").allow_in(&env.namespace, "", &["configmaps"], &["*"]).await?;
    let (old, new) = (env.plane.client_certificate("old")?, env.plane.client_certificate(allowed)?);
    let (by_certificate, by_authority) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let write = |directory: &Path, ca: &str, pair: &kube_manager_testkit::Certificate| {
        fs::write(directory.join("ca.crt"), ca)?;
        fs::write(directory.join("tls.crt"), pair.cert_pem())?;
        fs::write(directory.join("tls.key"), pair.key_pem())
    };
    write(by_certificate.path(), env.plane.ca_pem(), &old)?;
    write(by_authority.path(), old.cert_pem(), &new)?;
    let mut clusters = Vec::new();
    for (directory, kind) in
        [(&by_certificate, ErrorKind::Forbidden), (&by_authority, ErrorKind::Unavailable)]
    {
        let user = json!({"client-certificate": "tls.crt", "client-key": "tls.key"});
        let cluster = connect(&env, directory.path(), user).await?;
        assert_eq!(failure(cluster.list::<ConfigMap>().await)?.kind(), kind);
        write(directory.path(), env.plane.ca_pem(), &new)?;
        clusters.push(cluster);
    }

    for cluster in clusters {
        eventually("the new files", async || Ok(cluster.list::<ConfigMap>().await?)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_credential_plugin_is_run_and_never_quoted() -> Result<()> {
    let env = Env::new().await?;
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("ca.crt"), env.plane.ca_pem())?;
    let version = "client.authentication.k8s.io/v1";
    let list = async |script: &str| {
        let exec = json!({
            "apiVersion": version,
            "interactiveMode": "Never",
            "command": "sh",
            "args": ["-c", script],
        });
        connect(&env, directory.path(), json!({"exec": exec})).await?.list::<ConfigMap>().await
    };
    let print = |status: Value| {
        format!(
            "echo '{}'",
            json!({"apiVersion": version, "kind": "ExecCredential", "status": status})
        )
    };

    list(&print(json!({"token": env.plane.admin().token()}))).await?;

    for script in [
        "echo hunter2; echo hunter2 >&2; exit 3".to_owned(),
        "echo '\"hunter2\"'".to_owned(),
        print(json!("hunter2")),
        print(json!({"token": "hunter2"})),
        print(json!({"clientCertificateData": "hunter2", "clientKeyData": "hunter2"})),
    ] {
        let error = format!("{:?}", failure(list(&script).await)?);
        ensure!(!error.contains("hunter2"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_bad_kubeconfig_or_token_file_is_named_and_never_quoted() -> Result<()> {
    let env = Env::new().await?;
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("ca.crt"), env.plane.ca_pem())?;
    fs::write(directory.path().join("token"), "hunter2\nhunter2\n")?;

    let block_scalar = json!({"token": format!("{}\n", env.plane.admin().token())});
    connect(&env, directory.path(), block_scalar).await?.list::<ConfigMap>().await?;
    for (user, named) in [
        (json!("hunter2"), "kubeconfig"),
        (json!({"token": ["hunter2"]}), "kubeconfig"),
        (json!({"token": "hunter2\nhunter2"}), "the user's token"),
        (json!({"tokenFile": "token"}), "token does not hold one bearer token"),
        (json!({"tokenFile": "absent"}), "absent"),
        (json!({"client-certificate-data": "hunter2", "client-key-data": "hunter2"}), "files"),
    ] {
        let error = failure(connect(&env, directory.path(), user).await)?;
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_says(&error, &[named]);
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn empty_strings_in_a_kube_config_count_as_unset() -> Result<()> {
    let env = Env::new().await?;
    let mut config = env.plane.config();
    config.auth_info = object(json!({
        "token": env.plane.admin().token(),
        "username": "",
        "password": "",
        "tokenFile": "",
        "client-certificate-data": "",
        "client-key-data": "",
    }))?;
    env.connect(config.into()).await?.list::<ConfigMap>().await?;
    Ok(())
}
