//! Gives teams their share of a member cluster.

mod controller;
mod webhook;

use std::{path::PathBuf, process::ExitCode};

use kube_manager::{
    Cluster, ClusterConfig, Lease, Manager, Tls, Webhooks,
    flags::{Address, KlogFlags, Syntax},
};

/// Keeps a ResourceQuota in a member cluster for each Allowance in the hub.
#[derive(clap::Parser)]
struct Args {
    /// The member cluster's kubeconfig file
    #[arg(long)]
    member_kubeconfig: PathBuf,
    /// The most Pods that an Allowance may ask for
    #[arg(long, default_value_t = 100)]
    max_pods: u32,
    /// The directory with the webhook's tls.crt and tls.key
    #[arg(long)]
    cert_dir: PathBuf,
    /// Where to serve the webhook
    #[arg(long, default_value = ":9443")]
    webhook_address: Address,
    /// Where to serve /metrics
    #[arg(long, default_value = ":8080")]
    metrics_address: Address,
    /// Where to serve /healthz and /readyz
    #[arg(long, default_value = ":8081")]
    health_address: Address,
    #[command(flatten)]
    log: KlogFlags,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Syntax::Pflag.parse::<Args>();
    args.log.logging().init();

    Manager::launch(async {
        let hub = ClusterConfig::infer()?.name("hub").connect().await?;
        let member = Cluster::from_kubeconfig("member", &args.member_kubeconfig).await?;
        let webhooks = Webhooks::new(args.webhook_address)
            .tls(Tls::new().directory(args.cert_dir))
            .add(webhook::new(args.max_pods));

        Ok(Manager::new("allowances")
            .elect(Lease::new(&hub, "allowances").or_in_namespace("allowances"))
            .metrics(args.metrics_address)
            .health(args.health_address)
            .webhooks(webhooks)
            .add(controller::new(&hub, &member)))
    })
    .await
}
