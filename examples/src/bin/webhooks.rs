//! How do I default and validate objects? Every ConfigMap gets a team, which only
//! an administrator may change.
//!
//! Register `/mutate--v1-configmap` and `/validate--v1-configmap` with the API server.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_manager::{
    Admission, Manager, Tls, Webhook, Webhooks,
    flags::{Address, GoDuration, Logging, Syntax},
};

/// Gives ConfigMaps a team.
#[derive(clap::Parser)]
struct Args {
    /// Where to serve webhooks
    #[arg(long, default_value = ":9443")]
    webhook_address: Address,
    /// The directory with tls.crt and tls.key
    #[arg(long)]
    cert_dir: String,
    /// A file in that directory with the authority of the API server's client certificate
    #[arg(long)]
    client_ca: Option<String>,
    /// How long to go on serving after a stop is asked for
    #[arg(long, default_value = "5s")]
    linger: GoDuration,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Syntax::Pflag.parse::<Args>();
    Logging::new().init();
    let mut tls = Tls::new().directory(args.cert_dir);
    if let Some(file) = args.client_ca {
        tls = tls.client_ca(file);
    }
    let webhooks = Webhooks::new(args.webhook_address)
        .tls(tls)
        .linger(args.linger.get())
        .add(Webhook::defaulting(default))
        .add(Webhook::validating(validate));
    Manager::new("teams").webhooks(webhooks).run().await
}

async fn default(mut map: ConfigMap, request: Admission) -> Result<ConfigMap> {
    if !map.labels().contains_key("team") {
        request.warn("there is no team label, so this belongs to platform");
        map.labels_mut().insert("team".into(), "platform".into());
    }
    Ok(map)
}

async fn validate(map: ConfigMap, request: Admission) -> Result<()> {
    let is_admin = request.user().groups.iter().flatten().any(|group| group == "system:masters");
    if !is_admin
        && let Some(old) = request.old::<ConfigMap>()?
        && let Some(team) = old.labels().get("team")
    {
        ensure!(map.labels().get("team") == Some(team), "the team must stay {team}");
    }
    Ok(())
}
