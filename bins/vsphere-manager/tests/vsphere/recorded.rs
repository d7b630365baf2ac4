//! On what release 1.16 of cluster-api-provider-vsphere was given, and what it made of that.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use corpus::recorded::read;
use k8s_openapi::{
    api::core::v1::Namespace,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{api::Patch, core::Request};
use kube_manager_testkit::{Objects, eventually};
use kube_manager_vsphere_api::{
    govmomi::{VSphereClusterIdentity, VSphereMachine, VSphereVM},
    keys,
    vm_operator::VirtualMachineGroup,
};
use kube_manager_vsphere_simulator::{Simulator, Switch};
use serde_json::{Value, from_value, json};

use crate::{
    process::post,
    takeover::{metadata, replace, text},
    world::{Manager, Mode, RUNTIME, World, scenario, verdicts},
};

/// The fields whose values vCenter chooses.
pub(crate) const CHOSEN: [&str; 11] = [
    "address",
    "addresses",
    "biosUUID",
    "host",
    "ipAddrs",
    "macAddr",
    "moduleUUID",
    "providerID",
    "snapshot",
    "vmRef",
    keys::ESXI_HOST,
];

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// As `VSphereVM m`.
pub(crate) fn title(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

/// Where two values differ, each place as `<title> <path>`. What they have there is printed.
pub(crate) fn changes(title: &str, old: &Value, new: &Value) -> Vec<String> {
    let patch = json_patch::diff(old, new);
    let paths = patch.iter().map(|it| it.path().as_str());
    let told = paths.map(|path| {
        println!(
            "{title} {path}: {} is now {}",
            json!(old.pointer(path)),
            json!(new.pointer(path))
        );
        format!("{title} {path}")
    });
    told.collect()
}

/// A run's arguments, without those that say where things are and how much to log.
pub(crate) fn flags(run: &Value) -> Vec<&str> {
    let all = items(&run["arguments"]).iter().map(text);
    all.filter(|it| !it.contains("${") && !it.contains("diagnostics") && *it != "--v=4").collect()
}

async fn start(world: &World, run: &Value) -> Result<Manager> {
    world.manager(&[&flags(run)[..], &["--watch-filter="]].concat()).await
}

/// Creates objects, and sends each patch as soon as there is something to patch.
pub(crate) async fn play(world: &World, inputs: &[Value]) -> Result<()> {
    for mut input in inputs.iter().cloned() {
        if let Some((list, name)) = input["mergePatch"].as_str().and_then(|it| it.rsplit_once('/'))
        {
            let patch = Patch::Merge(&input["body"]);
            eventually(list, async || {
                let request = Request::new(list).patch(name, &Default::default(), &patch)?;
                Ok(world.client().request::<Value>(request).await?)
            })
            .await?;
            continue;
        }
        let namespace = input["metadata"]["namespace"].clone();
        if let Some(owner) = input.pointer_mut("/metadata/ownerReferences/0") {
            let mut named = owner.clone();
            named["metadata"] = json!({"namespace": namespace, "name": owner["name"]});
            owner["uid"] = world.latest(&named).await?["metadata"]["uid"].take();
        }
        let api = world.api_for(&input);
        api.create(&Default::default(), &from_value(input.clone())?)
            .await
            .context(title(&input))?;
    }
    Ok(())
}

/// The inputs before the object of this title, and the rest.
fn split<'a>(inputs: &'a [Value], at: &str) -> (&'a [Value], &'a [Value]) {
    inputs.split_at(inputs.iter().position(|it| it["kind"].is_string() && title(it) == at).unwrap())
}

/// Gives the `chosen` fields of a recorded object the values that they have in ours.
fn align(theirs: &mut Value, ours: &Value, chosen: &[&str]) {
    match theirs {
        Value::Array(all) => {
            all.iter_mut().zip(items(ours)).for_each(|(it, ours)| align(it, ours, chosen))
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let own = &ours[name];
                let is_text = |it: &Value| it.is_string() || it[0].is_string();
                match chosen.contains(&&**name) && is_text(own) {
                    true => *field = own.clone(),
                    false => align(field, own, chosen),
                }
            }
        }
        _ => {}
    }
}

