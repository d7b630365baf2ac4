//! No Rust block escapes the compiler. This reads the pages with a real parser, unlike `build.rs`.

use anyhow::{Result, ensure};

use crate::{CodeBlock, code_blocks, pages, read, root};

const OTHER_LANGUAGES: [&str; 6] = ["go", "json", "sh", "text", "toml", "yaml"];

fn unindented(code: &str) -> String {
    String::from_iter(code.lines().flat_map(|line| [line.trim_start(), "\n"]))
}

fn check(page: &str, text: &str, block: &CodeBlock) -> Result<()> {
    // The tutorial's test applies its diffs.
    let is_step = block.language == "diff" && page == crate::tutorial::PAGE;
    if is_step || OTHER_LANGUAGES.contains(&&*block.language) {
        return Ok(());
    }
    ensure!(block.language == "rust", "its language must be rust, or one of {OTHER_LANGUAGES:?}");
    let above = text.lines().take(block.line - 1).last().unwrap_or_default();
    if let Some(path) = above.strip_prefix("<!-- from: ").and_then(|it| it.strip_suffix(" -->")) {
        let file = unindented(&read(&root()?.join(path))?);
        let is_there = path.ends_with(".rs") && file.contains(&unindented(&block.code));
        ensure!(is_there, "{path} does not have these lines");
    } else {
        let place = format!("{page}:{}", block.line);
        let is_compiled = env!("COMPILED_BLOCKS").split(' ').any(|it| it == place);
        ensure!(is_compiled, "build.rs takes only unindented blocks in README.md and docs/");
    }
    Ok(())
}

fn faults(page: &str, text: &str) -> Vec<String> {
    let fault = |block: CodeBlock| {
        Some(format!("{page}:{}: {:#}", block.line, check(page, text, &block).err()?))
    };
    code_blocks(text).into_iter().filter_map(fault).collect()
}

#[test]
fn every_rust_block_is_compiled_or_is_part_of_a_source_file() -> Result<()> {
    let (root, mut all) = (root()?, Vec::new());
    for page in pages(&root)? {
        all.extend(faults(&page.strip_prefix(&root)?.to_string_lossy(), &read(&page)?));
    }
    assert!(all.is_empty(), "{}", all.join("\n"));
    Ok(())
}

#[test]
fn a_block_that_would_escape_is_named() {
    for (text, cause) in [
        ("```rust\nf();\n```", "new.md:1: build.rs takes only"),
        ("- Call:\n\n  ```rust\n  f();\n  ```", "new.md:3: build.rs takes only"),
        ("```rust,ignore\nf();\n```", "its language"),
        ("```\nf();\n```", "its language"),
        ("<!-- from: scaffold/src/main.rs -->\n```rust\nf();\n```", "does not have these lines"),
    ] {
        assert!(faults("new.md", text).concat().contains(cause), "{text}");
    }
}
