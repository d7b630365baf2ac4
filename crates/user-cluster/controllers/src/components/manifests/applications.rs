//! The API through which a tenant installs applications.

use kube::ResourceExt;
use kube_manager_user_cluster_api::applications::installation_crd;

use crate::components::{Component, Inputs, Options, Policy, build::*, crds};

const WEBHOOKS: &str = "kubermatic-application-installations";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let crd = installation_crd();
    let webhook = |path| {
        Webhook::on_seed(&crd.name_any(), options, "usercluster-webhook", path)
            .trusted(inputs)
            .on(&crd.spec.group, "*", &crd.spec.names.plural)
            .timeout(30)
    };
    Component::new("applications").keep([
        crds::object(options, &crd, Policy::Keep),
        validating(
            WEBHOOKS,
            [webhook("/validate-application-installation").at("CREATE UPDATE DELETE", "*")],
        ),
        mutating(WEBHOOKS, [webhook("/mutate-application-installation")]),
    ])
}