/// Takes out the annotation that the Go manager does not have.
pub(crate) fn forget_retired(object: &mut Value) {
    if let Some(Value::Object(all)) = object.pointer_mut("/metadata/annotations")
        && all.remove(keys::RETIRED_FIELDS).is_some()
        && all.is_empty()
    {
        object["metadata"]["annotations"].take();
    }
}

/// Without what the API server assigns, and with each condition as its verdict.
pub(crate) fn comparable(mut object: Value) -> Value {
    forget_retired(&mut object);
    let owners = object["metadata"]["ownerReferences"].as_array_mut();
    owners.into_iter().flatten().for_each(|owner| owner["uid"] = Value::Null);
    let kept = ["labels", "annotations", "finalizers", "ownerReferences"];
    object["metadata"] = Value::from_iter(kept.map(|it| (it, object["metadata"][it].take())));
    for path in ["/status/conditions", "/status/deprecated/v1beta1/conditions"] {
        object.pointer_mut(path).into_iter().for_each(|it| *it = verdicts(it).join(" ").into());
    }
    object.get_mut("data").and_then(Value::as_object_mut).and_then(|it| it.remove("servers"));
    object
}

/// Waits until the objects differ from the recorded ones in the `expected` places alone.
pub(crate) async fn assert_same(
    world: &World,
    objects: &[Value],
    chosen: &[&str],
    expected: &[&str],
) -> Result<()> {
    let pairs = async || {
        let mut pairs = Vec::new();
        for object in objects {
            let (mut theirs, ours) = (object.clone(), world.latest(object).await?);
            align(&mut theirs, &ours, chosen);
            pairs.push((title(object), comparable(theirs), comparable(ours)));
        }
        anyhow::Ok(pairs)
    };
    let converged = eventually("the recorded objects", async || {
        for (title, theirs, ours) in pairs().await? {
            let is_expected = |path| expected.contains(&&*format!("{title} {path}"));
            ensure!(
                json_patch::diff(&theirs, &ours)
                    .iter()
                    .all(|it| is_expected(it.path().to_string())),
                "{title} differs"
            );
        }
        Ok(())
    });
    let converged = converged.await;
    world.audit().assert_settles(&world.account).await?;
    let found = pairs()
        .await?
        .into_iter()
        .flat_map(|(title, theirs, ours)| changes(&title, &theirs, &ours));
    assert_eq!(Vec::from_iter(found), expected);
    converged
}

/// Gives objects whose specs are the recorded ones the recorded statuses too, and starts a
/// manager on them. Only a status with a message in it, which is in other words, may be written.
async fn take_over(
    world: &World,
    run: &Value,
    chosen: &[&str],
    departs: &[&str],
) -> Result<Manager> {
    let mut free = BTreeSet::from_iter(departs.iter().map(|it| it.to_string()));
    for theirs in
        items(&run["objects"]).iter().filter(|it| text(&it["kind"]).starts_with("VSphere"))
    {
        let (mut object, mut status) = (world.latest(theirs).await?, theirs["status"].clone());
        align(&mut status, &object["status"], chosen);
        let name = text(&theirs["metadata"]["name"]);
        if items(&status["conditions"]).iter().any(|it| it["message"] != "") {
            free.insert(name.into());
        }
        if status.is_object() {
            object["status"] = status;
            world
                .api_for(theirs)
                .replace_status(name, &Default::default(), &from_value(object)?)
                .await?;
        }
    }
    let plan = world.plan(&[&flags(run)[..], &["--watch-filter="]].concat()).await?;
    assert_eq!(plan.skipped(), [""; 0]);
    let audit = world.audit();
    let manager = start(world, run).await?;
    crate::supervisor::passes(&manager, &["vspherecluster", "vspheremachine"]).await?;
    audit.assert_settles(&world.account).await?;
    plan.assert_made(&[]).await?;
    let mut writes = audit.writes(&world.account).await?;
    writes.retain(|it| {
        !(it.subresource == "status" && free.contains(&it.name)) && it.resource != "events"
    });
    ensure!(writes.is_empty(), "{writes:#?}");
    Ok(manager)
}

