//! The command `manifests` of a manager that has flags of its own, and a base for each cluster.

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, anyhow};
use kube_manager_cluster::{Cluster, ClusterConfig};
use kube_manager_flags::Syntax;
use serde_json::{Value, json};

use super::{Account, Base, Workload, print};
use crate::checked;

/// The user of the images that this project's Dockerfile builds.
const USER: u32 = 65532;

/// Prints everything that installs this manager in one cluster. Its own flags follow `--`.
#[derive(clap::Parser, Debug)]
#[command(name = "manifests")]
pub struct Request {
    /// The manager's image
    #[arg(long, value_parser = checked::word)]
    image: String,
    /// The namespace that it runs in; else its usual one
    #[arg(long, value_parser = checked::namespace)]
    namespace: Option<String>,
    /// Print the objects of this base, for another of its clusters or modes
    #[arg(long, value_name = "NAME", conflicts_with = "output")]
    pub base: Option<String>,
    /// Write all its kustomize bases here instead, each with its Namespace and CRDs in a base `data`
    #[arg(long, value_name = "DIRECTORY")]
    output: Option<PathBuf>,
    /// Add a PodDisruptionBudget, under which a drain waits until another replica is ready
    #[arg(long)]
    disruption_budget: bool,
    /// Add a NetworkPolicy, under which only namespaces labelled metrics=enabled can scrape it
    #[arg(long)]
    network_policy: bool,
    /// Take the CRDs from the base `crds` in that directory, as `deploy/` does
    #[arg(long, hide = true)]
    shared_crds: bool,
    #[arg(skip)]
    own: Vec<String>,
}

impl Request {
    pub fn namespace_or<'a>(&'a self, usual: &'a str) -> &'a str {
        self.namespace.as_deref().unwrap_or(usual)
    }

    /// The Deployment's arguments: these, and then the user's.
    pub fn arguments(&self, usual: &[&str]) -> Vec<String> {
        usual.iter().map(|it| (*it).to_owned()).chain(self.own.clone()).collect()
    }

    /// The settings that a Pod would have with these arguments and variables.
    pub fn settings<T: clap::Parser>(
        syntax: Syntax,
        arguments: &[String],
        variables: &[(&str, &str)],
    ) -> T {
        let line = ["manifests"].into_iter().chain(arguments.iter().map(String::as_str));
        syntax.try_parse_from(line, variables).unwrap_or_else(|error| error.exit()).settings
    }

    pub fn workload(&self, account: Account, app: &str) -> Workload {
        Workload::new(account, app, &self.image).pod(&json!({
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": {"runAsUser": USER, "runAsGroup": USER},
        }))
    }

    /// Lets the user of the image read files that only their group may.
    pub fn file_group() -> Value {
        json!({"securityContext": {"fsGroup": USER}})
    }

    /// The Deployment, and what was asked for beside it. Neither of those is safe to add to every
    /// installation: a drain fails on a Pod that has two budgets, and a policy closes ports that
    /// were open, or opens what another policy had closed.
    pub fn deployment(&self, workload: &Workload) -> Vec<Value> {
        let budget = self.disruption_budget.then(|| workload.disruption_budget());
        let policy = self.network_policy.then(|| workload.network_policy());
        [Some(workload.deployment()), budget, policy].into_iter().flatten().collect()
    }

    fn write(&self, bases: &[Base]) -> Result<()> {
        if let Some(output) = &self.output {
            let crds = Vec::from_iter(bases.iter().flat_map(Base::crds));
            let crds = self.shared_crds.then_some(&*crds);
            return bases.iter().try_for_each(|base| base.write(output, crds));
        }
        let wanted = self.base.as_deref().unwrap_or_default();
        print(bases.iter().find(|it| it.path == wanted).with_context(|| {
            let others = bases.iter().map(|it| &it.path).filter(|it| !it.is_empty());
            format!("--base: {wanted:?} is none of its other bases, {:?}", Vec::from_iter(others))
        })?)
    }
}

/// Whether the first argument is `manifests`.
pub fn is_asked_for() -> bool {
    std::env::args_os().nth(1).is_some_and(|it| it == "manifests")
}

/// All of that command: prints one of the bases, or writes them all.
pub async fn command(bases: impl AsyncFnOnce(&Request) -> Result<Vec<Base>>) -> ExitCode {
    run(async {
        let (ours, own) = words()?;
        let request = Request { own, ..parse(&ours) };
        request.write(&bases(&request).await?)
    })
    .await
}

/// A cluster to wire a manager with, which is not there.
pub async fn nowhere() -> Result<Cluster> {
    // No port has this number, so nothing can be reached.
    Ok(ClusterConfig::for_server("http://127.0.0.1:0")?.connect().await?)
}

pub(crate) async fn run(command: impl Future<Output = Result<()>>) -> ExitCode {
    let Err(error) = command.await else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

/// The command's arguments before and after `--`.
pub(crate) fn words() -> Result<(Vec<String>, Vec<String>)> {
    let words = std::env::args_os().skip(2).map(OsString::into_string);
    let mut words =
        words.collect::<Result<Vec<_>, _>>().map_err(|_| anyhow!("an argument is not UTF-8"))?;
    let own = words.iter().position(|it| it == "--").map(|at| words.split_off(at).split_off(1));
    Ok((words, own.unwrap_or_default()))
}

/// Without this process's variables, which the Deployment will not have.
pub(crate) fn parse<T: clap::Parser>(words: &[String]) -> T {
    Request::settings(Syntax::Go, words, &[])
}
