use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod, Secret};
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube_manager_testkit::{ControlPlane, Process, Programs, User, eventually, eventually_within};

use crate::support::{assert_fails, code, config_map, crd_yaml, create};

#[test]
fn the_shared_plane_outlives_the_runtime_that_used_it() -> Result<()> {
    let visit = || {
        tokio::runtime::Runtime::new()?.block_on(async {
            // Spawned, which also shows that the kit's futures are `Send`.
            tokio::spawn(async {
                let plane = ControlPlane::shared().await?;
                let namespace = plane.namespace("shared").await?;
                plane.apply_yaml_in(&namespace, &serde_json::to_string(&config_map("a"))?).await?;
                plane.wait_for::<Namespace>("", &namespace, |_| true).await?;
                let (audit, user) = (plane.audit(), plane.user("reader").await?);
                user.client().apiserver_version().await?;
                audit.assert_no_writes(&user).await?;
                anyhow::Ok((plane.url().to_owned(), namespace))
            })
            .await?
        })
    };
    let (first, second) = (visit()?, visit()?);
    assert_eq!(first.0, second.0);
    assert_ne!(first.1, second.1);
    Ok(())
}

#[tokio::test]
async fn the_shared_plane_cannot_be_stopped() -> Result<()> {
    assert_fails(ControlPlane::shared().await?.restart_apiserver().await, &["shared"]);
    Ok(())
}

#[tokio::test]
async fn kubectl_reads_the_kubeconfig_and_pods_need_no_account() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("kubectl").await?;
    let cache = tempfile::tempdir()?;
    let mut kubectl = Command::new(Programs::locate()?.kubectl());
    kubectl.env("KUBECONFIG", plane.kubeconfig()).env("KUBECACHEDIR", cache.path());
    let kubectl = Process::spawn(kubectl.args(["run", "p", "--image=none", "-n", &namespace]))?;
    assert!(kubectl.wait_exit().await?.success(), "{}", kubectl.log());
    plane.wait_for::<Pod>(&namespace, "p", |_| true).await?;
    Ok(())
}

#[tokio::test]
async fn the_builder_chooses_the_version_of_kubernetes() -> Result<()> {
    let plane = ControlPlane::builder().kubernetes("1.30").start().await?;
    assert_eq!(plane.client().apiserver_version().await?.minor, "30");
    let nonsense = ControlPlane::builder().kubernetes("../1.30").start().await;
    assert_fails(nonsense, &["\"../1.30\" is no version of Kubernetes"]);
    Ok(())
}

#[tokio::test]
async fn blocking_an_owners_deletion_takes_a_rule_which_works_at_once_for_a_new_kind() -> Result<()>
{
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("owners").await?;
    let own = async |user: &User, kind: &str| -> Result<()> {
        let child: ConfigMap = serde_json::from_value(serde_json::json!({"metadata": {
            "generateName": "child-",
            "ownerReferences": [{
                "apiVersion": "example.com/v1", "kind": kind, "name": "o", "uid": "o",
                "blockOwnerDeletion": true,
            }],
        }}))?;
        Api::namespaced(user.client(), &namespace).create(&Default::default(), &child).await?;
        Ok(())
    };
    let user = plane.user("owner").allow("", &["configmaps"], &["create"]).await?;
    plane.apply_yaml(&crd_yaml("Elder")).await?;
    assert_fails(own(&user, "Elder").await, &["cannot set blockOwnerDeletion"]);
    user.allow("example.com", &["elders/finalizers"], &["update"]).await?;
    own(&user, "Elder").await?;

    // By now the admission plugin has cached the kinds.
    let rbac = "
        {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: a}
        rules:
        - {apiGroups: [''], resources: [configmaps], verbs: [create]}
        - {apiGroups: [example.com], resources: [youngers/finalizers], verbs: [update]}
---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: a}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}
        subjects: [{kind: ServiceAccount, name: a}]";
    plane.apply_yaml_in(&namespace, &format!("{}---{rbac}", crd_yaml("Younger"))).await?;
    own(&plane.service_account(&namespace, "a").await?, "Younger").await
}

#[tokio::test]
async fn a_failed_start_shows_the_log() {
    let apiserver = ControlPlane::builder().apiserver_arg("--no-such-flag").start().await;
    assert_fails(apiserver, &["kube-apiserver exited", "unknown flag: --no-such-flag"]);
}

#[tokio::test]
async fn data_survives_a_restart_and_nothing_survives_a_drop() -> Result<()> {
    let plane = ControlPlane::builder().audit(false).start().await?;
    assert_fails(plane.audit().assert_no_writes("admin").await, &["audit(false)"]);
    let user = plane.user("user").allow("", &["configmaps"], &["*"]).await?;
    let maps = Api::<ConfigMap>::namespaced(user.client(), "default");
    let before = create(&maps, "kept").await?;

    plane.stop_apiserver().await?;
    assert_eq!(code(maps.get("kept").await), 0);
    plane.start_apiserver().await?;
    assert_eq!(maps.get("kept").await?.uid(), before.uid());
    assert_fails(plane.start_apiserver().await, &["already running"]);

    let dir = plane.kubeconfig().parent().unwrap().to_owned();
    drop((plane, user));
    assert!(!dir.exists());
    assert_eq!(code(maps.get("kept").await), 0);
    Ok(())
}

