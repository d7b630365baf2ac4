//! What the API server was asked, from its audit log.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::ControlPlane;
use crate::presence::{Presence, read_lines};
use crate::wait::Deadline;

/// How long to wait for the status of a request that is still being handled.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an operator may take to open a watch again.
const REWATCH_TIMEOUT: Duration = Duration::from_secs(10);

/// The requests that the API server has received since [`ControlPlane::audit`].
///
/// The server logs a request before it handles it. So whatever was answered
/// before the mark is left out, and whatever has had an effect since is in.
///
/// A `user` is a [`User`](crate::User) or a user name. A request under
/// impersonation counts for both users. A name that the control plane has neither
/// issued nor seen is an error.
///
/// The assertions also fail unless the user is alive. It is if it holds a watch open,
/// or has never watched and has sent a request since the mark, or sends one in the next 10 s.
pub struct Audit {
    pub(crate) plane: ControlPlane,
    quiet: Duration,
    window: Duration,
    stopped: bool,
    log: Mutex<Log>,
}

/// One request in the audit log. Text that does not apply is empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditEntry {
    /// Who sent it.
    pub user: String,
    /// Whom the sender impersonated.
    pub impersonated: String,
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The API group.
    pub group: String,
    /// The plural name, such as `configmaps`.
    pub resource: String,
    /// The subresource, such as `status`.
    pub subresource: String,
    /// The namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// The HTTP status, if the server has responded.
    pub code: Option<u16>,
    /// Whether it was a dry run.
    pub dry_run: bool,
    /// The `User-Agent` header.
    pub user_agent: String,
    /// When the server received it.
    pub received: SystemTime,
    /// The path and query.
    pub uri: String,
}

impl ControlPlane {
    /// Marks the present in the audit log.
    pub fn audit(&self) -> Audit {
        let offset = self.inner.dir.join("audit.log").metadata().map_or(0, |file| file.len());
        Audit {
            plane: self.clone(),
            quiet: Duration::from_secs(2),
            window: Duration::from_secs(3),
            stopped: false,
            log: Mutex::new(Log { offset, entries: Vec::new(), unanswered: HashMap::new() }),
        }
    }

    pub(crate) fn presence<T>(&self, view: impl FnOnce(&mut Presence) -> T) -> Result<T> {
        let mut presence = self.inner.presence.lock();
        presence.catch_up(&self.inner.dir.join("audit.log"))?;
        Ok(view(&mut presence))
    }
}

impl Audit {
    /// Sets the two periods of [`assert_settles`](Self::assert_settles). Make
    /// `window` longer than the resync period that you want to see pass.
    #[must_use]
    pub fn with_periods(mut self, quiet: Duration, window: Duration) -> Self {
        (self.quiet, self.window) = (quiet, window);
        self
    }

    /// For an operator that the test has stopped on purpose: the assertions are content with
    /// any request of the user since the mark.
    #[must_use]
    pub fn expect_stopped(mut self) -> Self {
        self.stopped = true;
        self
    }

    /// The requests of `user` since the mark, in the order of their arrival.
    pub async fn requests(&self, user: impl AsRef<str>) -> Result<Vec<AuditEntry>> {
        let user = user.as_ref();
        let horizon = self.read(|log| log.entries.len())?;
        if self.count(user)? == 0 {
            self.plane.presence(|presence| {
                let known = presence.known();
                ensure!(known.contains(user), "there is no user {user:?}, only {known:?}");
                Ok(())
            })??;
        }
        // A request's status is logged a moment after its client has it.
        let mut deadline = Deadline::after(RESPONSE_TIMEOUT);
        let pending = |entry: &AuditEntry| {
            let fresh = entry.received.elapsed().is_ok_and(|age| age < 4 * RESPONSE_TIMEOUT);
            // Impersonation is logged only with the response, so anyone's request may be ours.
            entry.code.is_none() && fresh
        };
        while self.read(|log| log.entries[..horizon].iter().any(pending))? {
            if !deadline.pause().await {
                break;
            }
        }
        self.read(|log| {
            log.entries[..horizon].iter().filter(|it| it.is_by(user)).cloned().collect()
        })
    }

    /// Those of [`requests`](Self::requests) that are [writes](AuditEntry::is_write).
    pub async fn writes(&self, user: impl AsRef<str>) -> Result<Vec<AuditEntry>> {
        let mut entries = self.requests(user).await?;
        entries.retain(AuditEntry::is_write);
        Ok(entries)
    }

    /// Fails, listing them, if `user` has sent any write since the mark. It also fails
    /// unless the user is [alive](Self).
    pub async fn assert_no_writes(&self, user: impl AsRef<str>) -> Result<()> {
        let user = user.as_ref();
        let check = || async {
            let writes = self.writes(user).await?;
            ensure!(writes.is_empty(), "{user} should not have written, but sent{}", list(&writes));
            Ok(())
        };
        check().await?;
        self.ensure_alive(user).await?;
        check().await
    }

