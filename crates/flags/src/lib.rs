//! Go-style flags and environment settings for clap, and logging set-up.
//!
//! A Rust program that replaces a Go one must take the arguments of its existing
//! manifests. [`Syntax`] fills an ordinary [`clap::Parser`] struct by Go's rules:
//!
//! ```
//! use kube_manager_flags::{Address, GoDuration, KlogFlags, Syntax};
//!
//! /// Keeps widgets in shape.
//! #[derive(clap::Parser)]
//! struct Args {
//!     /// Where to serve metrics; 0 is off
//!     #[arg(long, default_value = ":8080")]
//!     metrics_bind_address: Address,
//!     /// Run controllers only while holding the Lease
//!     #[arg(long, default_value_t = true)]
//!     leader_elect: bool,
//!     /// How often to look at every widget
//!     #[arg(long, default_value = "10m")]
//!     sync_period: GoDuration,
//!     #[command(flatten)]
//!     klog: KlogFlags,
//! }
//!
//! // In `main`: let args = Syntax::Go.parse::<Args>();
//! let argv = ["widgets", "-leader-elect=false", "-sync-period", "1h30m", "--v=2"];
//! let args = Syntax::Go.try_parse_from::<Args>(argv, &[])?.settings;
//! args.klog.logging().init();
//! assert!(!args.leader_elect);
//! # Ok::<(), kube_manager_flags::SettingsError>(())
//! ```
//!
//! [`FeatureGates`] reads `--feature-gates`, and [`Reloading`] follows files that change.
//! The only global state is the subscriber that [`Logging::init`] installs.

mod address;
mod duration;
mod feature_gates;
#[doc(hidden)]
pub mod input;
mod logging;
mod reloading;
mod syntax;
mod value;

pub use address::Address;
pub use duration::GoDuration;
pub use feature_gates::{Feature, FeatureGates};
pub use logging::{ComponentLogFlags, KlogFlags, LogFormat, LogLevel, Logging};
pub use reloading::{Reloading, WatchedFiles};
pub use syntax::{Parsed, SettingsError, Syntax};
pub use value::{InvalidValue, parse_bool, tidy};
