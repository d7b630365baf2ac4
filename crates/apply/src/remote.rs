//! Requests about one object, with the server's whole response.

use std::{fmt, ops::Deref};

use kube_manager_cluster::{
    Cluster, ErrorKind,
    internal::{self, Untyped},
};
use serde_json::Value;

use crate::{Error, Id};

pub(crate) type RemoteResult<T> = Result<T, Refusal>;

/// A failed request.
pub(crate) struct Refusal(kube_manager_cluster::Error);

impl Refusal {
    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.0.kind() == kind
    }

    pub(crate) fn code(&self) -> Option<u16> {
        self.0.code()
    }

    /// The server's own words, which may quote a Secret: for deciding, never for showing.
    pub(crate) fn message(&self) -> &str {
        internal::server_message(&self.0)
    }

    pub(crate) fn during(self, verb: &str, id: &Id) -> Error {
        Error::new(format!("cannot {verb} {id}: {self}")).transient(self.is(ErrorKind::Unavailable))
    }
}

impl From<kube_manager_cluster::Error> for Refusal {
    fn from(error: kube_manager_cluster::Error) -> Self {
        Self(error)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where the server keeps one object.
pub(crate) struct Remote<'a>(Untyped<'a>);

impl<'a> Remote<'a> {
    pub(crate) async fn locate(cluster: &'a Cluster, id: &Id, version: &str) -> RemoteResult<Self> {
        let kind = cluster.discover(&id.api_version(version), id.kind()).await?;
        Ok(Self(Untyped::new(cluster, kind, id.key())?))
    }

    /// An object that was applied as `version`, in any version that is still served.
    pub(crate) async fn find(
        cluster: &'a Cluster,
        id: &Id,
        version: &str,
    ) -> RemoteResult<Option<(Self, Value)>> {
        let read = async |version: &str| {
            let remote = Self::locate(cluster, id, version).await?;
            Ok(remote.get().await?.map(|live| (remote, live)))
        };
        let is_unserved = |response: &RemoteResult<_>| {
            response.as_ref().is_err_and(|refusal| refusal.is(ErrorKind::MissingKind))
        };
        let response = read(version).await;
        if !is_unserved(&response) {
            return response;
        }
        for other in served_versions(cluster, id.group()).await? {
            let response = read(&other).await;
            if !is_unserved(&response) {
                return response;
            }
        }
        Ok(None)
    }
}

impl<'a> Deref for Remote<'a> {
    type Target = Untyped<'a>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

async fn served_versions(cluster: &Cluster, group: &str) -> RemoteResult<Vec<String>> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
    if !group.starts_with(char::is_alphanumeric) || !group.chars().all(is_name) {
        return Ok(Vec::new());
    }
    let group: Value = match internal::get_path(cluster, &format!("/apis/{group}")).await {
        Err(error) if error.kind() == ErrorKind::MissingKind => return Ok(Vec::new()),
        response => serde_json::from_slice(&response?).unwrap_or_default(),
    };
    let versions = group["versions"].as_array().into_iter().flatten();
    Ok(versions.filter_map(|version| Some(version["version"].as_str()?.to_owned())).collect())
}
