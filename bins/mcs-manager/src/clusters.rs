//! From settings to the two clusters. Nothing here sends a request.

use std::{io::ErrorKind, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube_manager::{Cluster, ClusterConfig, flags::tidy};
use tokio::time::{Instant, sleep};

use crate::{headers, settings::Settings};

/// Requests to each cluster, as in controller-runtime.
const PER_SECOND: f32 = 20.0;
const BURST: u32 = 30;
pub(crate) const TOKEN_WAIT: Duration = Duration::from_secs(60);
const TOKEN_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Clusters {
    /// Limited to the member's namespace.
    pub(crate) hub: Cluster,
    pub(crate) member: Cluster,
}

impl Clusters {
    pub(crate) async fn connect(settings: &Settings) -> Result<Self> {
        let hub = ours(hub_config(settings)?, "hub");
        let kubeconfig = settings.kubeconfig.clone().unwrap_or_default();
        let member = ClusterConfig::from_kubeconfig_or_infer(kubeconfig)
            .context("no credentials for the member, from --kubeconfig, KUBECONFIG or the Pod")?;
        let member = ours(member, "member").connect().await?;

        // Last, so that no other mistake takes a minute to show.
        wait_for_token(&settings.token_file).await.context("CONFIG_PATH")?;
        let hub = hub.connect().await.context("CONFIG_PATH or HUB_CERTIFICATE_AUTHORITY")?;
        Ok(Self { hub: hub.in_namespace(&settings.hub_namespace), member })
    }
}

/// The two halves are two managers, and write as one program.
fn ours(config: ClusterConfig, name: &str) -> ClusterConfig {
    config.name(name).field_manager("mcs-manager").rate_limit(PER_SECOND, BURST)
}

fn hub_config(settings: &Settings) -> Result<ClusterConfig> {
    let mut config = ClusterConfig::for_server(tidy(&settings.hub_url))
        .context("HUB_SERVER_URL")?
        .token_file(&settings.token_file);
    let authority = tidy(settings.hub_authority.as_deref().unwrap_or_default());
    if settings.tls_insecure {
        tracing::warn!("--tls-insecure is set, so the hub's certificate is not verified");
        config = config.insecure_skip_verify();
    } else if !authority.is_empty() {
        config = trust(config, authority).context("HUB_CERTIFICATE_AUTHORITY")?;
    }
    let lines = settings.hub_headers.as_deref().unwrap_or_default();
    for header in headers::parse(lines).context("HUB_KUBE_HEADER")? {
        config = (config.header(header.name, header.value))
            .with_context(|| format!("HUB_KUBE_HEADER: line {}", header.line))?;
    }
    Ok(config)
}

fn trust(config: ClusterConfig, encoded: &str) -> Result<ClusterConfig> {
    // The base64 command wraps its lines.
    let encoded: String = encoded.split_whitespace().collect();
    let pem = STANDARD.decode(encoded).map_err(|_| anyhow!("it is not base64; encode the PEM"))?;
    Ok(config.certificate_authority(&pem)?)
}

/// Waits for a sidecar to write the file. Any other fault is left for the client to name.
async fn wait_for_token(path: &Path) -> Result<()> {
    let is_pending = || match path.metadata() {
        Ok(file) => file.is_file() && file.len() == 0,
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    if is_pending() {
        tracing::info!(file = %path.display(), "waiting up to {TOKEN_WAIT:?} for the hub token");
    }
    let deadline = Instant::now() + TOKEN_WAIT;
    while is_pending() {
        let path = path.display();
        ensure!(Instant::now() < deadline, "{path} is still missing or empty after {TOKEN_WAIT:?}");
        sleep(TOKEN_POLL).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_token_has_a_minute_to_appear() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let started = Instant::now();
        let error = wait_for_token(file.path()).await.unwrap_err();
        assert!(error.to_string().ends_with("is still missing or empty after 60s"), "{error}");
        assert_eq!(started.elapsed(), TOKEN_WAIT);

        let sidecar = async {
            sleep(Duration::from_secs(59)).await;
            std::fs::write(file.path(), "token").unwrap();
        };
        tokio::join!(wait_for_token(file.path()), sidecar).0.unwrap();
    }
}
