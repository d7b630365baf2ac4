//! Where an order's backups go.

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube_manager::internal::input;
use serde_json::{Map, Value};

/// The key `config` of a backup Secret. It has no `Debug`, and no error quotes it.
#[derive(Clone, Default)]
pub(super) struct Backup {
    pub(super) endpoint: String,
    pub(super) bucket: String,
    pub(super) region: String,
    pub(super) access_key: String,
    pub(super) secret_key: String,
    pub(super) schedule: String,
    pub(super) retention: String,
}

impl Backup {
    pub(super) fn of(secret: &Secret) -> Result<Self> {
        let config = secret.data.as_ref().and_then(|data| data.get("config"));
        Self::parse(&config.context("it has no key config")?.0)
    }

    fn parse(config: &[u8]) -> Result<Self> {
        let config = input::text(config).context("its config")?;
        let fields: Map<String, Value> = serde_json::from_str(&config).map_err(|error| {
            anyhow!(
                "its config is no JSON object: see line {}, column {}",
                error.line(),
                error.column()
            )
        })?;
        // Go matches names in any case, so Secrets in use may spell them so.
        let text = |name: &str| {
            let alike = || fields.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1);
            match fields.get(name).or_else(alike) {
                None | Some(Value::Null) => Ok(String::new()),
                Some(Value::String(text)) => Ok(text.clone()),
                Some(_) => bail!("{name} in its config is not a string"),
            }
        };
        let backup = Self {
            endpoint: text("s3endpoint")?,
            bucket: text("s3bucketname")?,
            region: text("s3region")?,
            access_key: text("s3accesskey")?,
            secret_key: text("s3secretkey")?,
            schedule: text("schedule")?,
            retention: text("retention")?,
        };
        ensure!(!backup.bucket.is_empty(), "its config has no s3bucketname");
        Ok(backup)
    }

    /// The endpoint as WAL-E spells path-style access.
    pub(super) fn path_style_endpoint(&self) -> String {
        let rest = self.endpoint.split_once("://").map_or(&*self.endpoint, |(_, rest)| rest);
        format!("https+path://{rest}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn an_ordinary_file_is_read() {
        let text = "\u{feff}{\r\n\"S3BucketName\": \"b\", \"s3endpoint\": \"http://s3:9/x\", \"id\": 7}\r\n";
        let backup = Backup::parse(text.as_bytes()).unwrap();
        assert_eq!((&*backup.bucket, &*backup.region), ("b", ""));
        assert_eq!(backup.path_style_endpoint(), "https+path://s3:9/x");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_error_quotes_the_config(shape in 0..4_usize, cut in 0..40_usize) {
            let text = [
                r#""hunter2""#,
                r#"{"s3secretkey": ["hunter2"]}"#,
                r#"{"s3secretkey": "hunter2"}"#,
                r#"{"s3secretkey": hunter2}"#,
            ][shape];
            let error = Backup::parse(&text.as_bytes()[..cut.min(text.len())]).err().unwrap();
            let message = format!("{error:#}");
            prop_assert!(!message.contains("hunter"));
        }
    }
}
