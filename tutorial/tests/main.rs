//! The tutorial's own test, and checks that `docs/authors/tutorial.md` shows this crate as it is.

mod operator;

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::{Context, Result};

fn read(path: &str) -> Result<String> {
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").context("not run by cargo")?);
    let text =
        fs::read_to_string(root.join(path)).with_context(|| format!("cannot read {path}"))?;
    Ok(text.replace("\r\n", "\n"))
}

#[test]
fn each_rust_or_yaml_block_is_the_file_named_above_it() -> Result<()> {
    let page = read("../docs/authors/tutorial.md")?;
    let pieces: Vec<&str> = page.split("```").collect();
    let mut shown = Vec::new();
    for [prose, block] in pieces.as_chunks().0 {
        let Some(("rust" | "yaml", code)) = block.split_once('\n') else { continue };
        let path = prose.rsplit('`').nth(1).context("no file is named above a block")?;
        assert_eq!(code, read(path)?, "the page and {path} differ");
        shown.push(path);
    }

    let all = "src/lib.rs src/controller.rs src/webhook.rs src/main.rs deploy/hub.yaml \
        deploy/webhook.yaml tests/operator.rs examples/crd.rs";
    assert_eq!(shown.join(" "), all);
    Ok(())
}

#[test]
fn the_page_adds_exactly_the_dependencies_at_the_workspaces_versions() -> Result<()> {
    let page = read("../docs/authors/tutorial.md")?;
    let (manifest, workspace) = (read("Cargo.toml")?, read("../Cargo.toml")?);
    for (table, dev) in [("[dependencies]", false), ("[dev-dependencies]", true)] {
        let entries = manifest.lines().skip_while(|line| *line != table).skip(1);
        let entries = entries.take_while(|line| !line.is_empty());
        let needed: BTreeSet<_> = entries.filter_map(|it| it.split(['.', ' ']).next()).collect();

        let mut added = BTreeSet::new();
        let commands = page.lines().filter_map(|line| line.strip_prefix("cargo add "));
        for command in commands.filter(|command| command.contains("--dev") == dev) {
            for word in command.split(' ').take_while(|word| !word.starts_with('-')) {
                let (name, version) = word.split_once('@').unwrap_or((word, ""));
                let entry = workspace.lines().find(|it| it.starts_with(&format!("{name} = ")));
                assert!(entry.is_some_and(|it| it.contains(&format!("\"{version}"))), "{word}");
                added.insert(name);
            }
        }
        assert!(!added.is_empty() && added == needed, "{table}: {added:?} is not {needed:?}");
    }
    Ok(())
}
