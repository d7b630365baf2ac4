//! Loopback ports that stay free until a server binds them.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::net::TcpSocket;

/// A free TCP port on 127.0.0.1, for a program that must be told its port.
///
/// The port lies below the range that the system gives to outgoing connections.
/// The last 64 ports handed out are withheld from every other user of this kit
/// on the machine, so parallel tests do not collide.
pub fn free_port() -> Result<u16> {
    static RECENT: Mutex<VecDeque<Port>> = Mutex::new(VecDeque::new());
    let port = Port::reserve()?;
    let number = port.number;
    let mut recent = RECENT.lock();
    recent.push_front(port);
    recent.truncate(64);
    Ok(number)
}

/// A claim on a TCP port. Holding the UDP port of the same number serves as a
/// lock between processes which does not stop a server from listening.
#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Result<Self> {
        // Not the thread's generator: a test may have seeded that.
        let mut random = fastrand::Rng::with_seed(crate::pki::random_u64());
        let mut outcome = Self::claim(random.u16(12_000..30_000));
        for _ in 0..200 {
            outcome = outcome.or_else(|_| Self::claim(random.u16(12_000..30_000)));
        }
        outcome.context("cannot find a free port on 127.0.0.1")
    }

    fn claim(number: u16) -> std::io::Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let claim = UdpSocket::bind(address)?;
        // Bound but never listening, so a copy in a forking thread blocks nobody.
        let probe = TcpSocket::new_v4()?;
        probe.set_reuseaddr(true)?;
        probe.bind(address)?;
        Ok(Self { number, _claim: claim })
    }
}
