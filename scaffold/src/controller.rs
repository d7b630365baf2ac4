//! Keeps a ConfigMap for each Widget.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager::{Action, Context, Controller, Operator};

use crate::Widget;

/// What the controller watches, makes and reports. Its RBAC rules follow from this.
pub fn new(operator: &Operator) -> Controller<Widget> {
    Controller::<Widget>::new(operator)
        .children::<ConfigMap>(operator)
        .reports(|it| &mut it.status.get_or_insert_default().conditions)
}

/// Runs when a Widget or its ConfigMap changes.
pub async fn reconcile(object: Widget, cx: Context) -> Result<Action> {
    let data = Some([("message".into(), object.spec.message)].into());
    // A child gets its owner's name and namespace, unless it has its own.
    cx.child(ConfigMap { data, ..Default::default() }).await?;
    Ok(Action::await_change())
}
