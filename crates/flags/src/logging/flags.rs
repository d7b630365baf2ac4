//! The logging flags that Go programs get from their libraries.

use super::{LogFormat, Logging};
use crate::GoDuration;

/// klog's flags, to `#[command(flatten)]` into a program's own.
///
/// `-v` sets the level. The others are accepted, so that existing manifests
/// work, and have no effect.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct KlogFlags {
    /// Log verbosity: 0 to 3 info, 4 and 5 debug, 6 and up trace
    #[arg(long, short, default_value_t = 0, value_name = "LEVEL")]
    v: i32,
    #[arg(long = "add_dir_header", hide = true)]
    add_dir_header: bool,
    #[arg(long = "alsologtostderr", hide = true)]
    alsologtostderr: bool,
    #[arg(long = "logtostderr", hide = true)]
    logtostderr: bool,
    #[arg(long = "one_output", hide = true)]
    one_output: bool,
    #[arg(long = "skip_headers", hide = true)]
    skip_headers: bool,
    #[arg(long = "skip_log_headers", hide = true)]
    skip_log_headers: bool,
    #[arg(long = "log_backtrace_at", hide = true)]
    log_backtrace_at: Option<String>,
    #[arg(long = "log_dir", hide = true)]
    log_dir: Option<String>,
    #[arg(long = "log_file", hide = true)]
    log_file: Option<String>,
    #[arg(long = "stderrthreshold", hide = true)]
    stderrthreshold: Option<String>,
    #[arg(long = "alsologtostderrthreshold", hide = true)]
    alsologtostderrthreshold: Option<String>,
    #[arg(long = "legacy_stderr_threshold_behavior", hide = true)]
    legacy_stderr_threshold_behavior: bool,
    #[arg(long = "vmodule", hide = true)]
    vmodule: Option<String>,
    #[arg(long = "log_file_max_size", hide = true)]
    log_file_max_size: Option<u64>,
}

impl KlogFlags {
    /// Text logging at the level that the flags ask for.
    pub fn logging(&self) -> Logging {
        let ignored_flags = in_use([
            ("--log_backtrace_at", &self.log_backtrace_at),
            ("--log_dir", &self.log_dir),
            ("--log_file", &self.log_file),
            ("--vmodule", &self.vmodule),
        ]);
        Logging { ignored_flags, ..Logging::new() }.verbosity(self.v)
    }
}

/// The logging flags of Kubernetes' component-base, to `#[command(flatten)]` into a
/// program's own in place of [`KlogFlags`].
///
/// `-v`, 2 by default, sets the level and `--logging-format` the format. The others are
/// accepted and have no effect.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct ComponentLogFlags {
    /// Log verbosity: 0 to 3 info, 4 and 5 debug, 6 and up trace
    #[arg(long, short, default_value_t = 2, value_name = "LEVEL")]
    v: i32,
    /// Form of the log: text or json
    #[arg(long, default_value_t, value_name = "FORMAT")]
    logging_format: LogFormat,
    #[arg(long = "vmodule", hide = true)]
    vmodule: Option<String>,
    #[arg(long = "log-flush-frequency", hide = true)]
    log_flush_frequency: Option<GoDuration>,
    #[arg(long = "log-text-split-stream", hide = true)]
    log_text_split_stream: bool,
    #[arg(long = "log-text-info-buffer-size", hide = true)]
    log_text_info_buffer_size: Option<String>,
    #[arg(long = "log-json-split-stream", hide = true)]
    log_json_split_stream: bool,
    #[arg(long = "log-json-info-buffer-size", hide = true)]
    log_json_info_buffer_size: Option<String>,
}

impl ComponentLogFlags {
    /// Logging at the level and in the format that the flags ask for.
    pub fn logging(&self) -> Logging {
        let ignored_flags = in_use([("--vmodule", &self.vmodule)]);
        Logging { ignored_flags, ..Logging::new() }.verbosity(self.v).format(self.logging_format)
    }
}

/// Of the ignored flags whose effect a user would miss, those that have a value.
fn in_use<const N: usize>(flags: [(&'static str, &Option<String>); N]) -> Vec<&'static str> {
    let set = flags.into_iter().filter(|(_, value)| value.as_ref().is_some_and(|v| !v.is_empty()));
    set.map(|(name, _)| name).collect()
}
