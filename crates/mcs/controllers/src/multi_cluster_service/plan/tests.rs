//! Each case changes a settled MCS in one way, and lists what the plan changes.
//! The order of the writes is checked on a server, in the binary's `crashes` tests.

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::Time};
use kube::ResourceExt;
use kube_manager::Owned;
use kube_manager_mcs_api::keys::{FINALIZER, MCS_NAMESPACE_LABEL};
use serde_json::{from_value, json};

use super::{super::observe::McsMeta, *};

const LONG_AGO: Option<Time> = Some(Time(Timestamp::UNIX_EPOCH));

type Case = (&'static str, fn(&mut Observed), &'static str);

fn check(cases: &[Case]) {
    let hashed = names::candidates(&Key::new("work", "web")).nth(1).unwrap();
    for (case, change, expected) in cases {
        let mut seen = settled();
        change(&mut seen);
        let words = describe(&seen);
        assert_eq!(words.join(", ").replace(&hashed, "HASHED"), *expected, "{case}");
    }
}

fn describe(seen: &Observed) -> Vec<String> {
    let mcs = &seen.mcs;
    let label_of = |key: &str, value: Option<&str>| {
        let short = key.rsplit('/').next().unwrap();
        (label(mcs, key) != value).then(|| format!("{short}={}", value.unwrap_or("")))
    };
    let former = former_import(mcs).map(|name| format!("-import {name}"));
    let deleted = own_services(seen).into_iter().map(|name| format!("-service {name}"));
    if mcs.metadata.deletion_timestamp.is_some() {
        return deleted.chain(former).collect();
    }
    let mut words = Vec::from_iter(former);
    words.extend(label_of(SERVICE_IMPORT_LABEL, wanted_import(mcs)));
    let Ok(plan) = plan(seen) else { return [words, vec!["fail".into()]].concat() };
    words.extend(plan.claims_import.then(|| format!("+import {}", wanted_import(mcs).unwrap())));
    let status = (!plan.status.is_shown_by(mcs)).then(|| match &plan.status {
        status if !status.valid => "unknown".to_owned(),
        status if status.load_balancer.ingress.is_some() => "address".into(),
        _ => "valid".into(),
    });
    let derived = label_of(DERIVED_SERVICE_LABEL, plan.service.as_deref());
    match &plan.service {
        Some(name) => {
            words.extend(derived);
            words.extend(plan.warnings.iter().map(|(reason, _)| (*reason).to_owned()));
            words.extend(plan.ports.map(|_| format!("+service {name}")).into_iter().chain(status));
        }
        None => words.extend(status.into_iter().chain(deleted).chain(derived)),
    }
    words.extend(plan.requeue.map(|_| "requeue".into()));
    words
}

fn settled() -> Observed {
    let mut mcs = from_value(json!({
        "metadata": {
            "namespace": "work", "name": "web", "uid": "1", "generation": 1,
            "creationTimestamp": "2020-01-01T00:00:00Z",
            "finalizers": [FINALIZER],
            "labels": {SERVICE_IMPORT_LABEL: "app", DERIVED_SERVICE_LABEL: "work-web"},
        },
        "spec": {"serviceImport": {"name": "app"}},
    }))
    .unwrap();
    let mut import: kube_manager_mcs_api::member::ServiceImport = from_value(json!({
        "metadata": {"namespace": "work", "name": "app"},
        "status": {"clusters": [{"cluster": "east"}], "ports": [{"port": 80}]},
    }))
    .unwrap();
    import.set_controller(&mcs).unwrap();
    let mut service: Service = from_value(json!({
        "spec": {"ports": [{"port": 80, "protocol": "TCP", "nodePort": 30080}]},
        "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}},
    }))
    .unwrap();
    service::shape(&mut service, &mcs, &import.status.as_ref().unwrap().ports);
    let assessed = mcs.clone();
    Report::found(Some(&service)).write(&mut mcs, &assessed);
    let services = [("work-web".to_owned(), service)].into();
    Observed { mcs, import: Some(import), services, rivals: Vec::new() }
}

fn service(seen: &mut Observed) -> &mut Service {
    seen.services.get_mut("work-web").unwrap()
}

fn give_service_away(seen: &mut Observed) {
    service(seen).labels_mut().insert(MCS_NAMESPACE_LABEL.into(), "other".into());
}

fn make_service_foreign(seen: &mut Observed) {
    service(seen).labels_mut().clear();
    service(seen).spec.as_mut().unwrap().selector = Some([("a".into(), "b".into())].into());
}

fn claim(seen: &mut Observed, name: &str) {
    seen.mcs.labels_mut().insert(DERIVED_SERVICE_LABEL.into(), name.into());
}

fn add_rival(seen: &mut Observed, year: u32) {
    let metadata = json!({
        "namespace": "other", "name": "web", "creationTimestamp": format!("{year}-01-01T00:00:00Z"),
        "labels": {DERIVED_SERVICE_LABEL: "work-web"},
    });
    seen.rivals.push(McsMeta { metadata: from_value(metadata).unwrap() });
}

