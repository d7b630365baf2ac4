//! Turns each Rust block of the manual into a function that nothing calls, so that one
//! compilation type-checks them all. `docs/contributors/developing.md` has the rules.

use std::{env, error::Error, fs, path::Path};

use walkdir::WalkDir;

const VARIABLES: &str =
    "home: Cluster, hub: Cluster, widget: Widget, manager: Manager, plane: ControlPlane";

fn main() -> Result<(), Box<dyn Error>> {
    let (root, out) = (Path::new("../.."), env::var("OUT_DIR")?);
    let (mut modules, mut places) = (String::new(), Vec::new());
    for top in ["README.md", "docs"].map(|it| root.join(it)) {
        println!("cargo::rerun-if-changed={}", top.display());
        for entry in WalkDir::new(top).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_none_or(|it| it != "md") {
                continue;
            }
            let page = path.strip_prefix(root)?.display().to_string();
            for (line, source) in blocks(&fs::read_to_string(&path)?) {
                let file = format!("{out}/{}.{line}.rs", page.replace('/', "-"));
                fs::write(&file, source)?;
                modules += &format!("#[path = {file:?}] mod block_{};\n", places.len());
                places.push(format!("{page}:{line}"));
            }
        }
    }
    fs::write(format!("{out}/blocks.rs"), modules)?;
    println!("cargo::rustc-env=COMPILED_BLOCKS={}", places.join(" "));
    // The binaries that the manual's tests would run.
    for name in ["sites", "widget-operator"] {
        println!("cargo::rustc-env=CARGO_BIN_EXE_{name}=");
    }
    Ok(())
}

/// The line of each block's fence, and a source file whose lines have the page's numbers.
fn blocks(page: &str) -> Vec<(usize, String)> {
    let lines = Vec::from_iter(page.lines());
    let mut blocks = Vec::new();
    for at in (1..lines.len()).filter(|at| lines[*at] == "```rust") {
        let comment = |word: &str| lines[at - 1].strip_prefix(word)?.strip_suffix("-->");
        if comment("<!-- from:").is_some() {
            continue;
        }
        let code = lines[at + 1..].iter().take_while(|line| **line != "```");
        let code = String::from_iter(code.map(|line| format!("{line}\n")));
        // Within a function, a test is type-checked but not run.
        let (before, after) = if code.starts_with("//!") {
            ("fn block() { mod file {".into(), "} }")
        } else {
            let given = comment("<!-- given:").unwrap_or_default();
            let feature = comment("<!-- feature:").map(str::trim);
            let gate = feature.map(|it| format!("#[cfg(feature = {it:?})]")).unwrap_or_default();
            let head = format!("{gate} async fn block({VARIABLES}, {given}) -> Result<()>");
            (format!("use crate::given::*; {head} {{ let _ = {{"), "}; Ok(()) }")
        };
        blocks.push((at + 1, format!("{before}{}{code}{after}\n", "\n".repeat(at + 1))));
    }
    blocks
}
