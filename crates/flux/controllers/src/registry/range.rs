//! Version ranges in the dialect of Go's Masterminds/semver, which Helm and Flux use.

use std::cmp::Ordering;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use semver::{BuildMetadata, Prerelease, Version};

const MAX_LENGTH: usize = 512;
const MAX_ALTERNATIVES: usize = 32;

/// A set of versions, such as `2.x`, `~1.4`, `>=1.2, <2 || 3.0.0` or `1.2 - 1.4.5`.
///
/// Unlike in Cargo, a bare `1.2.3` means that version alone. A pre-release matches only an
/// alternative that names one, as `>=1.0.0-0` does. A range has at most 512 bytes and 32
/// alternatives.
#[derive(Clone, Debug)]
pub(crate) struct Range {
    alternatives: Vec<Vec<Comparison>>,
}

/// Reads a tag as a version: three parts, with or without a leading `v`.
pub fn parse_version(tag: &str) -> Option<Version> {
    tag.strip_prefix('v').unwrap_or(tag).parse().ok()
}

impl Range {
    /// Whether the version is in the range. Build metadata does not count.
    pub(crate) fn matches(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|all| {
            (version.pre.is_empty() || all.iter().any(|one| !one.bound.pre.is_empty()))
                && all.iter().all(|one| one.matches(version))
        })
    }

    /// The items whose name is a version in the range, highest first. Ties keep their order.
    pub(crate) fn select<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> &str,
    ) -> Vec<T> {
        let mut found: Vec<(Version, T)> = items
            .into_iter()
            .filter_map(|item| Some((parse_version(name(&item))?, item)))
            .filter(|(version, _)| self.matches(version))
            .collect();
        found.sort_by(|(a, _), (b, _)| b.cmp_precedence(a));
        found.into_iter().map(|(_, item)| item).collect()
    }
}

impl FromStr for Range {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_LENGTH, "a version range may have {MAX_LENGTH} bytes at most");
        let alternatives: Vec<_> = text
            .split("||")
            .map(alternative)
            .collect::<Result<_>>()
            .with_context(|| format!("{text:?} is not a version range"))?;
        ensure!(
            alternatives.len() <= MAX_ALTERNATIVES,
            "a version range may have {MAX_ALTERNATIVES} alternatives at most"
        );
        Ok(Self { alternatives })
    }
}

/// Reads comparisons that must all hold.
fn alternative(text: &str) -> Result<Vec<Comparison>> {
    let mut all = Vec::new();
    let mut rest = text.trim();
    loop {
        let (operator, after) = Operator::split(rest);
        let (version, after) = word(after);
        if let Some(upper) =
            after.strip_prefix('-').filter(|it| it.starts_with(char::is_whitespace))
        {
            ensure!(operator.is_none(), "a span such as 1.2 - 1.4 takes no operator");
            let (upper, after) = word(upper);
            all.push(Comparison::new(Operator::AtLeast, version)?);
            all.push(Comparison::new(Operator::AtMost, upper)?);
            rest = after;
        } else {
            all.push(Comparison::new(operator.unwrap_or(Operator::Equal), version)?);
            rest = after;
        }
        if rest.is_empty() {
            return Ok(all);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
}

/// The text up to the next space or comma, and what follows it.
fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let end = text.find(|c: char| c == ',' || c.is_whitespace()).unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    (word, rest.trim_start())
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    Unequal,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

impl Operator {
    fn split(text: &str) -> (Option<Self>, &str) {
        // Longer spellings first.
        [
            (">=", Self::AtLeast),
            ("=>", Self::AtLeast),
            ("<=", Self::AtMost),
            ("=<", Self::AtMost),
            ("!=", Self::Unequal),
            ("~>", Self::Tilde),
            ("=", Self::Equal),
            (">", Self::Above),
            ("<", Self::Below),
            ("~", Self::Tilde),
            ("^", Self::Caret),
        ]
        .into_iter()
        .find_map(|(sign, operator)| Some((Some(operator), text.strip_prefix(sign)?)))
        .unwrap_or((None, text))
    }
}

#[derive(Clone, Debug)]
struct Comparison {
    operator: Operator,
    /// Parts that were left out or wild are 0.
    bound: Version,
    /// How many parts came before the first that was left out or wild.
    given: usize,
}

impl Comparison {
    fn new(operator: Operator, text: &str) -> Result<Self> {
        ensure!(!text.is_empty(), "a version is missing");
        let unreadable = || format!("{text:?} is not a version");
        let rest = text.strip_prefix('v').unwrap_or(text);
        let (rest, build) = rest.split_once('+').unwrap_or((rest, "0"));
        ensure!(BuildMetadata::new(build).is_ok_and(|it| !it.is_empty()), unreadable());
        let (core, pre) = match rest.split_once('-') {
            Some((_, "")) => bail!(unreadable()),
            Some((core, pre)) => (core, Prerelease::new(pre).ok().with_context(unreadable)?),
            None => (rest, Prerelease::EMPTY),
        };

        let (mut parts, mut given) = ([0; 3], 0);
        for (index, part) in core.split('.').enumerate() {
            ensure!(index < parts.len(), unreadable());
            if !matches!(part, "x" | "X" | "*") {
                let number: u64 = part.parse().ok().with_context(unreadable)?;
                if given == index {
                    parts[index] = number;
                    given += 1;
                }
            }
        }
        let [major, minor, patch] = parts;
        Ok(Self { operator, bound: Version { pre, ..Version::new(major, minor, patch) }, given })
    }

    /// The odd cases, such as `^*` and `~0.0.0`, are as in Go: users' ranges rely on its results.
    fn matches(&self, version: &Version) -> bool {
        let (bound, given) = (&self.bound, self.given);
        let order = version.cmp_precedence(bound);
        let leading = |count: usize| -> Ordering {
            let parts = |it: &Version| [it.major, it.minor, it.patch];
            parts(version)[..count].cmp(&parts(bound)[..count])
        };
        match (self.operator, given) {
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Below, _) => order.is_lt(),
            (Operator::Above, 0 | 3) => order.is_gt(),
            (Operator::Above, _) => leading(given).is_gt(),
            (Operator::AtMost, 3) => order.is_le(),
            (Operator::AtMost, 0) => leading(2).is_le(),
            (Operator::AtMost, _) => leading(given).is_le(),
            (Operator::Unequal, 0 | 3) => order.is_ne(),
            (Operator::Unequal, 1) => leading(1).is_ne(),
            (Operator::Unequal, _) => leading(2).is_ne() || version.pre != bound.pre,
            (Operator::Equal, 3) => order.is_eq(),
            (Operator::Tilde, 3) if (bound.major, bound.minor, bound.patch) == (0, 0, 0) => {
                order.is_ge()
            }
            (Operator::Equal | Operator::Tilde, _) => {
                order.is_ge() && leading(given.min(2)).is_eq()
            }
            (Operator::Caret, _) => {
                let fixed = match (bound.major, bound.minor, given) {
                    (1.., _, _) | (_, _, 1) => 1,
                    (_, 1.., _) | (_, _, 2) => 2,
                    _ => 3,
                };
                order.is_ge() && leading(fixed).is_eq()
            }
        }
    }
}
