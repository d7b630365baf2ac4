//! From objects that are stored as `v1beta1`.

use std::fs;

use anyhow::{Result, ensure};
use corpus::stored::Stored;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_manager_testkit::{Objects, eventually};
use kube_manager_vsphere_api::{govmomi::VSphereMachineTemplate, keys::MIGRATED};
use serde_json::{Value, from_value, json};

use crate::{
    recorded::{changes, items, title},
    takeover::text,
    world::{Manager, Mode, RUNTIME, World, at_version, reports},
};

/// A cluster that has been given the new CRDs, and on which no controller has run since.
pub(crate) struct Upgraded {
    /// What was stored, as it reads now.
    objects: Vec<Value>,
    _webhooks: Manager,
}

/// What our own release stored, in the world's namespace.
pub(crate) fn fixture(world: &World, mode: Mode) -> Result<Vec<Value>> {
    let text = fs::read_to_string(corpus::stored::fixture(&format!("{}.json", mode.name()))?)?;
    Ok(serde_json::from_str(&text.replace("$NAMESPACE", &world.ns))?)
}

/// Plays the conversions of Cluster API and vm-operator, as far as these objects need them.
pub(crate) fn modernise(mut object: Value) -> Value {
    let version = text(&object["apiVersion"]).to_owned();
    if version.contains("infrastructure.")
        || !version.contains("x-k8s.io") && !version.contains("vmoperator")
    {
        return object;
    }
    object["apiVersion"] =
        version.replace("v1beta1", "v1beta2").replace("v1alpha2", "v1alpha5").into();
    object["metadata"].as_object_mut().unwrap().remove("managedFields");
    for path in ["/spec/infrastructureRef", "/spec/template/spec/infrastructureRef"] {
        if let Some(it) = object.pointer_mut(path).filter(|it| it["apiVersion"].is_string()) {
            let group = text(&it["apiVersion"]).split('/').next();
            *it = json!({"apiGroup": group, "kind": it["kind"], "name": it["name"]});
        }
    }
    if object["status"]["infrastructureReady"] == true {
        object["status"] = json!({"initialization": {"infrastructureProvisioned": true}});
    }
    object
}

async fn install_v1beta1(world: &World, mode: Mode) -> Result<()> {
    let old = mode.crds("vsphere/crds")?.into_iter().map(|it| at_version(it, "v1beta1"));
    world.install_crds(old.map(|it| from_value(it).unwrap())).await
}

/// Waits until each CRD has `v1beta2` alone in its `storedVersions`, and says that it is done.
pub(crate) async fn until_migrated(world: &World, mode: Mode) -> Result<()> {
    for crd in mode.crds("vsphere/crds-1.16")? {
        let is_marked = |it: &Value| {
            it["metadata"]["annotations"][MIGRATED]
                == json!(it["metadata"]["generation"].to_string())
        };
        let crd = world
            .until::<CustomResourceDefinition>(text(&crd["metadata"]["name"]), is_marked)
            .await?;
        assert_eq!(crd["status"]["storedVersions"], json!(["v1beta2"]));
    }
    Ok(())
}

impl Upgraded {
    /// Stores the objects under the earlier CRDs, and then applies the new ones.
    pub(crate) async fn from(
        world: &World,
        mode: Mode,
        stored: Stored,
        objects: Vec<Value>,
    ) -> Result<Self> {
        install_v1beta1(world, mode).await?;
        let mut objects = Vec::from_iter(objects.into_iter().map(modernise));
        stored.cluster(mode.name(), world).await?.replay([objects.clone()]).await?;
        let _webhooks = world.install(mode, &["--namespace=default"]).await?;
        objects.retain(|it| it["kind"] != "Lease");
        for object in &mut objects {
            object["apiVersion"] = text(&object["apiVersion"]).replace("v1beta1", "v1beta2").into();
            *object = eventually("a conversion", async || world.latest(object).await).await?;
        }
        Ok(Self { objects, _webhooks })
    }

    /// Waits until each object that had conditions has the standard ones. Nothing else may have
    /// changed but the version in its owner references, and the places in `may_change`.
    pub(crate) async fn assert_kept(&self, world: &World, may_change: &[&str]) -> Result<()> {
        let is_ours =
            |it: &&Value| text(&it["kind"]).starts_with("VSphere") && it["status"].is_object();
        for object in self.objects.iter().filter(is_ours) {
            eventually(&title(object), async || {
                let now = world.latest(object).await?;
                // A supervisor's cluster without an endpoint is not known to be ready.
                let sums =
                    ["Ready=True/Ready", "Ready=Unknown/ReadyUnknown", "Available=True/Available"];
                let is_summed = sums.iter().any(|it| reports(&now, it));
                ensure!(is_summed && reports(&now, "Paused=False/NotPaused"), "it is {now}");
                Ok(())
            })
            .await?;
        }
        world.audit().assert_settles(&world.account).await?;
        let lasting = |mut object: Value| {
            let owners = object["metadata"]["ownerReferences"].as_array_mut();
            owners.into_iter().flatten().for_each(|owner| owner["apiVersion"] = Value::Null);
            for field in ["generation", "managedFields", "resourceVersion"] {
                object["metadata"][field].take();
            }
            object["status"]["conditions"].take();
            object
        };
        let mut found = Vec::new();
        for before in &self.objects {
            let after = world.latest(before).await?;
            found.extend(changes(&title(before), &lasting(before.clone()), &lasting(after)));
        }
        found.retain(|it| !may_change.contains(&&**it));
        assert_eq!(found, [""; 0]);
        Ok(())
    }
}

