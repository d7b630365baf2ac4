use serde_json::json;

use super::*;

const HEAD: &str = "apiVersion: web.fluxcd.controlplane.io/v1\nkind: Config\n";
const CLIENT: &str =
    "provider: OIDC, clientID: 12345, clientSecret: hunter2, issuerURL: 'https://id.test'";

fn parse(spec: &str) -> Result<Config> {
    Config::parse(format!("{HEAD}spec: {{{spec}}}\n").as_bytes())
}

fn oauth2(more: &str) -> String {
    format!(
        "baseURL: 'https://flux.test/', authentication: {{type: OAuth2, oauth2: {{{CLIENT}, {more}}}}}"
    )
}

fn oidc(more: &str) -> Oidc {
    match parse(&oauth2(more)).unwrap().authentication {
        Authentication::Oidc(oidc) => *oidc,
        _ => panic!("not OIDC"),
    }
}

#[test]
fn defaults_are_as_documented() {
    let oidc = oidc("");
    assert_eq!((&*oidc.base_url, oidc.secure), ("https://flux.test", true));
    assert_eq!((oidc.session_duration.as_secs(), oidc.user_cache_size.get()), (604_800, 100));
    assert_eq!((oidc.scopes.len(), oidc.client_id.as_str()), (5, "12345"));
    let claims = json!({"email": " a@b.test ", "groups": ["y", " x"]});
    let (name, subject) = oidc.mapping.apply(&claims).unwrap();
    assert_eq!((&*name, subject.username()), ("a@b.test", "a@b.test"));
    assert_eq!(subject.groups(), ["x", "y"]);
    assert!(oidc.mapping.apply(&json!({"name": "No One"})).is_err());
    assert!(oidc.mapping.apply(&json!({"email": "a@b.test", "groups": [""]})).is_err());
}

#[test]
fn variables_see_the_earlier_ones_and_errors_hold_no_claim() {
    let mapping = oidc(
        r#"variables: [{name: a, expression: claims.sub}, {name: b, expression: "'id:' + variables.a"}],
         validations: [{expression: "variables.a != 'barred'", message: keep out}],
         impersonation: {username: variables.b}"#,
    )
    .mapping;
    assert_eq!(mapping.apply(&json!({"sub": "7"})).unwrap().1.username(), "id:7");
    let refusal = |claims| format!("{:#}", mapping.apply(&claims).unwrap_err());
    assert_eq!(refusal(json!({"sub": "barred"})), "validation failed: keep out");
    let error = refusal(json!({"sub": "7", "groups": "private"}));
    assert!(error.contains("impersonation.groups") && !error.contains("private"), "{error}");
}

#[test]
fn the_manuals_example_prefixes_names() {
    let mapping = oidc(
        r#"impersonation: {username: "'oidc:' + claims.email",
         groups: "claims.groups.map(group, 'oidc:' + group)"}"#,
    )
    .mapping;
    let (_, subject) = mapping.apply(&json!({"email": "a@b.test", "groups": ["x"]})).unwrap();
    assert_eq!((subject.username(), subject.groups()), ("oidc:a@b.test", &["oidc:x".into()][..]));
}

#[test]
fn an_ordinary_file_reads_like_a_clean_one() {
    let text =
        format!("\u{feff}---\n{HEAD}spec:  \n  search:\n    cached: true \n  userActions:\n\n");
    assert!(Config::parse(text.replace('\n', "\r\n").as_bytes()).unwrap().cached_search);
    assert!(Config::parse(HEAD.as_bytes()).is_ok());
    assert_eq!(parse("userActions: {audit: ['*']}").unwrap().audited.len(), 6);
}

#[test]
fn the_scrape_interval_is_clamped() {
    for (fields, seconds) in [
        ("", Some(60)),
        ("scrapeInterval: 0s", Some(60)),
        ("scrapeInterval: 1s", Some(15)),
        ("scrapeInterval: 1h", Some(600)),
        ("disabled: true", None),
    ] {
        let config = parse(&format!("metrics: {{{fields}}}")).unwrap();
        assert_eq!(config.scrape_interval.map(|it| it.as_secs()), seconds, "{fields}");
    }
}

#[test]
fn a_mistake_is_named_and_the_secret_is_not() {
    let anonymous = |rest: &str| format!("authentication: {{type: Anonymous, {rest}}}");
    for (spec, expected) in [
        (
            "serach: {}, search: {cache: true}".into(),
            "unknown fields: spec.serach, spec.search.cache",
        ),
        (oauth2("variables: [{nam: a}]"), "spec.authentication.oauth2.variables.0.nam"),
        ("userActions: {audit: [explode]}".into(), "\"explode\" is not one of"),
        ("userActions: {audit: [resume, resume]}".into(), "listed twice"),
        ("userActions: {audit: ['*', resume]}".into(), "must stand alone"),
        ("userActions: {access: All}".into(), "Impersonated or FineGrained"),
        ("metrics: {scrapeInterval: -1s}".into(), "spec.metrics.scrapeInterval"),
        ("baseURL: flux.test".into(), "spec.baseURL"),
        ("insecure: [".into(), "line 3"),
        ("authentication: {}".into(), "type must be"),
        (anonymous(""), "needs the block anonymous"),
        (anonymous("anonymous: {username: a}, oauth2: {}"), "and no other"),
        (anonymous("anonymous: {}"), "neither a username nor a group"),
        (anonymous("anonymous: {groups: [' ']}"), "a group is empty"),
        (anonymous("anonymous: {username: \"a\\nb\"}"), "control character"),
        (anonymous("sessionDuration: 7d"), "sessionDuration"),
        (oauth2("").replace("baseURL: 'https://flux.test/',", ""), "baseURL is required"),
        (oauth2("").replace("OIDC", "SAML"), "provider must be OIDC"),
        (oauth2("").replace("12345", "''"), "clientID is required"),
        (oauth2("").replace("hunter2", "[hunter2]"), "line 3"),
        (oauth2("clientSecret: hunter2"), "clientSecret"),
        (oauth2("impersonation: {}"), "needs username or groups"),
        (oauth2("profile: {name: 'claims.('}"), "oauth2.profile.name"),
        (oauth2("validations: [{expression: 'true'}]"), "validations[0].message is required"),
    ] {
        let error = format!("{:#}", parse(&spec).err().unwrap_or_else(|| panic!("{spec} passed")));
        assert!(error.contains(expected) && !error.contains("hunter2"), "{spec}: {error}");
    }
    for bytes in [&b""[..], b"kind: Config", b"\xff", &vec![b' '; 2 << 20]] {
        assert!(Config::parse(bytes).is_err());
    }
}
