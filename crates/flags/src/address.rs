//! Addresses to listen on.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::str::FromStr;

use socket2::{Domain, Socket, Type};

use crate::InvalidValue;

/// Where to listen, as Go writes it.
///
/// | Text | Meaning |
/// |---|---|
/// | `:8080`, `0.0.0.0:8080`, `[::]:8080` | every interface, IPv4 and IPv6 |
/// | `127.0.0.1:8080`, `[::1]:8080`, `localhost:8080` | one address |
/// | `127.0.0.1:0` | any free port |
/// | `0` or empty | off, which is also the default |
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address(Option<(String, u16)>);

impl Address {
    /// A port on one address or, with `None`, on every interface.
    pub fn new(host: Option<IpAddr>, port: u16) -> Self {
        Self(Some((host.map(|host| host.to_string()).unwrap_or_default(), port)))
    }

    /// `None` if it is off.
    pub fn port(&self) -> Option<u16> {
        self.0.as_ref().map(|(_, port)| *port)
    }

    /// Whether nothing should listen.
    pub fn is_off(&self) -> bool {
        self.0.is_none()
    }

    /// Starts to listen, or gives `None` when off. The listener is non-blocking, as
    /// tokio wants it. Resolving a host name blocks.
    ///
    /// # Errors
    ///
    /// If the name does not resolve or the port cannot be had. The error names the address.
    pub fn bind(&self) -> io::Result<Option<TcpListener>> {
        let Some((host, port)) = &self.0 else { return Ok(None) };
        match candidates(host, *port).and_then(|candidates| listen_on_first(&candidates)) {
            Ok(listener) => Ok(Some(listener)),
            Err(e) => Err(io::Error::new(e.kind(), format!("cannot listen on {self}: {e}"))),
        }
    }
}

/// The socket addresses to try, best first.
fn candidates(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if matches!(host, "" | "0.0.0.0" | "::") {
        return Ok(vec![
            (Ipv6Addr::UNSPECIFIED, port).into(),
            (Ipv4Addr::UNSPECIFIED, port).into(),
        ]);
    }
    let mut found: Vec<_> = (host, port).to_socket_addrs()?.collect();
    found.sort_by_key(SocketAddr::is_ipv6);
    Ok(found)
}

fn listen_on_first(candidates: &[SocketAddr]) -> io::Result<TcpListener> {
    let mut failure = io::Error::new(ErrorKind::NotFound, "the host has no address");
    for &address in candidates {
        match listen(address) {
            // Going on would share the port with another program, one IP version each.
            Err(error) if error.kind() != ErrorKind::AddrInUse => failure = error,
            outcome => return outcome,
        }
    }
    Err(failure)
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // On Windows this option would let us take a port that is in use.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(1024)?;
    Ok(socket.into())
}

impl FromStr for Address {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let text = text.trim();
        if matches!(text, "" | "0") {
            return Ok(Self(None));
        }
        let shape = || InvalidValue::new("expected host:port, [IPv6]:port, :port, or 0 for off");
        let (host, port) = text.rsplit_once(':').ok_or_else(shape)?;
        let is_name =
            |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(host) => {
                let (ip, zone) = host.split_once('%').unwrap_or((host, ""));
                (ip.parse::<Ipv6Addr>().is_ok() && is_name(zone)).then_some(host)
            }
            None => is_name(host).then_some(host),
        };
        let host = host.ok_or_else(shape)?.to_owned();
        let port =
            port.parse().map_err(|_| InvalidValue::new("expected a port from 0 to 65535"))?;
        Ok(Self(Some((host, port))))
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        let host = match address {
            SocketAddr::V6(v6) if v6.scope_id() != 0 => format!("{}%{}", v6.ip(), v6.scope_id()),
            _ => address.ip().to_string(),
        };
        Self(Some((host, address.port())))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            None => f.write_str("0"),
            Some((host, port)) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Some((host, port)) => write!(f, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_interface_means_both_ip_versions_then_ipv4_alone() {
        for host in ["", "0.0.0.0", "::"] {
            assert_eq!(format!("{:?}", candidates(host, 80).unwrap()), "[[::]:80, 0.0.0.0:80]");
        }
    }

    #[test]
    fn a_taken_port_ends_the_search() {
        let free: SocketAddr = "127.0.0.1:0".parse().unwrap();
        let taken = listen(free).unwrap();
        let error = listen_on_first(&[taken.local_addr().unwrap(), free]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrInUse);
    }
}
