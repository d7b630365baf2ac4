//! The ways of knowing who a user is.

pub(crate) mod cookies;
mod id_token;
pub(crate) mod issuer;
pub(crate) mod sessions;
pub(crate) mod sign_out;
pub(crate) mod state;

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use axum::http::HeaderMap;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use kube_manager::{Cluster, Identity};
use serde_json::json;
use uuid::Uuid;

pub(crate) use self::sign_out::SignOuts;
use self::{cookies::Jar, sessions::Sessions};
use crate::{
    Options,
    config::Authentication,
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
            Authentication::None => (options.host_name.clone(), Access::new(cluster), None),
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
                json!({"provider": "OIDC", "url": url, "authenticated": authenticated, "autoLogin": sessions.config.auto_login})
            }
        };
        jar.tell_page("auth-provider", &provider);
    }
}

fn impersonate(cluster: &Cluster, subject: &Subject) -> Arc<Access> {
    let identity = Identity::user(subject.username()).in_groups(subject.groups());
    Access::new(&cluster.impersonating(identity))
}

/// SHA-256 in base64url, as PKCE has it.
pub(crate) fn hash(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}

/// A value that nobody can guess, long enough for a PKCE verifier.
pub(crate) fn nonce() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}
