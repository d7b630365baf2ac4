//! Charts and dependencies from chart repositories and OCI registries.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube_manager::{
    Cluster,
    internal::input::{self, Yaml},
};
use kube_manager_user_cluster_api::applications::{HelmCredentials, HelmSource};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    credentials::{self, anonymous, authority, origin, password_in},
    git::Checkout,
    scratch::{Scratch, TIME_LIMIT},
};

/// The most that a file which lists dependencies may hold.
const LARGEST_CHART_FILE: usize = 1 << 20;
/// The key, beside a password for dependencies, that lists the URLs which may have it.
const REPOSITORIES: &str = "repositories";

/// Downloads a packaged chart, and gives its path.
pub(super) async fn pull(
    scratch: &mut Scratch,
    seed: &Cluster,
    source: &HelmSource,
) -> Result<PathBuf> {
    let (url, name) = (source.url.trim().trim_end_matches('/'), source.chart_name.trim());
    let insecure = source.insecure == Some(true);
    sign_in(scratch, seed, &[url], source.credentials.as_ref(), |_| true, insecure).await?;
    let chart = format!("{}/{name}", if url.starts_with("oci://") { url } else { "source-0" });

    let folder = scratch.path("download");
    fs::create_dir(&folder).context("cannot make a folder in the application cache")?;
    let mut helm = scratch.helm();
    let version = format!("--version={}", source.chart_version.trim());
    helm.args(["pull", "--destination=download", &version]);
    helm.args(insecure.then_some("--insecure-skip-tls-verify"));
    helm.args((source.plain_http == Some(true)).then_some("--plain-http")).args(["--", &chart]);
    scratch.run(helm, TIME_LIMIT).await?;
    Ok(fs::read_dir(folder)?.next().context("helm pull gave no file")??.path())
}

/// Puts the dependencies of a chart from git into its `charts` folder.
///
/// The chart's author chooses the repositories, and the definition's the password. So that goes
/// only to the origin of the git `remote`, and to those that its Secret lists.
pub(super) async fn build_dependencies(
    scratch: &mut Scratch,
    seed: &Cluster,
    checkout: &Checkout,
    remote: &str,
    credentials: Option<&HelmCredentials>,
) -> Result<()> {
    let repositories = dependencies(checkout)?;
    if repositories.is_empty() {
        return Ok(());
    }
    let mut urls = Vec::new();
    for repository in &repositories {
        if let Some(path) = repository.strip_prefix("file://") {
            checkout.resolve(&checkout.chart, path).context("a file:// dependency is unusable")?;
        } else if repository.contains("://") {
            urls.push(repository.as_str());
        }
    }
    urls.sort_unstable();
    urls.dedup();

    let password = credentials.and_then(|it| it.password.as_ref());
    let listed = match password {
        Some(password) => credentials::read_beside(seed, password, REPOSITORIES).await?,
        None => None,
    };
    let own = listed.iter().flat_map(|listed| listed.split_whitespace()).chain([remote.trim()]);
    let own: Vec<String> = own.map(|url| origin(&anonymous(url))).collect();
    let is_own = |url: &str| !authority(url).is_empty() && own.contains(&origin(url));

    let built = async {
        sign_in(scratch, seed, &urls, credentials, is_own, false).await?;
        let mut helm = scratch.helm();
        helm.args(["dependency", "build", "--skip-refresh"]).arg(&checkout.chart);
        scratch.run(helm, TIME_LIMIT).await
    };
    let built = built.await;
    let others: Vec<String> =
        urls.iter().filter(|url| !is_own(url)).map(|url| anonymous(url)).collect();
    match (built, password) {
        (Err(error), Some(password)) if !others.is_empty() => bail!(
            "{error:#}; the password was not sent to {}: list those that it is for under {}",
            others.join(", "),
            credentials::place(seed, password, REPOSITORIES)
        ),
        (built, _) => built,
    }
}

