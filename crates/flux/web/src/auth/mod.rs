//! The ways of knowing who a user is.

pub(crate) mod cookies;
mod id_token;
pub(crate) mod issuer;
pub(crate) mod sessions;
mod sign_out;
pub(crate) mod state;

use std::sync::Arc;

use axum::http::HeaderMap;
use kube_manager::{Cluster, Identity};
use serde_json::json;

pub(crate) use self::sign_out::SignOuts;
use self::{cookies::Jar, sessions::Sessions};
use crate::{
    Options,
    config::Authentication,
    store::Store,
    user::{Access, Subject, User},
};

pub(crate) enum Authenticator {
    /// Every request is this user's.
    Fixed(User),
    Oidc(Box<Sessions>),
}

impl Authenticator {
    pub(crate) fn new(
        cluster: &Cluster,
        options: &Options,
        config: Authentication,
    ) -> anyhow::Result<Self> {
        let (username, access, impersonation) = match config {
            Authentication::Oidc(config) => {
                return Ok(Self::Oidc(Box::new(Sessions::new(
                    cluster,
                    &options.namespace,
                    config.into(),
                )?)));
            }
            Authentication::Anonymous(subject) => {
                (subject.username().into(), impersonate(cluster, &subject), Some(subject))
            }
            Authentication::None => {
                (options.host_name.clone(), Access::new(Store::new(cluster.client())), None)
            }
        };
        Ok(Self::Fixed(User { username, impersonation, access, claims: None, session_start: None }))
    }

    pub(crate) fn is_configured(&self) -> bool {
        !matches!(self, Self::Fixed(User { impersonation: None, .. }))
    }

    /// Tells the page how to sign in, and whether it seems to have a session.
    pub(crate) fn introduce(&self, request: &HeaderMap) -> HeaderMap {
        let mut jar = Jar::new(request);
        let signed_in = jar.session().is_some();
        self.announce(&mut jar, signed_in);
        jar.into_headers()
    }

    pub(crate) fn announce(&self, jar: &mut Jar, authenticated: bool) {
        let provider = match self {
            Self::Fixed(_) => json!({"provider": "Anonymous", "url": "", "authenticated": true}),
            Self::Oidc(sessions) => {
                let url = format!("{}/oauth2/authorize", sessions.config.base_url);
                json!({"provider": "OIDC", "url": url, "authenticated": authenticated})
            }
        };
        jar.tell_page("auth-provider", &provider);
    }
}

fn impersonate(cluster: &Cluster, subject: &Subject) -> Arc<Access> {
    let identity = Identity::user(subject.username()).in_groups(subject.groups());
    Access::new(Store::new(cluster.impersonating(identity).client()))
}
