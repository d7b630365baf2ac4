//! Charts from git repositories.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube_manager::{Amount, Cluster};
use kube_manager_user_cluster_api::applications::{
    GitCredentials, GitReference, GitSignIn, GitSource,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use walkdir::WalkDir;

use super::{
    credentials::{self, authority, password_in},
    scratch::{Scratch, TIME_LIMIT},
};

/// Our own user's keys and known hosts do not count. The system's known hosts do.
const SSH: &str = r#"ssh -F /dev/null -o BatchMode=yes -o IdentityAgent=none -o IdentitiesOnly=yes \
    -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\"$HOME/known_hosts\"" -o LogLevel=ERROR \
    -i "$HOME/ssh-key" -o IdentityFile=none"#;
/// Beside that, these keep an ordinary repository within the memory that git gets.
const SETTINGS: [(&str, &str); 4] = [
    ("core.sshCommand", SSH),
    ("core.deltaBaseCacheLimit", "8m"),
    ("core.preloadIndex", "false"),
    ("pack.threads", "1"),
];
/// The key, beside an SSH key, that holds the public keys of the hosts.
const KNOWN_HOSTS: &str = "known_hosts";

/// The files of one commit. No link among them leads outside.
pub(super) struct Checkout {
    root: PathBuf,
    pub(super) chart: PathBuf,
}

impl Checkout {
    /// The folder at `path` from `base`, if that is within the checkout.
    pub(super) fn resolve(&self, base: &Path, path: &str) -> Result<PathBuf> {
        let found = base.join(path).canonicalize().ok();
        found
            .filter(|found| found.starts_with(&self.root) && found.is_dir())
            .with_context(|| format!("{path:?} is no folder within the git repository"))
    }
}

pub(super) async fn check_out(
    scratch: &mut Scratch,
    seed: &Cluster,
    source: &GitSource,
    size_limit: Amount,
) -> Result<Checkout> {
    let (reference, commit) = wanted(&source.reference)?;
    let remote = source.remote.trim();
    scratch.hide(password_in(remote).unwrap_or(""));
    let mut config = Vec::from(SETTINGS.map(|(key, value)| (key, value.to_owned())));
    config.push(("remote.origin.url", remote.to_owned()));
    if let Some(credentials) = &source.credentials {
        config.extend(sign_in(scratch, seed, remote, credentials).await?);
    }

    let (scratch, root) = (&*scratch, scratch.path("checkout"));
    fs::create_dir(&root).context("cannot make a folder in the application cache")?;
    // A few trees that name each other expand to millions of paths before one reaches the disk.
    let mebibytes = (size_limit.ceil().unwrap_or(0) >> 21).max(64);
    let limited = format!(r#"ulimit -d {} && exec git "$@""#, mebibytes << 10);
    let git = |arguments: &[&str]| {
        let ours = |name: &str| name.starts_with("GIT_") && !name.starts_with("GIT_SSL_");
        let mut git = scratch.command("sh", |name| ours(name) || name.ends_with("_ASKPASS"));
        git.args(["-c", &limited, "git"]).args(arguments).env("LC_ALL", "C");
        git.env("HOME", scratch.root()).env("XDG_CONFIG_HOME", scratch.root());
        git.env("GIT_DIR", scratch.path("git")).env("GIT_WORK_TREE", &root);
        git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
        git.env("GIT_ALLOW_PROTOCOL", "http:https:ssh:git");
        // Settings go by the environment, which other users cannot read.
        git.env("GIT_CONFIG_COUNT", config.len().to_string());
        for (at, (key, value)) in config.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{at}"), key)
                .env(format!("GIT_CONFIG_VALUE_{at}"), value);
        }
        let what = format!("git {}", arguments[0]);
        async move {
            scratch.run_as(&what, git, TIME_LIMIT).await.map_err(|error| {
                if !error.to_string().contains("Out of memory") {
                    return error;
                }
                anyhow!(
                    "{what} needs over {mebibytes} MiB of memory; raise -application-size-limit"
                )
            })
        }
    };

    git(&["init", "--quiet", "--template="]).await?;
    let history = if commit.is_some() { "--no-tags" } else { "--depth=1" };
    let fetched = git(&["fetch", "--quiet", "--no-auto-gc", history, "origin", &reference]).await;
    match (fetched, source.credentials.as_ref().and_then(|it| it.ssh_key.as_ref())) {
        (Err(error), Some(key)) if error.to_string().contains("Host key verification failed") => {
            let place = credentials::place(seed, key, KNOWN_HOSTS);
            bail!("the host's key is not under {place}; check and add what ssh-keyscan prints")
        }
        (fetched, _) => fetched?,
    }
    if let Some(commit) = commit
        && git(&["merge-base", "--is-ancestor", commit, "FETCH_HEAD"]).await.is_err()
    {
        bail!("commit {commit} is not on {reference}");
    }
    git(&["checkout", "--quiet", "--detach", commit.unwrap_or("FETCH_HEAD")]).await?;

    let tree = root.clone();
    tokio::task::spawn_blocking(move || break_outward_links(&tree))
        .await?
        .context("cannot check the repository's links")?;
    let mut checkout = Checkout { chart: root.clone(), root };
    let path = source.path.as_deref().unwrap_or("").trim().trim_start_matches('/');
    checkout.chart = checkout.resolve(&checkout.root, path).context("bad path")?;
    Ok(checkout)
}

/// The full name of what to fetch, and the commit to take from it.
fn wanted(reference: &GitReference) -> Result<(String, Option<&str>)> {
    let [branch, commit, tag] = [&reference.branch, &reference.commit, &reference.tag]
        .map(|field| field.as_deref().map(str::trim).filter(|text| !text.is_empty()));
    let name = match (branch, commit, tag) {
        (Some(branch), ..) => format!("refs/heads/{branch}"),
        (None, Some(_), _) => bail!("ref.commit needs the ref.branch that it lies on"),
        (None, None, Some(tag)) => format!("refs/tags/{tag}"),
        (None, None, None) => bail!("ref needs a branch or a tag"),
    };
    let special = |c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c);
    ensure!(!name.contains(special), "{name:?} is no name of a branch or tag");
    if let Some(commit) = commit {
        let whole = commit.len() == 40 && commit.bytes().all(|it| it.is_ascii_hexdigit());
        ensure!(whole, "ref.commit {commit:?} is not 40 hexadecimal digits");
    }
    Ok((name, commit))
}

