//! Address ranges.

use std::{net::IpAddr, str::FromStr};

use serde::Serialize;

/// An address range that the firewall and the API server accept, kept as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Cidr(String);

impl Cidr {
    /// A range that no client has.
    pub(crate) fn nobody() -> Self {
        Self("255.255.255.255/32".into())
    }

    /// The ranges, or else one that admits nobody: an empty list would admit everybody.
    pub(crate) fn or_nobody<'a>(ranges: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let ranges: Vec<Self> = ranges.into_iter().cloned().collect();
        if ranges.is_empty() { vec![Self::nobody()] } else { ranges }
    }

    pub(crate) fn is_ipv4(&self) -> bool {
        !self.0.contains(':')
    }
}

impl FromStr for Cidr {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.trim().split_once('/').and_then(|(address, length)| {
            let bits = if address.parse::<IpAddr>().ok()?.is_ipv4() { 32 } else { 128 };
            length.parse::<u8>().ok().filter(|n| *n <= bits && n.to_string() == length)
        });
        parts.map(|_| Self(text.trim().into())).ok_or("expected a range such as 192.0.2.0/24")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn near_misses_are_refused() {
        for text in ["", "/0", "1.2.3.4", "1.2.3/24", "01.2.3.4/8", "1.2.3.4/08", "1.2.3.4/+8"] {
            assert!(text.parse::<Cidr>().is_err(), "{text}");
        }
        assert!(!"fdaa::/104".parse::<Cidr>().unwrap().is_ipv4());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_ipv4_range_has_at_most_32_bits(address: [u8; 4], length: u8) {
            let text = format!("{}/{length}", IpAddr::from(address));
            let expected = (length <= 32).then(|| Cidr(text.clone()));
            prop_assert_eq!(format!(" {text}\n").parse().ok(), expected);
        }
    }
}
