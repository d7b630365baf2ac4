//! Addresses at which a node's cloud hands out the node's own credentials.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Result, ensure};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// The metadata services of Alibaba, Azure and Oracle that are not link-local.
const AGENTS: [[u8; 4]; 3] = [[100, 100, 100, 200], [168, 63, 129, 16], [192, 0, 0, 192]];

/// Whether an address is link-local, multicast or a cloud's metadata service.
pub fn is_forbidden(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            v4.is_link_local()
                || v4.is_multicast()
                || v4.is_broadcast()
                || AGENTS.contains(&v4.octets())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64, and the old form of an IPv4 address within an IPv6 one.
            [0x64, 0xff9b, ..] | [0, 0, 0, 0, 0, 0, ..] => {
                is_forbidden(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
            }
            // The metadata ranges of AWS and Google.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => true,
            _ => v6.is_unicast_link_local() || v6.is_multicast(),
        },
    }
}

fn check(address: IpAddr) -> Result<()> {
    ensure!(
        !is_forbidden(address),
        "{address} is link-local or a cloud's metadata service, and is refused"
    );
    Ok(())
}

/// Refuses a URL that spells such an address out. [`Resolver`] refuses names for one.
pub(super) fn check_url(url: &Url) -> Result<()> {
    match url.host() {
        Some(Host::Ipv4(address)) => check(address.into()),
        Some(Host::Ipv6(address)) => check(address.into()),
        _ => Ok(()),
    }
}

/// Checks the very addresses that are dialled, so that a name cannot change its address in between.
pub(super) struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            found.iter().try_for_each(|found| check(found.ip()))?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is dialled or looked up.
    #[test]
    fn link_local_addresses_are_refused_in_every_spelling() {
        let is_refused = |host| check_url(&format!("http://{host}/").parse().unwrap()).is_err();
        for host in
            ["169.254.0.9", "0xa9fe0009", "[::ffff:169.254.0.9]", "[fe80::9]", "[fd00:ec2::9]"]
        {
            assert!(is_refused(host), "{host}");
        }
        for host in ["127.0.0.1", "10.0.0.9", "[fd00::9]", "git.example.com"] {
            assert!(!is_refused(host), "{host}");
        }
    }
}
