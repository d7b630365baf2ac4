//! `/healthz` and `/readyz`, served as controller-runtime serves them.

use std::{collections::BTreeMap, fmt::Write};

use anyhow::{Result, ensure};
use http::{StatusCode, Uri};
use percent_encoding::percent_decode_str;
use tokio_util::sync::CancellationToken;

pub(crate) type Check = Box<dyn Fn() -> Result<()> + Send + Sync>;
pub(crate) type Checks = BTreeMap<String, Check>;

#[derive(Default)]
pub(crate) struct Health {
    pub(crate) live: Checks,
    pub(crate) ready: Checks,
}

impl Health {
    /// Gives a probe that has no check one that always passes, named as kubebuilder names it.
    pub(crate) fn with_defaults(mut self) -> Self {
        for (name, checks) in [("healthz", &mut self.live), ("readyz", &mut self.ready)] {
            if checks.is_empty() {
                checks.insert(name.into(), Box::new(|| Ok(())));
            }
        }
        self
    }

    /// Adds a readiness check that fails from `stop` on. One of the same name must pass too.
    pub(crate) fn ready_until(&mut self, name: &str, stop: CancellationToken) {
        let other = self.ready.remove(name);
        let check = move || {
            ensure!(!stop.is_cancelled(), "the manager is stopping");
            other.as_ref().map_or(Ok(()), |check| check())
        };
        self.ready.insert(name.into(), Box::new(check));
    }

    /// `None` for an unknown path.
    pub(crate) fn respond(&self, uri: &Uri) -> Option<(StatusCode, String)> {
        let path = uri.path().trim_matches('/');
        let (probe, name) = path.split_once('/').unwrap_or((path, ""));
        let checks = match probe {
            "healthz" => &self.live,
            "readyz" => &self.ready,
            _ => return None,
        };
        if name.is_empty() {
            return Some(all(checks, uri.query().unwrap_or("")));
        }
        Some(match checks.get(&*percent_decode_str(name).decode_utf8_lossy())?() {
            Ok(()) => (StatusCode::OK, "ok".into()),
            Err(error) => {
                (StatusCode::INTERNAL_SERVER_ERROR, format!("internal server error: {error:#}\n"))
            }
        })
    }
}

fn all(checks: &Checks, query: &str) -> (StatusCode, String) {
    let pairs = || query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let verbose = pairs().any(|(name, _)| name == "verbose");
    let mut excluded: Vec<String> = pairs()
        .filter(|(name, _)| *name == "exclude")
        .map(|(_, value)| {
            percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().trim().into()
        })
        .collect();
    excluded.sort();
    excluded.dedup();

    let (mut report, mut failed) = (String::new(), false);
    for (name, check) in checks {
        let _ = if excluded.contains(name) {
            writeln!(report, "[+]{name} excluded: ok")
        } else if let Err(error) = check() {
            tracing::debug!(check = name, "a health check failed: {error:#}");
            failed = true;
            writeln!(report, "[-]{name} failed: reason withheld")
        } else {
            writeln!(report, "[+]{name} ok")
        };
    }
    let unknown = excluded.iter().filter(|name| !checks.contains_key(*name));
    let unknown: Vec<String> = unknown.map(|name| format!("{name:?}")).collect();
    if !unknown.is_empty() {
        let names = unknown.join(",");
        let _ =
            writeln!(report, "warn: some health checks cannot be excluded: no matches for {names}");
    }
    match (failed, verbose) {
        (true, _) => (StatusCode::INTERNAL_SERVER_ERROR, report + "healthz check failed\n"),
        (false, true) => (StatusCode::OK, report + "healthz check passed\n"),
        (false, false) => (StatusCode::OK, "ok".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn responses_match_controller_runtime() {
        let mut health = Health::default();
        health.ready.insert("b".into(), Box::new(|| anyhow::bail!("not yet")));
        health.ready.insert("a".into(), Box::new(|| Ok(())));
        let health = health.with_defaults();
        for (uri, code, body) in [
            ("/healthz", 200, "ok"),
            ("/healthz/?verbose=0", 200, "[+]healthz ok\nhealthz check passed\n"),
            ("/readyz", 500, "[+]a ok\n[-]b failed: reason withheld\nhealthz check failed\n"),
            ("/readyz?exclude=b&exclude=x", 200, "ok"),
            (
                "/readyz?verbose&exclude=b&exclude=y&exclude=x%0A1",
                200,
                "[+]a ok\n[+]b excluded: ok\nwarn: some health checks cannot be excluded: \
                 no matches for \"x\\n1\",\"y\"\nhealthz check passed\n",
            ),
            ("/readyz/a", 200, "ok"),
            ("/readyz/b", 500, "internal server error: not yet\n"),
        ] {
            let (status, text) = health.respond(&uri.parse().unwrap()).unwrap();
            assert_eq!((status.as_u16(), text.as_str()), (code, body), "{uri}");
        }
        for uri in ["/readyz/c", "/healthzz", "/"] {
            assert!(health.respond(&uri.parse().unwrap()).is_none(), "{uri}");
        }
    }
}
