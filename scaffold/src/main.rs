//! Runs the operator, or prints its manifests.

use kube_manager::{Crd, Operator, Webhook};
use scaffold::{Widget, controller, webhook};

#[tokio::main]
async fn main() -> std::process::ExitCode {
    Operator::launch("scaffold", async |operator, ()| {
        let controller = controller::new(&operator).run(controller::reconcile);
        let validation = Webhook::validating(webhook::validate);
        Ok(operator.crd(Crd::<Widget>::new()).add(controller).webhook(validation))
    })
    .await
}
