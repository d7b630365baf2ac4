//! Durations in Go's syntax.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::InvalidValue;

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000 * MICROSECOND;
const SECOND: u64 = 1_000 * MILLISECOND;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;

/// A duration that parses and prints as Go's `time.Duration`: signed, and 292 years at most.
///
/// ```
/// use kube_manager_flags::GoDuration;
///
/// let period: GoDuration = "1.5h".parse()?;
/// assert_eq!(period.get().as_secs(), 5400);
/// assert_eq!(period.to_string(), "1h30m0s");
/// # Ok::<(), kube_manager_flags::InvalidValue>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration {
    nanos: i64,
}

impl GoDuration {
    /// The time to wait. A negative duration gives zero, as it does to Go's timers.
    pub fn get(self) -> Duration {
        Duration::from_nanos(self.nanos.try_into().unwrap_or(0))
    }

    /// The signed number of nanoseconds.
    pub fn nanoseconds(self) -> i64 {
        self.nanos
    }

    /// From a signed number of nanoseconds.
    pub fn from_nanoseconds(nanos: i64) -> Self {
        Self { nanos }
    }

    /// Whether the duration is below zero.
    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }
}

impl From<Duration> for GoDuration {
    /// Saturates at the longest duration that Go has.
    fn from(duration: Duration) -> Self {
        Self { nanos: duration.as_nanos().try_into().unwrap_or(i64::MAX) }
    }
}

impl From<GoDuration> for Duration {
    fn from(duration: GoDuration) -> Self {
        duration.get()
    }
}

impl FromStr for GoDuration {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        if rest == "0" {
            return Ok(Self::default());
        }
        let mut size: i128 = 0;
        loop {
            let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
            let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            size = size.saturating_add(term(number, unit).ok_or_else(|| {
                InvalidValue::new(
                    "expected a duration such as 1h30m or 1.5s; units are ns, us, ms, s, m and h",
                )
            })?);
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        let nanos = i64::try_from(if text.starts_with('-') { -size } else { size });
        Ok(Self { nanos: nanos.map_err(|_| InvalidValue::new("the limit is 292 years"))? })
    }
}

/// The nanoseconds in one number with its unit, saturating.
fn term(number: &str, unit: &str) -> Option<i128> {
    let unit = i128::from(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return None,
    });
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let digit = |byte: u8| i128::from(byte - b'0');
    let whole = whole.bytes().fold(0_i128, |n, b| n.saturating_mul(10).saturating_add(digit(b)));
    let fraction = fraction.bytes().rfold(0, |carry, b| (carry + digit(b) * unit) / 10);
    Some(whole.saturating_mul(unit).saturating_add(fraction))
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.nanos.unsigned_abs();
        if self.is_negative() {
            f.write_str("-")?;
        }
        if size >= HOUR {
            write!(f, "{}h", size / HOUR)?;
        }
        if size >= MINUTE {
            write!(f, "{}m", size % HOUR / MINUTE)?;
        }
        let (unit, name) = match size {
            1..MICROSECOND => (1, "ns"),
            MICROSECOND..MILLISECOND => (MICROSECOND, "\u{b5}s"),
            MILLISECOND..SECOND => (MILLISECOND, "ms"),
            _ => (SECOND, "s"),
        };
        let fraction = format!(".{:0width$}", size % unit, width = unit.ilog10() as usize);
        write!(f, "{}{}{name}", size % MINUTE / unit, fraction.trim_end_matches(['0', '.']))
    }
}

impl fmt::Debug for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
