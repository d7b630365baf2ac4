//! A ResourceSet's life, with a fault at each write.

use anyhow::Result;
use kube_manager_flux_api::{ResourceSet, ResourceSetInputProvider as Provider};
use kube_manager_testkit::{CrashTest, Objects};
use serde_json::{Value, json};

use crate::world::{alone, map};

#[test]
fn a_crash_at_any_write_changes_no_outcome() -> Result<()> {
    alone(async |world| {
        // The history counts attempts, and the report is written on a timer.
        let mut test = CrashTest::new().sample(5).ignore(r"\.status\.history|^fluxreports");
        let mut manager = world.command();
        manager.env("KUBECONFIG", test.kubeconfig(&world.account)?);

        let key = &world.key("app");
        let resources =
            [map("<< inputs.name >>", json!({})), map("kept", json!({"of": "<< inputs.name >>"}))];
        let set = json!({"inputsFrom": [{"kind": "ResourceSetInputProvider", "name": "app"}], "resources": resources});
        let exporting = |name| json!({"spec": {"type": "Static", "defaultValues": {"name": name}}});
        let has = async |maps: [&str; 2]| world.has_maps(&maps).await.and(world.ready("app").await);
        let report = test.run(manager, async |run| {
            world.create::<Provider>(key, exporting("first")).await?;
            run.step("create", world.add_set("app", set.clone()), has(["first", "kept"])).await?;
            let change = world.patch::<Provider>(key, exporting("second"));
            run.step("change", change, has(["kept", "second"])).await?;
            let delete = async {
                world.delete::<ResourceSet>(key).await?;
                world.delete::<Provider>(key).await
            };
            run.step("delete", delete, world.until::<ResourceSet>(key, Value::is_null)).await
        });
        report.await.map(drop)
    })
}
