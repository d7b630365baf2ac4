//! The API through which a tenant installs applications.

use kube::{CustomResourceExt, ResourceExt};
use kube_manager_user_cluster_api::applications::ApplicationInstallation;

use crate::components::{Component, Inputs, Options, Policy, build::*, crds};

const WEBHOOKS: &str = "kubermatic-application-installations";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let crd = ApplicationInstallation::crd();
    let webhook = |path| {
        Webhook::on_seed(&crd.name_any(), options, "usercluster-webhook", path)
            .trusted(inputs)
            .on(&crd.spec.group, "*", &crd.spec.names.plural)
            .timeout(30)
    };
    Component::new("applications").keep([
        crds::object(options, &crd, Policy::Keep),
        validating(WEBHOOKS, [webhook("/validate-application-installation")]),
        mutating(WEBHOOKS, [webhook("/mutate-application-installation")]),
    ])
}
