//! One login to a vCenter.

use std::{fmt, sync::Arc, time::Duration};

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::{
    Error, ErrorKind, MoRef, Result,
    names::Known,
    transport::{REST_SESSION, Transport},
    xml::Element,
};

const LOGIN_LIMIT: Duration = Duration::from_secs(15);
const LOGOUT_LIMIT: Duration = Duration::from_secs(3);

/// A SOAP login and a REST login. Clones share them.
#[derive(Clone)]
pub struct Session {
    pub(crate) login: Arc<Login>,
    guard: Option<Arc<Guard>>,
}

type Guard = dyn Fn(&str) -> bool + Send + Sync;

pub(crate) struct Login {
    pub(crate) transport: Transport,
    pub(crate) root: MoRef,
    pub(crate) collector: MoRef,
    pub(crate) index: MoRef,
    pub(crate) crypto: Option<MoRef>,
    pub(crate) known: Known,
    manager: MoRef,
    about: About,
}

#[derive(Clone, Debug)]
pub struct Credentials {
    pub(crate) username: String,
    pub(crate) password: SecretString,
}

#[derive(Clone, Debug)]
pub struct About {
    /// Such as `8.0.3`.
    pub version: String,
    /// False for an ESXi host.
    pub is_vcenter: bool,
}

impl Credentials {
    /// Takes both as they are.
    pub fn new(username: &str, password: &str) -> Self {
        Self { username: username.into(), password: password.into() }
    }
}

impl Session {
    pub fn about(&self) -> &About {
        &self.login.about
    }

    /// A handle that asks `allowed` before each call that changes something, with what that is.
    #[must_use]
    pub fn guarded(self, allowed: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { guard: Some(Arc::new(allowed)), ..self }
    }

    /// Whether both handles are of one login.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.login, &other.login)
    }

    pub(crate) async fn open(sdk: Url, thumbprint: &str, user: &Credentials) -> Result<Self> {
        let transport = Transport::new(sdk.clone(), thumbprint, user.clone())?;
        let instance = MoRef::new("ServiceInstance", "ServiceInstance");
        let response =
            limited(&sdk, transport.vim(Element::call("RetrieveServiceContent", &instance)));
        let response = response.await?;
        transport.set_version(response.text("returnval/about/apiVersion"));
        let login = Login {
            transport,
            root: response.required("returnval/rootFolder")?,
            collector: response.required("returnval/propertyCollector")?,
            index: response.required("returnval/searchIndex")?,
            manager: response.required("returnval/sessionManager")?,
            crypto: response.reference_at("returnval/cryptoManager"),
            known: Known::default(),
            about: About {
                version: response.text("returnval/about/version").into(),
                is_vcenter: response.text("returnval/about/apiType") == "VirtualCenter",
            },
        };
        let session = Self { login: Arc::new(login), guard: None };
        let call = Element::call("Login", &session.login.manager)
            .value("userName", &user.username)
            .value("password", user.password.expose_secret());
        let both = async {
            session.call(call).await?;
            session.login.transport.rest_login().await
        };
        if let Err(error) = limited(&sdk, both).await {
            session.log_out().await;
            return Err(error);
        }
        Ok(session)
    }

    /// Whether both logins are known to hold. A server that hangs is not worth a new one.
    pub(crate) async fn is_alive(&self) -> Result<bool> {
        let path = format!("{REST_SESSION}?~action=get");
        let both = async {
            let soap = self.properties(&self.login.manager, &["currentSession"]);
            let (soap, _) = tokio::try_join!(soap, self.rest(Method::POST, &path, Value::Null))?;
            Ok(!soap.text("currentSession/key").is_empty())
        };
        match limited(self.login.transport.sdk(), both).await {
            Err(error) if error.kind() != ErrorKind::TimedOut => Ok(false),
            alive => alive,
        }
    }

    /// Failures do not matter: vCenter ends idle sessions by itself.
    pub(crate) async fn log_out(&self) {
        let soap = self.call(Element::call("Logout", &self.login.manager));
        let rest = self.rest(Method::DELETE, REST_SESSION, Value::Null);
        let outcome = timeout(LOGOUT_LIMIT, async { tokio::join!(soap, rest) }).await;
        let clean = matches!(outcome, Ok((Ok(_), Ok(_))));
        tracing::debug!(server = %self.login.transport.sdk(), clean, "logged out of vCenter");
    }

    pub(crate) async fn call(&self, call: Element) -> Result<Element> {
        self.login.transport.vim(call).await
    }

    pub(crate) async fn rest(&self, verb: Method, path: &str, body: Value) -> Result<Value> {
        self.login.transport.rest(verb, path, body).await
    }

    /// A SOAP call that changes something.
    pub(crate) async fn change(&self, call: Element) -> Result<Element> {
        self.fenced(format!("{} on {}", call.name, call.text("_this")))?.call(call).await
    }

    /// Comes before each call that changes something.
    pub(crate) fn fenced(&self, effect: String) -> Result<&Self> {
        if self.guard.as_ref().is_none_or(|allowed| allowed(&effect)) {
            return Ok(self);
        }
        Err(Error::new(
            ErrorKind::Stopped,
            format!("this process may not change vCenter: {effect}"),
        ))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.login.transport.sdk().as_str()).finish()
    }
}

async fn limited<T>(sdk: &Url, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::new(ErrorKind::TimedOut, format!("{sdk} did not respond in time"));
    timeout(LOGIN_LIMIT, work).await.map_err(late)?
}
