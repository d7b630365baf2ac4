//! SOAP and REST requests to one server, bounded in time and size.

use std::{net::Ipv6Addr, time::Duration};

use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Host, Url};

use super::{Credentials, Error, ErrorKind, Result, tls, xml::Element};

const MAX_RESPONSE: usize = 32 << 20;
const SOAP_COOKIE: &str = "vmware_soap_session=";
pub(crate) const REST_SESSION: &str = "com/vmware/cis/session";

/// The connections of one login, and its two session ids.
pub(crate) struct Transport {
    http: reqwest::Client,
    sdk: Url,
    credentials: Credentials,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    version: String,
    soap: Option<SecretString>,
    rest: Option<SecretString>,
}

/// The SOAP address of a host, `host:port`, IPv6 address or URL, without any user in it.
pub(crate) fn address(server: &str) -> Result<Url> {
    let server = server.trim();
    let text = match server.parse::<Ipv6Addr>() {
        Ok(address) => format!("https://[{address}]"),
        Err(_) if server.contains("://") => server.into(),
        Err(_) => format!("https://{server}"),
    };
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    let invalid = || Error::new(ErrorKind::Invalid, "the server is not a host, host:port or URL");
    let mut url = url.ok_or_else(invalid)?;
    url.set_username("").and(url.set_password(None)).map_err(|()| invalid())?;
    if url.scheme() == "http" && !is_loopback(&url) {
        let message = "the server's http:// would send the password in clear; use https://";
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    url.set_query(None);
    url.set_fragment(None);
    if url.path() == "/" {
        url.set_path("/sdk");
    }
    Ok(url)
}

/// Whether two spellings of a server mean the same host and port.
pub fn is_same_server(one: &str, other: &str) -> bool {
    let origin = |server| address(server).ok().map(|url| url.origin());
    one == other || origin(one).is_some_and(|one| Some(one) == origin(other))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

impl Transport {
    pub(crate) fn new(sdk: Url, thumbprint: &str, credentials: Credentials) -> Result<Self> {
        let mut http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::config(thumbprint)?)
            .user_agent("k8s-capv-useragent")
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(30));
        if is_loopback(&sdk) {
            http = http.no_proxy();
        }
        let state = State { version: "6.5".into(), ..State::default() }.into();
        Ok(Self { http: http.build().map_err(failure)?, sdk, credentials, state })
    }

    pub(crate) fn sdk(&self) -> &Url {
        &self.sdk
    }

    /// vCenter reads and writes the schema of the version that a request names.
    pub(crate) fn set_version(&self, version: &str) {
        self.state.lock().version = version.into();
    }

    /// Calls a method of the vSphere API, and gives the element around its return values.
    pub(crate) async fn vim(&self, call: Element) -> Result<Element> {
        self.soap(self.sdk.clone(), "vim25", None, call).await
    }

    /// The same for the storage policy service, which takes the session in a SOAP header.
    pub(crate) async fn pbm(&self, call: Element) -> Result<Element> {
        let mut url = self.sdk.clone();
        url.set_path("/pbm");
        let header = self.state.lock().soap.as_ref().map(|id| Element {
            text: id.expose_secret().trim_matches('"').into(),
            ..Element::new("vcSessionCookie")
        });
        self.soap(url, "pbm", header, call).await
    }

    async fn soap(
        &self,
        url: Url,
        namespace: &str,
        header: Option<Element>,
        call: Element,
    ) -> Result<Element> {
        let State { version, soap, .. } = self.state.lock().clone();
        let mut request = (self.http.post(url).body(call.envelope(namespace, header)))
            .header(CONTENT_TYPE, "text/xml; charset=utf-8")
            .header("SOAPAction", format!("urn:{namespace}/{version}"));
        if let Some(id) = soap {
            let cookie = sensitive(&format!("{SOAP_COOKIE}{}", id.expose_secret()))?;
            request = request.header(COOKIE, cookie);
        }
        let response = async {
            let (status, headers, body) = send(request).await?;
            let mut cookies = headers.get_all(SET_COOKIE).into_iter();
            if let Some(id) = cookies
                .find_map(|it| it.to_str().ok()?.split(';').next()?.strip_prefix(SOAP_COOKIE))
            {
                self.state.lock().soap = Some(id.into());
            }
            if !matches!(status, StatusCode::OK | StatusCode::INTERNAL_SERVER_ERROR) {
                let message = format!("it responded with {status}");
                return Err(Error::new(ErrorKind::Unreachable, message));
            }
            let body = Element::parse(&body)?.children.into_iter().find(|it| it.name == "Body");
            match body.and_then(|body| body.children.into_iter().next()) {
                Some(it) if it.name == "Fault" => {
                    Err(self.fault(it.items("detail").first(), it.text("faultstring")))
                }
                Some(it) if it.name.strip_suffix("Response") == Some(&call.name) => Ok(it),
                _ => Err(Error::malformed("it is not the SOAP response to the call")),
            }
        };
        response.await.map_err(|error| error.within(format_args!("{} at {}", call.name, self.sdk)))
    }

    /// The error for a fault.
    pub(crate) fn fault(&self, fault: Option<&Element>, message: &str) -> Error {
        let class = fault.map_or("", |it| match it.class.rsplit(':').next() {
            Some("") | None => it.name.trim_end_matches("Fault"),
            Some(class) => class,
        });
        let kind = match class {
            "ManagedObjectNotFound" => ErrorKind::NotFound,
            "NotAuthenticated" | "InvalidLogin" => ErrorKind::NotAuthenticated,
            _ => ErrorKind::Refused,
        };
        let privilege = fault.map_or("", |it| it.text("privilegeId"));
        let parts = [class, privilege, message].into_iter().filter(|it| !it.is_empty());
        Error::new(kind, self.scrub(parts.collect::<Vec<_>>().join(": ")))
    }

    pub(crate) async fn rest_login(&self) -> Result<()> {
        let Credentials { username, password } = &self.credentials;
        let request = (self.rest_request(Method::POST, REST_SESSION)?)
            .basic_auth(username, Some(password.expose_secret()))
            .header("vmware-use-header-authn", "true");
        let id = self.rest_response(request).await.map_err(|error| error.within("REST login"))?;
        let id = id.as_str().ok_or_else(|| Error::malformed("the REST login gave no session"))?;
        self.state.lock().rest = Some(id.into());
        Ok(())
    }

    /// Calls a path under `/rest`, with a body unless that is null, and gives the response's `value`.
    pub(crate) async fn rest(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let id = self.state.lock().rest.clone();
        let id = id.ok_or_else(|| Error::new(ErrorKind::NotAuthenticated, "no REST session"))?;
        let mut request = (self.rest_request(method.clone(), path)?)
            .header("vmware-api-session-id", sensitive(id.expose_secret())?);
        if !body.is_null() {
            request = request.json(&body);
        }
        let response = self.rest_response(request).await;
        response.map_err(|error| error.within(format_args!("{method} /rest/{path}")))
    }

    fn rest_request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let url = self.sdk.join(&format!("/rest/{path}"));
        let url = url.map_err(|error| Error::new(ErrorKind::Invalid, error.to_string()))?;
        let request = self.http.request(method.clone(), url).header("accept", "application/json");
        Ok(if method == Method::POST { request.body("") } else { request })
    }

    async fn rest_response(&self, request: RequestBuilder) -> Result<Value> {
        let (status, _, body) = send(request).await?;
        let value = serde_json::from_slice::<Value>(&body)
            .map(|mut it| it.get_mut("value").map(Value::take).unwrap_or_default());
        let kind = match status.as_u16() {
            200..300 if body.is_empty() => return Ok(Value::Null),
            200..300 => return value.map_err(|_| Error::malformed("it is not JSON")),
            401 => ErrorKind::NotAuthenticated,
            404 => ErrorKind::NotFound,
            400..500 => ErrorKind::Refused,
            _ => ErrorKind::Unreachable,
        };
        let value = value.unwrap_or_default();
        let why = value["messages"][0]["default_message"].as_str().unwrap_or_default();
        Err(Error::new(kind, self.scrub(format!("it responded with {status} {why}").trim().into())))
    }

    /// A server may quote what it was sent.
    pub(crate) fn scrub(&self, text: String) -> String {
        let state = self.state.lock();
        let secrets =
            [&self.credentials.password].into_iter().chain(&state.soap).chain(&state.rest);
        let secrets = secrets.map(|it| it.expose_secret().trim_matches('"'));
        secrets.filter(|it| !it.is_empty()).fold(text, |text, secret| text.replace(secret, "***"))
    }
}