/// A SOAP call's texts, each as `path=text`.
fn leaves(xml: &str, call: &str) -> Vec<String> {
    let (mut path, mut found) = (Vec::new(), Vec::new());
    for part in xml[xml.find(&format!("<{call}")).unwrap()..].split('<').skip(1) {
        let (tag, text) = part.split_once('>').unwrap();
        if tag.starts_with('/') {
            path.pop();
        } else if !tag.ends_with('/') {
            path.push(tag.split(' ').next().unwrap());
            found.extend((!text.is_empty()).then(|| format!("{}={text}", path.join("/"))));
        }
    }
    found
}

async fn assert_same_requests(vcenter: &Simulator, run: &Value) -> Result<()> {
    /// Made up anew in each run, or ours says what vCenter would assume.
    const FREE: [&str; 8] = [
        "/instanceUuid=",
        "/keyId=",
        "/device/key=-",
        "/folder=",
        "/snapshot=",
        "/capacityInBytes=",
        "/device/connectable/",
        "/addressType=",
    ];
    let fixed = |xml: &str| {
        let mut all = leaves(xml, "CloneVM_Task");
        all.retain(|leaf| !FREE.iter().any(|it| leaf.contains(it)));
        // The Go manager also edits a disk that keeps the template's size.
        let at = |end| all.iter().position(|it| it.ends_with(end));
        if let (Some(edit), Some(_), Some(next)) =
            (at("=edit"), at("/capacityInKB=10485760"), at("=remove"))
        {
            all.drain(edit..next);
        }
        all
    };
    let clones = vcenter.requests("CloneVM_Task").await?;
    for (name, theirs) in run["cloneRequests"].as_object().unwrap() {
        let ours = clones.iter().find(|it| it.contains(&format!("<name>{name}</name>"))).unwrap();
        assert_eq!(fixed(ours), fixed(text(theirs)), "{name}");
        assert_eq!(ours.contains("<keyId>"), name == "crypto");
    }
    let keys = vcenter.requests("GenerateKey").await?;
    let keys = Vec::from_iter(keys.iter().map(|it| leaves(it, "GenerateKey")));
    assert_eq!(keys, [leaves(text(&run["generateKeyRequests"][0]), "GenerateKey")]);

    for (name, theirs) in run["guestMetadata"].as_object().unwrap() {
        let ours = metadata(&vcenter.vm(name).await?.unwrap())?;
        let mut theirs = serde_saphyr::from_str(text(theirs))?;
        align(&mut theirs, &ours, &["macaddress"]);
        assert_eq!(ours, theirs);
    }
    Ok(())
}

