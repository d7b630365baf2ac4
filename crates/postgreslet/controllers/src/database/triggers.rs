//! Everything that a pass reads or makes, and the orders that a change to it wakes.

use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::{ConfigMap, Secret},
    networking::v1::NetworkPolicy,
};
use kube::{
    ResourceExt,
    api::DynamicObject,
    core::{Expression, PartialObjectMeta},
};
use kube_manager::{Change, Controller, Key, Kind, Source, Watch};
use kube_manager_postgreslet_api::Postgres;
use serde_json::Value;

use super::{State, ports};
use crate::{installation::Installation, kinds, names};

type Orders = Controller<Postgres>;

pub(super) fn add(controller: Orders, state: &State) -> Orders {
    made_objects(scarce_things(inputs(controller, state), state), state)
}

fn inputs(controller: Orders, state: &State) -> Orders {
    let (caches, home) = (&state.installation.caches, &state.home);
    let users = caches.orders.index(|order| beside(order, secrets_of(order)));
    let relatives = caches.orders.index(|order| beside(order, relatives_of(order)));
    let relative = Source::from(&caches.orders).filter(|change| {
        change.generation_changed() || change.differs(|order| names::database(&order))
    });
    let controller = controller
        .watches_changes(&caches.control_secrets, move |change| {
            // A standby and a clone also read their relative's backup Secret.
            let direct = users.known_keys(&change.key().to_string());
            let indirect = direct.iter().flat_map(|key| relatives.known_keys(&key.to_string()));
            indirect.chain(direct.iter().cloned()).collect()
        })
        .refers_to(relative, relatives_of)
        .rerun_on(&home.sidecars)
        .reads(&home.initdb);
    match &home.walg_key {
        Some(key) => controller.rerun_on(key),
        None => controller,
    }
}

/// The names of an order's peer and of its source.
fn relatives_of(Postgres { spec, .. }: &Postgres) -> Vec<String> {
    let peer = spec.connection.iter().map(|it| it.postgres_id.clone());
    peer.chain(spec.restore.iter().map(|it| it.postgres_id.clone())).collect()
}

fn secrets_of(Postgres { spec, .. }: &Postgres) -> Vec<String> {
    let peer = spec.connection.iter().map(|it| it.secret_name.clone());
    let source = spec.restore.iter().map(|it| names::passwords(&it.postgres_id));
    peer.chain(source).chain([spec.backup_secret_ref.clone()]).collect()
}

fn beside(order: &Postgres, names: Vec<String>) -> Vec<String> {
    let namespace = order.namespace().unwrap_or_default();
    names.iter().map(|name| Key::new(&namespace, name).to_string()).collect()
}

/// Namespaces, names and ports, which an order may be waiting for another to give up.
fn scarce_things(controller: Orders, state: &State) -> Orders {
    let caches = &state.installation.caches;
    let (owners, by_name) = (caches.orders_by_namespace.clone(), caches.orders_by_database.clone());
    let neighbours = state.ports.on_the_same_port();
    let databases = Source::from(&caches.databases)
        .filter(|change| change.generation_changed() || change.differs(|it| it.metadata.labels));
    controller
        .refers_to(&caches.namespaces, |order| [names::namespace(order)])
        .watches_changes(databases.clone(), move |it| by_name.known_keys(it.key().name()))
        .watches_changes(databases, caches.by_namespace())
        .watches_changes(&caches.services, state.ports.observer())
        .watches_changes(&caches.services, state.ports.woken(ports::port_of))
        .watches_changes(&caches.services, move |change| {
            let services = neighbours(change);
            let namespaces = services.iter().filter_map(Key::namespace);
            namespaces.flat_map(|it| owners.known_keys(it)).collect()
        })
        .watches_changes(&caches.firewall_rules, state.ports.woken(ports::opened_by))
}

fn made_objects(mut controller: Orders, state: &State) -> Orders {
    let Installation { service, settings, caches, .. } = &*state.installation;
    let all = |kind: Kind| service.of_kind(kind).watch::<DynamicObject>();
    // These carry no label of ours. Selecting by name keeps others' objects out of memory.
    let named = |kind: Kind, name: &str| all(kind).field("metadata.name", name);

    let mut in_namespaces = vec![
        named(Kind::of::<ConfigMap>(), names::POD_CONFIG),
        named(Kind::of::<ConfigMap>(), names::SIDECAR_FILES),
        named(Kind::of::<ConfigMap>(), names::INITDB),
        named(Kind::of::<Secret>(), names::POD_SECRET),
        named(Kind::of::<Secret>(), names::STORAGE_KEY),
        named(kinds::service_monitor(), names::EXPORTER),
        named(Kind::of::<Deployment>(), names::WALG_EXPORTER),
        all(Kind::of::<NetworkPolicy>()),
    ];
    in_namespaces.extend(settings.tls_cluster_issuer.as_ref().map(|_| all(kinds::certificate())));
    for item in &state.operator.blueprint.items {
        let watch = || named(item.kind.clone(), item.key.name());
        match item.kind.name() {
            "Service" | "ClusterRoleBinding" => {}
            "ClusterRole" => controller = controller.rerun_on(watch()),
            _ => in_namespaces.push(watch()),
        }
    }
    for watch in in_namespaces {
        controller = controller.watches_changes(ignoring_status(watch), caches.by_namespace());
    }
    for name in [names::PATRONI, names::WALG_EXPORTER] {
        let monitors = ignoring_status(named(kinds::pod_monitor(), name)).optional();
        controller = controller.watches_changes(monitors, caches.by_namespace());
    }
    for binding in &state.operator.bindings {
        let orders = caches.orders_by_namespace.clone();
        controller = controller.watches_changes(&binding.watch, move |change| {
            let drifted = super::binding::drifted_namespaces(change);
            drifted.iter().flat_map(|namespace| orders.known_keys(namespace)).collect()
        });
    }

    let by_name = caches.orders_by_database.clone();
    let spilo = Expression::Equal("application".into(), "spilo".into());
    let sets = service.watch::<PartialObjectMeta<StatefulSet>>().labels(spilo);
    controller
        .watches_changes(ignoring_status(caches.firewall_rules.clone()), move |change| {
            by_name.known_keys(names::database_of_rule(change.key().name()))
        })
        .watches_changes(&caches.services, caches.by_namespace())
        .watches_changes(Source::from(&caches.credentials).filter(is_gone), caches.by_namespace())
        .watches_changes(Source::from(sets).filter(is_gone), caches.by_namespace())
}

fn ignoring_status(watch: Watch<DynamicObject>) -> Source<DynamicObject> {
    Source::from(watch).filter(|change| {
        change.differs(|DynamicObject { metadata, mut data, .. }| {
            data.get_mut("status").map(Value::take);
            (data, metadata.labels, metadata.annotations, metadata.finalizers)
        })
    })
}

fn is_gone<K: kube_manager::Object>(change: &Change<'_, K>) -> bool {
    change.after().is_none()
}
