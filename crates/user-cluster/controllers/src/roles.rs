//! What the controllers of roles and bindings share.

use kube::{ResourceExt, core::Expression};
use kube_manager::Pause;

/// The label by which the platform's dashboard finds what it offers for editing.
pub(crate) const COMPONENT: &str = "component";
pub(crate) const ROLE: &str = "userClusterRole";
pub(crate) const BINDING: &str = "userClusterBinding";

/// Settings of the controller.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    /// Writes nothing while this holds.
    pub pause: Option<Pause>,
}

impl Options {
    /// Sets [`pause`](Self::pause).
    pub fn paused_by(self, pause: &Pause) -> Self {
        Self { pause: Some(pause.clone()) }
    }
}

pub(crate) fn component(value: &str) -> Expression {
    Expression::Equal(COMPONENT.into(), value.into())
}

pub(crate) fn is_offered(role: &impl ResourceExt) -> bool {
    role.labels().get(COMPONENT).is_some_and(|value| value == ROLE)
        && role.meta().deletion_timestamp.is_none()
}
