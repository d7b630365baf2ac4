//! The API server's rules for names, to check a setting before any request.

/// Whether `name` is an RFC 1123 label, as a namespace's must be: 1 to 63
/// lower-case letters, digits and inner dashes.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && is_part(name)
}

/// Whether `name` is an RFC 1123 subdomain, as that of most kinds must be: up to 253
/// characters, in parts of lower-case letters, digits and inner dashes joined by dots.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_part)
}

/// Whether `value` can be a label's: up to 63 letters, digits and inner `-`, `_` and `.`, or empty.
pub fn is_label_value(value: &str) -> bool {
    value.len() <= 63
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && value.trim_matches(['-', '_', '.']) == value
}

fn is_part(part: &str) -> bool {
    !part.is_empty()
        && part.trim_matches('-') == part
        && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_values() {
        assert!(["", "A", "a_b.C-1", &"a".repeat(63)].into_iter().all(is_label_value));
        assert!(!["-a", "a.", "a b", "é", &"a".repeat(64)].into_iter().any(is_label_value));
    }

    #[test]
    fn labels_and_subdomains() {
        let (long, too_long) = ("a".repeat(64), "a".repeat(254));
        for (name, label, subdomain) in [
            ("0-a", true, true),
            ("a.b", false, true),
            (&long, false, true),
            (&too_long, false, false),
            ("", false, false),
            ("a..b", false, false),
            ("a-.b", false, false),
            ("-a", false, false),
            ("A", false, false),
            ("é", false, false),
        ] {
            assert_eq!((is_dns_label(name), is_dns_subdomain(name)), (label, subdomain), "{name}");
        }
    }
}
