//! Label selectors as text.

use kube::core::{Expression, Selector};

use crate::{Error, Result};

/// Reads a selector as kubectl's `-l` does: `a=b`, `a==b`, `a!=b`, `a in (b,c)`, `a notin (b,c)`,
/// `a` and `!a`, joined by commas. The empty text selects everything.
///
/// ```
/// let selector = kube_manager_cluster::parse_selector("tier in (web, api), !canary")?;
/// assert_eq!(selector.to_string(), "tier in (api,web),!canary");
/// # Ok::<(), kube_manager_cluster::Error>(())
/// ```
pub fn parse_selector(text: &str) -> Result<Selector> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = c == '(' || in_set && c != ')';
        c == ',' && !in_set
    });
    let expected = "expected key=value, key!=value, key in (a,b), key notin (a,b), key or !key";
    terms
        .map(str::trim)
        .map(|term| {
            expression(term)
                .ok_or_else(|| Error::config(format!("{term:?} is no label selector: {expected}")))
        })
        .collect()
}

fn expression(term: &str) -> Option<Expression> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let value = |text: &str| Some(text.trim().to_owned()).filter(|it| it.chars().all(is_plain));
    if let Some(key) = term.strip_prefix('!') {
        return value(key).filter(|key| !key.is_empty()).map(Expression::DoesNotExist);
    }
    let (key, rest) = term.split_at(term.find(|c| !is_plain(c)).unwrap_or(term.len()));
    let (key, rest) = (Some(key.to_owned()).filter(|key| !key.is_empty())?, rest.trim_start());
    let set = |operator| {
        let values = rest.strip_prefix(operator)?.trim().strip_prefix('(')?.strip_suffix(')')?;
        values.split(',').map(value).collect()
    };
    Some(if rest.is_empty() {
        Expression::Exists(key)
    } else if let Some(rest) = rest.strip_prefix("!=") {
        Expression::NotEqual(key, value(rest)?)
    } else if let Some(rest) = rest.strip_prefix("==").or(rest.strip_prefix('=')) {
        Expression::Equal(key, value(rest)?)
    } else if let Some(values) = set("in") {
        Expression::In(key, values)
    } else {
        Expression::NotIn(key, set("notin")?)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn every_form_reads_and_a_mistake_is_named() {
        let text = " a.io/b == c ,d!=,e,! f,g in(1, 2),h notin (3)\r\n";
        let expected = "a.io/b=c,d!=,e,!f,g in (1,2),h notin (3)";
        assert_eq!(parse_selector(text).unwrap().to_string(), expected);
        assert!(parse_selector(" ").unwrap().selects_all());
        for bad in ["=b", "a=b=c", "a b", "a in (b", "a>1", "!", "a=b&watch=1"] {
            let error = parse_selector(&format!("ok,{bad}")).unwrap_err().to_string();
            assert!(error.contains(bad), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_read_prints_as_text_that_reads_the_same(
            text in r"(a|b|é|=|!|,| | in | notin |\(a,b\)|\(){0,6}",
        ) {
            match parse_selector(&text) {
                Ok(read) => prop_assert_eq!(parse_selector(&read.to_string()).unwrap(), read),
                Err(error) => prop_assert!(error.to_string().contains("no label selector")),
            }
        }
    }
}
