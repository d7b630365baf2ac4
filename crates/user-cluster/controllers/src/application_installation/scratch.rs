//! The private folder of a reconcile, and the programs that run in it.

use std::{
    env,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use kube_manager::{Key, Leadership};
use tempfile::TempDir;

use super::State;

/// How long a program may take that waits for no workload.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(300);
const PREFIX: &str = "pass-";
/// How much of a program's error is kept.
const LONGEST_ERROR: usize = 3000;

/// Gives the cache's real path, without what a killed process left behind, credentials among it.
async fn sweep(cache: &str, leadership: &Leadership) -> io::Result<PathBuf> {
    tokio::fs::create_dir_all(cache).await?;
    // A plan may run beside the leader, whose folders these then are.
    if leadership.is_planning() {
        return fs::canonicalize(cache);
    }
    for entry in fs::read_dir(cache)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            tokio::fs::remove_dir_all(entry.path()).await?;
        }
    }
    fs::canonicalize(cache)
}

/// Removed when it is dropped.
pub(super) struct Scratch {
    dir: TempDir,
    leadership: Leadership,
    /// What no error may repeat.
    secrets: Vec<String>,
}

impl Scratch {
    pub(super) async fn new(cx: &kube_manager::Context<State>) -> Result<Self> {
        let (cache, mut builder) = (&cx.state().options.cache, tempfile::Builder::new());
        let dir = cx.state().cache.get_or_try_init(|| sweep(cache, cx.leadership())).await;
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        let dir = dir.and_then(|dir| builder.tempdir_in(dir));
        let dir = dir.with_context(|| format!("cannot use the application cache {cache}"))?;
        let scratch = Self { dir, leadership: cx.leadership().clone(), secrets: Vec::new() };
        scratch.write("kubeconfig", cx.cluster().kubeconfig()?)?;
        Ok(scratch)
    }

    pub(super) fn root(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        // The folder is private already, but ssh goes by the file.
        fs::write(self.path(name), content)
            .and_then(|()| fs::set_permissions(self.path(name), Permissions::from_mode(0o600)))
            .with_context(|| format!("cannot write {name} in the application cache"))
    }

    pub(super) fn hide(&mut self, secret: &str) {
        self.secrets.extend((!secret.is_empty()).then(|| secret.to_owned()));
    }

    /// Helm, with no configuration, plugin or cache but this reconcile's.
    pub(super) fn helm(&self) -> Command {
        let mut helm = self.command("helm", |name| name.starts_with("HELM_"));
        for (variable, name) in [
            ("KUBECONFIG", "kubeconfig"),
            ("KUBECACHEDIR", "kube"),
            ("DOCKER_CONFIG", "docker"),
            ("HELM_CACHE_HOME", "helm"),
            ("HELM_CONFIG_HOME", "helm"),
            ("HELM_DATA_HOME", "helm"),
            ("HELM_REGISTRY_CONFIG", "registries.json"),
            ("HELM_REPOSITORY_CONFIG", "repositories.yaml"),
        ] {
            helm.env(variable, self.path(name));
        }
        helm
    }

    /// A program that inherits our environment, proxies and trusted authorities
    /// included, but for the variables that `drop` picks.
    pub(super) fn command(&self, program: &str, drop: impl Fn(&str) -> bool) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os().filter(|(name, _)| drop(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.current_dir(self.root()).env("TMPDIR", self.root());
        command
    }

    /// Runs Helm to change a release. A plan lists that, and does not run it.
    pub(super) async fn change(&self, release: &Key, helm: Command, limit: Duration) -> Result<()> {
        let verb = helm.get_args().next().unwrap_or_default().display().to_string();
        self.leadership.check_for(format_args!("helm {verb} {release}"))?;
        self.run(helm, limit).await
    }

    /// Runs Helm for what changes nothing outside this folder.
    pub(super) async fn run(&self, command: Command, limit: Duration) -> Result<()> {
        let verb = command.get_args().next().unwrap_or_default().display();
        self.run_as(&format!("helm {verb}"), command, limit).await
    }

    /// The program is killed after `limit`, or when leadership ends. A plan runs it too.
    pub(super) async fn run_as(&self, what: &str, command: Command, limit: Duration) -> Result<()> {
        let output = tokio::time::timeout(limit, self.leadership.for_reads().output(command))
            .await
            .map_err(|_| anyhow!("{what} took longer than {limit:?}"))??;
        if !output.status.success() {
            let [mut said, progress] =
                [&output.stderr, &output.stdout].map(|it| String::from_utf8_lossy(it).into_owned());
            // Why a repository failed is an indented line among Helm's progress.
            said.extend(progress.lines().filter(|line| line.starts_with('\t')));
            bail!("{what} failed: {}", error_text(&said, &self.secrets, self.root()));
        }
        Ok(())
    }
}

/// What a program said, on one line, and the same whenever the cause is.
fn error_text(said: &str, secrets: &[String], folder: &Path) -> String {
    let mut said = said.replace(&format!("{}/", folder.display()), "");
    for secret in secrets {
        said = said.replace(secret, "(hidden)");
    }
    // Helm's warnings come before its error.
    let error = said.find("Error: ").map_or(&*said, |at| &said[at + "Error: ".len()..]);
    let mut line = error.split_whitespace().collect::<Vec<_>>().join(" ");
    line.truncate(line.floor_char_boundary(LONGEST_ERROR));
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_short_steady_and_free_of_secrets() {
        let said = "level=WARN at 10:00\nError: /cache/pass-1/chart:\n\tbad password a b\n";
        let clean = |said| error_text(said, &["a b".into()], Path::new("/cache/pass-1"));
        assert_eq!(clean(said), "chart: bad password (hidden)");
        assert_eq!(clean(&"é".repeat(4000)).len(), LONGEST_ERROR);
    }
}
