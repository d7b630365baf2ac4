//! What each binary's tests ask of its `--help` and its command `manifests`.

mod manifests;

use std::{collections::BTreeMap, process::Command};

use anyhow::{Context, Result, ensure};

pub use self::manifests::check_manifests;

/// How far the lines that describe a setting are indented.
const DESCRIPTION: &str = "          ";

/// Runs `binary --help` with no cluster and no variable set. It must succeed, open with
/// `purpose`, and give every setting a meaning. Each of `samples` is a flag or variable
/// that must be there, with a part of its description.
pub fn check_help(binary: &str, purpose: &str, samples: &[(&str, &str)]) -> Result<()> {
    let output = Command::new(binary).env_clear().arg("--help").output()?;
    ensure!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let help = String::from_utf8(output.stdout)?;
    ensure!(help.starts_with(purpose), "it does not open with {purpose:?}:\n{help}");

    let mut settings: BTreeMap<&str, String> = BTreeMap::new();
    let mut name = "";
    for line in help.lines().filter(|line| line.starts_with(' ')) {
        if line.starts_with(DESCRIPTION) {
            settings.entry(name).or_default().push_str(line.trim());
        } else {
            let mut words = line.split([' ', '[']);
            name = words.find(|word| !word.is_empty() && !word.ends_with(',')).unwrap_or(line);
            settings.entry(name).or_default();
        }
    }
    for (name, text) in &settings {
        ensure!(!text.is_empty() && !text.starts_with('['), "{name} has no meaning:\n{help}");
    }
    ensure!(settings.contains_key("--plan"), "--plan is missing:\n{help}");
    for (name, part) in samples {
        let text = settings.get(name).with_context(|| format!("{name} is missing:\n{help}"))?;
        ensure!(text.contains(part), "{name} does not say {part:?}: {text}");
    }
    Ok(())
}
