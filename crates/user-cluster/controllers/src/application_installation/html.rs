//! What Go's `html/template` does to text outside tags and scripts. The Go program put all values
//! through that, and the releases that it made hold the results.

use anyhow::{Context, Result};

/// For the text that an action inserts.
pub(super) fn escape(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('+', "&#43;"),
        ('\'', "&#39;"),
        ('"', "&#34;"),
    ];
    entities.into_iter().fold(text.to_owned(), |text, (c, entity)| text.replace(c, entity))
}

/// Drops comments, and escapes each `<` that begins no tag.
pub(super) fn sanitize(mut text: &str) -> Result<String> {
    let mut clean = String::new();
    while let Some((before, rest)) = text.split_once('<') {
        clean += before;
        let name = rest.strip_prefix('/').unwrap_or(rest);
        let is_doctype = rest.get(..8).is_some_and(|it| it.eq_ignore_ascii_case("!doctype"));
        text = if let Some(comment) = rest.strip_prefix("!--") {
            comment.split_once("-->").context("the values leave an HTML comment open")?.1
        } else if is_doctype || name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let (tag, after) = rest.split_once('>').context("the values leave an HTML tag open")?;
            clean.extend(["<", tag, ">"]);
            after
        } else {
            clean += "&lt;";
            rest
        };
    }
    Ok(clean + text)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn tags_pass_and_comments_and_stray_brackets_do_not() {
        assert_eq!(sanitize("a < b<!-- c --> > <i>&</i>").unwrap(), "a &lt; b > <i>&</i>");
        assert!(sanitize("a <b").is_err() && sanitize("<!-- a").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_text_panics_and_escaped_text_passes(text in "[<>/!aé&-]{0,16}") {
            let _ = sanitize(&text);
            prop_assert_eq!(sanitize(&escape(&text)).unwrap(), escape(&text));
        }
    }
}
