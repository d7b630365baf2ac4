//! The entitlement from AWS Marketplace, against a stand-in.

use std::sync::Arc;

use anyhow::Result;
use aws_lc_rs::{
    encoding::{AsDer, PublicKeyX509Der},
    rand::SystemRandom,
    rsa::{KeyPair, KeySize},
    signature::{KeyPair as _, RSA_PSS_SHA256},
};
use axum::Router;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use k8s_openapi::api::core::v1::Secret;
use kube_manager_flux_controllers::entitlement::Vendor;
use kube_manager_testkit::Objects;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{entitlement::Home, world::serve};

const PRODUCT: &str = "272knt6mdmtctbck10givwm1h";

fn sign(key: &KeyPair, algorithm: &str, claims: &Value) -> String {
    let parts =
        [&json!({"alg": algorithm}), claims].map(|it| URL_SAFE_NO_PAD.encode(it.to_string()));
    let (signed, mut signature) = (parts.join("."), vec![0; key.public_modulus_len()]);
    key.sign(&RSA_PSS_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
}

#[tokio::test]
async fn a_marketplace_token_is_verified_and_replaced_when_wrong() -> Result<()> {
    let home = Home::new().await?;
    let (key, other) = (KeyPair::generate(KeySize::Rsa2048)?, KeyPair::generate(KeySize::Rsa2048)?);
    let claims = json!({"productCode": PRODUCT, "nonce": home.uid, "publicKeyVersion": 1});
    let (token, foreign) = (sign(&key, "PS256", &claims), sign(&other, "PS256", &claims));

    let (response, asked) =
        (Arc::new(Mutex::new(foreign.clone())), Arc::new(Mutex::new(Value::Null)));
    let (answering, asking) = (response.clone(), asked.clone());
    let host = serve(Router::new().fallback(async move |body: String| {
        *asking.lock() = serde_json::from_str(&body).unwrap();
        json!({"Signature": *answering.lock()}).to_string()
    }));
    let (file, der): (_, PublicKeyX509Der<'_>) =
        (tempfile::NamedTempFile::new()?, key.public_key().as_der()?);
    // As Notepad saves it.
    std::fs::write(
        &file,
        format!("\u{feff}{}", pem::encode(&pem::Pem::new("PUBLIC KEY", der.as_ref()))),
    )?;
    let vendor = Vendor::aws_marketplace(file.path())?;
    let manager = home.run(vendor.stand_in(&format!("http://{}", host.await?))).await?;

    manager.reconciled("namespace", "error").await?;
    assert_eq!(
        *asked.lock(),
        json!({"ProductCode": PRODUCT, "PublicKeyVersion": 1, "Nonce": home.uid})
    );
    let data = home.plane.read::<Secret>(&home.secret).await?["data"].take();
    assert!(data["vendor"].is_string() && data["token"].is_null());
    response.lock().clone_from(&token);
    home.holding("controlplane-aws", &token).await?;

    let wrong = [
        ("nonce", json!("other")),
        ("productCode", json!("other")),
        ("publicKeyVersion", json!(2)),
        ("exp", json!(1)),
    ];
    let wrong = wrong.map(|(claim, value)| {
        let mut claims = claims.clone();
        claims[claim] = value;
        sign(&key, "PS256", &claims)
    });
    for forged in wrong.into_iter().chain([foreign, sign(&key, "none", &claims), "text".into()]) {
        home.tamper("token", &forged).await?;
        home.holding("controlplane-aws", &token).await?;
    }
    Ok(())
}

#[test]
fn only_a_public_key_serves_as_one() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, pem::encode(&pem::Pem::new("PUBLIC KEY", "none")))?;
    let error = Vendor::aws_marketplace(file.path()).unwrap_err();
    assert!(error.to_string().contains("no RSA public key"), "{error}");
    Ok(())
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn the_real_marketplace_key_serves_as_one() -> Result<()> {
    Vendor::aws_marketplace(corpus::require().join("flux/samples/aws-marketplace-public-key.pem"))?;
    Ok(())
}
