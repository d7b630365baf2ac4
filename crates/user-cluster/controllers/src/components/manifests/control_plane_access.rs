//! The rights of programs that run on the seed.

use crate::components::{Component, Object, build::*};

const CLOUD: &str = "cloud-controller-manager";

pub(super) fn component() -> Component {
    let everyone = Subject::Group("system:authenticated");
    let dnat = Subject::User("kubermatic:kubeletdnat-controller");
    let nodes = [rule(CORE, "nodes", "list get watch")];
    let cloud_user = Subject::User("system:cloud-controller-manager");
    let cloud_account = Subject::Account(SYSTEM, "cloud-provider");
    Component::new("control-plane-access")
        .keep([binding(CLUSTER, CLOUD, "cluster-admin", cloud_user)
            .subject(cloud_account)
            .app(CLOUD)])
        .keep(delegated_authentication("system:kube-scheduler"))
        .keep(delegated_authentication("system:kube-controller-manager"))
        .keep([binding(CLUSTER, "system:basic-user", "system:basic-user", everyone)])
        .keep(grant(CLUSTER, "system:kubermatic-kubeletdnat-controller", dnat, nodes))
        .keep(of_app("prometheus", prometheus()))
        .keep(of_app("kube-state-metrics", kube_state_metrics()))
}

/// Lets a user check the credentials of those who call it.
fn delegated_authentication(name: &str) -> [Object; 2] {
    let (user, reader) = (Subject::User(name), "extension-apiserver-authentication-reader");
    [
        binding(CLUSTER, &format!("{name}-auth-delegator"), "system:auth-delegator", user),
        binding(SYSTEM, &format!("{name}-authentication-reader"), reader, user),
    ]
}

fn prometheus() -> [Object; 2] {
    let rules = [
        rule(CORE, "nodes pods services namespaces endpoints", "list watch"),
        rule(DISCOVERY, "endpointslices", "list watch"),
        rule(CORE, "services/proxy nodes/proxy pods/proxy", "get"),
        rule("extensions", "daemonsets deployments replicasets", "list watch"),
        rule("apps", "statefulsets", "list watch"),
        rule("batch", "cronjobs jobs", "list watch"),
        metrics_url_rule(),
    ];
    let user = Subject::User("prometheus");
    [
        role(CLUSTER, "external-prometheus", rules),
        binding(CLUSTER, "system:external-prometheus", "external-prometheus", user),
    ]
}

fn kube_state_metrics() -> [Object; 2] {
    let core = "configmaps secrets nodes pods services resourcequotas replicationcontrollers
        limitranges persistentvolumeclaims persistentvolumes namespaces endpoints";
    let webhooks = "mutatingwebhookconfigurations validatingwebhookconfigurations";
    let watch = |group, resources| rule(group, resources, "list watch");
    let rules = [
        watch(CORE, core),
        watch(DISCOVERY, "endpointslices"),
        watch("apps", "daemonsets deployments replicasets statefulsets"),
        watch("batch", "cronjobs jobs"),
        watch("autoscaling", "horizontalpodautoscalers"),
        rule("authentication.k8s.io", "tokenreviews", "create"),
        rule("authorization.k8s.io", "subjectaccessreviews", "create"),
        watch("policy", "poddisruptionbudgets"),
        watch("certificates.k8s.io", "certificatesigningrequests"),
        watch("storage.k8s.io", "storageclasses volumeattachments"),
        watch("networking.k8s.io", "networkpolicies ingresses"),
        watch("admissionregistration.k8s.io", webhooks),
        watch("coordination.k8s.io", "leases"),
    ];
    let user = Subject::User("kube-state-metrics");
    grant(CLUSTER, "system:kubermatic-kube-state-metrics", user, rules)
}
