use std::{cmp::Ordering, fmt, str::FromStr};

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::{Error, ErrorKind, Result};

const BILLION: i128 = 1_000_000_000;
const LONGEST: usize = 64;
/// From 10⁻⁹ up, in steps of 1000.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// From 1 up, in steps of 1024.
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An exact Kubernetes quantity, for sums and for comparing by value.
///
/// Like the API server, it rounds up to a billionth and keeps the style of its suffix.
///
/// ```
/// # use kube_manager_cluster::Amount;
/// # fn main() -> kube_manager_cluster::Result<()> {
/// let (a, b): (Amount, Amount) = ("1.5Gi".parse()?, "512Mi".parse()?);
/// assert_eq!(a.checked_add(b).map(|sum| sum.to_string()).as_deref(), Some("2Gi"));
/// assert_eq!("1000m".parse::<Amount>()?, Amount::from(1));
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    billionths: i128,
    style: Style,
}

#[derive(Clone, Copy, Debug, Default)]
enum Style {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

impl Amount {
    /// The sum, in the style of the first that is not zero. `None` on overflow.
    #[must_use]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let style = if self.billionths == 0 { other.style } else { self.style };
        Some(Self { billionths: self.billionths.checked_add(other.billionths)?, style })
    }

    /// The product. `None` on overflow.
    #[must_use]
    pub fn checked_mul(self, factor: i64) -> Option<Self> {
        Some(Self { billionths: self.billionths.checked_mul(factor.into())?, ..self })
    }

    /// The least whole number that is no smaller. `None` if that does not fit.
    #[must_use]
    pub fn ceil(self) -> Option<i64> {
        (self.billionths / BILLION + i128::from(self.billionths % BILLION > 0)).try_into().ok()
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        const TOO_LARGE: &str = "it is too large";
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err("it does not start with a number");
        }
        let fraction = fraction.trim_end_matches('0');

        let place =
            |suffixes: &[&str]| (0..).zip(suffixes).find(|it| *it.1 == suffix).map(|it| it.0);
        let exponent =
            suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse::<i16>().ok());
        let (style, factor, tens) = match (place(&DECIMAL), place(&BINARY), exponent) {
            (Some(place), ..) => (Style::Decimal, 1, 3 * place),
            (_, Some(place), _) => (Style::Binary, 1_i128 << (10 * place), 9),
            (.., Some(exponent)) => (Style::Exponent, 1, 9 + i32::from(exponent)),
            _ => return Err("its suffix is none like m, k, Gi or e3"),
        };
        let tens = tens - fraction.len() as i32;

        let digits: i128 = format!("0{whole}{fraction}").parse().map_err(|_| TOO_LARGE)?;
        let digits = digits.checked_mul(factor).ok_or(TOO_LARGE)?;
        let size = match 10_i128.checked_pow(tens.unsigned_abs()) {
            _ if digits == 0 => 0,
            scale if tens >= 0 => scale.and_then(|it| digits.checked_mul(it)).ok_or(TOO_LARGE)?,
            Some(scale) => (digits - 1) / scale + 1,
            None => 1,
        };
        Ok(Self { billionths: if text.starts_with('-') { -size } else { size }, style })
    }
}

impl FromStr for Amount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.len() > LONGEST {
            let message = format!("a quantity has at most {LONGEST} characters");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Self::parse(text).map_err(|cause| {
            Error::new(ErrorKind::Invalid, format!("{text:?} is no quantity: {cause}"))
        })
    }
}

