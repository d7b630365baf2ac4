//! How a client reaches an API server or a proxy.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use kube::{Client, Config};

use crate::pki::Authority;

pub(crate) struct Endpoint {
    pub(crate) url: String,
    uri: Uri,
    ca_der: Vec<u8>,
    ca_base64: String,
}

impl Endpoint {
    pub(crate) fn new(port: u16, authority: &Authority) -> Result<Self> {
        let url = format!("https://127.0.0.1:{port}");
        let ca_base64 = BASE64_STANDARD.encode(&authority.pem);
        Ok(Self { uri: url.parse()?, url, ca_der: authority.der(), ca_base64 })
    }

    pub(crate) fn config(&self, token: &str) -> Config {
        let mut config = Config::new(self.uri.clone());
        config.root_cert = Some(vec![self.ca_der.clone()]);
        config.auth_info.token = Some(token.into());
        config
    }

    /// A kubeconfig that names no other file, so that it also works from a Secret.
    pub(crate) fn kubeconfig(&self, token: &str) -> String {
        let Self { url, ca_base64, .. } = self;
        format!(
            "\
apiVersion: v1
kind: Config
current-context: test
clusters:
- name: test
  cluster:
    server: {url}
    certificate-authority-data: {ca_base64}
contexts:
- name: test
  context:
    cluster: test
    user: test
users:
- name: test
  user:
    token: \"{token}\"
"
        )
    }
}

pub(crate) fn client(config: Config) -> Client {
    Client::try_from(config).expect("a token and our own authority make a valid config")
}
