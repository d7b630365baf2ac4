//! What the cloud controller manager needs. It runs on the seed.

use crate::{Component, Inputs, build::*};

const NAME: &str = "cloud-controller-manager";

pub(super) fn component(inputs: &Inputs) -> Component {
    let user = Subject::User("system:cloud-controller-manager");
    Component::new(NAME).keep([
        secret(SYSTEM, "cloud-config")
            .given(inputs.cloud_config.clone(), |secret, it| secret.with_data("config", it)),
        binding(CLUSTER, NAME, "cluster-admin", user).app(NAME),
    ])
}
