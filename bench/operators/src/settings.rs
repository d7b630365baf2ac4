use std::env;

use anyhow::{Context, Result, bail};

/// What the harness asks for, through the environment.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The namespace to watch, or all of them.
    pub namespace: Option<String>,
    /// The Lease in that namespace to hold while reconciling.
    pub lease: Option<String>,
    /// Whether replicas share the Widgets, and each reconcile waits for 50 ms.
    pub slots: bool,
    /// The kind of each Widget's child.
    pub child: Child,
    /// How many Pods there are.
    pub pods: usize,
    /// How many Widgets there are.
    pub widgets: usize,
    /// How many kubeconfig Secrets there are. Any but zero asks for pool mode.
    pub clusters: usize,
}

/// The kind of a Widget's child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Child {
    /// Created, and merge-patched when it differs.
    ConfigMap,
    /// Applied on the server side.
    Deployment,
}

impl Settings {
    /// Reads the `BENCH_*` variables.
    pub fn from_env() -> Result<Self> {
        Ok(Self {
            namespace: text("BENCH_NAMESPACE"),
            lease: text("BENCH_LEASE"),
            slots: text("BENCH_SLOTS").is_some(),
            child: match text("BENCH_CHILD").as_deref() {
                None | Some("configmap") => Child::ConfigMap,
                Some("deployment") => Child::Deployment,
                Some(other) => bail!("BENCH_CHILD is {other:?}, not configmap or deployment"),
            },
            pods: count("BENCH_PODS")?,
            widgets: count("BENCH_WIDGETS")?,
            clusters: count("BENCH_CLUSTERS")?,
        })
    }
}

fn text(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn count(name: &str) -> Result<usize> {
    text(name).map_or(Ok(0), |text| text.parse().with_context(|| format!("{name} is not a count")))
}
