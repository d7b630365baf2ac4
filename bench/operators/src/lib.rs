//! What the benchmark's Rust operators share: the Widget, its children, and
//! the contract with the harness that `bench/README.md` describes.

mod protocol;
mod settings;
mod widget;

pub use protocol::{Command, Commands, Progress, report_reads, say};
pub use settings::{Child, Settings};
pub use widget::{Widget, WidgetSpec, WidgetStatus};

/// How many reconciles each controller runs at once.
pub const WORKERS: u16 = 4;

/// The field manager of every write.
pub const FIELD_MANAGER: &str = "bench";