#[tokio::test]
async fn a_restore_takes_objects_and_resource_versions_back() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let user = plane.user("user").allow("", &["configmaps"], &["*"]).await?;
    let maps = Api::<ConfigMap>::namespaced(user.client(), "default");
    let version = |map: ConfigMap| map.resource_version().unwrap().parse::<u64>().unwrap();
    let kept = create(&maps, "kept").await?;
    let snapshot = plane.snapshot().await?;

    for _ in 0..2 {
        maps.delete("kept", &Default::default()).await?;
        let mut newest = 0;
        for number in 0..100 {
            newest = version(create(&maps, &format!("lost-{number}")).await?);
        }
        plane.restore(&snapshot).await?;
        assert_eq!(maps.list(&Default::default()).await?.items, std::slice::from_ref(&kept));
        assert!(version(create(&maps, "later").await?) < newest);
    }
    assert_fails(ControlPlane::shared().await?.restore(&snapshot).await, &["not of this one"]);
    Ok(())
}

#[tokio::test]
async fn the_garbage_collector_follows_custom_owners_and_empties_namespaces() -> Result<()> {
    let plane = ControlPlane::builder().garbage_collector().start().await?;
    let namespace = plane.namespace("gc").await?;
    let owner = "{apiVersion: example.com/v1, kind: Owner, metadata: {name: o}}";
    plane.apply_yaml_in(&namespace, &format!("{owner}\n---\n{}", crd_yaml("Owner"))).await?;
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Owner"));
    let owners = Api::<DynamicObject>::namespaced_with(plane.client(), &namespace, &kind);
    let mut child = config_map("child");
    child.owner_references_mut().extend(kube::Resource::owner_ref(&owners.get("o").await?, &kind));
    let maps = Api::<ConfigMap>::namespaced(plane.client(), &namespace);
    maps.create(&Default::default(), &child).await?;

    owners.delete("o", &Default::default()).await?;
    plane.wait_gone::<ConfigMap>(&namespace, "child").await?;

    Api::<Namespace>::all(plane.client()).delete(&namespace, &Default::default()).await?;
    plane.wait_gone::<Namespace>("", &namespace).await
}

#[tokio::test]
async fn a_controller_manager_takes_and_renews_a_named_lease() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("rival").await?;
    let user = plane
        .user("rival")
        .allow_in(&namespace, "coordination.k8s.io", &["leases"], &["*"])
        .await?;
    let place = format!("--leader-elect-resource-namespace={namespace}");
    let args = ["--leader-elect-resource-name=lock", &place, "--leader-elect-retry-period=500ms"];
    let rival = plane.controller_manager(&user, &args).await?;

    let renewed_for_a_while = |lease: &Lease| {
        let spec = lease.spec.clone().unwrap();
        spec.renew_time.unwrap().0.duration_since(spec.acquire_time.unwrap().0).as_secs() >= 3
    };
    plane.wait_for(&namespace, "lock", renewed_for_a_while).await?;
    assert_eq!(rival.exit_status(), None);
    Ok(())
}

#[tokio::test]
async fn a_failed_wait_says_what_it_saw() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("wait").await?;
    let secret = "
        apiVersion: v1
        kind: Secret
        metadata: {name: s, labels: {color: blue}, annotations: {copy: hunter2}}
        stringData: {password: hunter2}";
    plane.apply_yaml_in(&namespace, secret).await?;
    let hasty = plane.with_timeout(Duration::from_millis(100));

    let wrong = hasty.wait_for::<Secret>(&namespace, "s", |_| false).await;
    let title = format!("Secret {namespace}/s");
    let message = assert_fails(wrong, &[&title, "color: blue", "password: (hidden)"]);
    assert!(!message.contains("hunter2") && !message.contains("aHVudGVyMg"), "{message}");
    assert_fails(hasty.wait_for::<Secret>(&namespace, "t", |_| true).await, &["not found"]);
    assert_fails(hasty.wait_gone::<Secret>(&namespace, "s").await, &["to go", "color: blue"]);
    assert_fails(hasty.wait_gone::<Secret>("", "s").await, &["nothing is served"]);
    plane.wait_gone::<Secret>(&namespace, "t").await
}

#[tokio::test(start_paused = true)]
async fn eventually_retries_and_keeps_the_last_error() -> Result<()> {
    let mut tries = 0;
    let third = eventually("three tries", async || {
        tries += 1;
        ensure!(tries == 3, "only {tries}");
        Ok(tries)
    });
    assert_eq!(third.await?, 3);

    let never = eventually::<()>("rain", async || anyhow::bail!("it is dry")).await;
    assert_fails(never, &["waited 60s for rain: it is dry"]);
    let hung = eventually_within::<()>(Duration::from_secs(9), "rain", std::future::pending).await;
    assert_fails(hung, &["waited 9s", "never returned"]);
    Ok(())
}
