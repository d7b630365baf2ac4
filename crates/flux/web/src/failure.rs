//! Why a request failed, as its sender is told.

use std::fmt::Display;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use kube::core::Status;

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

    fn of_server(status: Option<&Status>, error: impl Display) -> Self {
        // A 401 is about the manager's credentials, and must not end the user's session.
        if let Some(status) = status.filter(|it| matches!(it.code, 400 | 403 | 404 | 409 | 422)) {
            return Self::new(
                StatusCode::from_u16(status.code).unwrap_or_default(),
                &status.message,
            );
        }
        tracing::warn!("a request to the API server failed: {error}");
        Self::new(StatusCode::BAD_GATEWAY, "the Kubernetes API server did not respond")
    }
}

/// Reads what the user may not read as nothing.
pub(crate) fn unless_forbidden<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|it| if it.status == StatusCode::FORBIDDEN { Ok(T::default()) } else { Err(it) })
}

/// Whether the user was allowed what is done for its effect.
pub(crate) fn allowed(result: Result<()>) -> Result<bool> {
    unless_forbidden(result.map(|()| true))
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self::of_server(
            if let kube::Error::Api(status) = &error { Some(status) } else { None },
            &error,
        )
    }
}

impl From<kube_manager::Error> for Failure {
    fn from(error: kube_manager::Error) -> Self {
        Self::of_server(error.status(), &error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, self.message + "\n").into_response()
    }
}
