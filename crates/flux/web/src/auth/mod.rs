//! Finds out who sent a request.

mod claims;
mod cookies;
mod id_token;
mod issuer;
mod login;
mod sessions;
mod sign_out;
mod state;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderMap, StatusCode},
    middleware::Next,
    response::{IntoResponse, Response},
};
use kube_manager::{Cluster, Identity};
use serde_json::json;
use tokio::time::sleep;

pub(crate) use self::{
    claims::{Mapping, Rule},
    login::{authorize, callback, logout},
    sign_out::{SignOuts, keep_signing_out},
};
use self::{cookies::Jar, sessions::Sessions};
use crate::{
    app::App,
    config::Authentication,
    failure::Result,
    server::Reach,
    store::Store,
    user::{Access, Subject, User},
};

const DISCOVERY_PERIOD: Duration = Duration::from_secs(60);

pub(crate) enum Authenticator {
    /// Every request is this user's.
    Fixed(User),
    Oidc(Box<Sessions>),
}

impl Authenticator {
    pub(crate) fn new(app: &App, config: Authentication) -> anyhow::Result<Self> {
        let (username, access, impersonation) = match config {
            Authentication::Oidc(config) => {
                return Ok(Self::Oidc(Box::new(Sessions::new(app, config.into())?)));
            }
            Authentication::Anonymous(subject) => {
                (subject.username().into(), impersonate(&app.cluster, &subject), Some(subject))
            }
            Authentication::None => {
                (app.options.host_name.clone(), Access::new(app.manager.clone()), None)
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

    fn announce(&self, jar: &mut Jar, authenticated: bool) {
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

/// Lets a request through with its [`User`] and the configuration that admitted it.
pub(crate) async fn require_user(
    State(app): State<Arc<App>>,
    Extension(reach): Extension<Reach>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let site = app.site()?;
    if !site.authenticator.is_configured() {
        reach.require_local(request.headers())?;
    }
    let mut jar = Jar::new(request.headers());
    let user = match &site.authenticator {
        Authenticator::Fixed(user) => Ok(user.clone()),
        Authenticator::Oidc(sessions) => sessions.user(&mut jar).await,
    };
    // A session that could not be checked has not ended.
    let has_ended = user.as_ref().is_err_and(|it| it.status == StatusCode::UNAUTHORIZED);
    site.authenticator.announce(&mut jar, !has_ended);
    let response = match user {
        Ok(user) => {
            request.extensions_mut().insert(Arc::new(user));
            request.extensions_mut().insert(site);
            next.run(request).await
        }
        Err(failure) => failure.into_response(),
    };
    Ok((jar.into_headers(), response).into_response())
}

/// Reads the issuer's endpoints and keys when a configuration loads, and each minute.
pub(crate) async fn keep_discovering(app: &App) -> Infallible {
    let mut sites = app.site.subscribe();
    loop {
        let site = sites.borrow_and_update().clone();
        let discover = async {
            if let Some(Authenticator::Oidc(sessions)) = site.as_ref().map(|it| &it.authenticator) {
                sessions.issuer.discover().await;
            }
            sleep(DISCOVERY_PERIOD).await;
        };
        tokio::select! {
            () = discover => {}
            _ = sites.changed() => {}
        }
    }
}
