//! Signing in and out.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{RawQuery, State},
    http::HeaderMap,
    response::Redirect,
};
use jiff::Timestamp;
use jsonwebtoken::dangerous::insecure_decode_claims;
use serde_json::json;
use url::form_urlencoded;

use super::sign_out;
use crate::{
    app::App,
    auth::{
        Authenticator,
        cookies::Jar,
        issuer::Denial,
        nonce,
        sessions::Sessions,
        sign_out::key,
        state::{self, LoginState},
    },
    failure::Result,
};

const STATE_COOKIE: &str = "oauth2-state";
const STATE_PATH: &str = "/oauth2/";
const STATE_LIFE: Duration = Duration::from_secs(300);
/// Set from a sign-out until the next sign-in, at which the provider must ask who is there. If
/// the sign-out was not recorded it names the user, so that their next sign-in records it.
const SIGNED_OUT_COOKIE: &str = "oauth2-signed-out";
const SIGNED_OUT_LIFE: Duration = Duration::from_secs(400 * 24 * 3600);
const UNRECORDED: &str = "This browser is signed out, but an outage keeps your other sessions from \
    being ended. To be sure that they are, sign in here again later.";

type Redirection = Result<(HeaderMap, Redirect)>;

/// `GET /oauth2/authorize`
pub(crate) async fn authorize(
    State(app): State<Arc<App>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Redirection {
    let (site, mut jar) = (app.site()?, Jar::new(&headers));
    let destination = state::destination(&query.unwrap_or_default());
    let next = match &site.authenticator {
        Authenticator::Fixed(_) => destination,
        Authenticator::Oidc(sessions) => match start(sessions, &destination, &mut jar).await {
            Ok(issuer) => issuer,
            Err(denial) => {
                explain(denial, &mut jar);
                destination
            }
        },
    };
    Ok((jar.into_headers(), Redirect::to(&next)))
}

async fn start(sessions: &Sessions, destination: &str, jar: &mut Jar) -> Result<String, Denial> {
    let (destination, expires) = (destination.into(), Timestamp::now() + STATE_LIFE);
    let state = LoginState { verifier: nonce(), nonce: nonce(), destination, expires };
    let sealed = sessions.seal.close(&state).map_err(Denial::refused)?;
    let prompt = jar.get(SIGNED_OUT_COOKIE).is_some();
    let url = sessions.issuer.login_url(&state, &sealed, prompt).await?;
    jar.keep(STATE_COOKIE, &sealed, STATE_PATH, STATE_LIFE, sessions.config.secure);
    Ok(url.into())
}

/// `GET /oauth2/callback`
pub(crate) async fn callback(
    State(app): State<Arc<App>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Redirection {
    let (site, mut jar, query) = (app.site()?, Jar::new(&headers), query.unwrap_or_default());
    let mut destination = "/".to_owned();
    if let Authenticator::Oidc(sessions) = &site.authenticator {
        jar.keep(STATE_COOKIE, "", STATE_PATH, Duration::ZERO, sessions.config.secure);
        let outcome = match returned_state(sessions, &query, &jar) {
            Ok(state) => {
                destination.clone_from(&state.destination);
                finish(sessions, &query, state, &mut jar).await
            }
            Err(denial) => Err(denial),
        };
        site.authenticator.announce(&mut jar, outcome.is_ok());
        outcome.unwrap_or_else(|denial| explain(denial, &mut jar));
    }
    Ok((jar.into_headers(), Redirect::to(&destination)))
}

fn returned_state(sessions: &Sessions, query: &str, jar: &Jar) -> Result<LoginState, Denial> {
    let state = parameter(query, "state").filter(|state| Some(&**state) == jar.get(STATE_COOKIE));
    let state = state.ok_or_else(|| {
        Denial::Refused("the state differs from its cookie; is the page opened at baseURL?".into())
    })?;
    sessions.seal.open(&state, Timestamp::now()).map_err(Denial::refused)
}

async fn finish(
    sessions: &Sessions,
    query: &str,
    state: LoginState,
    jar: &mut Jar,
) -> Result<(), Denial> {
    let code = parameter(query, "code").ok_or_else(|| {
        let error: String =
            parameter(query, "error").unwrap_or_default().chars().take(64).collect();
        Denial::Refused(format!("the issuer sent no code, and the error {error:?}"))
    })?;
    let tokens = sessions.issuer.exchange(&code, &state.verifier).await?;
    let signed_out = jar.get(SIGNED_OUT_COOKIE).map(str::to_owned);
    sessions.begin(tokens, &state.nonce, signed_out, jar).await?;
    jar.keep(SIGNED_OUT_COOKIE, "", STATE_PATH, Duration::ZERO, sessions.config.secure);
    Ok(())
}

/// `POST /logout`. The browser is signed out whatever else is down.
pub(crate) async fn logout(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> (HeaderMap, Redirect) {
    let (site, mut jar) = (app.site().ok(), Jar::new(&headers));
    let mut unrecorded = None;
    if let Some(session) = jar.session() {
        let user = insecure_decode_claims(&session.id_token).map(|claims| key(&claims));
        // On a task of its own, since the user may close the tab at once.
        if !tokio::spawn(async move { sign_out(&app, session).await }).await.unwrap_or(false) {
            jar.tell_page("auth-error", &json!({"msg": UNRECORDED}));
            unrecorded = user.ok();
        }
    }
    let authenticator = site.as_ref().map(|site| &site.authenticator);
    let secure = matches!(authenticator, Some(Authenticator::Oidc(it)) if it.config.secure);
    jar.end_session(secure);
    jar.tell_page("auth-logout", &json!({"suppressAutoLogin": true}));
    jar.keep(
        SIGNED_OUT_COOKIE,
        unrecorded.as_deref().unwrap_or("true"),
        STATE_PATH,
        SIGNED_OUT_LIFE,
        secure,
    );
    authenticator.inspect(|it| it.announce(&mut jar, false));
    (jar.into_headers(), Redirect::to("/"))
}

/// The cause goes to the log, and the page gets no more than its class.
fn explain(denial: Denial, jar: &mut Jar) {
    let (cause, message) = match denial {
        Denial::Unreachable(message, cause) => (cause, message),
        Denial::Refused(cause) => (cause, "The sign-in was refused. The server's log says why"),
    };
    tracing::warn!("a sign-in failed: {cause}");
    jar.tell_page("auth-error", &json!({"msg": format!("{message}.")}));
}

fn parameter(query: &str, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(query.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
