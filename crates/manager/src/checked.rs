//! Value parsers for clap, for settings that become names in a cluster.

use kube_manager_cluster::names::{is_dns_label, is_dns_subdomain, is_label_value};
use kube_manager_flags::tidy;

/// The name of a namespace.
pub fn namespace(text: &str) -> Result<String, String> {
    checked(text, is_dns_label, "1 to 63 lower-case letters, digits and inner dashes")
}

/// The name of an object.
pub fn object_name(text: &str) -> Result<String, String> {
    checked(text, is_dns_subdomain, "lower-case letters and digits, with - or . between them")
}

/// The value of a label.
pub fn label_value(text: &str) -> Result<String, String> {
    checked(text, is_label_value, "up to 63 letters and digits, with -, _ or . between them")
}

/// Text without white space, such as an image.
pub fn word(text: &str) -> Result<String, String> {
    checked(text, |text| !text.is_empty() && !text.contains(char::is_whitespace), "one word")
}

fn checked(text: &str, holds: fn(&str) -> bool, rule: &str) -> Result<String, String> {
    let text = tidy(text);
    if holds(text) { Ok(text.into()) } else { Err(format!("{text:?} must be {rule}")) }
}
