use std::sync::atomic::{AtomicUsize, Ordering};

use crate::registry::http::{Client, Tls};
use crate::registry::{Keychain, Login, Repository};
use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Server, assert_fails, client, reply};

/// `me:hunter2`.
const BASIC: &str = "Basic bWU6aHVudGVyMg==";
const ASK_BASIC: [(&str, &str); 1] = [("www-authenticate", "Basic realm=\"r\"")];

fn open(server: &Server, login: Option<Login>) -> Repository {
    let reference = format!("oci://{}/team/app", server.host).parse().unwrap();
    Repository::new(&client(), &reference, login).unwrap()
}

fn me() -> Option<Login> {
    Some(Login::password("me", "hunter2"))
}

fn digest(text: &str) -> String {
    let hex: String = Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}

#[tokio::test]
async fn tags_are_paged_and_an_expired_token_is_replaced() -> Result<()> {
    let issued = AtomicUsize::new(0);
    let realm = Server::start(move |_, credential, _| {
        assert_eq!(credential, BASIC);
        let token = format!("t{}", issued.fetch_add(1, Ordering::SeqCst));
        reply(200, &[], &json!({"token": "", "access_token": token}).to_string())
    })
    .await;
    let challenge = format!(r#"Bearer realm="{}",service="a b""#, realm.url("/token"));
    let registry = Server::start(move |target, credential, _| match (target, credential) {
        ("/v2/team/app/tags/list?n=1000", "Bearer t0") => {
            reply(200, &[("link", r#"<list?last=b>; rel="next""#)], r#"{"tags": ["a", "b"]}"#)
        }
        ("/v2/team/app/tags/list?last=b", "Bearer t1") => {
            reply(200, &[], r#"{"tags": ["b", "c"]}"#)
        }
        _ => reply(401, &[("www-authenticate", &challenge)], ""),
    })
    .await;

    assert_eq!(open(&registry, me()).tags().await?, ["a", "b", "c"]);

    let asked = ("/token?scope=repository%3Ateam%2Fapp%3Apull&service=a+b".into(), BASIC.into());
    assert_eq!(realm.seen(), [asked.clone(), asked]);
    assert!(registry.seen().iter().all(|(_, credential)| credential != BASIC));
    Ok(())
}

#[tokio::test]
async fn a_full_page_without_a_link_is_not_the_end() -> Result<()> {
    for (pages, expected) in [(true, 1001), (false, 1000)] {
        let registry = Server::start(move |target, _, _| {
            let numbers =
                if pages && target.ends_with("&last=t999") { 1000..1001 } else { 0..1000 };
            let tags: Vec<_> = numbers.map(|it| format!("t{it}")).collect();
            reply(200, &[], &json!({"tags": tags}).to_string())
        })
        .await;
        assert_eq!(open(&registry, None).tags().await?.len(), expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_registry_whose_last_is_a_token_is_listed_to_a_full_last_page() -> Result<()> {
    for pages in [1, 2] {
        let registry = Server::start(move |target, _, _| {
            let page = match target.split_once("last=") {
                None => 1,
                Some((_, "opaque")) => 2,
                Some(_) => return reply(405, &[], r#"{"errors": [{"code": "UNSUPPORTED"}]}"#),
            };
            let tags: Vec<_> = (0..1000).map(|it| format!("p{page}-{it}")).collect();
            let link = [("link", r#"<list?last=opaque>; rel="next""#)];
            reply(200, if page < pages { &link } else { &[] }, &json!({"tags": tags}).to_string())
        })
        .await;
        assert_eq!(open(&registry, None).tags().await?.len(), pages * 1000);
    }
    Ok(())
}

#[tokio::test]
async fn an_identity_token_is_traded_at_the_realm() -> Result<()> {
    let registry = Server::start(|target, credential, host| match credential {
        "Bearer t" => reply(200, &[], r#"{"tags": null}"#),
        _ if target.contains("grant_type=refresh_token&refresh_token=hunter2") => {
            reply(200, &[], r#"{"access_token": "t"}"#)
        }
        _ => reply(
            401,
            &[("www-authenticate", &format!("Bearer realm=\"http://{host}/token\""))],
            "",
        ),
    })
    .await;
    let mut keychain = Keychain::default();
    keychain.add(
        json!({"auths": {format!("http://{}", registry.host): {"identitytoken": "hunter2"}}})
            .to_string()
            .as_bytes(),
    )?;
    let login = keychain.login(&format!("oci://{}/a", registry.host).parse()?);

    assert!(open(&registry, login).tags().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn another_origin_gets_no_login_by_link_or_by_challenge() -> Result<()> {
    let other = Server::start(|target, _, host| match target {
        "/page" => reply(200, &[], r#"{"tags": ["b"]}"#),
        _ => reply(
            401,
            &[("www-authenticate", &format!("Bearer realm=\"http://{host}/token\""))],
            "",
        ),
    })
    .await;
    let (link, moved) = (format!("<{}>; rel=next", other.url("/page")), other.url("/moved"));
    let registry = Server::start(move |target, credential, _| match credential {
        BASIC if target.contains("tags") => reply(200, &[("link", &link)], r#"{"tags": ["a"]}"#),
        BASIC => reply(307, &[("location", moved.as_str())], ""),
        _ => reply(401, &ASK_BASIC, ""),
    })
    .await;
    let repository = open(&registry, me());

    assert_eq!(repository.tags().await?, ["a", "b"]);
    assert_fails(repository.digest("a").await, "401");

    let harmless = |(target, credential): &(String, String)| {
        !target.contains("token") && credential.is_empty()
    };
    assert!(other.seen().iter().all(harmless), "{:?}", other.seen());
    Ok(())
}

#[tokio::test]
async fn a_listing_that_may_be_partial_is_an_error() {
    for (link, body, cause) in [
        ("<list>; rel=next", r#"{"tags": []}"#, "more than 1000 pages"),
        ("list; rel=next", r#"{"tags": []}"#, "Link header"),
        ("", "{}", "missing field `tags`"),
        ("", r#"{"tags": ["a""#, "not with the JSON expected"),
    ] {
        let registry = Server::start(move |_, _, _| reply(200, &[("link", link)], body)).await;
        assert_fails(open(&registry, None).tags().await, cause);
    }
}

#[tokio::test]
async fn a_pull_checks_sizes_and_digests() -> Result<()> {
    let manifest =
        |layer: &str| json!({"layers": [{"digest": digest(layer), "size": 5}]}).to_string();
    let registry = Server::start(move |target, _, _| match target.rsplit_once('/').unwrap() {
        (_, "index") => reply(200, &[], r#"{"manifests": []}"#),
        ("/v2/team/app/manifests", tag) => reply(200, &[], &manifest(tag)),
        (_, blob) if blob == digest("long") => reply(200, &[], "too long"),
        _ => reply(200, &[], "right"),
    })
    .await;
    let repository = open(&registry, None);

    let artifact = repository.pull("right", 5).await?;
    assert_eq!(
        (&*artifact.digest, &*artifact.layer),
        (&*digest(&manifest("right")), &b"right"[..])
    );
    // This registry sends no digest header.
    assert_eq!(repository.digest("right").await?, artifact.digest);

    assert_fails(repository.pull("right", 4).await, "the limit is 4");
    assert_fails(repository.pull("wrong", 5).await, "layer of team/app:wrong does not match");
    assert_fails(repository.pull("long", 100).await, "more than 5 bytes");
    assert_fails(repository.pull("index", 5).await, "has no layer");
    assert_fails(repository.pull(&digest("other"), 5).await, "manifest of team/app@sha256");
    assert_fails(repository.pull("../blobs", 5).await, "neither a tag nor a digest");
    Ok(())
}

#[tokio::test]
async fn a_client_with_an_authority_never_falls_back_to_plain_http() -> Result<()> {
    let registry = Server::start(|_, _, _| reply(200, &[], r#"{"tags": []}"#)).await;
    let authority = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?.cert.pem();
    let client = Client::new("test", &Tls { authority: Some(authority.into()), ..Tls::default() })?;
    let reference = format!("oci://{}/app", registry.host).parse()?;

    assert_fails(Repository::new(&client, &reference, me())?.tags().await, "https://");
    assert_eq!(registry.seen(), []);
    Ok(())
}
