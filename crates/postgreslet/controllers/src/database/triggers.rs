//! Everything that a pass reads or makes, and the orders that a change to it wakes.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::{
    api::DynamicObject,
    core::{Expression, PartialObjectMeta},
};
use kube_manager::{Change, Controller, Key, Source, Watch};
use kube_manager_postgreslet_api::Postgres;
use serde_json::Value;

use super::State;
use crate::{installation::Installation, kinds::Sort, names};

type Orders = Controller<Postgres>;

pub(super) fn add(controller: Orders, state: &State) -> Orders {
    made_objects(scarce_things(inputs(controller, state), state), state)
}

fn inputs(controller: Orders, state: &State) -> Orders {
    let (caches, home) = (&state.installation.caches, &state.home);
    let (users, relatives) = (caches.orders_by_secret.clone(), caches.orders_by_relative.clone());
    let of_relatives = caches.orders_by_relative.clone();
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
        .watches_changes(relative, move |change| of_relatives.known_keys(&change.key().to_string()))
        .rerun_on(&home.sidecars)
        .reads(&home.initdb);
    match &home.walg_key {
        Some(key) => controller.rerun_on(key),
        None => controller,
    }
}

/// Namespaces, names and ports, which an order may be waiting for another to give up.
fn scarce_things(controller: Orders, state: &State) -> Orders {
    let caches = &state.installation.caches;
    let (by_namespace, by_name) =
        (caches.orders_by_namespace.clone(), caches.orders_by_database.clone());
    let (neighbours, owners) = (state.ports.on_the_same_port(), by_namespace.clone());
    let databases = Source::from(&caches.databases)
        .filter(|change| change.generation_changed() || change.differs(|it| it.metadata.labels));
    controller
        .watches_changes(&caches.namespaces, move |it| by_namespace.known_keys(it.key().name()))
        .watches_changes(databases.clone(), move |it| by_name.known_keys(it.key().name()))
        .watches_changes(databases, caches.by_namespace())
        .watches_changes(&caches.services, state.ports.woken_by_services())
        .watches_changes(&caches.services, move |change| {
            let services = neighbours(change);
            services
                .iter()
                .filter_map(Key::namespace)
                .flat_map(|it| owners.known_keys(it))
                .collect()
        })
        .watches_changes(&caches.firewall_rules, state.ports.woken_by_rules())
}

fn made_objects(mut controller: Orders, state: &State) -> Orders {
    let Installation { service, settings, caches, .. } = &*state.installation;
    let all = |sort: Sort| service.of_kind(sort.kind()).watch::<DynamicObject>();
    // These carry no label of ours. Selecting by name keeps others' objects out of memory.
    let named = |sort: Sort, name: &str| all(sort).field("metadata.name", name);

    let mut in_namespaces = vec![
        named(Sort::ConfigMap, names::POD_CONFIG),
        named(Sort::ConfigMap, names::SIDECAR_FILES),
        named(Sort::ConfigMap, names::INITDB),
        named(Sort::Secret, names::POD_SECRET),
        named(Sort::Secret, names::STORAGE_KEY),
        named(Sort::ServiceMonitor, names::EXPORTER),
        all(Sort::NetworkPolicy),
    ];
    in_namespaces.extend(settings.tls_cluster_issuer.as_ref().map(|_| all(Sort::Certificate)));
    for item in state.operator.objects() {
        match item.sort {
            Sort::Service => {}
            Sort::ClusterRole => {
                controller = controller.rerun_on(named(item.sort, item.key.name()))
            }
            _ => in_namespaces.push(named(item.sort, item.key.name())),
        }
    }
    for watch in in_namespaces {
        controller = controller.watches_changes(ignoring_status(watch), caches.by_namespace());
    }
    for binding in state.operator.bindings() {
        let orders = caches.orders_by_namespace.clone();
        controller = controller.watches_changes(binding.watch(), move |change| {
            let wronged = super::binding::wronged_namespaces(change);
            wronged.iter().flat_map(|namespace| orders.known_keys(namespace)).collect()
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
