//! Checks of the repository's Markdown files.

mod links;
mod rust;
mod tutorial;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use walkdir::{DirEntry, WalkDir};

fn root() -> Result<PathBuf> {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").context("not run by cargo")?;
    Ok(Path::new(&package).join("../..").canonicalize()?)
}

fn read(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path);
    Ok(text.with_context(|| format!("cannot read {}", path.display()))?.replace("\r\n", "\n"))
}

fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

/// Every Markdown file under `folder`, except what tools put there.
fn pages(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "target" || name == "node_modules")
    };
    let mut pages = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_ours) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|it| it == "md") {
            pages.push(path);
        }
    }
    Ok(pages)
}

struct CodeBlock {
    /// Where its fence is.
    line: usize,
    language: String,
    code: String,
    /// The last code span before it, which the tutorial uses for a file's name.
    span: String,
}

fn code_blocks(text: &str) -> Vec<CodeBlock> {
    let (mut blocks, mut span) = (Vec::new(), String::new());
    let mut events = parse(text).into_offset_iter();
    while let Some((event, range)) = events.next() {
        match event {
            Event::Code(code) => span = code.to_string(),
            Event::Start(Tag::CodeBlock(kind)) => blocks.push(CodeBlock {
                line: text[..range.start].matches('\n').count() + 1,
                language: match kind {
                    CodeBlockKind::Fenced(language) => language.to_string(),
                    CodeBlockKind::Indented => String::new(),
                },
                code: String::from_iter(events.by_ref().map_while(|(event, _)| match event {
                    Event::Text(code) => Some(code.to_string()),
                    _ => None,
                })),
                span: span.clone(),
            }),
            _ => {}
        }
    }
    blocks
}
