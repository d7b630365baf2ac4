use std::{fmt, sync::Arc};

use kube::core::Status;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to a cluster failed.
///
/// The message names the object, the cluster and the cause. It never holds a
/// credential or a value from a Secret.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::ConfigMap;
/// # use kube_manager_cluster::{Cluster, ErrorKind, Result};
/// # async fn example(home: Cluster, map: ConfigMap) -> Result<()> {
/// match home.create(&map).await {
///     Err(error) if error.kind() == ErrorKind::AlreadyExists => println!("{error}"),
///     created => drop(created?),
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    code: Option<u16>,
    /// No connection was made, or the server has said that it did not act.
    had_no_effect: bool,
    /// The server's own words, which may quote a Secret: for deciding, never for showing.
    server_message: Box<str>,
    status: Option<Status>,
    source: Option<Arc<anyhow::Error>>,
}

/// The classes of [`Error`] that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, a kubeconfig or the call itself is wrong.
    Config,
    /// The object is gone, or was replaced by another of the same name.
    NotFound,
    /// The server does not serve the kind, usually because its CRD is missing.
    MissingKind,
    /// An object of that name exists.
    AlreadyExists,
    /// Others kept changing the object, or another owner controls it.
    Conflict,
    /// The server does not accept our credentials, or does not allow the call.
    Forbidden,
    /// The server refused the content.
    Invalid,
    /// The stored object does not fit the Rust type.
    Undecodable,
    /// The caller's own closure returned an error, which is the source of this one.
    Refused,
    /// The write was not sent, because this process does not lead.
    NotLeader,
    /// The cluster did not respond, or failed. A write may still have landed.
    Unavailable,
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The HTTP status code, if the error is the server's response.
    pub fn code(&self) -> Option<u16> {
        self.0.code
    }

    /// The server's response, with its `reason` and the fields that it refused. About a Secret, it
    /// lacks the texts that could quote a value.
    pub fn status(&self) -> Option<&Status> {
        self.0.status.as_ref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let (code, had_no_effect, server_message, status, source) = Default::default();
        Self(Box::new(Details {
            kind,
            message,
            code,
            had_no_effect,
            server_message,
            status,
            source,
        }))
    }

    pub(crate) fn config(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn no_response(message: impl fmt::Display, unsent: bool) -> Self {
        let mut error = Self::unavailable(message);
        error.0.had_no_effect = unsent;
        error
    }

    pub(crate) fn refused(cause: anyhow::Error) -> Self {
        let outermost = cause.chain().next().and_then(|cause| cause.downcast_ref::<Self>());
        if let Some(conflict) = outermost.filter(|error| error.is(ErrorKind::Conflict)) {
            return conflict.clone();
        }
        let mut error = Self::new(ErrorKind::Refused, "the change was refused");
        error.0.source = Some(Arc::new(cause));
        error
    }

    /// Reads a failed response. With `sensitive`, leaves out every text in which
    /// the server may quote the object.
    pub(crate) fn from_response(code: u16, body: &[u8], sensitive: bool) -> Self {
        match serde_json::from_slice::<Status>(body) {
            Ok(status) if status.is_failure() => {
                Self::from_status(status.with_code(code), sensitive)
            }
            _ => {
                let text = String::from_utf8_lossy(&body[..body.len().min(200)]);
                let message = format!("HTTP {code} {}", text.trim());
                Self::from_status(Status::failure(&message, "").with_code(code), sensitive)
            }
        }
    }

    pub(crate) fn from_status(mut status: Status, sensitive: bool) -> Self {
        let names_object = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        let has_other_uid = causes.any(|cause| cause.field == "metadata.uid");
        let kind = match status.code {
            401 | 403 => ErrorKind::Forbidden,
            404 if names_object => ErrorKind::NotFound,
            404 => ErrorKind::MissingKind,
            409 if status.is_already_exists() => ErrorKind::AlreadyExists,
            409 => ErrorKind::Conflict,
            // An apply that meets a namesake is told that the uid is immutable.
            422 if has_other_uid => ErrorKind::Conflict,
            400 | 405 | 406 | 413 | 415 | 422 => ErrorKind::Invalid,
            _ => ErrorKind::Unavailable,
        };
        let message = match kind {
            ErrorKind::MissingKind => "the server does not serve this kind; install its CRD".into(),
            ErrorKind::Forbidden if status.code == 401 => {
                "the server does not accept our credentials".into()
            }
            ErrorKind::Forbidden
                if status.message.contains(" cannot ")
                    && !status.message.contains(" cannot set ") =>
            {
                format!("{}; add that verb to its role", status.message)
            }
            _ if sensitive && matches!(status.code, 400 | 422 | 500) => without_values(&status),
            _ => status.message.clone(),
        };
        let mut error = Self::new(kind, message);
        error.0.code = Some(status.code);
        error.0.had_no_effect = status.code == 429 || refusing_webhook(&status).is_some();
        error.0.server_message = status.message.as_str().into();
        if sensitive {
            status.message.clone_from(&error.0.message);
            let causes = status.details.iter_mut().flat_map(|details| &mut details.causes);
            causes.for_each(|cause| cause.message.clear());
        }
        error.0.status = Some(status);
        error
    }

    /// Puts what was being done in front of the cause.
    pub(crate) fn during(mut self, what: impl fmt::Display) -> Self {
        self.0.message = format!("{what}: {}", self.0.message);
        self
    }

    /// Puts a next step behind the cause.
    pub(crate) fn advise(mut self, advice: &str) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message);
        self
    }

    pub(crate) fn may_have_landed(&self) -> bool {
        self.is(ErrorKind::Unavailable) && !self.0.had_no_effect
    }

    /// Whether a write that failed like this met another state than the one it was planned on.
    pub(crate) fn is_race(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Conflict | ErrorKind::AlreadyExists | ErrorKind::NotFound)
    }

    pub(crate) fn server_message(&self) -> &str {
        &self.0.server_message
    }

    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.0.kind == kind
    }
}

