//! The flags that every operator has.

use std::path::PathBuf;

use kube_manager_flags::{Address, LogFormat, Logging};
use tracing::Level;

use crate::{PlanFlags, Tls, checked};

/// The flags of an [`Operator`](crate::Operator), under kubebuilder's names and with its defaults.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct StandardFlags {
    /// The cluster's kubeconfig; else KUBECONFIG, the Pod's account, then ~/.kube/config
    #[arg(long, value_name = "FILE", default_value = "", hide_default_value = true)]
    pub kubeconfig: String,
    /// Watch only these namespaces, parted by commas; else all
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = checked::namespace)]
    pub namespaces: Vec<String>,
    /// Run the controllers only while holding the Lease
    #[arg(long)]
    pub leader_elect: bool,
    /// Where to serve /healthz and /readyz; 0 is off
    #[arg(long, default_value = ":8081", value_name = "ADDRESS")]
    pub health_probe_bind_address: Address,
    /// Where to serve /metrics, such as :8443; 0 is off
    #[arg(long, default_value = "0", value_name = "ADDRESS")]
    pub metrics_bind_address: Address,
    /// Serve /metrics over TLS, and only to accounts that RBAC allows that path
    #[arg(long, default_value_t = true)]
    pub metrics_secure: bool,
    /// The directory with the certificate for /metrics; else it is self-signed
    #[arg(long, value_name = "DIRECTORY", default_value = "", hide_default_value = true)]
    pub metrics_cert_path: String,
    /// That certificate's file
    #[arg(long, default_value = "tls.crt", value_name = "FILE")]
    pub metrics_cert_name: PathBuf,
    /// Its key's file
    #[arg(long, default_value = "tls.key", value_name = "FILE")]
    pub metrics_cert_key: PathBuf,
    /// Where to serve the webhooks; 0 is off
    #[arg(long, default_value = ":9443", value_name = "ADDRESS")]
    pub webhook_bind_address: Address,
    /// The directory with the webhooks' certificate; else the operator keeps one in a Secret
    #[arg(long, value_name = "DIRECTORY", default_value = "", hide_default_value = true)]
    pub webhook_cert_path: String,
    /// That certificate's file
    #[arg(long, default_value = "tls.crt", value_name = "FILE")]
    pub webhook_cert_name: PathBuf,
    /// Its key's file
    #[arg(long, default_value = "tls.key", value_name = "FILE")]
    pub webhook_cert_key: PathBuf,
    /// `--plan` and `--plan-timeout`.
    #[command(flatten)]
    pub plan: PlanFlags,
    /// Log as text; if false, as JSON
    #[arg(long, default_value_t = true)]
    zap_devel: bool,
    /// Log as console or json, whatever --zap-devel says
    #[arg(long, value_name = "FORMAT", value_parser = ["console", "json"])]
    zap_encoder: Option<String>,
    /// error, info, debug, or a verbosity: from 4 each write, from 6 each request
    #[arg(long, default_value = "info", value_name = "LEVEL", value_parser = level)]
    zap_log_level: Level,
    // Accepted, so that kubebuilder's manifests work. They have no effect.
    #[arg(long, hide = true)]
    zap_stacktrace_level: Option<String>,
    #[arg(long, hide = true)]
    zap_time_encoding: Option<String>,
    #[arg(long, hide = true)]
    enable_http2: bool,
}

impl StandardFlags {
    pub(super) fn logging(&self) -> Logging {
        let is_text = self.zap_encoder.as_ref().map_or(self.zap_devel, |it| it == "console");
        let format = if is_text { LogFormat::Text } else { LogFormat::Json };
        Logging::new().level(self.zap_log_level).format(format)
    }

    pub(super) fn metrics_tls(&self) -> Tls {
        let tls = Tls::new().directory(&self.metrics_cert_path);
        tls.files(&self.metrics_cert_name, &self.metrics_cert_key)
    }

    /// `None` if the operator keeps the certificate itself.
    pub(super) fn webhook_tls(&self) -> Option<Tls> {
        let tls = Tls::new().directory(&self.webhook_cert_path);
        let tls = tls.files(&self.webhook_cert_name, &self.webhook_cert_key);
        (!self.webhook_cert_path.is_empty()).then_some(tls)
    }
}

fn level(text: &str) -> Result<Level, &'static str> {
    match (text.trim(), text.trim().parse::<u8>()) {
        ("error" | "panic", _) => Ok(Level::ERROR),
        ("info", _) | (_, Ok(0..=3)) => Ok(Level::INFO),
        ("debug", _) | (_, Ok(4..=5)) => Ok(Level::DEBUG),
        (_, Ok(_)) => Ok(Level::TRACE),
        _ => Err("expected error, info, debug or a number"),
    }
}