/// Gives the settings that git needs for these credentials.
async fn sign_in(
    scratch: &mut Scratch,
    seed: &Cluster,
    remote: &str,
    credentials: &GitCredentials,
) -> Result<Vec<(&'static str, String)>> {
    let GitCredentials { method, username, password, token, ssh_key } = credentials;
    Ok(match method {
        GitSignIn::Password => {
            let username = credentials::read(seed, "username", username.as_ref()).await?;
            let password = credentials::read(seed, "password", password.as_ref()).await?;
            scratch.hide(&password);
            let scheme = remote.split_once("://").map_or("", |(scheme, _)| scheme);
            let host = authority(remote).rsplit('@').next().unwrap_or("");
            let [username, password] =
                [&username, &password].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
            // The store serves this host alone, wherever a redirect leads.
            scratch
                .write(".git-credentials", format!("{scheme}://{username}:{password}@{host}\n"))?;
            vec![("credential.helper", "store".into())]
        }
        GitSignIn::Token => {
            let token = credentials::read(seed, "token", token.as_ref()).await?;
            let token = token.trim();
            ensure!(!token.contains(char::is_control), "the token has a control character");
            scratch.hide(token);
            // git would send the header to wherever a redirect leads.
            let header = format!("Authorization: Bearer {token}");
            vec![("http.extraHeader", header), ("http.followRedirects", "false".into())]
        }
        GitSignIn::SshKey => {
            let key = credentials::read(seed, "sshKey", ssh_key.as_ref()).await?;
            scratch.write("ssh-key", key.trim().replace('\r', "") + "\n")?;
            if let Some(key) = ssh_key
                && let Some(hosts) = credentials::read_beside(seed, key, KNOWN_HOSTS).await?
            {
                scratch.write(KNOWN_HOSTS, hosts.replace('\r', "") + "\n")?;
            }
            vec![("core.sshCommand", format!("{SSH} -l git"))]
        }
        other => anyhow::bail!("the method {other:?} is not supported"),
    })
}

/// Helm follows links, so a chart could read this process's files and tokens through one.
/// Each that does not end within `root` is made to lead nowhere, which Helm reports by name.
fn break_outward_links(root: &Path) -> io::Result<()> {
    for entry in WalkDir::new(root).into_iter().collect::<Result<Vec<_>, _>>()? {
        let path = entry.path();
        if entry.path_is_symlink() && !path.canonicalize().is_ok_and(|it| it.starts_with(root)) {
            fs::remove_file(path)?;
            std::os::unix::fs::symlink("/dev/null/outside-the-repository", path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_reference_is_never_an_option_or_a_refspec() {
        let commit = "a".repeat(40);
        for (reference, expected) in [
            (json!({"tag": "v1", "branch": " main "}), "refs/heads/main"),
            (json!({"tag": "--upload-pack=x", "branch": ""}), "refs/tags/--upload-pack=x"),
            (json!({"branch": "main", "commit": commit}), "refs/heads/main"),
            (json!({"tag": "v1", "commit": commit}), "needs the ref.branch"),
            (json!({"branch": "main", "commit": "--all"}), "not 40 hexadecimal digits"),
            (json!({"branch": "a:refs/heads/b"}), "is no name"),
            (json!({"branch": "*"}), "is no name"),
            (json!({}), "needs a branch or a tag"),
        ] {
            let reference: GitReference = from_value(reference).unwrap();
            let found = wanted(&reference).map_or_else(|error| error.to_string(), |it| it.0);
            assert!(found.contains(expected), "{found} does not contain {expected}");
        }
    }

    #[test]
    fn only_links_within_the_checkout_lead_anywhere() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("checkout");
        fs::create_dir_all(root.join("chart")).unwrap();
        fs::write(root.join("shared"), "").unwrap();
        fs::write(dir.path().join("outside"), "").unwrap();
        for (name, target) in
            [("in", "../shared"), ("out", "../../outside"), ("later", "../../later")]
        {
            symlink(target, root.join("chart").join(name)).unwrap();
        }

        break_outward_links(&root).unwrap();

        fs::write(dir.path().join("later"), "").unwrap();
        let leads = ["in", "out", "later"].map(|name| root.join("chart").join(name).exists());
        assert_eq!(leads, [true, false, false]);
    }
}
