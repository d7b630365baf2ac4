//! How do I serve two versions of a kind? `v1` has a size in inches, `v2` in millimetres.
//!
//! Point the CRD's `conversion` at `/convert`.

use anyhow::Result;
use examples::{v1, v2};
use kube_manager::{
    Manager, Tls, Webhook, Webhooks,
    flags::{Address, Logging, Syntax},
};

const MILLIMETRES_PER_INCH: f64 = 25.4;

/// Converts Bolts.
#[derive(clap::Parser)]
struct Args {
    /// Where to serve webhooks
    #[arg(long, default_value = ":9443")]
    webhook_address: Address,
    /// The directory with tls.crt and tls.key
    #[arg(long)]
    cert_dir: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Syntax::Pflag.parse::<Args>();
    Logging::new().init();
    let webhooks = Webhooks::new(args.webhook_address)
        .tls(Tls::new().directory(args.cert_dir))
        .add(Webhook::converting(up))
        .add(Webhook::converting(down));
    Manager::new("bolts").webhooks(webhooks).run().await
}

async fn up(v1::Bolt { metadata, spec }: v1::Bolt) -> Result<v2::Bolt> {
    let millimetres = spec.inches * MILLIMETRES_PER_INCH;
    Ok(v2::Bolt { metadata, spec: v2::BoltSpec { millimetres } })
}

async fn down(v2::Bolt { metadata, spec }: v2::Bolt) -> Result<v1::Bolt> {
    let inches = spec.millimetres / MILLIMETRES_PER_INCH;
    Ok(v1::Bolt { metadata, spec: v1::BoltSpec { inches } })
}
