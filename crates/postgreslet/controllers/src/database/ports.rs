//! Gives out the ports of the shared address. The cluster is the only record of them.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
    ops::RangeInclusive,
    sync::Arc,
};

use anyhow::Result;
use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, api::DynamicObject};
use kube_manager::{Change, Error, ErrorKind, Index, Key, Object, Watch};
use kube_manager_postgreslet_api::{Postgres, Socket};
use parking_lot::Mutex;

use crate::{
    Settings,
    caches::{Caches, is_managed},
    kinds::Sort,
    names,
    sockets::socket,
    wanted::Wanted,
};

/// Files the shared Services that have an address.
const ADDRESSED: &str = "addressed";

pub(super) struct Ports {
    pub(super) range: RangeInclusive<i32>,
    address: Option<IpAddr>,
    services: Watch<Service>,
    /// By the port that each Service takes, and under [`ADDRESSED`].
    index: Index<Service>,
    /// By the port that each admits clients to.
    rules: Index<DynamicObject>,
    orders_by_database: Index<Postgres>,
    /// Held from choosing a port until its Service is written.
    turn: tokio::sync::Mutex<()>,
    /// The ports of orders whose write got no answer, since that may still land.
    in_doubt: Mutex<HashMap<Key, i32>>,
    waiting: Arc<Mutex<HashSet<Key>>>,
}

impl Ports {
    pub(super) fn new(caches: &Caches, settings: &Settings, range: RangeInclusive<i32>) -> Self {
        let services = &caches.services;
        let index = services.index(|service| {
            let Some(socket) = taken_by(service) else { return Vec::new() };
            let addressed = (is_shared(service) && !socket.ip.is_empty()).then(|| ADDRESSED.into());
            socket.port.map(|port| port.to_string()).into_iter().chain(addressed).collect()
        });
        Self {
            range,
            address: settings.load_balancer_ip,
            services: services.clone(),
            index,
            rules: caches.firewall_rules.index(opened_by),
            orders_by_database: caches.orders_by_database.clone(),
            turn: Default::default(),
            in_doubt: Mutex::default(),
            waiting: Arc::default(),
        }
    }

    /// Creates an order's shared Service, on its `former` port if that can be had, else on
    /// the lowest. Says whether there was a port; if not, the order is woken when one is freed.
    pub(super) async fn allocate(
        &self,
        order: &Key,
        former: Option<i32>,
        service: impl FnOnce(&Socket) -> Wanted,
    ) -> Result<bool, Error> {
        let _turn = self.turn.lock().await;
        let in_doubt = self.in_doubt.lock().clone();
        // Before the search, so that no port is freed unnoticed in between.
        self.waiting.lock().insert(order.clone());
        let preferred = [in_doubt.get(order).copied(), former].into_iter().flatten();
        let mut chosen = None;
        for port in preferred.filter(|port| self.range.contains(port)).chain(self.range.clone()) {
            let reserved = in_doubt.iter().any(|(other, theirs)| other != order && *theirs == port);
            if !reserved && self.is_free_for(order, port).await? {
                chosen = Some(port);
                break;
            }
        }
        let Some(port) = chosen else { return Ok(false) };
        self.waiting.lock().remove(order);

        let service = service(&Socket::new(self.address().await?, port)).object();
        self.in_doubt.lock().insert(order.clone(), port);
        let cluster = self.services.cluster().of_kind(Sort::Service.kind());
        let created = cluster.create::<DynamicObject>(&service).await;
        if !created.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            self.in_doubt.lock().remove(order);
        }
        created.map(|_| true)
    }

    /// Drops what is held for an order that has its Service, or needs none.
    pub(super) fn settle(&self, order: &Key) {
        self.in_doubt.lock().remove(order);
        self.waiting.lock().remove(order);
    }

    pub(super) fn woken_by_services(&self) -> impl Fn(&Change<'_, Service>) -> Vec<Key> + use<> {
        self.woken(|service| Some(taken_by(service)?.port?.to_string()))
    }

    pub(super) fn woken_by_rules(&self) -> impl Fn(&Change<'_, DynamicObject>) -> Vec<Key> + use<> {
        self.woken(opened_by)
    }

    /// Maps a change that frees a port to the orders that wait for one.
    fn woken<K: Object>(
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

    /// An order that has lost its Service keeps its port for as long as the firewall admits its
    /// clients there. They would otherwise reach another customer's database.
    async fn is_free_for(&self, order: &Key, port: i32) -> Result<bool, Error> {
        let port = port.to_string();
        if !self.index.list(&port).await?.is_empty() {
            return Ok(false);
        }
        let anothers = |rule: &Key| {
            let orders = self.orders_by_database.known_keys(names::database_of_rule(rule.name()));
            !orders.is_empty() && !orders.contains(order)
        };
        Ok(!self.rules.list(&port).await?.keys().any(anothers))
    }

    async fn address(&self) -> Result<String, Error> {
        if let Some(address) = self.address {
            return Ok(address.to_string());
        }
        let first = self.index.list(ADDRESSED).await?.readable().next();
        Ok(first.as_ref().and_then(socket).map(|socket| socket.ip).unwrap_or_default())
    }
}

/// A shared Service whose label was removed still holds its port, and gets the label back.
fn taken_by(service: &Service) -> Option<Socket> {
    let selector = service.spec.as_ref()?.selector.as_ref();
    let spilo = selector.and_then(|it| it.get("application")).is_some_and(|it| it == "spilo");
    socket(service).filter(|_| is_managed(service) || (spilo && is_shared(service)))
}

fn opened_by(rule: &DynamicObject) -> Option<String> {
    Some(rule.data.pointer("/spec/ingress/0/ports/0/port")?.as_i64()?.to_string())
}

fn is_shared(service: &Service) -> bool {
    service.name_any().ends_with(names::SHARED_SUFFIX)
}
