//! Finds kubeconfigs, and makes of them what client-go does.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Uri;
use kube::{
    Config,
    config::{AuthInfo, Cluster},
};
use secrecy::ExposeSecret;

use super::{
    document::{Current, Document},
    proxy,
};
use crate::{
    Error, Result,
    transport::{certificates, login},
};

/// Whether a kubeconfig may reach outside itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    /// It may run programs and name local files.
    Local,
    /// Whoever wrote it must not gain access to this machine.
    SelfContained,
}

pub(super) fn infer(flag: Option<&Path>, env: &dyn Fn(&str) -> Option<OsString>) -> Result<Config> {
    let env = |name| env(name).filter(|value| !value.is_empty());
    if let Some(path) = flag.filter(|path| !path.as_os_str().is_empty()) {
        return from_files(&[path.to_owned()]);
    }
    if let Some(list) = env("KUBECONFIG") {
        let files: Vec<PathBuf> = std::env::split_paths(&list).filter(|p| p.exists()).collect();
        if files.is_empty() {
            return Err(Error::config(format!("KUBECONFIG names no file that exists: {list:?}")));
        }
        return from_files(&files);
    }
    let mut in_cluster = "KUBERNETES_SERVICE_HOST is not set".to_owned();
    if env("KUBERNETES_SERVICE_HOST").is_some() {
        match Config::incluster() {
            Ok(config) => return Ok(config),
            Err(cause) => in_cluster = cause.to_string(),
        }
    }
    match env("HOME").map(|home| Path::new(&home).join(".kube/config")) {
        Some(path) if path.exists() => from_files(&[path]),
        _ => Err(Error::config(format!(
            "no cluster is configured: KUBECONFIG is not set, this is not a Pod with a service \
             account ({in_cluster}), and ~/.kube/config does not exist"
        ))),
    }
}

/// Merges files as kubectl does: the first to set a value wins.
pub(super) fn from_files(paths: &[PathBuf]) -> Result<Config> {
    let mut merged = Document::default();
    for path in paths {
        let during = |error: Error| error.during(format_args!("kubeconfig {}", path.display()));
        merged.add_file(path).map_err(during)?;
    }
    let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
    resolve(&merged, Trust::Local)
        .map_err(|error| error.during(format_args!("kubeconfig {}", names.join(", "))))
}

pub(super) fn from_bytes(bytes: &[u8], trust: Trust) -> Result<Config> {
    let mut document = Document::default();
    document.add(bytes, Path::new(""))?;
    resolve(&document, trust)
}

fn resolve(document: &Document, trust: Trust) -> Result<Config> {
    let Current { namespace, cluster, mut user } = document.current()?;
    if trust == Trust::SelfContained
        && let Some(field) = local_reference(&cluster, &user)
    {
        return Err(Error::config(format!(
            "it sets {field}, but may not run programs or name local files; \
             put the credentials into the kubeconfig itself"
        )));
    }

    let (url, login) = server(&cluster)?;
    let mut config = Config::new(url);
    config.default_namespace = namespace.unwrap_or(config.default_namespace);
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.proxy_url = match &cluster.proxy_url {
        Some(url) => Some(url.trim().parse().map_err(|_| Error::config("proxy-url is no URL"))?),
        None => proxy::from_env(&config.cluster_url),
    };
    if config.cluster_url.scheme_str() == Some("https") {
        verify_server(&mut config, &cluster)?;
        authenticate(&mut user, &cluster)?;
    } else {
        // As with kubectl, a user's credentials never travel in the clear.
        user = AuthInfo {
            impersonate: user.impersonate,
            impersonate_uid: user.impersonate_uid,
            impersonate_groups: user.impersonate_groups,
            impersonate_user_extra: user.impersonate_user_extra,
            ..AuthInfo::default()
        };
    }
    if let Some((name, password)) = login {
        // Go sets that header first, and no other credential replaces it.
        (user.token, user.token_file, user.auth_provider) = (None, None, None);
        (user.username, user.password) = (Some(name), Some(password.into()));
    }
    config.auth_info = user;
    Ok(config)
}

/// The server's URL, and apart from it any user and password that it held.
fn server(cluster: &Cluster) -> Result<(Uri, Option<(String, String)>)> {
    let text = cluster.server.as_deref().ok_or_else(|| Error::config("its cluster has no server"));
    // kubectl takes no scheme for `http`, whatever else the kubeconfig says.
    let (scheme, rest) =
        text.map(|it| it.trim().split_once("://").unwrap_or(("http", it.trim())))?;
    let parse = |rest: &str| {
        Uri::try_from(format!("{scheme}://{rest}"))
            .map_err(|cause| Error::config(format!("its cluster's server is no URL: {cause}")))
    };
    let url = parse(rest)?;
    let host = url.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
    Ok((parse(&format!("{host}{}", url.path()))?, login(&url)))
}

fn verify_server(config: &mut Config, cluster: &Cluster) -> Result<()> {
    config.tls_server_name = cluster.tls_server_name.clone();
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    match &cluster.certificate_authority_data {
        Some(data) => {
            let pem = STANDARD.decode(data);
            let pem = pem.map_err(|_| Error::config("certificate-authority-data is not base64"))?;
            config.root_cert = Some(certificates(&pem)?);
        }
        None => config.root_cert_file = cluster.certificate_authority.as_ref().map(PathBuf::from),
    }
    if config.accept_invalid_certs
        && (config.root_cert.is_some() || config.root_cert_file.is_some())
    {
        return Err(Error::config(
            "it sets both a certificate authority and insecure-skip-tls-verify; remove one",
        ));
    }
    Ok(())
}