/// An id as one part of a REST path. Those of tags and modules need no escapes.
pub(crate) fn segment(id: &str) -> Result<&str> {
    let plain = id.bytes().all(|it| it.is_ascii_alphanumeric() || b":-_.".contains(&it));
    if plain && id.starts_with(|it: char| it.is_ascii_alphanumeric()) {
        return Ok(id);
    }
    Err(Error::new(ErrorKind::Invalid, format!("{id:?} is not an id of vCenter's")))
}

/// The strings of a REST response's list.
pub(crate) fn strings(list: Value) -> Result<Vec<String>> {
    let list: Option<_> =
        serde_json::from_value(list).map_err(|_| Error::malformed("it is not a list of ids"))?;
    Ok(list.unwrap_or_default())
}

/// The string that a REST response is.
pub(crate) fn string(id: Value) -> Result<String> {
    serde_json::from_value(id).map_err(|_| Error::malformed("it is not an id"))
}

fn sensitive(text: &str) -> Result<HeaderValue> {
    let mut value =
        HeaderValue::from_str(text).map_err(|_| Error::malformed("a bad session id"))?;
    value.set_sensitive(true);
    Ok(value)
}

async fn send(request: RequestBuilder) -> Result<(StatusCode, HeaderMap, Vec<u8>)> {
    let mut response = request.send().await.map_err(failure)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        if body.len() + chunk.len() > MAX_RESPONSE {
            return Err(Error::malformed("it is larger than 32 MiB"));
        }
        body.extend_from_slice(&chunk);
    }
    Ok((response.status(), std::mem::take(response.headers_mut()), body))
}

fn failure(error: reqwest::Error) -> Error {
    if error.is_timeout() {
        return Error::new(ErrorKind::TimedOut, "no response came in time");
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    Error::new(ErrorKind::Unreachable, causes.last().map(ToString::to_string).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_a_host_an_address_or_a_url() {
        for (server, url) in [
            (" vc.example\n", "https://vc.example/sdk"),
            ("vc.example:8443", "https://vc.example:8443/sdk"),
            ("fd00::1", "https://[fd00::1]/sdk"),
            ("[fd00::1]:8443", "https://[fd00::1]:8443/sdk"),
            ("https://me:secret@vc.example/other?x", "https://vc.example/other"),
        ] {
            assert_eq!(address(server).unwrap().as_str(), url);
        }
        for bad in ["", "ftp://vc.example", "http://me:secret@vc.example", "me:secret@vc example"] {
            assert!(!address(bad).unwrap_err().to_string().contains("secret"));
        }
    }

    #[test]
    fn an_id_cannot_leave_its_place_in_a_path() {
        assert!(segment("urn:vmomi:InventoryServiceTag:1-a:GLOBAL").is_ok());
        for bad in ["", "..", "a/b", "a?b", "a#b", "%2e"] {
            assert!(segment(bad).is_err(), "{bad}");
        }
    }
}
