//! Runs the operator, or prints its manifests.

use kube_manager::{Crd, Operator, Webhook};
use sites::{Site, controller, webhook};

#[derive(clap::Args)]
struct Flags {
    /// The most replicas that a Site may have
    #[arg(long, default_value_t = 10)]
    max_replicas: u16,
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    Operator::launch("sites", async |operator, Flags { max_replicas }| {
        let controller = controller::new(&operator).run(controller::reconcile);
        let validation = Webhook::validating(move |site, request| {
            webhook::validate(site, request, max_replicas)
        });
        Ok(operator.crd(Crd::<Site>::new()).add(controller).webhook(validation))
    })
    .await
}
