//! Checks an ID token. It reads only the claims that it checks, since providers give the
//! others every shape.

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use openidconnect::{
    JsonWebKey, JsonWebKeyId, JwsSigningAlgorithm,
    core::{CoreJsonWebKeySet, CoreJwsSigningAlgorithm},
};
use serde::Deserialize;
use serde_json::Value;

pub(crate) struct IdToken<'a> {
    header: Header,
    claims: Value,
    signed: &'a str,
    signature: Vec<u8>,
}

#[derive(Deserialize)]
struct Header {
    alg: CoreJwsSigningAlgorithm,
    kid: Option<JsonWebKeyId>,
    typ: Option<String>,
    crit: Option<Value>,
}

impl<'a> IdToken<'a> {
    pub(crate) fn parse(token: &'a str) -> Result<Self> {
        let decode = |part| URL_SAFE_NO_PAD.decode(part).ok();
        let parse = || {
            let (signed, signature) = token.rsplit_once('.')?;
            let (header, claims) = signed.split_once('.')?;
            let header = serde_json::from_slice(&decode(header)?).ok()?;
            let claims = serde_json::from_slice(&decode(claims)?).ok()?;
            Some(Self { header, claims, signed, signature: decode(signature)? })
        };
        parse().context("the ID token is malformed")
    }

    /// A key refuses an algorithm that is not of its type, and so `none`.
    pub(crate) fn is_signed_by(&self, keys: &CoreJsonWebKeySet) -> bool {
        let Header { alg, kid, .. } = &self.header;
        let mut keys =
            keys.keys().iter().filter(|key| kid.is_none() || key.key_id() == kid.as_ref());
        !alg.uses_shared_secret()
            && keys.any(|key| {
                key.verify_signature(alg, self.signed.as_bytes(), &self.signature).is_ok()
            })
    }

    /// The claims, if their issuer, audience, expiry and `nonce` are right.
    pub(crate) fn claims(self, issuer: &str, client: &str, nonce: Option<&str>) -> Result<Value> {
        let Self { header: Header { typ, crit, .. }, claims, .. } = self;
        // An access token or a logout token has the same signer.
        let typ = typ.map_or("jwt".into(), |typ| typ.to_ascii_lowercase());
        let is_plain = matches!(typ.trim_start_matches("application/"), "jwt" | "jose");
        ensure!(is_plain && crit.is_none(), "the token is no ID token");
        ensure!(claims["iss"] == issuer, "the ID token is from another issuer");
        let audiences = claims["aud"].as_array().into_iter().flatten();
        let is_ours = audiences.chain([&claims["aud"]]).any(|audience| audience == client);
        ensure!(is_ours, "the ID token is for another client");
        ensure!(claims["sub"].is_string(), "the ID token has no subject");
        let expiry = claims["exp"].as_f64().or_else(|| claims["exp"].as_str()?.parse().ok());
        let now = Timestamp::now().as_second() as f64;
        ensure!(expiry.is_some_and(|expiry| now < expiry), "the ID token has expired");
        ensure!(nonce.is_none_or(|it| claims["nonce"] == it), "the ID token has the wrong nonce");
        Ok(claims)
    }
}
