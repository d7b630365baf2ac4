//! What nodes and Pods must know of their cluster.

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::{core::v1::Endpoints, discovery::v1::EndpointSlice};
use kube_manager_template::{Engine as Go, internal::write_yaml};
use serde_json::json;

use super::gatekeeper;
use crate::components::{Component, Input, Inputs, Object, Options, Policy, build::*};

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let apiserver = &inputs.cluster.spec.components_override.apiserver;
    let ca_bundle = Some(options.ca_bundle.clone()).filter(|pem| !pem.is_empty());
    let ca_bundle = ca_bundle.ok_or_else(|| "the CA bundle is not set".to_owned());
    let readable = [rule(CORE, "configmaps", "get").named("cluster-info")];
    let [role, binding] =
        grant(PUBLIC, "cluster-info", Subject::User("system:anonymous"), readable);
    Component::new("cluster-facts")
        .keep([
            config_map(PUBLIC, "cluster-info")
                .app("machine-controller")
                .with_text("kubeconfig", bootstrap_kubeconfig(options, inputs)),
            config_map(SYSTEM, "ca-bundle").with_text("ca-bundle.pem", ca_bundle),
        ])
        .keep([role.app("machine-controller"), binding])
        .keep(built_in_namespaces(options))
        .keep_if(apiserver.endpoint_reconciling_disabled != Some(true), endpoints(options, inputs))
}

fn built_in_namespaces(options: &Options) -> impl Iterator<Item = Object> {
    let exempt: Labels<'_> = if options.opa_integration { &[gatekeeper::EXEMPT] } else { &[] };
    [
        (bare_namespace(SYSTEM).labels(exempt), PRIVILEGED),
        (bare_namespace(PUBLIC), PRIVILEGED),
        (bare_namespace("kube-node-lease"), PRIVILEGED),
        (bare_namespace("default"), BASELINE),
    ]
    .into_iter()
    .flat_map(|(namespace, security)| secured(namespace.with_policy(Policy::Amend), security))
}

/// How a joining node finds and trusts the API server.
fn bootstrap_kubeconfig(options: &Options, inputs: &Inputs) -> Input<String> {
    options.cluster_host()?;
    // As client-go writes it: bootstrap tokens sign this text, so a change holds up joining nodes.
    let kubeconfig = json!({
        "contexts": null,
        "current-context": "",
        "users": null,
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "", "cluster": {
            "server": options.cluster_url.trim(),
            "certificate-authority-data": STANDARD.encode(inputs.cluster_ca()?),
        }}],
    });
    write_yaml(&Go::default(), &kubeconfig).map_err(|error| error.to_string())
}

fn endpoints(options: &Options, inputs: &Inputs) -> [Object; 2] {
    let api = inputs.api_endpoint(options);
    let ports = |port: u16| json!([{"name": "https", "port": port, "protocol": "TCP"}]);
    let endpoints = Object::new::<Endpoints>("default", "kubernetes")
        .label("endpointslice.kubernetes.io/skip-mirror", "true")
        .given(api.clone(), |endpoints, api| {
            let subset = json!({"addresses": [{"ip": api.ip()}], "ports": ports(api.port())});
            endpoints.with(json!({"subsets": [subset]}))
        });
    let slice = Object::new::<EndpointSlice>("default", "kubernetes")
        .label("kubernetes.io/service-name", "kubernetes")
        .given(api, |slice, api| {
            slice.with(json!({
                "addressType": if api.is_ipv4() { "IPv4" } else { "IPv6" },
                "endpoints": [{"addresses": [api.ip()], "conditions": {"ready": true}}],
                "ports": ports(api.port()),
            }))
        });
    [endpoints, slice]
}
