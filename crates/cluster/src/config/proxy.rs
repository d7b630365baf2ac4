//! The proxy variables, by the rules of Go's `golang.org/x/net/http/httpproxy`.
//!
//! hyper-util's matcher differs: it heeds `ALL_PROXY`, proxies loopback, knows no ports in
//! `NO_PROXY`, and lets `.example.com` match `example.com`.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// The proxy through which to reach `server`.
pub(super) fn from_env(server: &Uri) -> Option<Uri> {
    let variable = |name: &str| {
        let set = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        set(name).or_else(|| set(&name.to_lowercase()))
    };
    let (name, port) = match server.scheme_str()? {
        "https" => ("HTTPS_PROXY", 443),
        _ => ("HTTP_PROXY", 80),
    };
    let proxy = variable(name)?;
    let (host, port) = (unbracketed(server.host()?), server.port_u16().unwrap_or(port));
    if bypasses(&variable("NO_PROXY").unwrap_or_default(), host, port) {
        return None;
    }
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{}", proxy.trim()).parse();
    // It may hold a password.
    url.inspect_err(|_| tracing::warn!("ignoring {name}, which is no URL")).ok()
}

fn bypasses(no_proxy: &str, host: &str, port: u16) -> bool {
    let address = host.parse().ok().map(|address: IpAddr| address.to_canonical());
    if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
        return true;
    }
    let host = host.to_lowercase();
    no_proxy.to_lowercase().split(',').map(str::trim).any(|entry| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (name, only_port) = match entry.rsplit_once(':') {
            Some((name, port)) if name.ends_with(']') || !name.contains(':') => {
                (unbracketed(name), port)
            }
            _ => (entry, ""),
        };
        let matches = match address {
            Some(address) => name.parse().is_ok_and(|it: IpAddr| it.to_canonical() == address),
            None => match name.strip_prefix("*.").or_else(|| name.strip_prefix('.')) {
                Some(domain) => host.ends_with(&format!(".{domain}")),
                None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
            },
        };
        entry == "*" || matches && (only_port.is_empty() || only_port == port.to_string())
    })
}

fn unbracketed(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}