/// The `repository` of each dependency.
fn dependencies(checkout: &Checkout) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct File {
        dependencies: Option<Vec<Dependency>>,
    }
    #[derive(Deserialize)]
    struct Dependency {
        repository: Option<String>,
    }

    ensure!(checkout.chart.join("Chart.yaml").is_file(), "the chart's folder has no Chart.yaml");
    let mut found = Vec::new();
    for name in ["Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"] {
        let path = checkout.chart.join(name);
        if !path.exists() {
            continue;
        }
        let unreadable = || format!("cannot read the chart's {name}");
        let text = input::read_file(path, LARGEST_CHART_FILE).with_context(unreadable)?;
        let file: Option<File> = Yaml::KUBECTL.document(&text).with_context(unreadable)?;
        let listed = file.and_then(|file| file.dependencies).unwrap_or_default();
        found.extend(listed.into_iter().map(|it| it.repository.unwrap_or_default()));
    }
    Ok(found)
}

/// Tells Helm of these repositories, as `source-0` and so on, and registries. The
/// credentials go into files, since any process can read another's arguments.
async fn sign_in(
    scratch: &mut Scratch,
    seed: &Cluster,
    urls: &[&str],
    credentials: Option<&HelmCredentials>,
    gets_password: impl Fn(&str) -> bool,
    insecure: bool,
) -> Result<()> {
    let none = HelmCredentials::default();
    let HelmCredentials { username, password, registry_config_file } = credentials.unwrap_or(&none);
    let mut auths = Map::new();
    if registry_config_file.is_some() {
        let file = credentials::read(seed, "registryConfigFile", registry_config_file.as_ref());
        auths = auths_in(&file.await?)?;
    }
    let mut login = None;
    if username.is_some() || password.is_some() {
        let username = credentials::read(seed, "username", username.as_ref()).await?;
        login = Some((username, credentials::read(seed, "password", password.as_ref()).await?));
    }

    let mut repositories = Vec::new();
    for url in urls {
        scratch.hide(password_in(url).unwrap_or(""));
        let login = login.clone().filter(|_| gets_password(url));
        if !url.starts_with("oci://") {
            let (username, password) = login.unwrap_or_default();
            let name = format!("source-{}", repositories.len());
            repositories.push(json!({
                "name": name,
                "url": url,
                "username": username,
                "password": password,
                "insecure_skip_tls_verify": insecure,
            }));
            continue;
        }
        ensure!(!authority(url).contains('@'), "an oci:// address may not hold credentials");
        if let Some((username, password)) = &login {
            let auth = STANDARD.encode(format!("{username}:{password}"));
            auths.insert(registry_key(authority(url)).into(), json!({"auth": auth}));
        }
    }
    for entry in auths.values() {
        for field in ["auth", "password", "identitytoken", "registrytoken"] {
            scratch.hide(entry[field].as_str().unwrap_or(""));
        }
    }
    scratch.hide(login.as_ref().map_or("", |(_, password)| password));

    scratch.write("registries.json", json!({"auths": auths}).to_string())?;
    scratch.write("repositories.yaml", json!({"repositories": repositories}).to_string())?;
    if !repositories.is_empty() {
        let mut helm = scratch.helm();
        helm.args(["repo", "update"]);
        scratch.run(helm, TIME_LIMIT).await?;
    }
    Ok(())
}

/// Docker's own registry is filed under an address of its own.
fn registry_key(host: &str) -> &str {
    match host {
        "docker.io" | "registry-1.docker.io" => "https://index.docker.io/v1/",
        host => host,
    }
}

/// The credentials in a Docker config. The rest of it can name programs to run.
fn auths_in(file: &str) -> Result<Map<String, Value>> {
    // The parser's own message may quote the file.
    let config: Value = serde_json::from_str(file).unwrap_or_default();
    let auths = config["auths"].as_object().cloned();
    auths.context("registryConfigFile is not a JSON object with \"auths\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_docker_config_gives_credentials_alone_and_is_never_quoted() {
        let auths = auths_in(r#"{"credsStore": "x", "auths": {"r": {"auth": "a"}}}"#).unwrap();
        assert_eq!(json!(auths), json!({"r": {"auth": "a"}}));
        let error = auths_in(r#"{"auths": "opensesame"}"#).unwrap_err();
        assert!(!format!("{error:#}").contains("opensesame"));
    }
}
