//! What an order's inputs come to, up to and including its `postgresql`.

use jiff::Timestamp;
use kube_manager::Key;
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use super::{
    binding::Binding,
    environment,
    initdb::Initdb,
    inputs::Inputs,
    network,
    operator::{Item, Operator},
    postgresql,
    sidecars::Sidecars,
};
use crate::{Settings, caches::Postgresql, kinds::Sort, names, order::Order, wanted::Wanted};

pub(super) struct Plan<'a> {
    /// What must be there before the operator sees the `postgresql`.
    pub(super) groundwork: Vec<Step<'a>>,
    /// `None` while an input is not usable.
    pub(super) postgresql: Option<Wanted>,
    pub(super) initdb: Initdb,
}

pub(super) enum Step<'a> {
    Keep(Wanted),
    /// Each that is missing, and none after one that fails.
    CreateInTurn(Vec<Wanted>),
    Remove(Sort, Key),
    Join(&'a Binding),
    KeepStorageKey,
}

impl Step<'_> {
    pub(super) fn keep_or_remove(
        sort: Sort,
        key: Key,
        body: Option<Value>,
        exact: &'static [&'static str],
    ) -> Self {
        match body {
            Some(body) => Self::Keep(Wanted::new(sort, key, body).exact(exact)),
            None => Self::Remove(sort, key),
        }
    }
}

pub(super) fn plan<'a>(
    order: &Order,
    settings: &Settings,
    operator: &'a Operator,
    inputs: &Inputs,
    database: Option<&Postgresql>,
    now: Timestamp,
) -> Plan<'a> {
    let (sidecars, archive) = (inputs.sidecars.as_ref().ok(), inputs.archive.as_ref().ok());
    let mut steps = Vec::new();
    steps.extend(sidecars.map(|it| Step::Keep(sidecar_files(order, it))));
    steps.extend(
        environment::objects(order, settings, archive.and_then(Option::as_ref)).map(Step::Keep),
    );
    steps.extend(operator.items(&order.namespace).into_iter().map(|item| match item {
        Item::Object(object) => Step::Keep(object),
        Item::Binding(binding) => Step::Join(binding),
    }));
    steps.extend(inputs.credentials.clone().map(Step::CreateInTurn));
    steps.extend(sidecars.into_iter().flat_map(|it| exporter(order, it)).map(Step::Keep));
    steps.extend(settings.enable_random_storage_encryption_secret.then_some(Step::KeepStorageKey));

    let usable = inputs.problems().next().is_none();
    // These go by the database's name, which can change until the database exists.
    if usable || database.is_some() {
        steps.push(network::policy(order, settings));
        steps.extend(certificate(order, settings).map(Step::Keep));
        steps.push(network::egress_rule(order));
    }
    let postgresql = sidecars.filter(|_| usable).map(|sidecars| {
        let first = database.and_then(|it| it.spec.clone.as_ref()?.timestamp.clone());
        let time = first.unwrap_or_else(|| now.strftime("%FT%TZ").to_string());
        let source = inputs.source.as_ref().ok().and_then(Option::as_ref);
        let clone = source.map(|source| postgresql::clone_of(order, source, &time));
        postgresql::object(order, settings, sidecars, clone.into())
    });
    let initdb = Initdb::new(order, &operator.spilo_image, inputs.initdb.as_ref());
    Plan { groundwork: steps, postgresql, initdb }
}

fn sidecar_files(order: &Order, sidecars: &Sidecars) -> Wanted {
    Wanted::new(
        Sort::ConfigMap,
        order.inside(names::SIDECAR_FILES),
        json!({"data": sidecars.files}),
    )
}

/// The Service in front of the metrics exporter, and its ServiceMonitor.
fn exporter(order: &Order, sidecars: &Sidecars) -> [Wanted; 2] {
    let service = json!({
        "type": "ClusterIP",
        "selector": {"application": "spilo"},
        "ports": [{
            "name": "metrics", "protocol": "TCP",
            "port": sidecars.exporter_port, "targetPort": sidecars.exporter_target_port,
        }],
    });
    let monitor = json!({
        "endpoints": [{"port": "metrics"}],
        "namespaceSelector": {"matchNames": [order.namespace]},
        "selector": {"matchLabels": {"app": names::EXPORTER}},
    });
    let object = |sort, spec: Value| {
        Wanted::new(sort, order.inside(names::EXPORTER), json!({"spec": spec}))
            .exact(&["/spec/selector"])
            .labels([("app", names::EXPORTER)])
            .annotations([
                (keys::TENANT_LABEL, order.spec.tenant.as_str()),
                (keys::PROJECT_LABEL, &order.spec.project_id),
            ])
    };
    [
        object(Sort::Service, service),
        object(Sort::ServiceMonitor, monitor).labels([("release", "prometheus")]),
    ]
}

fn certificate(order: &Order, settings: &Settings) -> Option<Wanted> {
    let issuer = settings.tls_cluster_issuer.as_ref()?;
    let common_name = settings.tls_sub_domain.as_ref().map_or(order.name.clone(), |domain| {
        format!("{}.{domain}", names::alphanumeric(order.key.name(), 12))
    });
    let spec = json!({
        "commonName": common_name,
        "secretName": names::TLS_SECRET,
        "issuerRef": {"group": "cert-manager.io", "kind": "ClusterIssuer", "name": issuer},
    });
    Some(Wanted::new(Sort::Certificate, order.inside(&order.name), json!({"spec": spec})))
}