fn control_import(seen: &mut Observed, kind: &str, name: &str) {
    let owner = &mut seen.import.as_mut().unwrap().owner_references_mut()[0];
    (owner.kind, owner.name, owner.uid) = (kind.into(), name.into(), "2".into());
}

#[test]
#[rustfmt::skip]
fn imports() {
    check(&[
        ("settled", |_| {}, ""),
        ("new", |s| {
            (s.mcs.metadata.finalizers, s.mcs.metadata.labels, s.mcs.status) = (None, None, None);
            (s.import, s.services) = Default::default();
        }, "service-import=app, +import app, unknown"),
        ("exporter gone", |s| s.import.as_mut().unwrap().status = None,
            "unknown, -service work-web, derived-service="),
        ("pointed elsewhere", |s| {
            s.mcs.spec.service_import.as_mut().unwrap().name = "api".into();
            s.import = None;
        }, "-import app, service-import=api, +import api, unknown, -service work-web, derived-service="),
        ("pointed nowhere", |s| (s.mcs.spec.service_import, s.import) = (None, None),
            "-import app, service-import=, unknown, -service work-web, derived-service="),
        ("no controller", |s| s.import.as_mut().unwrap().owner_references_mut().clear(), "+import app"),
        ("predecessor's", |s| control_import(s, "MultiClusterService", "web"), "+import app"),
        ("predecessor's, terminating", |s| {
            control_import(s, "MultiClusterService", "web");
            s.import.as_mut().unwrap().metadata.deletion_timestamp = LONG_AGO;
        }, "unknown, -service work-web, derived-service=, requeue"),
        ("contested", |s| control_import(s, "MultiClusterService", "rival"),
            "unknown, -service work-web, derived-service=, requeue"),
        ("another kind's", |s| control_import(s, "Widget", "web"), "fail"),
    ]);
}

#[test]
#[rustfmt::skip]
fn services_and_status() {
    check(&[
        ("deleted", |s| s.services.clear(), "+service work-web, valid"),
        ("terminating", |s| service(s).metadata.deletion_timestamp = LONG_AGO, "valid"),
        ("retyped", |s| service(s).spec.as_mut().unwrap().type_ = None, "+service work-web"),
        ("annotated", |s| drop(service(s).annotations_mut().insert("a".into(), "b".into())), ""),
        ("stripped of labels", |s| service(s).labels_mut().clear(), "+service work-web"),
        ("new generation", |s| s.mcs.metadata.generation = Some(2), "address"),
        ("other words", |s| s.mcs.status.as_mut().unwrap().conditions[0].message.clear(), ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn names() {
    const RENAMED: &str = "derived-service=HASHED, +service HASHED, valid";
    check(&[
        ("unclaimed", |s| { claim(s, ""); s.services.clear() },
            "derived-service=work-web, +service work-web, valid"),
        ("claimed by a label alone", |s| { claim(s, ""); s.services.clear(); add_rival(s, 2030) }, RENAMED),
        ("taken by an unlabelled Service", |s| { claim(s, ""); service(s).labels_mut().clear() }, RENAMED),
        ("chosen by the user", |s| { claim(s, "mine"); s.services.clear() }, "+service mine, valid"),
        ("impossible", |s| { claim(s, "1.web"); s.services.clear() },
            "derived-service=work-web, +service work-web, valid"),
        ("label lost", |s| {
            claim(s, "");
            s.services = [("old".into(), service(s).clone())].into();
        }, "derived-service=old"),
        ("label edited", |s| claim(s, "second"), "derived-service=work-web, KeptService"),
        ("label edited while the Service goes", |s| {
            claim(s, "second");
            service(s).metadata.deletion_timestamp = LONG_AGO;
        }, "+service second, valid"),
        ("label names another MCS's Service", give_service_away, RENAMED),
        ("label names a foreign Service", make_service_foreign, RENAMED),
        ("working, and claimed by an older MCS", |s| add_rival(s, 2010), ""),
        ("absent, and claimed by an older MCS", |s| { s.services.clear(); add_rival(s, 2010) }, RENAMED),
        ("absent, and claimed by a younger MCS", |s| { s.services.clear(); add_rival(s, 2030) },
            "+service work-web, valid"),
        ("all taken", |s| {
            s.services = names::candidates(&Key::of(&s.mcs)).map(|it| (it, Service::default())).collect();
        }, "fail"),
    ]);
}

#[test]
#[rustfmt::skip]
fn deletion() {
    fn delete(seen: &mut Observed) {
        seen.mcs.metadata.deletion_timestamp = LONG_AGO;
    }
    check(&[
        ("plain", delete, "-service work-web, -import app"),
        ("label lost", |s| { delete(s); claim(s, "") }, "-service work-web, -import app"),
        ("another MCS's Service", |s| { delete(s); give_service_away(s) }, "-import app"),
        ("a foreign Service", |s| { delete(s); make_service_foreign(s) }, "-import app"),
    ]);
}
