//! Following the tutorial from the scaffold gives `examples/tutorial`, whose tests CI runs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use crate::{code_blocks, read, root};

pub(crate) const PAGE: &str = "docs/authors/tutorial.md";

/// A package's Rust files, by their paths.
fn sources(package: &str) -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for folder in ["src", "tests"] {
        for entry in root()?.join(package).join(folder).read_dir()? {
            let entry = entry?;
            files.insert(format!("{folder}/{}", entry.file_name().display()), read(&entry.path())?);
        }
    }
    Ok(files)
}

/// Applies hunks that are parted by `@@`, and have no line numbers.
fn patch(file: &mut String, diff: &str) -> Result<()> {
    for hunk in diff.split("@@\n") {
        let without = |sign: char| {
            let lines = hunk.split_inclusive('\n').filter(|line| !line.starts_with(sign));
            String::from_iter(lines.map(|line| line.strip_prefix(['+', '-', ' ']).unwrap_or(line)))
        };
        let (old, new) = (without('+'), without('-'));
        ensure!(file.matches(&old).count() == 1, "the file must have this once:\n{old}");
        *file = file.replace(&old, &new);
    }
    Ok(())
}

#[test]
fn its_steps_turn_the_scaffold_into_the_tested_package() -> Result<()> {
    let mut files = sources("scaffold")?;
    for text in files.values_mut() {
        *text = text.replace("scaffold", "sites").replace("Widget", "Site");
    }
    for block in code_blocks(&read(&root()?.join(PAGE))?) {
        match &*block.language {
            "rust" => _ = files.insert(block.span, block.code),
            "diff" => patch(files.entry(block.span).or_default(), &block.code)
                .with_context(|| format!("{PAGE}:{}", block.line))?,
            _ => {}
        }
    }

    let tested = sources("examples/tutorial")?;
    assert_eq!(Vec::from_iter(files.keys()), Vec::from_iter(tested.keys()));
    for (path, text) in files {
        assert!(text == tested[&path], "examples/tutorial/{path} is not the tutorial's:\n{text}");
    }
    Ok(())
}

#[test]
fn it_adds_the_dependencies_that_the_scaffold_lacks() -> Result<()> {
    let dependencies = |package: &str| -> Result<BTreeSet<String>> {
        let manifest = read(&root()?.join(package).join("Cargo.toml"))?;
        let tables = manifest.split("\n[").filter_map(|it| it.split_once("dependencies]\n"));
        let lines = tables.flat_map(|(_, entries)| entries.lines());
        Ok(lines.filter_map(|line| line.split(['.', ' ']).next()).map(Into::into).collect())
    };
    let (page, mut all) = (read(&root()?.join(PAGE))?, dependencies("scaffold")?);
    let added = page.lines().filter_map(|line| line.strip_prefix("cargo add ")?.split(' ').next());
    all.extend(added.map(Into::into));
    assert_eq!(all, dependencies("examples/tutorial")?);
    Ok(())
}
