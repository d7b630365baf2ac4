//! Why a request failed, as its sender is told.

use std::fmt::Display;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// A status and a plain-text reason.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.status == StatusCode::FORBIDDEN
    }
}

/// Reads what the user may not read as nothing.
pub(crate) fn unless_forbidden<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|failure| if failure.is_forbidden() { Ok(T::default()) } else { Err(failure) })
}

/// Whether the user was allowed what is done for its effect.
pub(crate) fn allowed(result: Result<()>) -> Result<bool> {
    unless_forbidden(result.map(|()| true))
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            // A 401 is about the manager's credentials, and must not end the user's session.
            kube::Error::Api(status) if matches!(status.code, 400 | 403 | 404 | 409 | 422) => {
                Self::new(StatusCode::from_u16(status.code).unwrap_or_default(), status.message)
            }
            error => {
                tracing::warn!("a request to the API server failed: {error}");
                Self::new(StatusCode::BAD_GATEWAY, "the Kubernetes API server did not answer")
            }
        }
    }
}

impl From<kube::core::request::Error> for Failure {
    fn from(error: kube::core::request::Error) -> Self {
        Self::bad_request(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, self.message + "\n").into_response()
    }
}
