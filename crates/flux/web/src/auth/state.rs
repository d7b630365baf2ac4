//! What a login carries to the issuer and back, sealed so that any replica can finish it.

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf::{HKDF_SHA256, Salt},
    rand,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

/// Keeps the sealed state within one cookie.
const DESTINATION_LIMIT: usize = 2048;

#[derive(Serialize, Deserialize)]
pub(crate) struct LoginState {
    pub(crate) verifier: String,
    pub(crate) nonce: String,
    pub(crate) destination: String,
    pub(crate) expires: Timestamp,
}

pub(crate) struct Seal(LessSafeKey);

impl Seal {
    pub(crate) fn new(client_secret: &str) -> Result<Self> {
        let secret = Salt::new(HKDF_SHA256, &[]).extract(client_secret.as_bytes());
        let key = secret.expand(&[b"oauth2 login state"], &AES_256_GCM)?;
        Ok(Self(LessSafeKey::new(UnboundKey::from(key))))
    }

    pub(crate) fn close(&self, state: &LoginState) -> Result<String> {
        let (mut nonce, mut bytes) = ([0; NONCE_LEN], serde_json::to_vec(state)?);
        rand::fill(&mut nonce)?;
        let once = Nonce::assume_unique_for_key(nonce);
        self.0.seal_in_place_append_tag(once, Aad::empty(), &mut bytes)?;
        Ok(URL_SAFE_NO_PAD.encode([&nonce[..], &bytes].concat()))
    }

    pub(crate) fn open(&self, text: &str, now: Timestamp) -> Result<LoginState> {
        let mut bytes = URL_SAFE_NO_PAD.decode(text).ok().context("the state is not base64")?;
        let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN).context("the state is cut")?;
        let nonce = Nonce::try_assume_unique_for_key(nonce)?;
        let plain = (self.0.open_in_place(nonce, Aad::empty(), sealed))
            .map_err(|_| anyhow!("the state was not sealed under this client secret"))?;
        let state: LoginState =
            serde_json::from_slice(plain).ok().context("the state is foreign")?;
        ensure!(now <= state.expires, "the login took longer than five minutes");
        Ok(state)
    }
}

/// Where a login that began with `query` ends: `originalPath` and the other parameters.
pub(crate) fn destination(query: &str) -> String {
    let (mut path, mut rest) = (None, form_urlencoded::Serializer::new(String::new()));
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "originalPath" => _ = path.get_or_insert(value),
            _ => _ = rest.append_pair(&name, &value),
        }
    }
    // Browsers drop tabs and line ends from a URL, and read a backslash as a slash.
    let is_local = |path: &str| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    let path = path.as_deref().filter(|path| is_local(path)).unwrap_or("/");
    let (path, fragment) = path.find('#').map_or((path, ""), |at| path.split_at(at));
    let destination = match rest.finish() {
        rest if rest.is_empty() => format!("{path}{fragment}"),
        rest => format!("{path}{}{rest}{fragment}", if path.contains('?') { '&' } else { '?' }),
    };
    if destination.len() <= DESTINATION_LIMIT { destination } else { "/".into() }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_login_ends_on_this_site() {
        for (query, expected) in [
            ("", "/"),
            ("originalPath=/resources&kind=Bucket&name=a+b", "/resources?kind=Bucket&name=a+b"),
            ("originalPath=%2Fa%3Fb%3Dc%23d&e=f", "/a?b=c&e=f#d"),
            ("originalPath=//elsewhere.test", "/"),
            ("originalPath=/%5Celsewhere.test", "/"),
            ("originalPath=/%09/elsewhere.test", "/"),
            ("originalPath=https://elsewhere.test/&a=b", "/?a=b"),
        ] {
            assert_eq!(destination(query), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]
        #[test]
        fn no_path_leads_to_another_origin(path in r"[/\\.a:@?#\t\n %]{0,8}") {
            let mut query = form_urlencoded::Serializer::new(String::new());
            let home = url::Url::parse("https://flux.test/oauth2/callback").unwrap();
            let end = home.join(&destination(&query.append_pair("originalPath", &path).finish()));
            prop_assert_eq!(end.unwrap().origin(), home.origin());
        }
    }

    #[test]
    fn a_state_opens_under_its_secret_and_in_time() {
        let expires = Timestamp::from_second(1000).unwrap();
        let state = LoginState {
            verifier: "v".into(),
            nonce: "n".into(),
            destination: "/".into(),
            expires,
        };
        let text = Seal::new("one").unwrap().close(&state).unwrap();
        let open = |secret, text: &str, now| {
            Seal::new(secret).unwrap().open(text, Timestamp::from_second(now).unwrap()).is_ok()
        };
        assert!(open("one", &text, 1000));
        assert!(!open("one", &text, 1001));
        assert!(!open("two", &text, 1000));
        assert!((0..text.len()).all(|cut| !open("one", &text[..cut], 1000)));
    }
}
