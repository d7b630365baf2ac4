//! Checks an ID token. It reads only the claims that it checks, since providers give the
//! others every shape.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Validation, decode, decode_header,
    jwk::{Jwk, PublicKeyUse},
};
use serde_json::Value;

/// The claims, if one of the keys has signed them. A key refuses an algorithm of another family.
pub(super) fn signed_claims(token: &str, keys: &[Jwk]) -> Result<Option<Value>> {
    let header = decode_header(token).ok().context("the ID token is malformed")?;
    // An access token or a logout token has the same signer.
    let typ = header.typ.map_or("jwt".into(), |typ| typ.to_ascii_lowercase());
    let is_plain = matches!(typ.trim_start_matches("application/"), "jwt" | "jose");
    ensure!(is_plain && header.crit.is_none(), "the token is no ID token");
    ensure!(
        header.alg.family() != AlgorithmFamily::Hmac,
        "the ID token has no public-key signature"
    );

    // The claims are left to `check`, which takes an expiry as text too.
    let mut validation = Validation::new(header.alg);
    validation.required_spec_claims.clear();
    (validation.validate_exp, validation.validate_aud) = (false, false);
    let mut keys = keys.iter().filter(|key| {
        (header.kid.is_none() || key.common.key_id == header.kid)
            && key.common.public_key_use.as_ref().is_none_or(|it| *it == PublicKeyUse::Signature)
    });
    let verified =
        keys.find_map(|key| decode(token, &DecodingKey::from_jwk(key).ok()?, &validation).ok());
    Ok(verified.map(|token| token.claims))
}

/// Checks the issuer, audience, subject, expiry and `nonce`.
pub(super) fn check(claims: &Value, issuer: &str, client: &str, nonce: Option<&str>) -> Result<()> {
    ensure!(claims["iss"] == issuer, "the ID token is from another issuer");
    let audiences = claims["aud"].as_array().into_iter().flatten();
    let is_ours = audiences.chain([&claims["aud"]]).any(|audience| audience == client);
    ensure!(is_ours, "the ID token is for another client");
    ensure!(claims["sub"].is_string(), "the ID token has no subject");
    let expiry = claims["exp"].as_f64().or_else(|| claims["exp"].as_str()?.parse().ok());
    let now = Timestamp::now().as_second() as f64;
    ensure!(expiry.is_some_and(|expiry| now < expiry), "the ID token has expired");
    ensure!(nonce.is_none_or(|it| claims["nonce"] == it), "the ID token has the wrong nonce");
    Ok(())
}
