//! How do I take over the objects of an operator that this one replaces?
//!
//! Each Claim's ConfigMap was applied by `claims-go`. It is left alone while it is as wanted,
//! and with the first real change loses the fields that only `claims-go` sent.

use anyhow::Result;
use examples::{Claim, ClaimStatus};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::ObjectMeta;
use kube_manager::{
    Action, ClusterConfig, Context, Controller, Manager, Owned, Source,
    flags::{Logging, Syntax},
};

/// The one port that all Claims share.
const PORT: u16 = 443;

/// Replaces claims-go.
#[derive(clap::Parser)]
struct Args {
    /// The namespace of the Claims
    #[arg(long, default_value = "default")]
    namespace: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Syntax::Pflag.parse::<Args>();
    Logging::new().init();
    let config = ClusterConfig::infer()?.field_manager("claims").succeeds("claims-go");
    let home = config.connect().await?.in_namespace(&args.namespace);
    // What users change goes before the repair of drift.
    let children = Source::<ConfigMap>::from(&home).priority(-10);
    let claims = Controller::<Claim>::new(&home).owns(children);
    Manager::new("takeover").add(claims.run(reconcile)).run().await
}

async fn reconcile(mut claim: Claim, cx: Context) -> Result<Action> {
    let mut child = ConfigMap {
        metadata: ObjectMeta { name: claim.metadata.name.clone(), ..ObjectMeta::default() },
        data: Some([("purpose".into(), claim.spec.purpose.clone())].into()),
        ..ConfigMap::default()
    };
    child.set_controller(&claim)?;
    cx.cluster().apply(&child).await?;

    claim.status = Some(ClaimStatus { port: PORT });
    cx.cluster().apply_status(&claim).await?;
    Ok(Action::await_change())
}
