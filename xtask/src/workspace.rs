//! Where things are, and how to run programs there.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The root of the workspace around the current directory.
///
/// Asked at run time: clones that share a target folder share this binary too.
pub(crate) fn root() -> Result<PathBuf> {
    let manifest =
        output(cargo().args(["locate-project", "--workspace", "--message-format=plain"]))?;
    let root = Path::new(manifest.trim_end()).parent().context("cargo named no workspace")?;
    Ok(root.to_owned())
}

/// The cargo that started us.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` describes xtask in these. Build scripts that watch them would
    // be rerun, with all that depends on them, on each switch to plain cargo.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}

/// The folder for what we download or build once per machine.
pub(crate) fn cache_dir() -> Result<PathBuf> {
    let base = match env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()) {
        Some(dir) => PathBuf::from(dir),
        None => env::home_dir().context("set HOME or XDG_CACHE_HOME")?.join(".cache"),
    };
    Ok(base.join("kube-manager"))
}

/// Looks for a program on the `PATH`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(&file)).find(|path| path.is_file())
}

/// Runs a command to its end, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {}", describe(command)))?;
    ensure!(status.success(), "{} ended with {status}", describe(command));
    Ok(())
}

/// Like [`run`], and returns the standard output.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {}", describe(command)))?;
    ensure!(output.status.success(), "{} ended with {}", describe(command), output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = std::iter::once(program).chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}

/// Runs `cargo build` with arguments that choose one binary, and returns its path.
pub(crate) fn build(root: &Path, args: &[&str]) -> Result<PathBuf> {
    let build = ["build", "--message-format=json-render-diagnostics"];
    let messages = output(cargo().current_dir(root).args(build).args(args))?;
    let executable = |line| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    let program = messages.lines().rev().find_map(executable);
    program.with_context(|| format!("cargo build {} made no binary", args.join(" ")))
}

/// What cargo says about the workspace's own packages.
pub(crate) fn metadata(root: &Path) -> Result<Value> {
    let args = ["metadata", "--no-deps", "--format-version=1"];
    let metadata = output(cargo().current_dir(root).args(args))?;
    serde_json::from_str(&metadata).context("cannot read cargo metadata")
}

/// The packages in [`metadata`] that are for users.
pub(crate) fn published(metadata: &Value) -> impl Iterator<Item = &Value> {
    metadata["packages"].as_array().into_iter().flatten().filter(|it| it["publish"].is_null())
}

/// `--features=` with every feature but `fips`, which would swap the cryptography under all
/// other tests. `.ci/run` checks that one by itself.
pub(crate) fn ordinary_features(root: &Path) -> Result<String> {
    let metadata = metadata(root)?;
    let mut features = Vec::new();
    for package in metadata["packages"].as_array().context("cargo metadata lists no packages")? {
        let name = package["name"].as_str().unwrap_or_default();
        let own = package["features"].as_object().into_iter().flat_map(|own| own.keys());
        features.extend(own.filter(|it| *it != "fips").map(|feature| format!("{name}/{feature}")));
    }
    Ok(format!("--features={}", features.join(",")))
}
