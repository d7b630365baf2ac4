//! Addresses at which a node's cloud hands out the node's own credentials.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Result, ensure};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// Alibaba's metadata service and Azure's host agent, which are not link-local.
const AGENTS: [Ipv4Addr; 2] = [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16)];
/// The prefixes of AWS's and Google's metadata services over IPv6.
const PREFIXES: [[u16; 2]; 2] = [[0xfd00, 0xec2], [0xfd20, 0xce]];

fn check(address: IpAddr) -> Result<()> {
    let is_forbidden = match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local() || AGENTS.contains(&address),
        IpAddr::V6(address) => {
            address.is_unicast_link_local()
                || PREFIXES.iter().any(|prefix| address.segments().starts_with(prefix))
        }
    };
    ensure!(!is_forbidden, "{address} is link-local or a cloud's metadata service, and is refused");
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