#[test]
#[ignore = "needs go and KUBE_MANAGER_CORPUS"]
fn govmomis_inputs_give_the_same_objects_and_clones_and_its_objects_are_taken_over() -> Result<()> {
    /// The Go manager makes no VSphereVM for a metric of 0, and never marks a claim as bound.
    const OURS: [&str; 7] = [
        "VSphereMachine metric-zero /spec/providerID",
        "VSphereMachine metric-zero /status/addresses",
        "VSphereMachine metric-zero /status/conditions",
        "VSphereMachine metric-zero /status/deprecated",
        "VSphereMachine metric-zero /status/initialization",
        "VSphereMachine metric-zero /status/network",
        "VSphereVM pooled /status/deprecated/v1beta1/conditions",
    ];
    RUNTIME.block_on(Box::pin(async {
        let ((world, _webhooks), vcenter) =
            &tokio::try_join!(World::start(Mode::Govmomi), Simulator::start())?;
        vcenter.set(Switch::Dhcp, true).await?;
        vcenter.snapshot("DC0_C0_RP0_VM1").await?;
        vcenter.add_folder("k8s").await?;
        vcenter.add_tag("k8s-region", "r", &["/DC0"]).await?;
        vcenter.add_tag("k8s-zone", "z", &["/DC0/host/DC0_C0"]).await?;
        vcenter.add_key_provider("kms-a").await?;
        world.create::<Namespace>("demo", json!({})).await?;
        let mut run = read("vsphere-1.16/govmomi.json")?;
        replace(&mut run, "capv-system", &world.ns);
        replace(&mut run, "${VCENTER}", vcenter.server());
        replace(&mut run, "${THUMBPRINT}", vcenter.thumbprint());
        // The manual's step before a switch.
        replace(
            &mut run,
            r#""username":"capv""#,
            &format!(r#""username":"capv","servers":"{}""#, vcenter.server()),
        );

        let manager = start(world, &run).await?;
        let (first, rest) = split(items(&run["inputs"]), "VSphereClusterIdentity rival");
        play(world, first).await?;
        world.reaches::<VSphereClusterIdentity>("shared", "Ready: True").await?;
        let (deletion, rest) = rest.split_last().unwrap();
        play(world, rest).await?;
        assert!(text(&deletion["delete"]).ends_with("/vspheremachines/soft"));
        world.reaches::<VSphereMachine>("demo/soft", "Ready: True").await?;
        world.delete::<VSphereMachine>("demo/soft").await?;
        world.until::<VSphereMachine>("demo/soft", Value::is_null).await?;
        let zero = world.reaches::<VSphereVM>("demo/metric-zero", "Ready: True").await?;
        assert_eq!(zero["spec"]["network"]["routes"][0]["metric"], 0);
        assert_same(world, items(&run["objects"]), &CHOSEN, &OURS).await?;
        assert_same_requests(vcenter, &run).await?;

        manager.stop().await?;
        let tasks = vcenter.tasks().await?;
        let _manager = take_over(world, &run, &CHOSEN, &["pooled"]).await?;
        assert_same(world, items(&run["objects"]), &CHOSEN, &OURS).await?;
        assert_eq!(vcenter.tasks().await?, tasks);
        Ok(())
    }))
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn a_supervisors_inputs_give_the_same_objects_and_a_worker_without_a_zone_waits() -> Result<()> {
    /// Go's zero values, which mean "unset".
    const OURS: [&str; 5] = [
        "VirtualMachineSetResourcePolicy demo /spec/resourcePool/limits",
        "VirtualMachineSetResourcePolicy demo /spec/resourcePool/reservations",
        "VirtualMachineSetResourcePolicy own /spec/resourcePool/limits",
        "VirtualMachineSetResourcePolicy own /spec/resourcePool/reservations",
        "SubnetSet demo /spec/subnetDHCPConfig",
    ];
    RUNTIME.block_on(Box::pin(async {
        let mut run = read("vsphere-1.16/supervisor.json")?;
        let world = &World::on(&Mode::Supervisor.plane().await?, &[Mode::Supervisor]).await?;
        let _webhooks = world
            .install(Mode::Supervisor, &[&flags(&run)[..], &["--namespace", &world.ns]].concat())
            .await?;
        let kubeconfig = json!(fs::read_to_string(world.admin().kubeconfig())?).to_string();
        replace(&mut run, r#""${WORKLOAD_KUBECONFIG}""#, &kubeconfig);
        // The manual's step for an account whose rules go beyond the manager's.
        let grant = "
{apiVersion: v1, kind: Namespace, metadata: {name: demo}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pods, namespace: demo}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pods}
subjects: [{kind: ServiceAccount, name: capv-controller-manager, namespace: $NS}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pods, namespace: demo}
rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]";
        world.apply_yaml(&grant.replace("$NS", &world.ns)).await?;

        let manager = start(world, &run).await?;
        let (first, rest) = split(items(&run["inputs"]), "Machine a2");
        play(world, first).await?;
        let group = world.until::<VirtualMachineGroup>("demo/demo", Value::is_object).await?;
        let at_first = &run["onTheWay"][3]["group"];
        assert_eq!(
            json!({"annotations": group["metadata"]["annotations"], "spec": group["spec"]}),
            *at_first
        );
        play(world, rest).await?;
        assert_same(world, items(&run["objects"]), &[], &OURS).await?;

        manager.stop().await?;
        let _manager = take_over(world, &run, &[], &[]).await?;
        assert_same(world, items(&run["objects"]), &[], &OURS).await
    }))
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn an_older_supervisor_gets_the_same_objects_at_v1alpha2() -> Result<()> {
    /// Go's zero values, which mean "unset".
    const OURS: [&str; 2] = [
        "VirtualMachineSetResourcePolicy vds /spec/resourcePool/limits",
        "VirtualMachineSetResourcePolicy vds /spec/resourcePool/reservations",
    ];
    RUNTIME.block_on(Box::pin(async {
        let run = read("vsphere-1.16/supervisor.json")?["secondRun"].take();
        let world = &World::on(&Mode::Supervisor.plane().await?, &[Mode::Supervisor]).await?;
        for plural in
            ["virtualmachines", "virtualmachineservices", "virtualmachinesetresourcepolicies"]
        {
            let name = format!("{plural}.vmoperator.vmware.com");
            let mut versions =
                world.read::<CustomResourceDefinition>(&name).await?["spec"]["versions"].take();
            for version in versions.as_array_mut().unwrap() {
                let is_old = version["name"] == "v1alpha2";
                (version["storage"], version["served"]) = (is_old.into(), is_old.into());
            }
            world
                .patch::<CustomResourceDefinition>(&name, json!({"spec": {"versions": versions}}))
                .await?;
        }
        world.create::<Namespace>("two", json!({})).await?;
        let _webhooks = world.install(Mode::Supervisor, &flags(&run)).await?;

        let manager = start(world, &run).await?;
        play(world, items(&run["inputs"])).await?;
        assert_same(world, items(&run["objects"]), &[], &OURS).await?;
        manager.stop().await?;
        take_over(world, &run, &[], &[]).await.map(drop)
    }))
}

async fn assert_same_verdicts(world: &World, run: &Value) -> Result<()> {
    let manager = world.manager(&flags(run)).await?;
    for case in items(&run["admission"]) {
        let request = json!({
            "uid": "u",
            "operation": if case["oldObject"].is_null() { "CREATE" } else { "UPDATE" },
            "object": case["object"], "oldObject": case["oldObject"], "dryRun": case["dryRun"] == true,
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let response = post(&manager, text(&case["path"]), &review).await?;
        assert_eq!(
            u64::from(response.status().as_u16()),
            case["httpStatus"].as_u64().unwrap_or(200),
            "{case}"
        );
        if response.status() != 200 {
            continue;
        }
        let response = response.json::<Value>().await?["response"].take();
        let patch = response["patch"].as_str().map(|it| BASE64_STANDARD.decode(it)).transpose()?;
        let patch = patch.map(|it| serde_json::from_slice::<Value>(&it)).transpose()?;
        let patch = patch.filter(|it| !items(it).is_empty());
        let code = Some(&response["status"]["code"]).filter(|_| response["allowed"] == false);
        assert_eq!(
            json!([response["allowed"], code, patch]),
            json!([case["allowed"], case["code"], case["patch"]]),
            "{case}: {response}"
        );
        // Ours names the field itself where theirs names the spec, and spells it as v1beta2 does.
        let causes = items(&response["status"]["details"]["causes"]);
        for field in items(&case["fields"]) {
            let field = text(field).replace("namingStrategy", "naming");
            assert!(
                causes.iter().any(|it| text(&it["field"]).starts_with(&field)),
                "{field}: {response}"
            );
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn each_recorded_review_gets_the_same_verdict_and_patch() -> Result<()> {
    let [govmomi, supervisor] =
        ["govmomi", "supervisor"].map(|it| read(&format!("vsphere-1.16/{it}.json")).unwrap());
    scenario(Mode::Govmomi, async |world| assert_same_verdicts(world, &govmomi).await)?;
    scenario(Mode::Supervisor, async |world| {
        assert_same_verdicts(world, &supervisor).await?;
        assert_same_verdicts(world, &supervisor["secondRun"]).await
    })
}
