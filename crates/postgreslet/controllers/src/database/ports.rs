//! Gives out the ports of the shared address. The cluster is the only record of them.
//!
//! Another replica may choose a port at the same moment. So a shared Service starts as a claim,
//! a ClusterIP Service that exposes nothing, and becomes a load balancer only if no Service from
//! before it has its port. Of two claims, at least the later one sees the other.

use std::{collections::HashSet, net::IpAddr, ops::RangeInclusive, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, api::DynamicObject, core::Expression};
use kube_manager::{Change, Error, Index, Key, Object, Watch};
use kube_manager_postgreslet_api::{Postgres, Socket, keys};
use parking_lot::Mutex;

use super::{balancers, sightings::Sightings};
use crate::{
    Settings,
    caches::{Caches, is_managed},
    names,
    order::Order,
    sockets::{is_load_balancer, socket},
};

/// Files the shared Services that have an address. A dedicated one is filed under its address.
const ADDRESSED: &str = "addressed";
/// How many claims one pass makes.
const ATTEMPTS: usize = 8;

pub(super) struct Ports {
    pub(super) range: RangeInclusive<i32>,
    address: Option<IpAddr>,
    services: Watch<Service>,
    /// By the port that each Service takes, and by [`ADDRESSED`] or its address.
    index: Index<Service>,
    /// By the port that each admits clients to.
    rules: Index<DynamicObject>,
    orders_by_database: Index<Postgres>,
    /// This partition's orders, by their dedicated address.
    orders_by_address: Index<Postgres>,
    /// Held from choosing a port until its claim is written, so that our own never collide.
    turn: tokio::sync::Mutex<()>,
    waiting: Arc<Mutex<HashSet<Key>>>,
    sightings: Arc<Sightings>,
}

impl Ports {
    pub(super) fn new(caches: &Caches, settings: &Settings, range: RangeInclusive<i32>) -> Self {
        let (services, partition) = (&caches.services, settings.partition().to_owned());
        let index = services.index(|service| {
            let Some(Socket { ip, port, .. }) = taken_by(service) else { return Vec::new() };
            let address = Some(ip).filter(|ip| !ip.is_empty());
            let address = address.map(|ip| if is_shared(service) { ADDRESSED.into() } else { ip });
            port.map(|port| port.to_string()).into_iter().chain(address).collect()
        });
        Self {
            sightings: Sightings::new(*range.start()).into(),
            range,
            address: settings.load_balancer_ip,
            services: services.clone(),
            index,
            rules: caches.firewall_rules.index(opened_by),
            orders_by_database: caches.orders_by_database.clone(),
            orders_by_address: caches.orders.index(move |Postgres { spec, .. }| {
                (spec.partition_id == partition)
                    .then(|| spec.dedicated_load_balancer_ip.trim().to_owned())
            }),
            turn: Default::default(),
            waiting: Arc::default(),
        }
    }

    /// Keeps an order's shared Service. A new one gets its `former` port if that can be had, else
    /// the lowest. `false` if there is no port; the order is then woken when one is freed.
    pub(super) async fn keep(
        &self,
        order: &Order,
        settings: &Settings,
        former: Option<i32>,
    ) -> Result<bool> {
        let (cluster, key) = (self.services.cluster(), order.shared_service());
        let mut taken = HashSet::new();
        for _ in 0..ATTEMPTS {
            let service = match self.services.get(&key).await? {
                Some(service) => service,
                None => match self.claim(order, former, &taken).await? {
                    Some(claim) => claim,
                    None => return Ok(false),
                },
            };
            self.settle(&order.key);
            let mut socket = socket(&service)
                .with_context(|| format!("the Service {key} has no port; delete it"))?;
            if !is_load_balancer(&service) {
                taken = self.taken_beside(&service).await?;
                if socket.port.is_some_and(|port| taken.contains(&port)) {
                    cluster.delete_if(&service, |it| !is_load_balancer(it)).await?;
                    continue;
                }
                if socket.ip.is_empty() {
                    socket.ip = self.address().await?;
                }
            }
            let desired = balancers::shared(order, settings, &socket);
            // By uid: another claim of this name may have another port.
            let mut checked = desired.blank();
            checked.metadata.uid = service.uid();
            cluster
                .of_kind(desired.kind.clone())
                .edit(&checked, |it| _ = desired.lay_over(it))
                .await?;
            return Ok(true);
        }
        bail!("others took each port that was chosen for the Service {key}")
    }

    /// What is wrong if another load balancer has the port of this shared one.
    pub(super) async fn duplicate(&self, key: &Key) -> Result<Option<String>, Error> {
        let ours = self.services.get(key).await?.as_ref().and_then(socket);
        let Some(Socket { ip, port: Some(port), .. }) = ours else { return Ok(None) };
        let other = self.index.list(&port.to_string()).await?.readable().find(|it| {
            let collides = is_shared(it) || socket(it).is_some_and(|theirs| theirs.ip == ip);
            collides && is_load_balancer(it) && Key::of(it) != *key
        });
        Ok(other.map(|other| {
            format!(
                "the Services {key} and {} both have port {port}; \
                 delete a shared one, and it returns with a free port",
                Key::of(&other)
            )
        }))
    }

    /// Forgets an order that has its Service, or needs none.
    pub(super) fn settle(&self, order: &Key) {
        self.waiting.lock().remove(order);
    }

    /// Maps a change to the Services that have the same port, or had it.
    pub(super) fn on_the_same_port(&self) -> impl Fn(&Change<'_, Service>) -> Vec<Key> + use<> {
        let index = self.index.clone();
        move |change| {
            let states = [change.before(), change.after()].into_iter().flatten();
            let ports = states.filter(is_load_balancer).filter_map(|it| port_of(&it));
            ports.flat_map(|port| index.known_keys(&port)).collect()
        }
    }