    /// Waits until `user` has sent no write for 2 s, then fails if it sends one
    /// in the next 3 s. It also fails if the writes go on for the control
    /// plane's whole time limit, or if the user is not [alive](Self) at the end.
    /// A failure lists the writes.
    pub async fn assert_settles(&self, user: impl AsRef<str>) -> Result<()> {
        let user = user.as_ref();
        let count = || {
            self.read(|log| log.entries.iter().filter(|it| it.is_by(user) && it.is_write()).count())
        };
        let start = Instant::now();
        let (mut seen, mut last_write) = (count()?, start);
        while last_write.elapsed() < self.quiet {
            sleep(Duration::from_millis(50)).await;
            let now = count()?;
            if now > seen {
                (seen, last_write) = (now, Instant::now());
                if start.elapsed() > self.plane.timeout {
                    let writes = list(&self.writes(user).await?);
                    bail!(
                        "{user} is still writing after {:?}; it sent{writes}",
                        self.plane.timeout
                    );
                }
            }
        }
        sleep(self.window).await;
        let late = self.writes(user).await?.split_off(seen);
        ensure!(late.is_empty(), "{user} was quiet for {:?}, then sent{}", self.quiet, list(&late));
        self.ensure_alive(user).await
    }

    async fn ensure_alive(&self, user: &str) -> Result<()> {
        // The server logs the end of a watch a moment after its client has died.
        sleep(Duration::from_millis(100)).await;
        let (sent, has_watched) =
            (self.count(user)?, self.plane.presence(|it| it.has_watched(user))?);
        if sent > 0 && (self.stopped || !has_watched) {
            return Ok(());
        }
        let mut deadline = Deadline::after(REWATCH_TIMEOUT.min(self.plane.timeout));
        while !self.plane.presence(|it| it.is_watching(user))? && self.count(user)? == sent {
            if !deadline.pause().await {
                ensure!(
                    has_watched && !self.stopped,
                    "{user} is not running: it has no watch, and has sent no request since the mark"
                );
                bail!(
                    "{user} is not running: all its watches have ended; if the test stopped it, \
                     use Audit::expect_stopped"
                );
            }
        }
        Ok(())
    }

    fn count(&self, user: &str) -> Result<usize> {
        self.read(|log| log.entries.iter().filter(|it| it.is_by(user)).count())
    }

    fn read<T>(&self, view: impl FnOnce(&Log) -> T) -> Result<T> {
        ensure!(
            self.plane.inner.settings.audit,
            "this control plane was started with audit(false)"
        );
        let mut log = self.log.lock();
        log.catch_up(&self.plane.inner.dir.join("audit.log"))?;
        Ok(view(&log))
    }
}

impl fmt::Debug for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Audit").field("plane", &self.plane).finish_non_exhaustive()
    }
}

impl AuditEntry {
    /// Whether this asked to change something, whatever the response was. Events
    /// count. Leases, dry runs, and token and access reviews do not.
    pub fn is_write(&self) -> bool {
        let changes = ["create", "update", "patch", "delete", "deletecollection"];
        let exempt = matches!(
            (self.group.as_str(), self.resource.as_str()),
            ("coordination.k8s.io", "leases")
                | ("authentication.k8s.io" | "authorization.k8s.io", _)
        );
        changes.contains(&self.verb.as_str())
            && !self.resource.is_empty()
            && !self.dry_run
            && !exempt
    }

    fn is_by(&self, user: &str) -> bool {
        self.user == user || self.impersonated == user
    }

    fn from_event(event: &Value) -> Self {
        let text =
            |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or("").to_owned();
        let uri = text("/requestURI");
        let query = uri.split_once('?').map_or("", |(_, query)| query);
        let received = text("/requestReceivedTimestamp").parse::<jiff::Timestamp>();
        Self {
            user: text("/user/username"),
            impersonated: text("/impersonatedUser/username"),
            verb: text("/verb"),
            group: text("/objectRef/apiGroup"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            code: event["responseStatus"]["code"].as_u64().and_then(|code| code.try_into().ok()),
            dry_run: query.split('&').any(|pair| pair == "dryRun=All")
                || event["requestObject"]["dryRun"][0] == "All",
            user_agent: text("/userAgent"),
            received: received.unwrap_or_default().into(),
            uri,
        }
    }
}

impl fmt::Display for AuditEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = jiff::Timestamp::try_from(self.received).unwrap_or_default();
        write!(f, "{} {} {}", time.strftime("%T%.3f"), self.verb, self.uri)?;
        if self.verb == "create" && self.subresource.is_empty() {
            write!(f, " {}", self.name)?;
        }
        match self.code {
            Some(code) => write!(f, " ({code})"),
            None => write!(f, " (unanswered)"),
        }
    }
}

fn list(writes: &[AuditEntry]) -> String {
    let skipped = writes.len().saturating_sub(20);
    let head = if skipped > 0 { format!(" {skipped} writes and then:") } else { ":".to_owned() };
    writes[skipped..].iter().fold(head, |text, write| format!("{text}\n  {write}"))
}

/// The part of the log that has been read so far.
struct Log {
    offset: u64,
    entries: Vec<AuditEntry>,
    /// Positions in `entries`, by audit id.
    unanswered: HashMap<String, usize>,
}

impl Log {
    fn catch_up(&mut self, log: &Path) -> Result<()> {
        self.offset = read_lines(log, self.offset, |line| {
            // The mark, or a killed server, can cut a line in two.
            if let Ok(event) = serde_json::from_str(line) {
                self.record(&event);
            }
        })?;
        Ok(())
    }

    fn record(&mut self, event: &Value) {
        let id = event["auditID"].as_str().unwrap_or_default();
        if event["stage"] == "RequestReceived" {
            self.unanswered.insert(id.to_owned(), self.entries.len());
            self.entries.push(AuditEntry::from_event(event));
        } else if let Some(position) = self.unanswered.remove(id) {
            self.entries[position] = AuditEntry::from_event(event);
        }
    }
}