/// The form in which the API server stores it.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Divides by `base` while that is exact, at most `limit` times.
        fn reduce(mut number: i128, base: i128, limit: usize) -> (i128, usize) {
            let mut steps = 0;
            while steps < limit && number % base == 0 {
                (number, steps) = (number / base, steps + 1);
            }
            (number, steps)
        }

        let (whole, rest) = (self.billionths / BILLION, self.billionths % BILLION);
        match self.style {
            _ if self.billionths == 0 => f.write_str("0"),
            Style::Binary if rest == 0 && whole.abs() >= 1024 => {
                let (number, place) = reduce(whole, 1024, BINARY.len() - 1);
                write!(f, "{number}{}", BINARY[place])
            }
            Style::Exponent => match reduce(self.billionths, 1000, usize::MAX) {
                (number, 3) => write!(f, "{number}"),
                (number, place) => write!(f, "{number}e{}", 3 * place as i32 - 9),
            },
            Style::Binary | Style::Decimal => {
                let (number, place) = reduce(self.billionths, 1000, DECIMAL.len() - 1);
                write!(f, "{number}{}", DECIMAL[place])
            }
        }
    }
}

impl From<i64> for Amount {
    fn from(units: i64) -> Self {
        Self { billionths: i128::from(units) * BILLION, style: Style::Decimal }
    }
}

impl TryFrom<&Quantity> for Amount {
    type Error = Error;

    fn try_from(quantity: &Quantity) -> Result<Self> {
        quantity.0.parse()
    }
}

impl From<Amount> for Quantity {
    fn from(amount: Amount) -> Self {
        Self(amount.to_string())
    }
}

impl PartialEq for Amount {
    fn eq(&self, other: &Self) -> bool {
        self.billionths == other.billionths
    }
}

impl Eq for Amount {}

impl PartialOrd for Amount {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Amount {
    fn cmp(&self, other: &Self) -> Ordering {
        self.billionths.cmp(&other.billionths)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn it_rounds_up_to_whole_units() {
        let ceil = |text: &str| text.parse::<Amount>().unwrap().ceil();
        let all = ["1500m", "1n", "1Ki", "-1500m", "8Ei"].map(ceil);
        assert_eq!(all, [Some(2), Some(1), Some(1024), Some(-1), None]);
    }

    #[test]
    fn it_prints_the_canonical_form() {
        for (text, canonical) in [
            ("0Gi", "0"),
            (" 1000m\r\n", "1"),
            ("+1.5", "1500m"),
            (".5Ki", "512"),
            ("1.5Gi", "1536Mi"),
            ("0.1Ki", "102400m"),
            ("-2048Mi", "-2Gi"),
            ("1025Ki", "1025Ki"),
            ("12000", "12k"),
            ("5.", "5"),
            ("1E", "1E"),
            ("1E3", "1e3"),
            ("12e-1", "1200e-3"),
            ("10e-1", "1"),
            ("0.0000000001", "1n"),
            ("-1e-99", "-1e-9"),
        ] {
            assert_eq!(text.parse::<Amount>().unwrap().to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn it_says_what_is_wrong() {
        for (text, cause) in [
            ("", "number"),
            ("Gi", "number"),
            ("1.2.3", "number"),
            ("--1", "number"),
            ("1GB", "suffix"),
            ("1 Gi", "suffix"),
            ("1e99", "too large"),
            (&"1".repeat(65), "at most 64"),
        ] {
            let message = text.parse::<Amount>().unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn what_it_prints_reads_back_the_same(
            text in r"[-+]?[0-9]{1,6}(\.[0-9]{0,12})?([numkMGTP]|[KMGTP]i|e-?[0-9])?"
        ) {
            let amount: Amount = text.parse().unwrap();
            prop_assert_eq!(amount.to_string().parse::<Amount>().unwrap(), amount);
            prop_assert_eq!(amount.checked_add(amount), amount.checked_mul(2));
        }

        #[test]
        fn any_text_is_read_or_refused(text in r"[-+0-9.eEKMi é]{0,70}") {
            match text.parse::<Amount>() {
                Ok(amount) => prop_assert_eq!(amount.to_string().parse::<Amount>().unwrap(), amount),
                Err(error) => prop_assert!(error.to_string().contains("quantity")),
            }
        }
    }
}
