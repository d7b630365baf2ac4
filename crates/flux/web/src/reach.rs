//! Who can connect to the web server, and for how long.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header, uri::Authority};

use crate::failure::Failure;

/// For reading a request, for responding to it, and for waiting on the next.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const LOCALHOST: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
pub(crate) const ONLY_LOCAL: &str = "without spec.authentication the web interface is served on localhost \
    alone; to open it, configure the type OAuth2 or Anonymous";

/// Who can connect to the listener that a request came through.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Localhost,
    Network,
}

impl Reach {
    /// The listener follows a new configuration a moment late. And another site's page can
    /// reach a forwarded port by DNS rebinding, under a host name of its own.
    pub(crate) fn require_local(self, request: &HeaderMap) -> Result<(), Failure> {
        let host = request.get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
        let is_local = host.is_some_and(|host| LOCALHOST.contains(&host.host()));
        (is_local && self == Self::Localhost)
            .then_some(())
            .ok_or_else(|| Failure::new(StatusCode::FORBIDDEN, ONLY_LOCAL))
    }
}
