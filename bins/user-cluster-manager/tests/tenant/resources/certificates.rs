use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube_manager_testkit::Objects;
use rcgen::{CertificateParams, DnType, Issuer, KeyPair};
use serde_json::{Value, json};
use x509_parser::{pem::parse_x509_pem, public_key::PublicKey};

use super::{GATEWAY, entry, on_seed};
use crate::tenant::{Tenant, authority, scenario};

/// The namespace that they leave behind is one that no other scenario on this cluster uses.
const FLAGS: &[&str] = &["-user-cluster-logging", GATEWAY, "-cloud-provider-name=openstack"];
const DAY: u64 = 24 * 60 * 60;

struct Issued {
    secret: &'static str,
    file: &'static str,
    authority: &'static str,
    common_name: &'static str,
}

const METRICS: Issued = Issued {
    secret: "kube-system/metrics-server-serving-cert",
    file: "serving.crt",
    authority: "ca",
    common_name: "metrics-server.kube-system.svc",
};
const SNAPSHOTS: Issued = Issued {
    secret: "kube-system/csi-snapshot-webhook-certs",
    file: "cert.pem",
    authority: "ca",
    common_name: "snapshot-validation-service.kube-system.svc.cluster.local.",
};
const LOGGING: Issued = Issued {
    secret: "mla-system/logging-agent-certificates",
    file: "client.crt",
    authority: "mla-gateway-ca",
    common_name: "logging-agent",
};

impl Issued {
    /// Waits for a year's certificate from the authority that the seed has now.
    async fn until_new(&self, tenant: &Tenant) -> Result<Value> {
        let authority =
            entry(&tenant.seed.read::<Secret>(&on_seed(self.authority)).await?, "ca.crt");
        let is_new = |secret: &Value| self.verify(secret, &authority).is_ok();
        Ok(tenant.user.until::<Secret>(self.secret, is_new).await?["data"].take())
    }

    fn verify(&self, secret: &Value, authority_pem: &str) -> Result<()> {
        let (_, leaf) = parse_x509_pem(entry(secret, self.file).as_bytes())?;
        let (_, authority) = parse_x509_pem(authority_pem.as_bytes())?;
        let (leaf, authority) = (leaf.parse_x509()?, authority.parse_x509()?);
        leaf.verify_signature(Some(authority.public_key()))?;
        ensure!(leaf.subject().to_string() == format!("CN={}", self.common_name));
        ensure!(leaf.validity().time_to_expiration().is_some_and(|left| left.whole_days() == 364));
        let usage = leaf.extended_key_usage()?.unwrap().value;
        match leaf.public_key().parsed()? {
            PublicKey::RSA(key) => ensure!(key.key_size() == 2048 && usage.server_auth),
            PublicKey::EC(key) => {
                ensure!(key.key_size() == 256 && usage.client_auth);
                ensure!(entry(secret, "ca.crt") == authority_pem);
            }
            _ => anyhow::bail!("the key is neither RSA nor ECDSA"),
        }
        Ok(())
    }
}

/// Gives the logging agent a good certificate that has this many days left.
async fn age(tenant: &Tenant, days: u64) -> Result<String> {
    let ca = tenant.seed.read::<Secret>(&on_seed(LOGGING.authority)).await?;
    let issuer =
        Issuer::from_ca_cert_pem(&entry(&ca, "ca.crt"), KeyPair::from_pem(&entry(&ca, "ca.key"))?)?;
    let (key, mut params) = (KeyPair::generate()?, CertificateParams::default());
    params.distinguished_name.push(DnType::CommonName, LOGGING.common_name);
    let end = SystemTime::now().duration_since(UNIX_EPOCH)? + Duration::from_secs(days * DAY);
    params.not_after = rcgen::date_time_ymd(1970, 1, 1) + end;
    let certificate = params.signed_by(&key, &issuer)?.pem();
    // The missing authority is put back by the pass that judges the certificate.
    let entries =
        json!({"client.crt": certificate, "client.key": key.serialize_pem(), "ca.crt": ""});
    tenant.user.patch::<Secret>(LOGGING.secret, json!({"stringData": entries})).await?;
    Ok(certificate)
}

#[test]
fn certificates_verify_and_are_kept_until_they_age_break_or_lose_their_authority() -> Result<()> {
    scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        let all = async || {
            tokio::try_join!(
                METRICS.until_new(tenant),
                SNAPSHOTS.until_new(tenant),
                LOGGING.until_new(tenant)
            )
        };
        let manager = tenant.start_ready(FLAGS).await?;
        let first = all().await?;
        let metrics = user.read::<Secret>(METRICS.secret).await?;
        assert!(entry(&metrics, "serving.key").starts_with("-----BEGIN RSA PRIVATE KEY-----"));
        assert_eq!(entry(&metrics, "tls.key"), entry(&metrics, "serving.key"));
        assert_eq!(entry(&metrics, "tls.crt"), entry(&metrics, "serving.crt"));

        manager.stop().await?;
        let manager = tenant.start_ready(FLAGS).await?;
        assert_eq!(all().await?, first);

        let still_good = age(tenant, 31).await?;
        let judged =
            user.until::<Secret>(LOGGING.secret, |it| !entry(it, "ca.crt").is_empty()).await?;
        assert_eq!(entry(&judged, "client.crt"), still_good);
        age(tenant, 29).await?;
        LOGGING.until_new(tenant).await?;

        user.patch::<Secret>(SNAPSHOTS.secret, json!({"stringData": {"cert.pem": "junk"}})).await?;
        assert_ne!(SNAPSHOTS.until_new(tenant).await?["key.pem"], first.1["key.pem"]);

        // An authority that is broken costs nobody the certificate that it has.
        seed.patch::<Secret>(&on_seed("ca"), json!({"stringData": {"ca.key": "junk"}})).await?;
        manager.wait_for_log("Secret cluster-demo/ca is no authority: ca.key").await?;
        assert_eq!(METRICS.until_new(tenant).await?, first.0);

        seed.patch::<Secret>(&on_seed("ca"), authority(&rcgen::PKCS_RSA_SHA256)?).await?;
        seed.patch::<Secret>(
            &on_seed(LOGGING.authority),
            authority(&rcgen::PKCS_ECDSA_P256_SHA256)?,
        )
        .await?;
        assert_ne!(all().await?.0["serving.key"], first.0["serving.key"]);
        assert!(!manager.log().contains("PRIVATE KEY"));
        tenant.assert_settles().await
    })
}
