//! The resource metrics API. With Konnectivity its server runs here, and otherwise on the seed.

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::{
    api::core::v1::Service, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use serde_json::json;

use crate::components::{Component, Inputs, Object, Options, build::*};

pub(super) const NAME: &str = "metrics-server";
pub(super) const PORT: u16 = 10250;
const APP: Labels<'_> = &[("app", NAME)];
const CERTIFICATE: &str = "metrics-server-serving-cert";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let runs_here = options.konnectivity_enabled;
    let (subject, delegator, service) = if runs_here {
        let delegator = "metrics-server:system:auth-delegator";
        (Subject::Account(SYSTEM, NAME), delegator, local_service(inputs))
    } else {
        (Subject::User(NAME), "metrics-server-auth-delegator", alias_for_seed(options))
    };
    let rules = [rule(CORE, "nodes/metrics", "get"), rule(CORE, "pods nodes", READ)];
    let reader = "extension-apiserver-authentication-reader";
    let wherever = [
        binding(SYSTEM, "metrics-server-auth-reader", reader, subject),
        service,
        api_service(inputs),
    ];
    let files = &[("serving.crt", "serving.key"), ("tls.crt", "tls.key")];
    let certificate = Certificate::serving(&inputs.ca, vec![format!("{NAME}.{SYSTEM}.svc")], files);
    let server = [
        service_account(SYSTEM, NAME).app(NAME),
        disruption_budget(SYSTEM, NAME, APP),
        certificate_secret(SYSTEM, CERTIFICATE, certificate),
        deployment(options).app(NAME),
    ];
    Component::new(NAME)
        .keep(of_app(NAME, grant(CLUSTER, "system:metrics-server", subject, rules)))
        .keep(of_app(NAME, wherever))
        .keep([binding(CLUSTER, delegator, "system:auth-delegator", subject)])
        .switch(runs_here, server)
}

fn api_service(inputs: &Inputs) -> Object {
    let spec = json!({
        "service": {"namespace": SYSTEM, "name": NAME, "port": 443},
        "group": "metrics.k8s.io",
        "version": "v1beta1",
        "insecureSkipTLSVerify": null,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    });
    Object::new::<APIService>(CLUSTER, "v1beta1.metrics.k8s.io")
        .with(json!({"spec": spec}))
        .given(inputs.cluster_ca(), |api, ca| {
            api.with(json!({"spec": {"caBundle": STANDARD.encode(ca)}}))
        })
}

fn local_service(inputs: &Inputs) -> Object {
    let ports = json!([{"name": "https", "port": 443, "targetPort": "https", "protocol": "TCP"}]);
    service(SYSTEM, NAME, APP, ports).with(ip_families(inputs.is_dual_stack()))
}

fn alias_for_seed(options: &Options) -> Object {
    Object::new::<Service>(SYSTEM, NAME).with(json!({"spec": {
        "type": "ExternalName",
        "externalName": options.seed_service(NAME),
        "selector": null,
        "ports": null,
        "clusterIP": null,
        "clusterIPs": null,
        "ipFamilies": null,
        "ipFamilyPolicy": null,
    }}))
}

fn deployment(options: &Options) -> Object {
    let image = options.image("registry.k8s.io/metrics-server/metrics-server:v0.7.0");
    let container = Container::new(NAME, image)
        .command("/metrics-server")
        .args("--kubelet-insecure-tls --kubelet-use-node-status-port --secure-port")
        .arg(PORT.to_string())
        .args("--metric-resolution 15s")
        .args("--kubelet-preferred-address-types InternalIP,ExternalIP,Hostname --v 1")
        .args("--tls-cert-file /etc/serving-cert/serving.crt")
        .args("--tls-private-key-file /etc/serving-cert/serving.key")
        .named_port("https", PORT, "TCP")
        .mount_read_only(CERTIFICATE, "/etc/serving-cert")
        .liveness(Probe::http("/livez", "https").https())
        .locked()
        .security(json!({"runAsNonRoot": true, "runAsUser": 1000}))
        .security(json!({"seccompProfile": {"type": "RuntimeDefault"}}))
        .capabilities("ALL", "")
        .requests("100m", "200Mi")
        .limits("1", "512Mi");
    Workload::deployment(SYSTEM, NAME, 2)
        .account(NAME)
        .critical()
        .spread(HOST_LABEL, Some(10))
        .container(container)
        .secret_volume(CERTIFICATE, CERTIFICATE)
        .build()
}
