//! The `Name: value` lines of `HUB_KUBE_HEADER`. They may be secret, so no error quotes them.

use anyhow::{Context, Result, ensure};
use kube_manager::flags::tidy;

const MAX_BYTES: usize = 32 * 1024;
const MAX_HEADERS: usize = 64;

#[derive(PartialEq, Eq)]
#[cfg_attr(test, derive(Debug))]
pub(crate) struct Header<'a> {
    pub(crate) line: usize,
    pub(crate) name: &'a str,
    pub(crate) value: &'a str,
}

/// Splits the text. Which names and values are allowed is for the client to say.
pub(crate) fn parse(text: &str) -> Result<Vec<Header<'_>>> {
    ensure!(text.len() <= MAX_BYTES, "it is longer than {MAX_BYTES} bytes");
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let lines = (1..).zip(lines).filter(|(_, text)| !tidy(text).is_empty());
    let headers = lines.map(|(line, text)| {
        let (name, value) = (text.split_once(':'))
            .with_context(|| format!("line {line} is not of the form \"Name: value\""))?;
        Ok(Header { line, name: tidy(name), value: tidy(value) })
    });
    let headers: Vec<_> = headers.collect::<Result<_>>()?;
    ensure!(headers.len() <= MAX_HEADERS, "it has more than {MAX_HEADERS} headers");
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn errors_name_the_line_or_the_limit() {
        for (text, expected) in [
            ("A: b\r\n\r\nsecret".to_owned(), "line 3 is not of the form \"Name: value\""),
            ("A: b\n".repeat(65), "it has more than 64 headers"),
            (format!("A: {}", "b".repeat(MAX_BYTES)), "it is longer than 32768 bytes"),
        ] {
            assert_eq!(parse(&text).unwrap_err().to_string(), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn untidy_text_reads_like_clean_text(
            headers in vec(("[A-Za-z][-A-Za-z0-9]{0,9}", "([!-~]([ -~]{0,20}[!-~])?)?"), 0..6),
            bom in "\u{feff}?",
            pad in "[ \t]{0,2}",
            end in "(\r\n|\r|\n){1,2}",
            ends_bare in any::<bool>(),
        ) {
            let lines = headers.iter().map(|(name, value)| format!("{pad}{name}{pad}:{pad}{value}{pad}"));
            let text = bom + &lines.collect::<Vec<_>>().join(&end) + if ends_bare { "" } else { &end };
            let parsed = parse(&text).unwrap();
            let parsed: Vec<_> = parsed.iter().map(|it| (it.name.into(), it.value.into())).collect();
            prop_assert_eq!(parsed, headers);
        }

        #[test]
        fn any_text_gives_single_lines_or_an_error_without_it(text in "(SECRET|[:\r\n ]|\\PC){0,30}") {
            match parse(&text) {
                Ok(all) => prop_assert!(all.iter().all(|it| !it.value.contains(['\r', '\n']))),
                Err(error) => prop_assert!(!error.to_string().contains("SECRET")),
            }
        }
    }
}
