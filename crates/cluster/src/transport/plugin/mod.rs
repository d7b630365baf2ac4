//! A kubeconfig's credential plugin (`exec`): when it runs, and who waits for it.
//!
//! It runs in a task of its own, one run at a time, so a request that gives up ends no run. Only
//! a request that has no valid credential waits.

mod program;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::program::Program;
use super::Settings;
use crate::{Error, Result};

/// How long before its expiry a credential is replaced, or half its life if that is less.
const REFRESH_AHEAD: Duration = Duration::from_secs(60);
/// The pause between runs, which doubles with each run that brings nothing new.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Within a leader's renew deadline.
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

pub(crate) struct Plugin {
    shared: Arc<Shared>,
    /// Held during a run.
    running: Arc<tokio::sync::Mutex<()>>,
    /// Kills a running program when the last client is gone.
    dropped: DropGuard,
}

struct Shared {
    cluster: String,
    program: Program,
    state: Mutex<State>,
}

struct State {
    credential: Arc<Credential>,
    // By the wall clock, which goes on while a machine is suspended.
    expires: Timestamp,
    refresh: Timestamp,
    /// Why the last run failed.
    failure: Option<Error>,
    pause: Duration,
    next_run: Instant,
}

/// What a plugin issued.
#[derive(PartialEq, Eq)]
pub(super) struct Credential {
    pub(super) token: Option<String>,
    /// A certificate and its key, in PEM.
    pub(super) certificate: Option<(String, String)>,
}

impl Plugin {
    /// Runs the plugin for the first time. As in client-go, other credentials go before it.
    pub(crate) async fn start(cluster: &str, settings: &Settings) -> Result<Option<Arc<Self>>> {
        let user = &settings.kube.auth_info;
        let others = [
            &user.token_file,
            &user.username,
            &user.client_certificate,
            &user.client_certificate_data,
        ];
        let has_other = user.token.is_some() || others.iter().any(|it| it.is_some());
        let Some(exec) = user.exec.as_ref().filter(|_| !has_other) else { return Ok(None) };

        let program = Program::new(exec.clone(), settings.plugin_timeout);
        let (credential, expires) = program.run().await?;
        let state = Mutex::new(State::new(credential, expires));
        Ok(Some(Arc::new(Self {
            shared: Arc::new(Shared { cluster: cluster.into(), program, state }),
            running: Arc::default(),
            dropped: CancellationToken::new().drop_guard(),
        })))
    }

    pub(super) fn latest(&self) -> Arc<Credential> {
        self.shared.state.lock().credential.clone()
    }

    /// Starts a refresh that is due, and waits for it if the credential has expired.
    pub(super) async fn keep_fresh(&self) -> Result<()> {
        let now = Timestamp::now();
        let has_expired = || self.shared.state.lock().expires <= now;
        if self.shared.state.lock().refresh <= now {
            self.run_soon();
        }
        if !has_expired() {
            return Ok(());
        }
        drop(self.running.lock().await);
        // If the plugin stands by a credential that has expired on our clock, the server decides.
        let failure = self.shared.state.lock().failure.clone();
        failure.filter(|_| has_expired()).map_or(Ok(()), Err)
    }

    /// Asks for another credential than one that the server refused, and waits for the response.
    pub(super) async fn replace(&self, refused: &Credential) {
        if *self.latest() == *refused {
            self.run_soon();
            drop(self.running.lock().await);
        }
    }

    /// Starts a run, unless one is under way or the plugin is in a long pause.
    fn run_soon(&self) {
        let Ok(running) = self.running.clone().try_lock_owned() else { return };
        let (shared, at) = (self.shared.clone(), self.shared.state.lock().next_run);
        if at > Instant::now() + SHORTEST_PAUSE {
            return;
        }
        tokio::spawn(self.dropped.token().clone().run_until_cancelled_owned(async move {
            sleep_until(at).await;
            let outcome = shared.program.run().await;
            if let Err(error) = &outcome {
                tracing::warn!(cluster = shared.cluster, "{error}; it will be run again");
            }
            shared.state.lock().record(outcome);
            drop(running);
        }));
    }
}

impl State {
    fn new(credential: Credential, expires: Timestamp) -> Self {
        Self {
            credential: Arc::new(credential),
            expires,
            refresh: refresh_time(expires),
            failure: None,
            pause: SHORTEST_PAUSE,
            next_run: Instant::now() + SHORTEST_PAUSE,
        }
    }

    fn record(&mut self, outcome: Result<(Credential, Timestamp)>) {
        match outcome {
            Ok((credential, expires)) if credential != *self.credential => {
                *self = Self::new(credential, expires);
                return;
            }
            // Many plugins hand out a cached token until it has expired.
            Ok((_, expires)) => {
                (self.expires, self.refresh, self.failure) = (expires, refresh_time(expires), None);
            }
            Err(error) => self.failure = Some(error),
        }
        // No pause reaches past the expiry, from which on requests need the next run.
        let left = Duration::try_from(Timestamp::now().duration_until(self.expires));
        self.next_run = Instant::now() + self.pause.min(left.unwrap_or(Duration::MAX));
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }
}

fn refresh_time(expires: Timestamp) -> Timestamp {
    let left = Duration::try_from(Timestamp::now().duration_until(expires)).unwrap_or_default();
    // Halving down to nothing would run a plugin with a cached token ever faster.
    let ahead = Some(left / 2).filter(|half| *half >= SHORTEST_PAUSE).unwrap_or_default();
    expires.checked_sub(ahead.min(REFRESH_AHEAD)).unwrap_or(expires)
}
