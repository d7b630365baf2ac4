//! `/convert`, on the Go manager's recorded pairs and behind the API server.

use anyhow::Result;
use corpus::recorded;
use k8s_openapi::api::coordination::v1::Lease;
use kube_manager_testkit::Objects;
use kube_manager_vsphere_api::{
    govmomi::VSphereMachine,
    keys::{CONVERSION_DATA, RETIRED_FIELDS},
};
use serde_json::{Value, from_value, json};

use crate::{
    process::post,
    recorded::{changes, forget_retired},
    world::{Manager, Mode, scenario},
};

/// The converted object, or null for a failure.
async fn convert(manager: &Manager, object: &Value, version: &Value) -> Result<Value> {
    let request = json!({"uid": "u", "desiredAPIVersion": version, "objects": [object]});
    let review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request});
    let review: Value =
        post(manager, "/convert", &review).await?.error_for_status()?.json().await?;
    let (response, converted) = (&review["response"], &review["response"]["convertedObjects"][0]);
    let status = if converted.is_null() { "Failure" } else { "Success" };
    assert_eq!(json!([response["uid"], response["result"]["status"]]), json!(["u", status]));
    Ok(converted.clone())
}

/// With the annotation as JSON, and without nulls, which the API server drops.
fn comparable(object: &Value) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(prune),
            Value::Object(fields) => {
                fields.retain(|_, it| !it.is_null());
                fields.values_mut().for_each(prune);
            }
            _ => {}
        }
    }
    let mut object = object.clone();
    forget_retired(&mut object);
    let annotations = object.pointer_mut("/metadata/annotations");
    if let Some(saved) = annotations.and_then(|it| it.get_mut(CONVERSION_DATA)) {
        *saved = serde_json::from_str(saved.as_str().unwrap()).unwrap_or(saved.take());
        // Theirs sometimes has an empty one.
        saved.get_mut("metadata").filter(|it| **it == json!({})).map(Value::take);
    }
    prune(&mut object);
    object
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn a_standby_converts_each_recorded_pair_alike() -> Result<()> {
    /// Where ours loses less, each as `case > path` on the way there and `case < path` back.
    const OURS: [&str; 9] = [
        "govmomi VSphereClusterTemplate: full v1beta2 < /spec/template/metadata",
        "govmomi VSphereClusterTemplate: minimal v1beta2 < /spec",
        "supervisor VSphereClusterTemplate: full v1beta2 > /metadata/annotations/cluster.x-k8s.io~1conversion-data",
        "supervisor VSphereClusterTemplate: minimal v1beta2 > /metadata/annotations",
        "supervisor VSphereMachineTemplate: full v1beta2 < /spec/template/metadata",
        // An empty status breaks the schema.
        "empty endpoint and failure domains > /status",
        "unknown field > /metadata/annotations/cluster.x-k8s.io~1conversion-data/spec/future",
        "unknown field > /spec/future",
        "same version > ",
    ];
    scenario(Mode::Govmomi, async |world| {
        let _leader = world.manager(&["--leader-elect"]).await?;
        world
            .until::<Lease>(&world.key("capv-controller-manager-runtime"), Value::is_object)
            .await?;
        let (standby, mut found) = (world.manager(&["--leader-elect"]).await?, Vec::new());
        for pair in recorded::read("vsphere-1.16/conversion.json")?["pairs"].as_array().unwrap() {
            let there = (">", &pair["object"], &pair["desiredAPIVersion"], &pair["converted"]);
            let back = pair.get("convertedBack");
            let back = back.map(|it| ("<", &pair["converted"], &pair["object"]["apiVersion"], it));
            for (way, object, version, theirs) in [there].into_iter().chain(back) {
                let ours = convert(&standby, object, version).await?;
                let case = format!("{} {way}", pair["case"].as_str().unwrap());
                found.extend(changes(&case, &comparable(theirs), &comparable(&ours)));
            }
        }
        assert_eq!(found, OURS);
        Ok(())
    })
}

#[test]
fn explicit_false_and_zero_outlast_a_write_through_v1beta1() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let route = json!({"to": "198.51.100.0/24", "via": "192.0.2.2", "metric": 0});
        let device =
            json!({"networkName": "n", "dhcp4": true, "dhcp6": false, "skipIPAllocation": false});
        let spec = json!({"template": "t", "numCoresPerSocket": 0, "powerOffMode": "hard", "network": {"devices": [device], "routes": [route]}});
        let new = world.create::<VSphereMachine>(&world.key("m"), json!({"spec": spec})).await?;

        let mut old = new.clone();
        old["apiVersion"] = "infrastructure.cluster.x-k8s.io/v1beta1".into();
        old = world.latest(&old).await?;
        assert!(old["spec"]["numCoresPerSocket"].is_null(), "{old}");
        assert!(old["metadata"]["annotations"][CONVERSION_DATA].is_string(), "{old}");
        old["metadata"]["labels"] = json!({"edited": "yes"});
        world.api_for(&old).replace("m", &Default::default(), &from_value(old.clone())?).await?;

        let after = world.latest(&new).await?;
        assert_eq!(
            (&after["spec"], &after["metadata"]["annotations"]),
            (&new["spec"], &Value::Null)
        );
        assert_eq!(after["metadata"]["labels"]["edited"], "yes");
        Ok(())
    })
}

#[test]
fn what_only_v1beta1_has_is_read_back_as_it_was_written() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let network =
            json!({"devices": [{"networkName": "n"}], "preferredAPIServerCidr": "192.0.2.0/24"});
        let old = json!({
            "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "VSphereMachine",
            "metadata": {"name": "m", "namespace": world.ns},
            "spec": {"template": "t", "datacenter": "d", "powerOffMode": "hard", "failureDomain": "z", "network": network},
        });
        world.api_for(&old).create(&Default::default(), &from_value(old.clone())?).await?;
        let back = world.latest(&old).await?;
        assert_eq!(back["spec"], old["spec"]);
        assert!(back["metadata"]["annotations"][RETIRED_FIELDS].is_null(), "{back}");

        for bad in ["{", r#"{"spec.failureDomain": 1}"#] {
            let edit = json!({"metadata": {"annotations": {RETIRED_FIELDS: bad}}});
            world.patch::<VSphereMachine>(&world.key("m"), edit).await?;
            assert!(world.latest(&old).await?["spec"]["failureDomain"].is_null());
        }
        Ok(())
    })
}
