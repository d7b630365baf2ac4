//! Finds out who sent a request, and signs users in and out.

mod login;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{Request, State},
    http::StatusCode,
    middleware::Next,
    response::{IntoResponse, Response},
};
use tokio::time::{sleep, timeout};

pub(crate) use self::login::{authorize, callback, logout};
use crate::{
    app::App,
    auth::{
        Authenticator,
        cookies::{Jar, Session},
        issuer::Denial,
    },
    failure::Result,
    reach::Reach,
};

const DISCOVERY_PERIOD: Duration = Duration::from_secs(60);
/// Sign-outs that wait for an outage to end.
const PENDING: usize = 1000;
/// For each try, since a user waits for the first.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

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

/// Ends a session now, or else as soon as the provider and the API server respond. Says
/// whether that is done.
async fn sign_out(app: &App, mut session: Session) -> bool {
    let end = async {
        match app.site().as_ref().map(|site| &site.authenticator) {
            Ok(Authenticator::Oidc(sessions)) => sessions.end(&mut session).await,
            Ok(Authenticator::Fixed(_)) => Ok(()),
            Err(failure) => Err(Denial::no_provider(&failure.message)),
        }
    };
    let cause = match timeout(PATIENCE, end).await {
        Ok(Ok(()) | Err(Denial::Refused(_))) => return true,
        Ok(Err(Denial::Unreachable(_, cause))) => cause,
        Err(late) => late.to_string(),
    };
    tracing::warn!("a sign-out is not recorded yet: {cause}");
    let mut pending = app.sign_outs.0.lock();
    if pending.len() < PENDING {
        pending.push_back(session);
    }
    false
}

pub(crate) async fn keep_signing_out(app: &App) -> Infallible {
    loop {
        sleep(RETRY).await;
        let pending = std::mem::take(&mut *app.sign_outs.0.lock());
        for session in pending {
            sign_out(app, session).await;
        }
    }
}
