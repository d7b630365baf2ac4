//! `WWW-Authenticate`, by which a registry says how to log in.

use http_auth::ChallengeParser;

#[derive(Debug, PartialEq)]
pub(crate) enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

impl Challenge {
    /// The best challenge in the headers' values, each of which may hold several.
    pub(crate) fn choose<'a>(headers: impl Iterator<Item = &'a str>) -> Option<Self> {
        let all: Vec<_> = headers.flat_map(ChallengeParser::new).flatten().collect();
        let of = |scheme: &'static str| {
            all.iter().filter(move |it| it.scheme.eq_ignore_ascii_case(scheme))
        };
        let bearer = of("bearer").find_map(|it| {
            let find = |name| it.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            let parameter = |name| Some(find(name)?.1.to_unescaped());
            Some(Self::Bearer { realm: parameter("realm")?, service: parameter("service") })
        });
        bearer.or(of("basic").next().map(|_| Self::Basic))
    }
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
        #![proptest_config(crate::registry::tests::seeded())]

        #[test]
        fn quoted_values_survive(realm in r#"[a ,="\\<]{0,8}"#, service in r#"[a ,="\\>]{0,8}"#) {
            let quote = |it: &str| it.replace('\\', r"\\").replace('"', "\\\"");
            let header = format!(r#"Bearer realm="{}", service="{}""#, quote(&realm), quote(&service));
            prop_assert_eq!(Challenge::choose([&*header].into_iter()), bearer(&realm, Some(&service)));
        }
    }
}
