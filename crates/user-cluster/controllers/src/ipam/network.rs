//! The networks that addresses come from.

use std::{net::IpAddr, str::FromStr};

use anyhow::{Context, Error, Result, bail};
use ipnet::IpNet;

/// A range of addresses with its gateway and name servers, parsed from
/// `cidr,gateway,dns[,dns...]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    pub(super) range: IpNet,
    pub(super) gateway: IpAddr,
    pub(super) dns_servers: Vec<IpAddr>,
}

impl FromStr for Network {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split(',').map(str::trim).collect();
        let ip = |text: &&str| text.parse().with_context(|| format!("{text:?} is no IP address"));
        match parts.as_slice() {
            [range, gateway, dns @ ..] if !dns.is_empty() => Ok(Self {
                range: range.parse().with_context(|| format!("{range:?} is no CIDR"))?,
                gateway: ip(gateway)?,
                dns_servers: dns.iter().map(ip).collect::<Result<_>>()?,
            }),
            _ => bail!("a network is cidr,gateway,dns[,dns...]"),
        }
    }
}

/// An address's place in the order in which they are given out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    network: usize,
    offset: usize,
}

/// The addresses that a Machine may have, from `start` on.
pub(super) fn candidates(
    networks: &[Network],
    start: Position,
) -> impl Iterator<Item = (Position, &Network, IpAddr)> {
    let all = networks.iter().enumerate().skip(start.network).flat_map(move |(index, network)| {
        let first = if index == start.network { start.offset } else { 0 };
        let hosts = (first..).zip(network.range.hosts().skip(first));
        hosts.map(move |(offset, address)| (Position { network: index, offset }, network, address))
    });
    all.filter(|(_, Network { range, .. }, address)| {
        // `hosts` has these in IPv6, and in a range of one or two.
        let is_edge =
            *address == range.network() || (address.is_ipv4() && *address == range.broadcast());
        let last_byte = match address {
            IpAddr::V4(address) => address.octets()[3],
            IpAddr::V6(address) => address.octets()[15],
        };
        // Any network's gateway, since ranges may overlap.
        !is_edge
            && !matches!(last_byte, 0 | 255)
            && networks.iter().all(|it| it.gateway != *address)
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn addresses(networks: &[&str]) -> Vec<String> {
        let networks: Vec<_> = networks.iter().map(|text| text.parse().unwrap()).collect();
        candidates(&networks, Position::default()).map(|(_, _, it)| it.to_string()).collect()
    }

    #[test]
    fn reserved_addresses_are_skipped() {
        assert_eq!(addresses(&["10.0.0.9/30, 10.0.0.9, 10.0.0.1\r\n"]), ["10.0.0.10"]);
        assert_eq!(addresses(&["fd00::4/126,fd00::5,fd00::1"]), ["fd00::6", "fd00::7"]);
        assert_eq!(addresses(&["255.255.255.255/32,10.0.0.1,10.0.0.1"]), [""; 0]);
        assert_eq!(
            addresses(&["10.0.0.4/30,10.0.0.1,10.0.0.1", "10.0.0.0/30,10.0.0.5,10.0.0.1"]),
            ["10.0.0.6", "10.0.0.2"]
        );
        let wide = addresses(&["10.0.0.0/23,10.0.0.1,10.0.0.1"]);
        assert_eq!(
            (wide.len(), &wide[252..254]),
            (507, &["10.0.0.254", "10.0.1.1"].map(String::from)[..])
        );
    }

    #[test]
    fn a_bad_network_names_its_fault() {
        for (text, fault) in [
            ("", "cidr,gateway,dns"),
            ("10.0.0.0/24,10.0.0.1", "cidr,gateway,dns"),
            ("10.0.0.0,10.0.0.1,10.0.0.1", "\"10.0.0.0\" is no CIDR"),
            ("10.0.0.0/24,gate,10.0.0.1", "\"gate\" is no IP"),
            ("10.0.0.0/24,10.0.0.1,10.0.0.1,", "\"\" is no IP"),
        ] {
            let error = text.parse::<Network>().unwrap_err().to_string();
            assert!(error.contains(fault), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_parses_or_fails(text in "[0-9a-f.:/, ]{0,40}|\\PC{0,20}") {
            let _ = text.parse::<Network>();
        }

        #[test]
        fn candidates_rise_within_the_range_and_resume(base: IpAddr, host_bits in 0..10_u8) {
            let prefix = if base.is_ipv4() { 32 } else { 128 } - host_bits;
            let networks = [format!("{base}/{prefix},{base},{base}").parse::<Network>().unwrap()];
            let all: Vec<_> = candidates(&networks, Position::default()).collect();

            prop_assert!(all.is_sorted_by(|a, b| a.2 < b.2));
            prop_assert!(all.iter().all(|it| networks[0].range.contains(&it.2) && it.2 != base));
            if let Some(middle) = all.get(all.len() / 2) {
                prop_assert!(candidates(&networks, middle.0).eq(all[all.len() / 2..].iter().copied()));
            }
        }
    }
}
