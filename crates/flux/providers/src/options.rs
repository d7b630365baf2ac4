//! The controller's settings.

use std::time::Duration;

use anyhow::Result;
use url::Url;

/// Settings for [`add`](crate::add).
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) user_agent: String,
    pub(crate) default_service_account: Option<String>,
    pub(crate) token_cache_size: usize,
    pub(crate) token_cache_duration: Duration,
    pub(crate) stand_in: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            user_agent: concat!("flux-operator/", env!("CARGO_PKG_VERSION")).to_owned(),
            default_service_account: None,
            token_cache_size: 100,
            token_cache_duration: Duration::from_secs(3600),
            stand_in: None,
        }
    }
}

impl Options {
    /// The `User-Agent` of requests. The default is `flux-operator/` and this crate's version.
    pub fn user_agent(self, user_agent: impl Into<String>) -> Self {
        Self { user_agent: user_agent.into(), ..self }
    }

    /// The ServiceAccount, in the provider's namespace, whose cloud identity serves a provider
    /// that names none. If empty, as by default, the process's own identity does.
    pub fn default_service_account(self, name: impl Into<String>) -> Self {
        Self { default_service_account: Some(name.into()).filter(|it| !it.is_empty()), ..self }
    }

    /// How many tokens are kept (100; 0 for none), and for how long at most (1 h, and never more).
    pub fn token_cache(self, size: usize, duration: Duration) -> Self {
        Self { token_cache_size: size, token_cache_duration: duration, ..self }
    }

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
