//! YAML that people write.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

/// Reads one document as kubectl would, by YAML 1.1: `0644` is octal and `yes` is true.
/// An error has a position and no excerpt.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: 64, },
    };
    serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options)
        .map_err(|error| anyhow!("{error}"))
}
