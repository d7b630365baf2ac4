//! Tokens from AWS Marketplace Metering.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_config::{BehaviorVersion, Region};
use aws_lc_rs::signature::{
    ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256, RSA_PSS_2048_8192_SHA256, UnparsedPublicKey,
};
use aws_sdk_marketplacemetering::{Client, Config, config::Credentials};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use kube_manager::internal::input;
use serde_json::Value;

const PRODUCT_CODE: &str = "272knt6mdmtctbck10givwm1h";
const KEY_VERSION: i32 = 1;
const MAX_KEY_FILE: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(super) struct Marketplace {
    public_key: Vec<u8>,
    pub(super) stand_in: Option<String>,
}

impl Marketplace {
    pub(super) fn new(file: &Path) -> Result<Self> {
        let text = input::read_file(file, MAX_KEY_FILE)
            .with_context(|| format!("cannot read {}", file.display()))?;
        let key = pem::parse(text).ok().map(pem::Pem::into_contents);
        let key = key.filter(|der| ParsedPublicKey::new(&RSA_PSS_2048_8192_SHA256, der).is_ok());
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
        let token = response.flatten().and_then(|it| it.signature.context("the answer is empty"));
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
        let parts = str::from_utf8(token).ok().and_then(|it| it.rsplit_once('.'));
        let (signed, signature) = parts.context("it is no JWT")?;
        let (header, claims) = signed.split_once('.').context("it is no JWT")?;
        let decode = |part: &str| URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok();
        let json = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
        let (header, claims) = json(header).zip(json(claims)).context("it is no JWT")?;

        let algorithm = match header["alg"].as_str() {
            Some("PS256") => &RSA_PSS_2048_8192_SHA256,
            Some("RS256") => &RSA_PKCS1_2048_8192_SHA256,
            _ => bail!("it is signed by neither PS256 nor RS256"),
        };
        UnparsedPublicKey::new(algorithm, &self.public_key)
            .verify(signed.as_bytes(), &decode(signature).unwrap_or_default())
            .map_err(|_| anyhow!("its signature does not fit the public key"))?;
        let expected: [(_, Value); 3] = [
            ("productCode", PRODUCT_CODE.into()),
            ("nonce", uid.into()),
            ("publicKeyVersion", KEY_VERSION.into()),
        ];
        for (claim, value) in expected {
            ensure!(claims[claim] == value, "its {claim} is not {value}");
        }
        let now = jiff::Timestamp::now().as_second();
        ensure!(claims["exp"].as_i64().is_none_or(|expiry| expiry > now), "it has expired");
        Ok(())
    }
}
