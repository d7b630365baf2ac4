//! The private folder of a reconcile, and the programs that run in it.

use std::{
    env,
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use kube_manager::{Cluster, Leadership};
use tempfile::TempDir;
use tokio::sync::OnceCell;

/// How long a program may take that waits for no workload.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(300);
const PREFIX: &str = "pass-";
/// How much of a program's error is kept.
const LONGEST_ERROR: usize = 3000;

/// The folder that holds each reconcile's own.
pub(super) struct Cache {
    path: PathBuf,
    swept: OnceCell<()>,
}

impl Cache {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, swept: OnceCell::new() }
    }

    pub(super) async fn scratch(&self, leadership: &Leadership, user: &Cluster) -> Result<Scratch> {
        let create = async {
            self.swept.get_or_try_init(|| self.sweep()).await?;
            let mut builder = tempfile::Builder::new();
            builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
            builder.tempdir_in(self.path.canonicalize()?)
        };
        let dir = create
            .await
            .with_context(|| format!("cannot use the application cache {}", self.path.display()))?;
        let scratch = Scratch { dir, leadership: leadership.clone(), secrets: Vec::new() };
        scratch.write("kubeconfig", user.kubeconfig()?)?;
        Ok(scratch)
    }

    /// Removes what a killed process left behind, credentials among it.
    async fn sweep(&self) -> std::io::Result<()> {
        tokio::fs::create_dir_all(&self.path).await?;
        let mut entries = tokio::fs::read_dir(&self.path).await?;
        while let Some(entry) = entries.next_entry().await? {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                tokio::fs::remove_dir_all(entry.path()).await?;
            }
        }
        Ok(())
    }
}

/// Removed when it is dropped.
pub(super) struct Scratch {
    dir: TempDir,
    leadership: Leadership,
    /// What no error may repeat.
    secrets: Vec<String>,
}

impl Scratch {
    pub(super) fn root(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let mut options = fs::File::options();
        let file =
            options.write(true).create(true).truncate(true).mode(0o600).open(self.path(name));
        file.and_then(|mut file| file.write_all(content.as_ref()))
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

    pub(super) async fn run(&self, command: Command, limit: Duration) -> Result<()> {
        let verb = command.get_args().next().unwrap_or_default().display();
        self.run_as(&format!("helm {verb}"), command, limit).await
    }

    /// The program is killed after `limit`, or when leadership ends.
    pub(super) async fn run_as(&self, what: &str, command: Command, limit: Duration) -> Result<()> {
        let output = tokio::time::timeout(limit, self.leadership.output(command))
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
