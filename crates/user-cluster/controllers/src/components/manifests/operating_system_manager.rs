//! What the operating system manager needs. It runs on the seed.

use serde_json::json;

use super::machine_controller::{CLOUD_INIT, GETTER};
use crate::components::{
    Component, Inputs, Object, Options, Policy,
    build::*,
    crds::{self, OSM_GROUP},
};

const NAME: &str = "operating-system-manager";
const WEBHOOK: &str = "operating-system-manager-webhook";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    // Kubernetes fills it in.
    let token = secret(CLOUD_INIT, "cloud-init-getter-token")
        .map(|it| it.annotations([("kubernetes.io/service-account.name", GETTER)]))
        .with(json!({"type": "kubernetes.io/service-account-token"}));
    Component::new(NAME)
        .keep(crds::osm().iter().map(|crd| crds::object(options, crd, Policy::Create)))
        .keep(access().into_iter().flatten())
        .keep(webhooks(options, inputs))
        .keep([token])
}

fn access() -> [[Object; 2]; 6] {
    let user = Subject::User(NAME);
    let in_system = [
        rule(CORE, "configmaps", "create update get list"),
        rule(CORE, "secrets", "create update get list"),
        rule(CORE, "events", "create patch"),
        rule("coordination.k8s.io", "leases", "*"),
    ];
    let cluster_wide = [
        rule(OSM_GROUP, "operatingsystemprofiles operatingsystemconfigs", "*"),
        rule("cluster.k8s.io", "machinedeployments", "get list watch patch update"),
        rule("apps", "deployments", READ),
        rule(CORE, "secrets configmaps", READ),
    ];
    let for_webhook = [
        rule(OSM_GROUP, "operatingsystemprofiles", READ),
        rule("coordination.k8s.io", "leases", "create update get list watch")
            .named("operating-system-manager-leader-lock"),
    ];
    let reading = |namespace, rule| {
        [role(namespace, NAME, [rule]).app(NAME), binding(namespace, NAME, NAME, user)]
    };
    [
        grant(SYSTEM, NAME, user, in_system).map(|it| it.app(NAME)),
        reading(PUBLIC, rule(CORE, "configmaps", "get").named("cluster-info")),
        reading("default", rule(DISCOVERY, "endpointslices", "get list")),
        grant(CLOUD_INIT, NAME, user, [rule(CORE, "secrets", "get list create delete update")]),
        grant(CLUSTER, "system:kubermatic-operating-system-manager", user, cluster_wide),
        grant(CLUSTER, &format!("kubermatic:{WEBHOOK}"), Subject::User(WEBHOOK), for_webhook),
    ]
}

fn webhooks(options: &Options, inputs: &Inputs) -> [Object; 2] {
    let name = "operating-system-manager.kubermatic.io";
    let webhook =
        |name: &str, path: &str| Webhook::on_seed(name, options, WEBHOOK, path).trusted(inputs);
    let defaulting =
        webhook(&format!("{name}-machinedeployments"), "/mutate-v1alpha1-machinedeployment")
            .on("cluster.k8s.io", "v1alpha1", "machinedeployments")
            .equivalent();
    let validations = ["operatingsystemprofile", "operatingsystemconfig"].map(|kind| {
        webhook(&format!("{kind}s.{OSM_GROUP}"), &format!("/{kind}"))
            .on(OSM_GROUP, "*", &format!("{kind}s"))
            .timeout(30)
    });
    [mutating(name, [defaulting]), validating(name, validations)]
}
