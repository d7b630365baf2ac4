//! Finds and reads kubeconfigs.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use kube::{
    Config,
    config::{Kubeconfig, KubeconfigError},
};

use super::without_bom;
use crate::{Error, Result};

const SIZE_LIMIT: u64 = 4 << 20;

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
    let mut merged = Kubeconfig::default();
    for path in paths {
        let during = |error: Error| error.during(format_args!("kubeconfig {}", path.display()));
        check_size(std::fs::metadata(path).map_err(|e| during(Error::config(e)))?.len())
            .map_err(during)?;
        merged = Kubeconfig::read_from(path)
            .and_then(|next| merged.merge(next))
            .map_err(|cause| during(describe(cause)))?;
    }
    let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
    resolve(merged, Trust::Local)
        .map_err(|error| error.during(format_args!("kubeconfig {}", names.join(", "))))
}

pub(super) fn from_bytes(bytes: &[u8], trust: Trust) -> Result<Config> {
    check_size(bytes.len() as u64)?;
    let text = str::from_utf8(without_bom(bytes)).map_err(|_| Error::config("it is not UTF-8"))?;
    resolve(Kubeconfig::from_yaml(text).map_err(describe)?, trust)
}

fn check_size(size: u64) -> Result<()> {
    if size > SIZE_LIMIT {
        return Err(Error::config(format!("it has {size} bytes; the limit is {SIZE_LIMIT}")));
    }
    Ok(())
}

fn resolve(mut file: Kubeconfig, trust: Trust) -> Result<Config> {
    let current = file.current_context.clone().filter(|name| !name.is_empty());
    let current = current.ok_or_else(|| Error::config("it has no current-context"))?;
    let context = file.contexts.iter().find(|named| named.name == current);
    let context = context
        .and_then(|named| named.context.clone())
        .ok_or_else(|| Error::config(format!("it has no context {current:?}")))?;
    file.clusters.retain(|named| named.name == context.cluster);
    file.auth_infos.retain(|named| Some(&named.name) == context.user.as_ref());

    if trust == Trust::SelfContained
        && let Some(field) = local_reference(&file)
    {
        return Err(Error::config(format!(
            "it sets {field}, but may not run programs or name local files; \
             put the credentials into the kubeconfig itself"
        )));
    }

    // kube reads the authority once and forgets its path, which reloading needs.
    let authority_file = file
        .clusters
        .first()
        .and_then(|named| named.cluster.as_ref())
        .filter(|cluster| cluster.certificate_authority_data.is_none())
        .and_then(|cluster| cluster.certificate_authority.as_ref().map(PathBuf::from));
    let mut config = Config::try_from(file).map_err(describe)?;
    config.root_cert_file = authority_file;
    Ok(config)
}

fn local_reference(file: &Kubeconfig) -> Option<&'static str> {
    let clusters = file.clusters.iter().filter_map(|named| named.cluster.as_ref());
    let users = file.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
    clusters
        .map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()))
        .chain(users.flat_map(|user| {
            [
                ("exec", user.exec.is_some()),
                ("auth-provider", user.auth_provider.is_some()),
                ("tokenFile", user.token_file.is_some()),
                ("client-certificate", user.client_certificate.is_some()),
                ("client-key", user.client_key.is_some()),
            ]
        }))
        .find_map(|(field, set)| set.then_some(field))
}

fn describe(cause: KubeconfigError) -> Error {
    match cause {
        // The parser's own message quotes the lines around the fault, credentials included.
        KubeconfigError::Parse(cause) => Error::config(match cause.location() {
            Some(at) => format!("not a kubeconfig at line {}, column {}", at.line(), at.column()),
            None => "not a kubeconfig".into(),
        }),
        cause => Error::config(cause),
    }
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
        assert!(error.to_string().contains("the limit is"), "{error}");
    }
}