/// Leaves in `user` what client-go would use.
fn authenticate(user: &mut AuthInfo, cluster: &Cluster) -> Result<()> {
    if user.username.is_some() || user.password.is_some() {
        if user.token.is_some() || user.token_file.is_some() {
            return Err(Error::config(
                "its user has both a token and a username or password; remove one",
            ));
        }
        user.password = user.username.as_ref().map(|_| user.password.take().unwrap_or_default());
    }
    if user.token.is_some() {
        user.token_file.take_if(|path| !Path::new(path).exists());
    }
    if user.client_certificate.is_none() && user.client_certificate_data.is_none() {
        (user.client_key, user.client_key_data) = (None, None);
    }
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(cluster.try_into().map_err(Error::config)?);
    }
    Ok(())
}

/// kube's own reader keeps the empty strings that stand for unset fields.
pub(super) fn unset_empty(config: &mut Config) {
    let user = &mut config.auth_info;
    for text in [
        &mut config.tls_server_name,
        &mut user.username,
        &mut user.token_file,
        &mut user.client_certificate,
        &mut user.client_certificate_data,
        &mut user.client_key,
        &mut user.impersonate,
        &mut user.impersonate_uid,
    ] {
        text.take_if(|text| text.is_empty());
    }
    for secret in [&mut user.token, &mut user.client_key_data] {
        secret.take_if(|secret| secret.expose_secret().is_empty());
    }
}

fn local_reference(cluster: &Cluster, user: &AuthInfo) -> Option<&'static str> {
    [
        ("certificate-authority", cluster.certificate_authority.is_some()),
        ("exec", user.exec.is_some()),
        ("auth-provider", user.auth_provider.is_some()),
        ("tokenFile", user.token_file.is_some()),
        ("client-certificate", user.client_certificate.is_some()),
        ("client-key", user.client_key.is_some()),
    ]
    .into_iter()
    .find_map(|(field, set)| set.then_some(field))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(port: u16, cluster: &str, user: &str) -> String {
        format!(
            "current-context: c\n\
             contexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
             clusters: [{{name: k, cluster: {{server: 'https://127.0.0.1:{port}', {cluster}}}}}]\n\
             users: [{{name: u, user: {{{user}}}}}, {{name: unused, user: {{tokenFile: /x}}}}]\n"
        )
    }

    #[test]
    fn the_flag_beats_the_variable_which_beats_the_home_file() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".kube")).unwrap();
        let write = |name: &str, port| {
            std::fs::write(home.path().join(name), kubeconfig(port, "", "")).unwrap();
            home.path().join(name)
        };
        let (flag, first, second) = (write("flag", 1), write("first", 2), write("second", 3));
        write(".kube/config", 4);
        let list = std::env::join_paths([home.path().join("absent"), first, second]).unwrap();
        let port = |flag, list: Option<&OsString>| {
            let env = |name: &str| match name {
                "KUBECONFIG" => list.cloned(),
                "HOME" => Some(home.path().into()),
                _ => None,
            };
            infer(flag, &env).unwrap().cluster_url.port_u16().unwrap()
        };

        assert_eq!(port(Some(&flag), Some(&list)), 1);
        assert_eq!(port(None, Some(&list)), 2);
        assert_eq!(port(None, Some(&OsString::new())), 4);
        assert!(infer(None, &|_| None).unwrap_err().to_string().contains("no cluster"));
    }

    #[test]
    fn a_self_contained_kubeconfig_may_not_reach_the_machine() {
        for (cluster, user, field) in [
            ("certificate-authority: /ca", "", "certificate-authority"),
            ("", "exec: {command: plugin}", "exec"),
            ("", "auth-provider: {name: gcp}", "auth-provider"),
            ("", "tokenFile: /token", "tokenFile"),
            ("", "client-certificate: /crt", "client-certificate"),
            ("", "client-key: /key", "client-key"),
        ] {
            let text = kubeconfig(1, cluster, user);
            let error = from_bytes(text.as_bytes(), Trust::SelfContained).unwrap_err();
            assert!(error.to_string().contains(&format!("it sets {field},")), "{error}");
        }
        let text = kubeconfig(1, "", "tokenFile: /token");
        assert!(from_bytes(text.as_bytes(), Trust::Local).is_ok());
    }

    #[test]
    fn a_windows_file_reads_like_a_clean_one() {
        let text = format!("\u{feff}{}", kubeconfig(7, "", "token: t").replace('\n', " \r\n"));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        for config in
            [from_bytes(text.as_bytes(), Trust::SelfContained), from_files(&[file.path().into()])]
        {
            assert_eq!(config.unwrap().cluster_url.port_u16(), Some(7));
        }
    }

    #[test]
    fn a_syntax_error_gives_its_line_and_quotes_nothing() {
        let text = "users:\n- name: u\n  user: {token: [hunter2}\n";
        let error = from_bytes(text.as_bytes(), Trust::Local).unwrap_err().to_string();
        assert!(error.contains("line 3") && !error.contains("hunter2"), "{error}");
    }

    #[test]
    fn an_oversized_kubeconfig_is_refused() {
        let error = from_bytes(&vec![b' '; 5 << 20], Trust::Local).unwrap_err();
        assert!(error.to_string().contains("larger than 4 MiB"), "{error}");
    }
}