/// For a write to an object that may be gone.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Node;
/// # use kube_manager_cluster::{Cluster, IgnoreNotFound, Result};
/// # async fn example(home: Cluster, node: Node) -> Result<()> {
/// home.edit(&node, |node| node.metadata.labels = None).await.ignore_not_found()?;
/// # Ok(()) }
/// ```
pub trait IgnoreNotFound<T> {
    /// Turns [`NotFound`](ErrorKind::NotFound) into `None`. A kind that is not served stays an error.
    fn ignore_not_found(self) -> Result<Option<T>>;
}

impl<T> IgnoreNotFound<T> for Result<T> {
    fn ignore_not_found(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            result => result.map(Some),
        }
    }
}

/// The name of the admission webhook that failed or said no. Admission comes before storage.
fn refusing_webhook(status: &Status) -> Option<&str> {
    let starts = ["Internal error occurred: failed calling webhook \"", "admission webhook \""];
    let rest = starts.iter().find_map(|start| status.message.strip_prefix(start))?;
    Some(rest.split_once('"')?.0)
}

fn without_values(status: &Status) -> String {
    if let Some(webhook) = refusing_webhook(status) {
        let code = status.code;
        return format!(
            "admission webhook {webhook:?} failed or refused it with HTTP {code}; \
             its message may quote a secret"
        );
    }
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let fields: Vec<String> =
        causes.map(|cause| format!("{} ({})", cause.field, cause.reason)).collect();
    let fields = if fields.is_empty() { "it".into() } else { fields.join(", ") };
    format!("the server refused {fields} with HTTP {}; its message may quote a secret", status.code)
}

/// An error with all its causes on one line.
pub(crate) fn chain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, chain(self))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(AsRef::as_ref)
    }
}
