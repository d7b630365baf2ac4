//! What the cloud controller manager needs. It runs on the seed.

use crate::components::{Component, build::*};

const NAME: &str = "cloud-controller-manager";

pub(super) fn component() -> Component {
    let user = Subject::User("system:cloud-controller-manager");
    Component::new(NAME).keep([binding(CLUSTER, NAME, "cluster-admin", user).app(NAME)])
}
