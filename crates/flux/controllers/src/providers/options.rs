//! The controller's settings.

use std::time::Duration;

use anyhow::Result;
use url::Url;

use crate::Tenancy;

/// Settings for [`add`](super::add).
#[derive(Clone, Debug)]
pub struct Options {
    /// The `User-Agent` of requests. The default is `flux-operator/` and this crate's version.
    pub user_agent: String,
    /// Who reads ExternalArtifacts for a provider that names no ServiceAccount.
    pub tenancy: Tenancy,
    /// Whose cloud identity serves a provider that names no ServiceAccount.
    pub cloud_tenancy: Tenancy,
    /// How many tokens are kept. The default is 100, and 0 is none.
    pub token_cache_size: usize,
    /// For how long at most. The default, and the most, is an hour.
    pub token_cache_duration: Duration,
    /// For tests: the origin that gets whatever is meant for github.com, Azure DevOps and the clouds.
    #[doc(hidden)]
    pub stand_in: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            user_agent: concat!("flux-operator/", env!("CARGO_PKG_VERSION")).to_owned(),
            tenancy: Tenancy::default(),
            cloud_tenancy: Tenancy::default(),
            token_cache_size: 100,
            token_cache_duration: Duration::from_secs(3600),
            stand_in: None,
        }
    }
}

impl Options {
    /// Where to send a request that is meant for a hosted service.
    pub(crate) fn hosted(&self, address: &str) -> Result<Url> {
        let real = Url::parse(address)?;
        let Some(stand_in) = &self.stand_in else { return Ok(real) };
        let mut url = Url::parse(stand_in)?;
        url.set_path(real.path());
        url.set_query(real.query());
        Ok(url)
    }
}
