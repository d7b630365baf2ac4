//! An operator's `main`: its command line, and then either its manager or its manifests.

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result};
use kube_manager_cluster::{Cluster, ClusterConfig};
use kube_manager_flags::Syntax;

use super::{Operator, StandardFlags, manifests::Request};
use crate::{Manager, manifests};

/// Runs the operator. With `manifests` as the first argument, it prints what installs it instead.
#[derive(clap::Parser)]
#[command(name = program())]
struct Line<A: clap::Args> {
    #[command(flatten)]
    own: A,
    #[command(flatten)]
    standard: StandardFlags,
}

fn program() -> String {
    let path = std::env::args_os().next().unwrap_or_default();
    Path::new(&path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Operator {
    /// An operator on a cluster that you have, with every flag at its default. It serves tests,
    /// to wire a controller for [`run_once`](crate::Controller::run_once).
    ///
    /// # Errors
    ///
    /// If the name is no DNS label.
    pub fn new(name: &str, cluster: &Cluster) -> Result<Self> {
        let line = Syntax::Go.try_parse_from::<Line<()>>([name], &[])?.settings;
        Self::with(
            name,
            cluster.client().default_namespace().into(),
            line.standard,
            cluster.clone(),
        )
    }

    /// All of a `main`. It reads the command line, sets up logging, connects, has `wire` add the
    /// operator's parts, and [runs](Manager::launch) them.
    ///
    /// `A` has the flags beside the standard ones, or is `()`. `wire` also runs for the
    /// [manifests](Self#manifests), on a cluster that is not there, so it must send no request.
    pub async fn launch<A: clap::Args>(
        name: &str,
        wire: impl AsyncFnOnce(Self, A) -> Result<Self>,
    ) -> ExitCode {
        if manifests::is_asked_for() {
            return manifests::run(print(name, wire)).await;
        }
        let Line { own, standard } = Syntax::Go.parse::<Line<A>>();
        standard.logging().init();
        Manager::launch_or_plan(&standard.plan.clone(), async {
            let home =
                ClusterConfig::from_kubeconfig_or_infer(&standard.kubeconfig)?.connect().await?;
            let namespace = std::env::var("POD_NAMESPACE").ok().filter(|it| !it.is_empty());
            let namespace = namespace.unwrap_or_else(|| home.client().default_namespace().into());
            Ok(wire(Self::with(name, namespace, standard, home)?, own).await?.assemble())
        })
        .await
    }
}

async fn print<A: clap::Args>(
    name: &str,
    wire: impl AsyncFnOnce(Operator, A) -> Result<Operator>,
) -> Result<()> {
    let (ours, own) = manifests::words()?;
    let request: Request = manifests::parse(&ours);
    let arguments = request.arguments(own);
    let Line { own, standard } = manifests::parse::<Line<A>>(&arguments);
    let operator =
        Operator::with(name, request.namespace.clone(), standard, manifests::nowhere().await?)?;
    request.write(wire(operator, own).await.context("cannot wire the operator")?, &arguments)
}