#[test]
fn each_phase_of_the_migration_runs_unless_it_is_skipped_or_sees_one_namespace() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        const CRD: &str = "vspheremachinetemplates.infrastructure.cluster.x-k8s.io";
        let mut world = World::on(&Mode::Govmomi.plane().await?, &[Mode::Govmomi]).await?;
        world.migrates = true;
        let spec = json!({"template": "t", "numCPUs": 1, "network": {"devices": [{"networkName": "n"}]}});
        let template = json!({
            "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "VSphereMachineTemplate",
            "metadata": {"name": "t", "namespace": world.ns, "uid": "made-up"},
            "spec": {"template": {"spec": spec}},
        });
        let _upgraded = Upgraded::from(&world, Mode::Govmomi, Stored::default(), vec![template]).await?;
        let stored = async || anyhow::Ok(world.read::<CustomResourceDefinition>(CRD).await?["status"]["storedVersions"].take());
        // The manager that serves the webhooks has `--namespace`.
        world.audit().assert_settles(&world.account).await?;
        assert_eq!(stored().await?, json!(["v1beta1", "v1beta2"]));

        // It has an entry of v1beta1, which then stops being served.
        let (key, mut old) = (world.key("t"), world.read::<VSphereMachineTemplate>(&world.key("t")).await?);
        old["apiVersion"] = "infrastructure.cluster.x-k8s.io/v1beta1".into();
        let entry = json!({"manager": "old", "operation": "Update", "apiVersion": old["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {}}});
        world.patch::<VSphereMachineTemplate>(&key, json!({"metadata": {"managedFields": [entry]}})).await?;
        let first = world.manager(&["--skip-crd-migration-phases=CleanupManagedFields"]).await?;
        until_migrated(&world, Mode::Govmomi).await?;
        first.stop().await?;
        let fields = async || anyhow::Ok(world.read::<VSphereMachineTemplate>(&key).await?["metadata"]["managedFields"].take());
        assert_eq!(fields().await?[0]["apiVersion"], old["apiVersion"]);

        let mut versions = world.read::<CustomResourceDefinition>(CRD).await?["spec"]["versions"].take();
        versions[0]["served"] = false.into();
        world.patch::<CustomResourceDefinition>(CRD, json!({"spec": {"versions": versions}})).await?;
        let _second = world.manager(&[]).await?;
        until_migrated(&world, Mode::Govmomi).await?;
        let left = fields().await?;
        let left = items(&left).iter().map(|it| json!([it["manager"], it["apiVersion"], it["fieldsV1"]]));
        assert_eq!(Value::from_iter(left), json!([["old", "infrastructure.cluster.x-k8s.io/v1beta2", {"f:metadata": {"f:name": {}}}]]));
        Ok(())
    }))
}

#[test]
fn a_lone_manager_converts_for_itself_and_migrates_a_supervisors_kinds() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let mode = Mode::Supervisor;
        let mut world = World::on(&mode.plane().await?, &[mode]).await?;
        let machine = json!({"template": {"spec": crate::supervisor::machine_spec()}});
        let account = json!({"ref": {"name": "c"}, "rules": [], "targetNamespace": "a", "targetSecretName": "b"});
        let mut objects = fixture(&world, mode)?;
        for (kind, spec) in [
            ("VSphereMachineTemplate", machine),
            ("VSphereClusterTemplate", json!({"template": {"spec": {}}})),
            ("ProviderServiceAccount", account),
        ] {
            let metadata = json!({"name": "t", "namespace": world.ns, "uid": format!("uid-of-{kind}")});
            objects.push(json!({"apiVersion": "vmware.infrastructure.cluster.x-k8s.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec}));
        }
        install_v1beta1(&world, mode).await?;
        let objects = objects.into_iter().map(modernise).collect();
        Stored::default().cluster("", &world).await?.replay([objects]).await?;
        world.migrates = true;
        let _manager = world.install(mode, &["--leader-elect"]).await?;
        until_migrated(&world, mode).await
    }))
}