    /// Takes note of freed ports and of claims, and maps a change to no order.
    pub(super) fn observer(&self) -> impl Fn(&Change<'_, Service>) -> Vec<Key> + use<> {
        let (sightings, range) = (self.sightings.clone(), self.range.clone());
        move |change| {
            let (before, after) = (change.before(), change.after());
            let port = |it: &Option<Service>| taken_by(it.as_ref()?)?.port;
            if let Some(freed) = port(&before).filter(|it| Some(*it) != port(&after))
                && range.contains(&freed)
            {
                sightings.freed(freed);
            }
            let claim =
                |it: Option<Service>| it.filter(|it| is_shared(it) && !is_load_balancer(it))?.uid();
            sightings.claim_changed(claim(before), claim(after));
            Vec::new()
        }
    }

    /// Maps a change that frees a port to the orders that wait for one.
    pub(super) fn woken<K: Object>(
        &self,
        port_of: fn(&K) -> Option<String>,
    ) -> impl Fn(&Change<'_, K>) -> Vec<Key> + use<K> {
        let waiting = self.waiting.clone();
        move |change| {
            let waiting: Vec<Key> = waiting.lock().iter().cloned().collect();
            let port = |object: Option<K>| port_of(&object?);
            let freed = || port(change.before()).is_some_and(|it| Some(it) != port(change.after()));
            if !waiting.is_empty() && freed() { waiting } else { Vec::new() }
        }
    }

    /// `taken` has what the cache may not know yet. The result may be another replica's work.
    async fn claim(
        &self,
        order: &Order,
        former: Option<i32>,
        taken: &HashSet<i32>,
    ) -> Result<Option<Service>> {
        let _turn = self.turn.lock().await;
        // Before the search, so that no port is freed unnoticed in between.
        self.waiting.lock().insert(order.key.clone());
        let preferred = former.filter(|port| self.range.contains(port));
        let (mut contested, floor) = (false, self.sightings.floor());
        // The cache can show a freed port before the watch tells of it, so those below come last.
        let upward = (floor.port..=*self.range.end()).chain(*self.range.start()..floor.port);
        for port in preferred.into_iter().chain(upward) {
            if !self.index.list(&port.to_string()).await?.is_empty() {
                self.sightings.found_taken(floor, port);
            } else if self.is_free_for(&order.key, port, former).await? {
                if !taken.contains(&port) {
                    let claim =
                        self.services.cluster().keep_once(&balancers::claim(order, port)).await?;
                    return Ok(Some(claim.into_inner().try_parse()?));
                }
                contested = true;
            }
        }
        // Their end may have passed already, and would wake nobody.
        ensure!(!contested, "others have just claimed the last ports");
        Ok(None)
    }

    /// Ports that other Services have, the claim's own among them if one from before it has that.
    async fn taken_beside(&self, claim: &Service) -> Result<HashSet<i32>, Error> {
        let key = &Key::of(claim);
        if let Some(port) = socket(claim).and_then(|it| it.port)
            && self.sightings.shows(&claim.uid().unwrap_or_default()).await
        {
            let is_taken = self.index.list(&port.to_string()).await?.keys().any(|it| it != key);
            return Ok(is_taken.then_some(port).into_iter().collect());
        }
        let managed = Expression::Equal(keys::MANAGED_BY_LABEL.into(), keys::MANAGER.into());
        let all = self.services.cluster().live().list_matching::<Service>(managed).await?.all()?;
        Ok(all.iter().filter(|it| Key::of(*it) != *key).filter_map(|it| socket(it)?.port).collect())
    }

    /// An order that has lost its Service keeps its port for as long as the firewall admits its
    /// clients there. They would otherwise reach another customer's database.
    async fn is_free_for(
        &self,
        order: &Key,
        port: i32,
        former: Option<i32>,
    ) -> Result<bool, Error> {
        let (was_ours, port) = (former == Some(port), port.to_string());
        let anothers = |rule: &Key| {
            let orders = self.orders_by_database.known_keys(names::database_of_rule(rule.name()));
            orders.iter().any(|it| it != order) && !(was_ours && orders.contains(order))
        };
        Ok(!self.rules.list(&port).await?.keys().any(anothers))
    }

    /// A shared Service from before may be on a customer's dedicated address.
    async fn address(&self) -> Result<String, Error> {
        if let Some(address) = self.address {
            return Ok(address.to_string());
        }
        let shared = self.index.list(ADDRESSED).await?;
        for Socket { ip, .. } in shared.readable().filter_map(|it| socket(&it)) {
            if self.index.known_keys(&ip).is_empty()
                && self.orders_by_address.known_keys(&ip).is_empty()
            {
                return Ok(ip);
            }
        }
        Ok(String::new())
    }
}

/// A shared Service whose label was removed still holds its port, and gets the label back.
fn taken_by(service: &Service) -> Option<Socket> {
    let selector = service.spec.as_ref()?.selector.as_ref();
    let spilo = selector.and_then(|it| it.get("application")).is_some_and(|it| it == "spilo");
    socket(service).filter(|_| is_managed(service) || (spilo && is_shared(service)))
}

pub(super) fn port_of(service: &Service) -> Option<String> {
    Some(taken_by(service)?.port?.to_string())
}

pub(super) fn opened_by(rule: &DynamicObject) -> Option<String> {
    Some(rule.data.pointer("/spec/ingress/0/ports/0/port")?.as_i64()?.to_string())
}

fn is_shared(service: &Service) -> bool {
    service.name_any().ends_with(names::SHARED_SUFFIX)
}
