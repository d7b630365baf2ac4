//! `--plan`.

use super::*;
use crate::world::{Mode, scenario};

#[test]
#[ignore = "needs go"]
fn a_plan_lists_the_clone_of_a_new_machine_and_starts_no_task() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (simulator, key) = (vcenter(world).await?, world.key("m"));
        add(world, "m", json!({})).await?;
        let (template, tasks) = (simulated(&simulator, TEMPLATE).await?, simulator.tasks().await?);
        let sessions = simulator.sessions().await?;

        let plan = world.plan(&[]).await?;
        assert_eq!(plan.objects("create"), [format!("VSphereVM {key}")], "{:#}", plan.json);
        let effect = format!("vspherevm {key}: CloneVM_Task on {}", template.id);
        assert_eq!((plan.exit_code, plan.skipped()), (2, vec![effect]));
        assert_eq!((simulator.tasks().await?, simulator.sessions().await?), (tasks, sessions));

        let _manager = world.manager(&[]).await?;
        world.reaches::<VSphereMachine>(&key, "Ready: True").await?;
        let of_the_vm = "it comes from the VM";
        plan.assert_made(&[
            ("vspherevms *: .spec.biosUUID ", of_the_vm),
            ("vspheremachines *: .spec.providerID ", of_the_vm),
            ("machines *: written, and not planned", "its label names the VM's host"),
        ])
        .await
    })
}
