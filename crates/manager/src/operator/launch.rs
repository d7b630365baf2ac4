//! An operator's `main`: its command line, and then either its manager or its manifests.

use std::{ffi::OsString, path::Path, process::ExitCode};

use anyhow::{Context, Result, anyhow, bail};
use kube_manager_cluster::{Cluster, ClusterConfig};
use kube_manager_flags::Syntax;

use super::{Operator, StandardFlags, manifests::Request};
use crate::Manager;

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
        if std::env::args_os().nth(1).is_some_and(|it| it == "manifests") {
            let Err(error) = print(name, wire).await else { return ExitCode::SUCCESS };
            eprintln!("error: {error:#}");
            return ExitCode::FAILURE;
        }
        let Line { own, standard } = Syntax::Go.parse::<Line<A>>();
        standard.logging().init();
        Manager::launch_or_plan(&standard.plan.clone(), async {
            let home =
                ClusterConfig::from_kubeconfig_or_infer(&standard.kubeconfig)?.connect().await?;
            let namespace = std::env::var("POD_NAMESPACE").ok().filter(|it| !it.is_empty());
            let namespace = namespace.unwrap_or_else(|| home.client().default_namespace().into());
            Ok(wire(Self::with(name, namespace, standard, home)?, own).await?.assemble().0)
        })
        .await
    }
}

async fn print<A: clap::Args>(
    name: &str,
    wire: impl AsyncFnOnce(Operator, A) -> Result<Operator>,
) -> Result<()> {
    let words = std::env::args_os().skip(2).map(OsString::into_string);
    let mut words =
        words.collect::<Result<Vec<_>, _>>().map_err(|_| anyhow!("an argument is not UTF-8"))?;
    let own = words.iter().position(|it| it == "--").map(|at| words.split_off(at).split_off(1));
    let request: Request = parse(&words);
    let arguments = request.arguments(own.unwrap_or_default());
    let Line { own, standard } = parse::<Line<A>>(&arguments);

    // No port has this number, so nothing can be reached.
    let nowhere = ClusterConfig::for_server("http://127.0.0.1:0")?.connect().await?;
    let operator = Operator::with(name, request.namespace.clone(), standard, nowhere)?;
    let mut operator = wire(operator, own).await.context("cannot wire the operator")?;
    let (manager, needs) = operator.assemble();
    let of_task =
        |task: &crate::Task| Some(format!("controller {}: {}", task.name, task.problem.as_ref()?));
    if let Some(problem) = manager.tasks.iter().find_map(of_task).or(manager.problem) {
        bail!(problem);
    }
    request.write(&operator, &needs, &arguments)
}

/// Without this process's variables, which the Deployment will not have.
fn parse<T: clap::Parser>(words: &[String]) -> T {
    let line = ["manifests"].into_iter().chain(words.iter().map(String::as_str));
    Syntax::Go.try_parse_from(line, &[]).unwrap_or_else(|error| error.exit()).settings
}
