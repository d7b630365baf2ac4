//! Kubernetes-style `--feature-gates`.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};

use crate::{InvalidValue, parse_bool};

const ALL_ALPHA: &str = "AllAlpha";
const ALL_BETA: &str = "AllBeta";

/// The features that a program knows, and which of them are on.
///
/// It is its own clap value parser. Under a [`Syntax`](crate::Syntax) the flag is
/// optional and its repeats add up.
///
/// ```
/// use kube_manager_flags::{Feature, FeatureGates, Syntax};
///
/// const ZONES: Feature = Feature::alpha("Zones");
/// const DRAIN: Feature = Feature::beta("Drain");
/// const TAINTS: Feature = Feature::stable("Taints");
///
/// #[derive(clap::Parser)]
/// struct Args {
///     /// Features to turn on or off
///     #[arg(long, value_parser = FeatureGates::new([ZONES, DRAIN, TAINTS]))]
///     feature_gates: FeatureGates,
/// }
///
/// let argv = ["operator", "--feature-gates=Zones=true,Taints=true"];
/// let gates = Syntax::Pflag.try_parse_from::<Args>(argv, &[])?.settings.feature_gates;
/// assert!(gates.enabled(ZONES) && gates.enabled(DRAIN));
/// # Ok::<(), kube_manager_flags::SettingsError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FeatureGates {
    known: Vec<Feature>,
    chosen: BTreeMap<&'static str, bool>,
}

/// One feature, declared as a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature {
    name: &'static str,
    /// The gate that switches all features of this one's stage.
    group: Option<&'static str>,
    default: bool,
    locked: bool,
}

impl Feature {
    /// Off by default, and switched by `AllAlpha`.
    pub const fn alpha(name: &'static str) -> Self {
        Self { name, group: Some(ALL_ALPHA), default: false, locked: false }
    }

    /// On by default, and switched by `AllBeta`.
    pub const fn beta(name: &'static str) -> Self {
        Self { name, group: Some(ALL_BETA), default: true, locked: false }
    }

    /// Always on. The gate stays known, so that manifests which turn it on keep working.
    pub const fn stable(name: &'static str) -> Self {
        Self { name, group: None, default: true, locked: true }
    }
}

impl FeatureGates {
    /// Gates for these features, each at its default.
    pub fn new(features: impl IntoIterator<Item = Feature>) -> Self {
        Self { known: features.into_iter().collect(), chosen: BTreeMap::new() }
    }

    /// Whether a feature is on: by its own gate, else by its stage's, else by default.
    pub fn enabled(&self, feature: Feature) -> bool {
        let chosen = self.chosen.get(feature.name).or_else(|| self.chosen.get(feature.group?));
        chosen.copied().filter(|_| !feature.locked).unwrap_or(feature.default)
    }

    /// Applies a list such as `A=true,B=false`.
    fn set(&mut self, list: &str) -> Result<(), InvalidValue> {
        let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let entries = entries.map(|entry| self.entry(entry)).collect::<Result<Vec<_>, _>>();
        self.chosen.extend(entries.map_err(InvalidValue::new)?);
        Ok(())
    }

    fn entry(&self, entry: &str) -> Result<(&'static str, bool), String> {
        let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
        let all = self.known.iter().copied().chain([ALL_ALPHA, ALL_BETA].map(Feature::alpha));
        let Some(feature) = all.clone().find(|feature| feature.name == name.trim()) else {
            let known = all.map(|feature| feature.name).collect::<Vec<_>>().join(", ");
            return Err(format!("unknown feature gate {:?}; there are {known}", name.trim()));
        };
        let name = feature.name;
        match parse_bool(value.trim()) {
            Err(_) => Err(format!("feature gate {name} needs =true or =false")),
            Ok(on) if feature.locked && on != feature.default => {
                Err(format!("feature gate {name} is locked to {}", feature.default))
            }
            Ok(on) => Ok((name, on)),
        }
    }
}

impl TypedValueParser for FeatureGates {
    type Value = Self;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Self, clap::Error> {
        let defaults = self.clone();
        let parse = move |list: &str| {
            let mut gates = defaults.clone();
            gates.set(list).map(|()| gates)
        };
        parse.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.known.iter().filter(|feature| !feature.locked).map(|feature| {
            let group = feature.group.map(|group| format!(", or as {group}")).unwrap_or_default();
            PossibleValue::new(format!("{}=true|false", feature.name))
                .help(format!("{} by default{group}", feature.default))
        })))
    }
}
