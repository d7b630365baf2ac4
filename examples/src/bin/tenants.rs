//! Gives each Tenant a namespace with a site in it. Try it with `--plan`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use examples::Tenant;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace, ResourceQuota, Secret},
};
use kube::{ResourceExt, core::Expression};
use kube_manager::{Action, ChildOptions, Context, Controller, Crd, Desired, NotReady, Operator};
use serde_json::{from_value, json};

const LABEL: &str = "example.com/tenant";

#[derive(clap::Args)]
struct Flags {
    /// Where to put a file for each host name
    #[arg(long, default_value = ".")]
    hosts: PathBuf,
}

#[tokio::main]
async fn main() -> ExitCode {
    Operator::launch("tenants", async |operator, flags: Flags| {
        let at_once = ChildOptions { ignore_health: true, ..ChildOptions::default() };
        let tenants = Controller::<Tenant>::new(&operator)
            .children::<Namespace>(&operator)
            .children::<Secret>(&operator)
            .children_with::<Deployment>(&operator, at_once)
            .may::<ConfigMap>(&operator, &["get"])
            .reports(|tenant| &mut tenant.status.get_or_insert_default().conditions)
            .with_state(flags.hosts)
            .run(reconcile);
        let theirs = operator.cluster().watch().labels(Expression::Exists(LABEL.into()));
        let quotas = Controller::<Namespace>::new(&theirs)
            .may::<ResourceQuota>(&operator, &["get", "create", "patch"])
            .run(limit);
        Ok(operator.crd(Crd::<Tenant>::new()).add(tenants).add(quotas))
    })
    .await
}

async fn reconcile(tenant: Tenant, cx: Context<PathBuf>) -> Result<Action> {
    let (name, spec) = (tenant.name_any(), &tenant.spec);
    let labels = json!({LABEL: name});
    cx.child::<Namespace>(from_value(json!({"metadata": {"name": name, "labels": labels}}))?)
        .await?;
    let password = || {
        let password = format!("{:016x}", getrandom::u64()?);
        Ok(from_value::<Secret>(json!({"stringData": {"password": password}}))?)
    };
    cx.child_once((&*name, "site"), password).await?;

    if let Some(image) = &spec.image {
        let pod = json!({"containers": [{"name": "site", "image": image}]});
        let site = json!({"metadata": {"name": "site", "namespace": name}, "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }});
        cx.child::<Deployment>(from_value(site)?).await?;
    }
    if let Some(host) = &spec.host {
        if cx.cluster().get::<ConfigMap>((&*name, "certificate")).await?.is_none() {
            return Err(NotReady::waiting(format!("{host} has no certificate")).into());
        }
        let file = cx.state().join(&name);
        if !tokio::fs::read_to_string(&file).await.is_ok_and(|known| known == *host) {
            cx.leadership().check_for(format_args!("register {host}"))?;
            tokio::fs::write(file, host).await?;
        }
    }
    Ok(Action::await_change())
}

async fn limit(namespace: Namespace, cx: Context) -> Result<Action> {
    let quota = json!({"spec": {"hard": {"pods": "10"}}});
    cx.cluster()
        .keep(&Desired::of::<ResourceQuota>((&*namespace.name_any(), "limits"), quota))
        .await?;
    Ok(Action::await_change())
}
