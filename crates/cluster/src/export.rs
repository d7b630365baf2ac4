//! A kubeconfig for programs that we run.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use crate::{Cluster, Error, Result};

impl Cluster {
    /// A kubeconfig with this cluster's server and **credentials**, for a program such as Helm.
    /// Write it to a file that only this process's user can read.
    ///
    /// It fails if the cluster needs extra headers, which a kubeconfig cannot hold.
    pub fn kubeconfig(&self) -> Result<String> {
        self.shared.transport.identity.as_ref().map_err(Clone::clone)?;
        render(&self.shared.transport.settings.kube).map_err(|error| {
            error.during(format_args!("cannot make a kubeconfig for cluster {}", self.name()))
        })
    }
}

fn render(config: &kube::Config) -> Result<String> {
    if let Some((name, _)) = config.headers.first() {
        return Err(Error::config(format!("it cannot hold the header {name}")));
    }
    let mut cluster = json!({
        "server": config.cluster_url.to_string(),
        "tls-server-name": config.tls_server_name,
        "proxy-url": config.proxy_url.as_ref().map(ToString::to_string),
    });
    // Go's client refuses more than one of these.
    match (&config.root_cert_file, &config.root_cert) {
        _ if config.accept_invalid_certs => cluster["insecure-skip-tls-verify"] = true.into(),
        (Some(file), _) => cluster["certificate-authority"] = absolute(file)?.into(),
        (_, Some(roots)) => {
            let bundle: String = roots.iter().map(|der| pem(der)).collect();
            cluster["certificate-authority-data"] = STANDARD.encode(bundle).into();
        }
        (None, None) => {}
    }
    let mut user = config.auth_info.clone();
    let files = [&mut user.token_file, &mut user.client_certificate, &mut user.client_key];
    for file in files.into_iter().flatten() {
        *file = absolute(file.as_ref())?;
    }
    let user = serde_json::to_value(user).map_err(Error::config)?;
    let context = json!({"cluster": "it", "user": "it", "namespace": config.default_namespace});
    let file = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "it",
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": context}],
    });
    Ok(file.to_string())
}

/// A relative path would be read from wherever the kubeconfig is put.
fn absolute(path: &std::path::Path) -> Result<String> {
    Ok(std::path::absolute(path).map_err(Error::config)?.display().to_string())
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;
    use crate::ClusterConfig;

    fn config() -> kube::Config {
        let mut config = kube::Config::new("https://127.0.0.1:6443/prefix".parse().unwrap());
        config.root_cert = Some(vec![vec![1; 100], vec![2; 48]]);
        config.auth_info.token = Some("opensesame".into());
        config.auth_info.client_certificate = Some("certificate.pem".into());
        config.auth_info.client_key = Some("key.pem".into());
        config.tls_server_name = Some("api".into());
        config
    }

    #[test]
    fn it_reads_back_as_the_same_cluster() {
        let read = {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, render(&config()).unwrap()).unwrap();
            ClusterConfig::from_kubeconfig(&file).unwrap().settings.kube
        };

        assert_eq!(read.cluster_url, config().cluster_url);
        assert_eq!(read.root_cert, config().root_cert);
        assert_eq!(read.tls_server_name.as_deref(), Some("api"));
        assert_eq!(read.auth_info.token.unwrap().expose_secret(), "opensesame");
        assert!(read.auth_info.client_key.unwrap().starts_with('/'));
    }

    #[test]
    fn a_header_is_not_dropped_in_silence() {
        let mut config = config();
        config.headers.push(("x-team".parse().unwrap(), "opensesame".parse().unwrap()));
        assert_eq!(render(&config).unwrap_err().to_string(), "it cannot hold the header x-team");
    }
}
