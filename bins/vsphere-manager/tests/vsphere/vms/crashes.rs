//! A machine's life, with a fault at each write.

use kube_manager_testkit::CrashTest;

use super::*;
use crate::world::{Mode, RUNTIME};

#[test]
#[ignore = "needs go"]
fn a_crash_at_any_write_changes_no_outcome() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let (plane, _webhooks) = World::start(Mode::Govmomi).await?;
        let world = &World::on(&plane, &[Mode::Govmomi]).await?;
        let simulator = vcenter(world).await?;
        let ours = async || {
            let vms = simulator.vms().await?.into_iter();
            anyhow::Ok(Vec::from_iter(vms.filter(|it| !it.name.starts_with("DC0_"))))
        };
        let mut test = CrashTest::new().sample(2).outside("vCenter", async || {
            let describe =
                |it: &Vm| json!([it.name, it.on, it.bios_uuid, it.instance_uuid, it.extra_config]);
            Ok(ours().await?.iter().map(describe).collect())
        });
        // The Machine outlasts the scenario, and has this label only if its VM ever ran.
        test = test.ignore("esxi-host");
        let mut manager = world.command();
        manager.env("KUBECONFIG", test.kubeconfig(&world.account)?);
        manager.args(["--webhook-port", &kube_manager_testkit::free_port()?.to_string()]);

        let (key, claim) = (&world.key("m"), &world.key("m-0-0"));
        let asking = |nameserver: &str| {
            let mut spec = from_pool();
            spec["network"]["devices"][0]["nameservers"] = json!([nameserver]);
            spec
        };
        let runs = async |nameserver: &str| {
            if !world.read::<IPAddressClaim>(claim).await?["status"]["addressRef"].is_object() {
                world.purge::<IPAddress>("").await?;
                bind(world, "m-0-0", "192.0.2.1").await?;
            }
            eventually("the guest's metadata", async || {
                let metadata =
                    simulated(&simulator, "m").await?.extra_config.remove("guestinfo.metadata");
                let metadata = BASE64_STANDARD.decode(metadata.unwrap_or_default())?;
                ensure!(str::from_utf8(&metadata)?.contains(nameserver), "it lacks {nameserver}");
                Ok(())
            })
            .await?;
            world.reaches::<VSphereMachine>(key, "Ready: True").await
        };
        let report = test.run(manager, async |run| {
            for vm in ours().await? {
                simulator.destroy(&vm.name).await?;
            }
            run.step("create", add(world, "m", asking("192.0.2.53")), runs("192.0.2.53")).await?;
            // Little else of a machine may change.
            let change = world.patch::<VSphereMachine>(key, json!({"spec": asking("192.0.2.54")}));
            run.step("change", change, runs("192.0.2.54")).await?;
            let gone = world.until::<VSphereMachine>(key, Value::is_null);
            run.step("delete", world.delete::<VSphereMachine>(key), gone).await
        });
        report.await.map(drop)
    }))
}
