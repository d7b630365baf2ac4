//! `WWW-Authenticate`, by which a registry says how to log in.

use crate::registry::http::split_unquoted;

#[derive(Debug, PartialEq)]
pub(crate) enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

impl Challenge {
    /// The best challenge in the headers' values, each of which may hold several.
    pub(crate) fn choose<'a>(headers: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (mut scheme, mut basic) = (String::new(), false);
        let (mut realm, mut service) = (None, None);
        for item in headers.flat_map(|header| split_unquoted(header, ',')) {
            let (word, rest) = item.split_once(' ').unwrap_or((item, ""));
            let mut parameter = item;
            if !word.contains('=') && !rest.trim_start().starts_with('=') {
                (scheme, parameter) = (word.to_ascii_lowercase(), rest);
                basic |= scheme == "basic";
            }
            if let Some((name, value)) = parameter.split_once('=').filter(|_| scheme == "bearer") {
                match name.trim().to_ascii_lowercase().as_str() {
                    "realm" => realm = Some(unquote(value.trim())),
                    "service" => service = Some(unquote(value.trim())),
                    _ => {}
                }
            }
        }
        realm.map(|realm| Self::Bearer { realm, service }).or(basic.then_some(Self::Basic))
    }
}

fn unquote(value: &str) -> String {
    let Some(quoted) = value.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return value.to_owned();
    };
    let mut chars = quoted.chars();
    std::iter::from_fn(|| {
        chars.next().and_then(|it| if it == '\\' { chars.next() } else { Some(it) })
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bearer(realm: &str, service: Option<&str>) -> Option<Challenge> {
        Some(Challenge::Bearer { realm: realm.into(), service: service.map(Into::into) })
    }

    #[test]
    fn bearer_beats_basic() {
        for (headers, expected) in [
            (&[r#"Basic realm="r""#][..], Some(Challenge::Basic)),
            (&["basic"], Some(Challenge::Basic)),
            (&[r#"Bearer realm="a",scope="x:pull,push",service="s""#], bearer("a", Some("s"))),
            (&[r#"Basic realm="r", BEARER Realm=a, service = s"#], bearer("a", Some("s"))),
            (&[r#"Bearer realm="a""#, r#"Basic realm="r""#], bearer("a", None)),
            (&["Negotiate", "Bearer", ""], None),
        ] {
            assert_eq!(Challenge::choose(headers.iter().copied()), expected, "{headers:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::registry::seeded())]

        #[test]
        fn quoted_values_survive(realm in r#"[a ,="\\<é]{0,8}"#, service in r#"[a ,="\\>]{0,8}"#) {
            let quote = |it: &str| it.replace('\\', r"\\").replace('"', "\\\"");
            let header = format!(r#"Bearer realm="{}", service="{}""#, quote(&realm), quote(&service));
            prop_assert_eq!(Challenge::choose([&*header].into_iter()), bearer(&realm, Some(&service)));
        }
    }
}
