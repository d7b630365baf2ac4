//! Tokens from AWS Marketplace Metering.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use aws_config::{BehaviorVersion, Region};
use aws_sdk_marketplacemetering::{Client, Config, config::Credentials};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use kube_manager::internal::input;
use serde_json::Value;

const PRODUCT_CODE: &str = "272knt6mdmtctbck10givwm1h";
const KEY_VERSION: i32 = 1;
const MAX_KEY_FILE: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(super) struct Marketplace {
    public_key: DecodingKey,
    pub(super) stand_in: Option<String>,
}

impl Marketplace {
    pub(super) fn new(file: &Path) -> Result<Self> {
        let text = input::read_file(file, MAX_KEY_FILE)
            .with_context(|| format!("cannot read {}", file.display()))?;
        let key = DecodingKey::from_rsa_pem(text.as_bytes()).ok();
        let public_key =
            key.with_context(|| format!("{} holds no RSA public key in PEM", file.display()))?;
        Ok(Self { public_key, stand_in: None })
    }

    pub(super) async fn register(&self, uid: &str) -> Result<String> {
        let asking = async {
            let request = self.client().await.register_usage().product_code(PRODUCT_CODE);
            anyhow::Ok(request.public_key_version(KEY_VERSION).nonce(uid).send().await?)
        };
        let response = tokio::time::timeout(TIMEOUT, asking).await.context("it took over 60 s");
        let token = response.flatten().and_then(|it| it.signature.context("the response is empty"));
        let token = token.context("AWS Marketplace gave no token")?;
        self.verify(token.as_bytes(), uid).context("the token from AWS Marketplace is refused")?;
        Ok(token)
    }

    async fn client(&self) -> Client {
        let Some(origin) = &self.stand_in else {
            return Client::new(&aws_config::load_defaults(BehaviorVersion::latest()).await);
        };
        let config = Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("stand-in"))
            .credentials_provider(Credentials::new("none", "none", None, None, "stand-in"));
        Client::from_conf(config.endpoint_url(origin).build())
    }

    pub(super) fn verify(&self, token: &[u8], uid: &str) -> Result<()> {
        let mut validation = Validation::new_for_family(AlgorithmFamily::Rsa);
        // An expiry counts if there is one.
        validation.required_spec_claims.clear();
        validation.validate_aud = false;
        let claims: Value = jsonwebtoken::decode(token, &self.public_key, &validation)?.claims;
        let expected: [(_, Value); 3] = [
            ("productCode", PRODUCT_CODE.into()),
            ("nonce", uid.into()),
            ("publicKeyVersion", KEY_VERSION.into()),
        ];
        for (claim, value) in expected {
            ensure!(claims[claim] == value, "its {claim} is not {value}");
        }
        Ok(())
    }
}
