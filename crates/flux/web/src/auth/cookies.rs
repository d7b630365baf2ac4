//! The cookies of one request, and those that its response sets.

use std::{collections::HashMap, fmt::Write, time::Duration};

use anyhow::{Result, ensure};
use axum::http::{HeaderMap, HeaderValue, header};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const PIECE_SIZE: usize = 3584;
const PIECES: usize = 10;

/// What a browser holds of a signed-in user.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Session {
    #[serde(rename = "accessToken")]
    pub(crate) id_token: String,
    pub(crate) refresh_token: String,
    pub(crate) session_start: Option<Timestamp>,
    /// See [`sign_out`](super::sign_out).
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) epoch: String,
}

pub(crate) struct Jar {
    received: HashMap<String, String>,
    sent: HeaderMap,
}

impl Jar {
    pub(crate) fn new(request: &HeaderMap) -> Self {
        let mut received = HashMap::new();
        // Another application's cookie on this host need not be ASCII.
        for line in request.get_all(header::COOKIE) {
            let line = String::from_utf8_lossy(line.as_bytes());
            for (name, value) in line.split(';').filter_map(|pair| pair.trim().split_once('=')) {
                received.entry(name.to_owned()).or_insert_with(|| value.to_owned());
            }
        }
        Self { received, sent: HeaderMap::new() }
    }

    pub(crate) fn into_headers(self) -> HeaderMap {
        self.sent
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.received.get(name).map(String::as_str)
    }

    /// Sets a cookie that scripts cannot read. A life of zero removes it.
    pub(crate) fn keep(
        &mut self,
        name: &str,
        value: &str,
        path: &str,
        life: Duration,
        secure: bool,
    ) {
        let mut line = format!("{name}={value}; Path={path}; HttpOnly");
        let _ = write!(line, "; Max-Age={}", life.as_secs());
        self.send(if secure { line + "; Secure" } else { line });
    }

    pub(crate) fn tell_page(&mut self, name: &str, value: &Value) {
        self.send(format!("{name}={}; Path=/", URL_SAFE_NO_PAD.encode(value.to_string())));
    }

    fn send(&mut self, line: String) {
        if let Ok(mut line) = HeaderValue::try_from(line + "; SameSite=Lax") {
            line.set_sensitive(true);
            self.sent.append(header::SET_COOKIE, line);
        }
    }

    pub(crate) fn session(&self) -> Option<Session> {
        let text: String = (0..PIECES).map_while(|i| self.get(&piece_name(i))).collect();
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok()
    }

    pub(crate) fn store(&mut self, session: &Session, life: Duration, secure: bool) -> Result<()> {
        let text = URL_SAFE_NO_PAD.encode(serde_json::to_vec(session)?);
        let count = text.len().div_ceil(PIECE_SIZE);
        ensure!(count <= PIECES, "the tokens need {count} cookies, and the limit is {PIECES}");
        for (i, piece) in text.as_bytes().chunks(PIECE_SIZE).enumerate() {
            self.keep(&piece_name(i), str::from_utf8(piece)?, "/", life, secure);
        }
        self.remove_pieces(count, secure);
        Ok(())
    }

    pub(crate) fn end_session(&mut self, secure: bool) {
        self.keep(&piece_name(0), "", "/", Duration::ZERO, secure);
        self.remove_pieces(1, secure);
    }

    fn remove_pieces(&mut self, first: usize, secure: bool) {
        for name in (first..PIECES).map(piece_name) {
            if self.received.contains_key(&name) {
                self.keep(&name, "", "/", Duration::ZERO, secure);
            }
        }
    }
}

fn piece_name(index: usize) -> String {
    if index == 0 { "auth-storage".into() } else { format!("auth-storage-{index}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jar(cookies: &str) -> Jar {
        Jar::new(&HeaderMap::from_iter([(
            header::COOKIE,
            HeaderValue::from_bytes(cookies.as_bytes()).unwrap(),
        )]))
    }

    fn lines(jar: Jar) -> Vec<String> {
        jar.into_headers().values().map(|line| line.to_str().unwrap().to_owned()).collect()
    }

    #[test]
    fn a_session_that_go_wrote_is_read() {
        let json = r#"{"accessToken":"a.b.c","refreshToken":"r","sessionStart":"2026-01-02T04:04:05.123456789+01:00"}"#;
        let text = URL_SAFE_NO_PAD.encode(json);
        let (first, second) = text.split_at(20);
        let session = jar(&format!("auth-storage-1={second}; x=é; auth-storage={first}")).session();
        let session = session.unwrap();
        assert_eq!((&*session.id_token, &*session.refresh_token), ("a.b.c", "r"));
        assert_eq!(session.session_start.unwrap().to_string(), "2026-01-02T03:04:05.123456789Z");
    }

    #[test]
    fn a_session_of_any_size_comes_back_or_is_refused() {
        for size in (0..30_000).step_by(331) {
            let session = Session { id_token: "t".repeat(size), ..Session::default() };
            let mut out = jar("");
            if out.store(&session, Duration::from_secs(9), true).is_err() {
                assert!(size > 26_000, "{size}");
                assert!(lines(out).is_empty());
                continue;
            }
            let lines = lines(out);
            assert!(lines[0].ends_with("; Path=/; HttpOnly; Max-Age=9; Secure; SameSite=Lax"));
            let pairs: Vec<_> = lines.iter().map(|line| line.split(';').next().unwrap()).collect();
            assert!(jar(&pairs.join("; ")).session() == Some(session), "{size}");
        }
    }

    #[test]
    fn a_shorter_session_removes_the_pieces_of_a_longer() {
        let mut jar = jar("auth-storage=a; auth-storage-1=b");
        jar.store(&Session::default(), Duration::from_secs(9), false).unwrap();
        assert_eq!(lines(jar)[1], "auth-storage-1=; Path=/; HttpOnly; Max-Age=0; SameSite=Lax");
    }
}
