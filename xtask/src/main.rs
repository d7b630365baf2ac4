//! Development commands, run as `cargo xtask <command>`.

mod bench;
mod demo;
mod flux_distribution;
mod gen_crds;
mod gen_manifests;
mod gen_protobuf;
mod generated;
mod lint;
mod new;
mod semver;
mod soak;
mod tenant;
mod test;
mod tools;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Development commands of kube-manager. Each does its own set-up.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Measure one operator on kube-manager, controller-runtime and plain kube-rs
    Bench(bench::Args),
    /// Start real API servers and show a manager at work
    Demo(demo::Args),
    /// Lay out flux-manager's storage path from the Flux project's releases
    FluxDistribution(flux_distribution::Args),
    /// Write the CRDs under deploy/ from the Rust types
    GenCrds(gen_crds::Args),
    /// Write the kustomize bases under deploy/ from the managers' wiring
    GenManifests(gen_manifests::Args),
    /// Write the protobuf tables from Kubernetes' Go types
    GenProtobuf(gen_protobuf::Args),
    /// Run the linters, and the checks of generated files, dependencies and packages
    Lint,
    /// Make a package for a new operator, outside this workspace
    New(new::Args),
    /// Check that the API of a git revision still holds, with cargo-semver-checks
    Semver(semver::Args),
    /// Run replicas of two operators under random faults
    Soak(soak::Args),
    /// Run every test in the workspace, doctests included
    Test(test::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Bench(args) => bench::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::FluxDistribution(args) => flux_distribution::run(&args),
        Command::GenCrds(args) => gen_crds::run(&args),
        Command::GenManifests(args) => gen_manifests::run(&args),
        Command::GenProtobuf(args) => gen_protobuf::run(&args),
        Command::Lint => lint::run(),
        Command::New(args) => new::run(&args),
        Command::Semver(args) => semver::run(&args),
        Command::Soak(args) => soak::run(&args),
        Command::Test(args) => test::run(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
