//! Acting as someone else.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue};

use crate::{
    Cluster, Error, Result, cluster::Shared, field_managers::FieldManagers, transport::Transport,
};

/// A user, and perhaps groups, to [impersonate](Cluster::impersonating).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Identity {
    user: String,
    groups: Vec<String>,
}

impl Identity {
    /// The user of that name.
    pub fn user(name: impl Into<String>) -> Self {
        Self { user: name.into(), groups: Vec::new() }
    }

    /// A ServiceAccount, to which the server adds its usual groups.
    pub fn service_account(namespace: &str, name: &str) -> Self {
        Self::user(format!("system:serviceaccount:{namespace}:{name}"))
    }

    /// The same user as a member of these groups too.
    pub fn in_groups(mut self, groups: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.groups.extend(groups.into_iter().map(Into::into));
        self
    }

    fn headers(&self) -> Result<HeaderMap> {
        let groups = self.groups.iter().map(|group| ("impersonate-group", group));
        let mut headers = HeaderMap::new();
        for (header, name) in [("impersonate-user", &self.user)].into_iter().chain(groups) {
            // The server trims a name, and takes an empty one for no impersonation at all.
            let value = HeaderValue::from_bytes(name.as_bytes())
                .ok()
                .filter(|_| !name.is_empty() && name.trim() == name)
                .ok_or_else(|| Error::config(format!("cannot impersonate the name {name:?}")))?;
            headers.append(header, value);
        }
        Ok(headers)
    }
}

impl Cluster {
    /// A handle whose every request is made as `identity`, which needs the verb `impersonate`.
    ///
    /// It shares the connections, the rate limit and the fence, so it is cheap to make. It
    /// does not share the cache, which holds what the identity may not see.
    ///
    /// If a name is empty or cannot be sent, or if this handle impersonates already, every
    /// call fails with [`ErrorKind::Config`](crate::ErrorKind::Config).
    #[must_use]
    pub fn impersonating(&self, identity: Identity) -> Self {
        let mut transport = Transport::clone(&self.shared.transport);
        let kube = &mut Arc::make_mut(&mut transport.settings).kube;
        let user = &mut kube.auth_info;
        let already = user.impersonate.is_some()
            || user.impersonate_groups.is_some()
            || kube.headers.iter().any(|(name, _)| name.as_str().starts_with("impersonate-"));
        transport.identity = match already {
            true => Err(Error::config("cannot impersonate through a client that impersonates")),
            false => identity.headers(),
        };
        // For the kubeconfig that the handle exports.
        (user.impersonate, user.impersonate_groups) = (Some(identity.user), Some(identity.groups));

        self.apart(Arc::new(transport), self.shared.managers.clone())
    }

    /// A handle that writes under another field manager. Like one that
    /// [impersonates](Self::impersonating), it shares all but the cache.
    #[must_use]
    #[doc(alias = "WithFieldOwner")]
    pub fn writing_as(&self, field_manager: &str) -> Self {
        let managers = FieldManagers::new(field_manager.into(), Vec::new());
        self.apart(self.shared.transport.clone(), Arc::new(managers))
    }

    fn apart(&self, transport: Arc<Transport>, managers: Arc<FieldManagers>) -> Self {
        let shared = Arc::new(Shared {
            transport,
            cache: Default::default(),
            managers,
            custody: self.shared.custody.clone(),
            discovery: self.shared.discovery.clone(),
            settled: Default::default(),
            recorder: Default::default(),
        });
        Self { shared, ..self.clone() }
    }
}
