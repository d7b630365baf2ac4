//! What people write, as text and as YAML, within limits. Every file and manifest is read through this.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, Options};

/// All of `source`, unless that is more than `limit` bytes.
pub fn read(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit as u64 + 1).read_to_end(&mut bytes)? <= limit {
        return Ok(bytes);
    }
    Err(io::Error::other(match limit % (1 << 20) {
        0 => format!("it is larger than {} MiB", limit >> 20),
        _ => format!("it is larger than {} KiB", limit >> 10),
    }))
}

/// Decodes UTF-8, or what a byte order mark says, and drops the mark.
pub fn text(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        _ => Err(io::Error::other("it is not UTF-8")),
    }
}

/// The [`text`] of a file of at most `limit` bytes.
pub fn read_file(path: impl AsRef<Path>, limit: usize) -> io::Result<String> {
    text(&read(File::open(path)?, limit)?).map(Cow::into_owned)
}

/// How to read YAML. No error shows an excerpt, which could hold a secret.
#[derive(Clone, Copy, Debug)]
pub struct Yaml {
    /// Whether `yes`, `on` and their kin are text, as in YAML 1.2.
    pub strict_booleans: bool,
    /// Whether the last of two equal keys counts. Otherwise they are an error.
    pub last_key_wins: bool,
    /// Values in all documents. What an alias repeats counts again.
    pub max_nodes: usize,
    /// Bytes of text in all documents, counted the same way.
    pub max_text: usize,
    /// Levels of nesting.
    pub max_depth: usize,
}

impl Yaml {
    /// As kubectl reads a manifest, by YAML 1.1: `0644` is octal and `yes` is true.
    pub const KUBECTL: Self = Self {
        strict_booleans: false,
        last_key_wins: false,
        max_nodes: 250_000,
        max_text: 64 << 20,
        max_depth: 64,
    };

    /// One document.
    pub fn document<T: DeserializeOwned>(self, text: &str) -> Result<T, serde_saphyr::Error> {
        serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), self.options())
    }

    /// The documents of a stream that are not empty.
    pub fn documents<T: DeserializeOwned>(self, text: &str) -> Result<Vec<T>, serde_saphyr::Error> {
        // Files that were joined keep their byte order marks, each at the start of a line.
        let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
        let all = serde_saphyr::from_multiple_with_options::<Option<T>>(&text, self.options())?;
        Ok(all.into_iter().flatten().collect())
    }

    /// For a caller that drives the parser itself.
    pub fn options(self) -> Options {
        serde_saphyr::options! {
            legacy_octal_numbers: true,
            strict_booleans: self.strict_booleans,
            duplicate_keys: match self.last_key_wins {
                true => DuplicateKeyPolicy::LastWins,
                false => DuplicateKeyPolicy::Error,
            },
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_nodes: self.max_nodes,
                max_events: 4 * self.max_nodes,
                max_depth: self.max_depth,
                max_total_scalar_bytes: self.max_text,
                max_recorded_anchor_events: self.max_nodes,
                max_recorded_anchor_bytes: self.max_text,
                enforce_alias_anchor_ratio: false,
            },
        }
    }
}
