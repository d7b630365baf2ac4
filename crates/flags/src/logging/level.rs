//! What is logged, and the handle that changes it.

use std::sync::Arc;

use parking_lot::RwLock;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Level, Metadata};
use tracing_subscriber::layer::{self, Context};

use crate::InvalidValue;

/// Crates that narrate every frame and poll, and at `trace` can show headers and bodies.
const CHATTY: [&str; 14] = [
    "h2",
    "hyper",
    "hyper_rustls",
    "hyper_util",
    "kube_client",
    "mio",
    "reqwest",
    "rustls",
    "tokio",
    "tokio_util",
    "tonic",
    "tower",
    "tower_http",
    "want",
];
/// The same for the clouds' SDKs, which are many crates each, by the start of their names.
const CHATTY_FAMILIES: [&str; 4] = ["aws_", "azure_", "google_cloud_", "typespec"];

/// Reads and changes the log level while the program runs. Clones share the level.
///
/// [`Logging::init`](crate::Logging::init) returns one. The default is at `info` and
/// tied to no subscriber.
#[derive(Clone, Debug)]
pub struct LogLevel(Arc<RwLock<Level>>);

impl LogLevel {
    /// The current level: `error`, `warn`, `info`, `debug` or `trace`.
    pub fn get(&self) -> &'static str {
        name(*self.0.read())
    }

    /// Changes the level to a name as [`get`](Self::get) gives, in any case, or to a klog
    /// verbosity as [`Logging::verbosity`](crate::Logging::verbosity) reads it.
    ///
    /// # Errors
    ///
    /// For any other text. The level stays then.
    pub fn set(&self, level: &str) -> Result<(), InvalidValue> {
        let text = level.trim_start_matches('\u{feff}').trim();
        let mut levels =
            [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE].into_iter();
        let level = levels
            .find(|level| name(*level).eq_ignore_ascii_case(text))
            .or_else(|| text.parse().ok().filter(|v| *v >= 0).map(from_verbosity))
            .ok_or_else(|| {
                InvalidValue::new(
                    "expected a number from 0 up, or error, warn, info, debug or trace",
                )
            })?;
        self.store(level);
        // Each call site remembers whether it is on, which is why one that is off is free.
        tracing::callsite::rebuild_interest_cache();
        Ok(())
    }

    pub(super) fn store(&self, level: Level) {
        *self.0.write() = level;
    }
}

impl Default for LogLevel {
    fn default() -> Self {
        Self(Arc::new(RwLock::new(Level::INFO)))
    }
}

pub(super) fn from_verbosity(v: i32) -> Level {
    match v {
        ..4 => Level::INFO,
        4..6 => Level::DEBUG,
        6.. => Level::TRACE,
    }
}

pub(super) fn name(level: Level) -> &'static str {
    match level {
        Level::ERROR => "error",
        Level::WARN => "warn",
        Level::INFO => "info",
        Level::DEBUG => "debug",
        Level::TRACE => "trace",
    }
}

pub(super) struct Filter(pub(super) LogLevel);

impl Filter {
    /// Spans at `info` always exist, so that an error still names its object at level `error`.
    fn span_level(&self) -> Level {
        Level::INFO.max(*self.0.0.read())
    }

    fn allows(&self, site: &Metadata<'_>) -> bool {
        let level = if site.is_span() { self.span_level() } else { *self.0.0.read() };
        let krate = site.target().split("::").next().unwrap_or_default();
        let chatty =
            || CHATTY.contains(&krate) || CHATTY_FAMILIES.iter().any(|it| krate.starts_with(it));
        *site.level() <= level && (*site.level() <= Level::WARN || !chatty())
    }
}

impl<S> layer::Filter<S> for Filter {
    fn enabled(&self, site: &Metadata<'_>, _: &Context<'_, S>) -> bool {
        self.allows(site)
    }

    fn callsite_enabled(&self, site: &'static Metadata<'static>) -> Interest {
        if self.allows(site) { Interest::always() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.span_level().into())
    }
}
