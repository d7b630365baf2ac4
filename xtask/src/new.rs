//! `cargo xtask new`: a package for a new operator, made from `scaffold/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use kube_manager::names::{is_dns_label, is_dns_subdomain};

use crate::workspace;

const COPIED: [&str; 7] = [
    "src/lib.rs",
    "src/controller.rs",
    "src/webhook.rs",
    "src/main.rs",
    "tests/operator.rs",
    "Dockerfile",
    "README.md",
];

const MANIFEST: &str = r#"[package]
name = "scaffold"
version = "0.1.0"
edition = "2024"
rust-version = "1.95"
publish = false

[workspace]

[dependencies]
anyhow = "1"
k8s-openapi = { version = "0.29", features = ["earliest", "schemars"] }
kube = { version = "5.3", default-features = false, features = ["derive"] }
kube-manager = { git = URL }
schemars = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }

[dev-dependencies]
kube-manager-testkit = { git = URL }

[profile.dev.package."*"]
debug = false

[profile.release]
codegen-units = 1
lto = "fat"
strip = "debuginfo"
"#;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to make it. The folder's name becomes the operator's
    folder: PathBuf,
    /// The name of its kind
    #[arg(long, default_value = "Widget")]
    kind: String,
    /// That kind's API group
    #[arg(long, default_value = "example.com")]
    group: String,
    /// The URL of this repository; else that of its remote `origin`, or of this clone
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (root, folder) = (workspace::root()?, std::path::absolute(&args.folder)?);
    let url = args.git.clone().unwrap_or_else(|| origin(&root));
    let files = files(args, &root, &url)?;
    let is_free = fs::read_dir(&folder).map_or(!folder.exists(), |mut it| it.next().is_none());
    ensure!(is_free, "{} exists, and is no empty folder", folder.display());
    for (path, text) in files {
        let path = folder.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(&folder));
        written
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!("Made {}, on {url}. Run `cargo test` there, and see its README.", folder.display());
    Ok(())
}

fn files(args: &Args, root: &Path, url: &str) -> Result<Vec<(&'static str, String)>> {
    let (Args { kind, group, .. }, folder) = (args, std::path::absolute(&args.folder)?);
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    ensure!(
        is_dns_label(&name) && name.len() <= 55 && name.starts_with(char::is_alphabetic),
        "the folder's name {name:?} must be a letter and up to 54 more, digits or dashes, in lower case"
    );
    let is_type = kind.starts_with(|c: char| c.is_ascii_uppercase())
        && kind.chars().all(|c| c.is_ascii_alphanumeric());
    ensure!(is_type, "--kind {kind:?} must be a name such as Widget");
    ensure!(
        is_dns_subdomain(group) && group.contains('.'),
        "--group {group:?} must be a domain such as example.com"
    );

    let mut files = Vec::new();
    for path in COPIED {
        let text = fs::read_to_string(root.join("scaffold").join(path))
            .with_context(|| format!("cannot read scaffold/{path}"))?;
        let named = text.split("use scaffold::").map(|part| part.replace("scaffold", &name));
        let text = Vec::from_iter(named).join(&format!("use {}::", name.replace('-', "_")));
        files.push((
            path,
            text.replace("Widget", kind).replace("\"example.com\"", &format!("{group:?}")),
        ));
    }
    files.extend([
        ("Cargo.toml", MANIFEST.replace("scaffold", &name).replace("URL", &format!("{url:?}"))),
        // Cargo keeps of it the versions that the library was tested with.
        ("Cargo.lock", fs::read_to_string(root.join("Cargo.lock"))?),
        (".gitignore", "/target\n".into()),
        (".dockerignore", ".git\ntarget\n".into()),
    ]);
    Ok(files)
}

fn origin(root: &Path) -> String {
    let remote = workspace::output(
        Command::new("git").current_dir(root).args(["config", "remote.origin.url"]),
    );
    remote.ok().and_then(|it| for_cargo(it.trim())).unwrap_or(format!("file://{}", root.display()))
}

/// A remote as a URL, without a token that it may hold.
fn for_cargo(remote: &str) -> Option<String> {
    match remote.split_once("://") {
        Some((scheme @ ("http" | "https"), rest)) => {
            let (authority, path) = rest.split_once('/')?;
            Some(format!("{scheme}://{}/{path}", authority.rsplit('@').next()?))
        }
        Some(_) => Some(remote.into()),
        None => remote.split_once(':').map(|(host, path)| format!("ssh://{host}/{path}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(folder: &str, kind: &str, group: &str) -> Result<Vec<(&'static str, String)>> {
        let args =
            Args { folder: folder.into(), kind: kind.into(), group: group.into(), git: None };
        files(&args, &workspace::root()?, "https://git.example/r")
    }

    #[test]
    fn the_package_has_its_own_names_and_at_most_120_lines_of_source() {
        let files = made("/a/my-shop", "Order", "shop.example").unwrap();
        let own = files.iter().filter(|(path, _)| *path != "Cargo.lock");
        let all = String::from_iter(own.map(|(_, text)| text.as_str()));
        for part in [
            "use my_shop::{Order,",
            "launch(\"my-shop\"",
            "group = \"shop.example\"",
            "git = \"https://git.example/r\"",
        ] {
            assert!(all.contains(part), "{part}");
        }
        assert!(!all.contains("scaffold") && !all.contains("Widget"));
        let source = files.iter().filter(|(path, _)| path.starts_with("src/"));
        assert!(source.map(|(_, text)| text.lines().count()).sum::<usize>() <= 120);
    }

    #[test]
    fn a_bad_name_is_refused() {
        for (folder, kind, group, named) in [
            ("My Shop", "A", "a.b", "folder"),
            ("a", "a b", "a.b", "--kind"),
            ("a", "A", "apps", "--group"),
        ] {
            assert!(made(folder, kind, group).unwrap_err().to_string().contains(named));
        }
    }

    #[test]
    fn a_remote_becomes_a_url_without_its_token() {
        let urls = ["https://me:token@git.example/a/r.git", "git@git.example:a/r.git", "/srv/r"]
            .map(for_cargo);
        let expected =
            [Some("https://git.example/a/r.git"), Some("ssh://git@git.example/a/r.git"), None];
        assert_eq!(urls.each_ref().map(Option::as_deref), expected);
    }
}
