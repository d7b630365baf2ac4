//! What machine-controller needs. It runs on the seed.

use kube_manager_user_cluster_api::machines;

use crate::components::{Component, Inputs, Object, Options, Policy, build::*, crds};

const NAME: &str = "machine-controller";
const USER: Subject<'_> = Subject::User(NAME);
const CLUSTER_ROLE: &str = "system:kubermatic-machine-controller";

/// The namespace from which a booting machine fetches its configuration.
pub(super) const CLOUD_INIT: &str = "cloud-init-settings";
/// The account with which it does so.
pub(super) const GETTER: &str = "cloud-init-getter";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let getter = Subject::Local(GETTER);
    let provider = &inputs.cluster.spec.cloud.provider_name;
    let has_accelerators = provider == "kubevirt" && inputs.has_accelerator_webhook;
    Component::new(NAME)
        .keep(machines::crds().iter().map(|crd| crds::object(options, crd, Policy::Keep)))
        .keep(of_app(NAME, cluster_access()))
        .keep(of_app(NAME, namespaced_access().into_iter().flatten()))
        .keep_if(provider != "edge", webhooks(options, inputs))
        .keep_if(has_accelerators, accelerator_webhooks(options, inputs))
        .keep(secured(bare_namespace(CLOUD_INIT), PRIVILEGED))
        .keep([service_account(CLOUD_INIT, GETTER)])
        .keep(grant(CLOUD_INIT, GETTER, getter, [rule(CORE, "secrets", "get list")]))
}

fn cluster_access() -> [Object; 4] {
    let machine_kinds = "machines machines/finalizers
        machinesets machinesets/status machinesets/finalizers
        machinedeployments machinedeployments/status machinedeployments/finalizers
        clusters clusters/status clusters/finalizers";
    let rules = [
        rule("apiextensions.k8s.io", "customresourcedefinitions", READ),
        rule("apiextensions.k8s.io", "customresourcedefinitions", "*")
            .named("machines.machine.k8s.io"),
        rule("machine.k8s.io", "machines", "*"),
        rule(CORE, "nodes", "*"),
        rule(CORE, "pods", "list get delete"),
        rule(CORE, "persistentvolumes persistentvolumeclaims secrets configmaps", "list get watch"),
        rule(CORE, "pods/eviction", "create"),
        rule(CORE, "events", "create patch"),
        rule("cluster.k8s.io", machine_kinds, "*"),
        rule("certificates.k8s.io", "certificatesigningrequests", READ),
        rule("certificates.k8s.io", "certificatesigningrequests/approval", "update"),
        rule("certificates.k8s.io", "signers", "approve").named("kubernetes.io/kubelet-serving"),
        rule("storage.k8s.io", "volumeattachments", "list get watch"),
    ];
    let bind = |suffix, role, subject| {
        binding(CLUSTER, &format!("{CLUSTER_ROLE}:{suffix}"), role, subject)
    };
    let node_client = "system:certificates.k8s.io:certificatesigningrequests:nodeclient";
    let joining = Subject::Group("system:bootstrappers:machine-controller:default-node-token");
    [
        role(CLUSTER, CLUSTER_ROLE, rules),
        bind("controller", CLUSTER_ROLE, USER),
        bind("kubelet-bootstrap", "system:node-bootstrapper", joining),
        bind("node-signer", node_client, joining),
    ]
}

fn namespaced_access() -> [[Object; 2]; 3] {
    let in_system = [
        rule(CORE, "secrets configmaps", "create update list watch"),
        rule(CORE, "endpoints", "*").named(NAME),
        rule(CORE, "endpoints", "create"),
        rule("coordination.k8s.io", "leases", "*"),
    ];
    [
        grant(SYSTEM, NAME, USER, in_system),
        grant(PUBLIC, NAME, USER, [rule(CORE, "configmaps", READ)]),
        grant("default", NAME, USER, [rule(DISCOVERY, "endpointslices", READ)]),
    ]
}

fn webhooks(options: &Options, inputs: &Inputs) -> [Object; 2] {
    let defaulting = ["machinedeployments", "machines"].map(|resource| {
        let name = format!("machine-controller.kubermatic.io-{resource}");
        Webhook::on_seed(&name, options, "machine-controller-webhook", &format!("/{resource}"))
            .trusted(inputs)
            .on("cluster.k8s.io", "v1alpha1", resource)
            .equivalent()
    });
    let path = ":6443/validate-cluster-k8s-io-v1alpha1-machine";
    let validation =
        Webhook::on_seed("machines.cluster.k8c.io", options, "usercluster-webhook", path)
            .trusted(inputs)
            .on("cluster.k8s.io", "v1alpha1", "machines")
            .at("CREATE", "Namespaced")
            .timeout(3);
    [
        mutating("machine-controller.kubermatic.io", defaulting),
        validating("kubermatic-machine-validation", [validation]),
    ]
}

/// They count the accelerators of KubeVirt's Machines. Once one exists, the platform needs both.
pub(crate) fn accelerator_webhooks(options: &Options, inputs: &Inputs) -> [Object; 2] {
    let webhook = |verb: &str, operations| {
        let path = format!(":6443/{verb}-machine-accelerator-footprint");
        let name = "accelerator-footprints.machines.cluster.k8c.io";
        Webhook::on_seed(name, options, "usercluster-webhook", &path)
            .trusted(inputs)
            .on("cluster.k8s.io", "v1alpha1", "machines")
            .at(operations, "Namespaced")
            .timeout(3)
    };
    let name = "kubermatic-machine-accelerator-footprint";
    [
        mutating(name, [webhook("mutate", "CREATE").set("reinvocationPolicy", "IfNeeded")]),
        validating(name, [webhook("validate", "CREATE UPDATE")]),
    ]
}
