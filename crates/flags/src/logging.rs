//! Logging set-up: a level that can change, and text or JSON lines on standard error.

mod flags;
mod level;
mod lines;

use std::fmt;
use std::str::FromStr;

use tracing::{Dispatch, Level};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, Registry};

pub use self::flags::{ComponentLogFlags, KlogFlags};
pub use self::level::LogLevel;
use crate::InvalidValue;

/// Sets up [`tracing`] for a binary.
///
/// Each record is one line, whatever its fields hold, and carries the fields of the
/// spans around it. HTTP and TLS crates are heard only from `warn` up.
///
/// ```
/// use kube_manager_flags::{LogFormat, Logging};
///
/// let level = Logging::new().verbosity(2).format(LogFormat::Json).init();
/// level.set("debug")?;
/// # Ok::<(), kube_manager_flags::InvalidValue>(())
/// ```
#[derive(Default)]
#[must_use = "nothing is logged until `init` is called"]
pub struct Logging {
    level: LogLevel,
    format: LogFormat,
    layers: Vec<Box<dyn Layer<Registry> + Send + Sync>>,
    ignored_flags: Vec<&'static str>,
}

impl Logging {
    /// Text at level `info`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the level.
    pub fn level(self, level: Level) -> Self {
        self.level.store(level);
        self
    }

    /// Sets the level from klog's `-v`: `info` up to 3, `debug` from 4, `trace` from 6.
    pub fn verbosity(self, v: i32) -> Self {
        self.level(level::from_verbosity(v))
    }

    /// Sets the format.
    pub fn format(self, format: LogFormat) -> Self {
        Self { format, ..self }
    }

    /// Adds a layer, such as a trace exporter.
    ///
    /// The log level does not apply to it. Give it a filter of its own with
    /// [`Layer::with_filter`], or every span and event of every crate is made for it.
    pub fn layer(mut self, layer: impl Layer<Registry> + Send + Sync) -> Self {
        self.layers.push(Box::new(layer));
        self
    }

    /// Installs the process's subscriber, which writes to standard error.
    ///
    /// If there is one already, it stays and gets a warning.
    pub fn init(mut self) -> LogLevel {
        let ignored = std::mem::take(&mut self.ignored_flags);
        let (dispatch, level) = self.build(std::io::stderr);
        if tracing::dispatcher::set_global_default(dispatch).is_err() {
            tracing::warn!("logging was already set up, so the log settings have no effect");
        }
        for flag in ignored {
            tracing::warn!(flag, "ignoring a flag: all logs go to standard error, at one level");
        }
        level
    }

    /// For our tests: makes a subscriber that writes elsewhere and is not installed.
    #[doc(hidden)]
    pub fn build<W>(mut self, writer: W) -> (Dispatch, LogLevel)
    where
        W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
    {
        let lines = lines::Lines { format: self.format, writer };
        self.layers.push(Box::new(lines.with_filter(level::Filter(self.level.clone()))));
        (Dispatch::new(Registry::default().with(self.layers)), self.level)
    }
}

impl fmt::Debug for Logging {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { level, format, .. } = self;
        f.debug_struct("Logging")
            .field("level", level)
            .field("format", format)
            .finish_non_exhaustive()
    }
}

/// The form of a log line. Parses from `text`, `console` or `json`, in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogFormat {
    /// `TIME LEVEL logger: message key=value`
    #[default]
    Text,
    /// An object with `ts`, `level`, `logger`, `msg` and the fields.
    Json,
}

impl FromStr for LogFormat {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.trim().to_ascii_lowercase().as_str() {
            "text" | "console" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err(InvalidValue::new("expected text, console or json")),
        }
    }
}

impl fmt::Display for LogFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Json => "json",
        })
    }
}
