//! Whether a user is there at all, since one who is not writes nothing either.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

/// Who is known to a control plane, and who watches, from the whole audit log.
#[derive(Default)]
pub(crate) struct Presence {
    offset: u64,
    /// Those who were given credentials, or have sent a request.
    known: BTreeSet<String>,
    has_watched: HashSet<String>,
    /// The sender and the impersonated user of each open watch, by audit id.
    open_watches: HashMap<String, Vec<String>>,
}

impl Presence {
    pub(crate) fn introduce(&mut self, user: &str) {
        self.known.insert(user.to_owned());
    }

    pub(crate) fn known(&self) -> &BTreeSet<String> {
        &self.known
    }

    pub(crate) fn has_watched(&self, user: &str) -> bool {
        self.has_watched.contains(user)
    }

    pub(crate) fn is_watching(&self, user: &str) -> bool {
        self.open_watches.values().flatten().any(|it| it == user)
    }

    /// A killed server logs the end of no watch.
    pub(crate) fn end_watches(&mut self) {
        self.open_watches.clear();
    }

    pub(crate) fn catch_up(&mut self, log: &Path) -> Result<()> {
        self.offset = read_lines(log, self.offset, |line| {
            // Most lines say nothing new, and parsing them all is slow in a debug build.
            let mut names =
                line.split(r#""username":""#).skip(1).filter_map(|it| it.split('"').next());
            let is_news =
                line.contains(r#""verb":"watch""#) || names.any(|name| !self.known.contains(name));
            if is_news && let Ok(event) = serde_json::from_str(line) {
                self.record(&event);
            }
        })?;
        Ok(())
    }

    fn record(&mut self, event: &Value) {
        let name = |role: &str| event[role]["username"].as_str().map(str::to_owned);
        let users: Vec<String> = name("user").into_iter().chain(name("impersonatedUser")).collect();
        self.known.extend(users.clone());
        let id = event["auditID"].as_str().unwrap_or_default();
        if event["stage"] == "ResponseStarted" && event["responseStatus"]["code"] == 200 {
            self.has_watched.extend(users.clone());
            self.open_watches.insert(id.to_owned(), users);
        } else {
            self.open_watches.remove(id);
        }
    }
}

/// Visits the whole lines from `offset` on, and returns the offset after them.
pub(crate) fn read_lines(log: &Path, mut offset: u64, mut visit: impl FnMut(&str)) -> Result<u64> {
    let mut read = || {
        let (mut reader, mut line) = (BufReader::new(File::open(log)?), Vec::new());
        reader.seek(SeekFrom::Start(offset))?;
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            offset += line.len() as u64;
            visit(std::str::from_utf8(&line).unwrap_or_default());
            line.clear();
        }
        std::io::Result::Ok(offset)
    };
    read().context("cannot read the audit log")
}
