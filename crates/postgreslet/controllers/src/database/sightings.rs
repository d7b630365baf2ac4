//! What the watch of Services has shown, so that finding a port costs the same with any number
//! of databases.

use std::{collections::HashSet, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};

/// How long a watch may take to show a claim, before the server is asked instead.
const LAG: Duration = Duration::from_secs(1);

pub(super) struct Sightings {
    floor: Mutex<Floor>,
    /// The uids of the claims that exist, as far as the watch has come.
    claims: watch::Sender<HashSet<String>>,
}

/// Where a search starts. Services have all ports below it.
#[derive(Clone, Copy)]
pub(super) struct Floor {
    pub(super) port: i32,
    /// How often a port has been freed.
    era: u64,
}

impl Sightings {
    pub(super) fn new(lowest: i32) -> Self {
        Self { floor: Floor { port: lowest, era: 0 }.into(), claims: Default::default() }
    }

    pub(super) fn floor(&self) -> Floor {
        *self.floor.lock()
    }

    /// A search that started at `from` has found a Service on `port`.
    pub(super) fn found_taken(&self, from: Floor, port: i32) {
        let mut floor = self.floor.lock();
        if floor.era == from.era && floor.port == port {
            floor.port = port.saturating_add(1);
        }
    }

    pub(super) fn freed(&self, port: i32) {
        let mut floor = self.floor.lock();
        *floor = Floor { port: floor.port.min(port), era: floor.era + 1 };
    }

    /// Takes the uid of a changed Service, for each state in which it is a claim.
    pub(super) fn claim_changed(&self, before: Option<String>, after: Option<String>) {
        self.claims.send_if_modified(|claims| {
            before.map(|uid| claims.remove(&uid));
            after.is_some_and(|uid| claims.insert(uid))
        });
    }

    /// Whether the watch shows this claim soon. The cache then has every Service from before it.
    pub(super) async fn shows(&self, uid: &str) -> bool {
        let mut claims = self.claims.subscribe();
        timeout(LAG, claims.wait_for(|all| all.contains(uid))).await.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_looks_at_two_ports_and_finds_one_that_was_freed() {
        let (sightings, mut taken, mut looks) = (Sightings::new(0), HashSet::new(), 0);
        let mut allocate = |taken: &mut HashSet<i32>| {
            let floor = sightings.floor();
            let mut ports = (floor.port..8000).inspect(|_| looks += 1);
            ports.find(|port| {
                let is_free = taken.insert(*port);
                if !is_free {
                    sightings.found_taken(floor, *port);
                }
                is_free
            })
        };
        (0..1000).for_each(|port| assert_eq!(allocate(&mut taken), Some(port)));

        // A search that saw the port taken just before must not hide it.
        let overtaken = sightings.floor();
        taken.remove(&999);
        sightings.freed(999);
        sightings.found_taken(overtaken, 999);
        assert_eq!(allocate(&mut taken), Some(999));
        assert_eq!(looks, 2000);
    }
}
