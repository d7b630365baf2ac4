//! A second API server is the guest.

use std::{fs, time::Duration};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::{
    core::v1::{ConfigMap, Endpoints, Secret, Service, ServiceAccount},
    rbac::v1::{Role, RoleBinding},
};
use kube_manager_testkit::{ControlPlane, FaultProxy, Objects, User, eventually};
use kube_manager_vsphere_api::{
    keys,
    supervisor::{ProviderServiceAccount, VSphereCluster},
};
use serde_json::{Value, json};

use super::{add_cluster, appears, manager, owners, passes};
use crate::world::{Mode, World, condition, owned_by, scenario};

const BALANCER: &str = "kube-system/kube-apiserver-lb-svc";
const FAILED: &str =
    "ProviderServiceAccountsReady: ProviderServiceAccountsReconciliationFailed (W)";

async fn guest_user(guest: &ControlPlane) -> Result<User> {
    let resources = ["namespaces", "secrets", "services", "endpoints"];
    guest.user("provider").allow("", &resources, &["get", "create", "patch"]).await
}

fn rules() -> Value {
    json!([{"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["get", "list", "watch"]}])
}

async fn add_account(world: &World, name: &str, target: &str, rules: Value) -> Result<Value> {
    let spec = json!({"ref": {"name": "c"}, "rules": rules, "targetNamespace": world.ns, "targetSecretName": target});
    world.create::<ProviderServiceAccount>(&world.key(name), json!({"spec": spec})).await
}

async fn issue_token(world: &World, account: &str, token: &str) -> Result<Value> {
    let (name, data) =
        (format!("{account}-secret"), json!({"token": BASE64_STANDARD.encode(token)}));
    appears::<Secret>(world, &name).await?;
    world.patch::<Secret>(&world.key(&name), json!({"data": data})).await?;
    Ok(data)
}

async fn points_at(guest: &ControlPlane, ip: &str) -> Result<()> {
    let subsets =
        json!([{"addresses": [{"ip": ip}], "ports": [{"port": 6443, "protocol": "TCP"}]}]);
    guest.until::<Endpoints>("default/supervisor", |it| it["subsets"] == subsets).await.map(drop)
}

async fn balance(world: &World, ingress: Value) -> Result<()> {
    world.set_status::<Service>(BALANCER, json!({"loadBalancer": {"ingress": [ingress]}})).await
}

#[test]
fn the_guest_follows_the_supervisors_address_and_tokens() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, guest) = (world.key("c"), ControlPlane::start().await?);
        let (user, first) = (guest_user(&guest).await?, manager(world, &[]).await?);
        add_cluster(world, "c").await?;
        let alone = world.reaches::<VSphereCluster>(&key, "Ready: True").await?;
        assert_eq!(condition(&alone, "ServiceDiscoveryReady"), "ServiceDiscoveryReady: absent");

        let unknown = "ServiceDiscoveryReady: SupervisorHeadlessServiceSetupFailed (W)";
        world.publish_kubeconfig("c", &user).await?;
        world.reaches::<VSphereCluster>(&key, "ProviderServiceAccountsReady: True").await?;
        world.reaches::<VSphereCluster>(&key, unknown).await?;
        let spec = guest.read::<Service>("default/supervisor").await?["spec"].take();
        assert_eq!(
            json!([spec["clusterIP"], spec["ports"]]),
            json!(["None", [{"port": 6443, "targetPort": 6443, "protocol": "TCP"}]])
        );

        let kubeconfig = "clusters: [{name: '', cluster: {server: 'https://192.0.2.1:6443'}}]";
        world
            .create::<ConfigMap>(
                "kube-public/cluster-info",
                json!({"data": {"kubeconfig": kubeconfig}}),
            )
            .await?;
        points_at(&guest, "192.0.2.1").await?;
        world.reaches::<VSphereCluster>(&key, "ServiceDiscoveryReady: True").await?;
        world
            .create::<Service>(
                BALANCER,
                json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 6443}]}}),
            )
            .await?;
        balance(world, json!({"hostname": "supervisor.example.com"})).await?;
        world.reaches::<VSphereCluster>(&key, unknown).await?;
        balance(world, json!({"ip": "192.0.2.2"})).await?;
        points_at(&guest, "192.0.2.2").await?;

        add_account(world, "csi", "creds", rules()).await?;
        let data = issue_token(world, "csi", "first").await?;
        guest.until::<Secret>(&world.key("creds"), |it| it["data"] == data).await?;
        let (csi, token) =
            (world.key("csi"), world.read::<Secret>(&world.key("csi-secret")).await?);
        let (role, binding) =
            (world.read::<Role>(&csi).await?, world.read::<RoleBinding>(&csi).await?);
        assert_eq!(token["type"], "kubernetes.io/service-account-token");
        assert_eq!(role["rules"], rules());
        assert_eq!(
            binding["subjects"],
            json!([{"kind": "ServiceAccount", "name": "csi", "namespace": world.ns}])
        );
        for made in [token, role, binding, world.read::<ServiceAccount>(&csi).await?] {
            assert_eq!(owners(&made), "ProviderServiceAccount/csi!");
        }

        let (successor, audit) = (guest_user(&guest).await?, guest.audit());
        world.publish_kubeconfig("c", &successor).await?;
        eventually("the new kubeconfig to be used", async || {
            ensure!(
                audit.requests(&successor).await?.iter().any(|it| it.resource == "secrets"),
                "it is not"
            );
            Ok(())
        })
        .await?;
        let data = issue_token(world, "csi", "second").await?;
        guest.until::<Secret>(&world.key("creds"), |it| it["data"] == data).await?;
        balance(world, json!({"ip": "192.0.2.3"})).await?;
        points_at(&guest, "192.0.2.3").await?;
        let stale = audit.writes(&user).await?;
        assert!(stale.is_empty(), "{stale:?}");

        world.audit().assert_settles(&world.account).await?;
        drop(first);
        let (home, away) = (world.audit(), guest.audit());
        let second = manager(world, &[]).await?;
        eventually("the guest to be visited", async || {
            let requests = away.requests(&successor).await?;
            let read = |resource| requests.iter().any(|it| it.resource == resource);
            ensure!(read("secrets") && read("endpoints"), "it has not been");
            Ok(())
        })
        .await?;
        passes(&second, &["providerserviceaccount", "servicediscovery"]).await?;
        away.assert_no_writes(&successor).await?;
        home.assert_no_writes(&world.account).await
    })
}

#[test]
fn an_account_takes_over_nothing_of_anothers_and_no_more_rights() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, guest) = (world.key("c"), ControlPlane::shared().await?);
        add_cluster(world, "c").await?;
        world.publish_kubeconfig("c", &guest_user(&guest).await?).await?;
        let mut rival = owned_by(&world.create::<ConfigMap>(&world.key("rival"), json!({})).await?);
        rival[0]["controller"] = true.into();
        let (good, metadata) = (world.key("good"), json!({"ownerReferences": rival}));
        let other =
            json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "other"});
        let theirs = [
            world.create::<ServiceAccount>(&world.key("admin"), json!({})).await?,
            world.create::<Role>(&world.key("role"), json!({"rules": rules()})).await?,
            world.create::<RoleBinding>(&world.key("bound"), json!({"roleRef": other})).await?,
        ];
        for name in ["admin", "role", "bound"] {
            add_account(world, name, name, json!([])).await?;
        }
        let foreign = json!({"metadata": metadata, "stringData": {"password": "hunter2"}});
        let foreign = world.create::<Secret>(&world.key("db-secret"), foreign).await?;

        add_account(world, "db", "db", rules()).await?;
        // As after a restore, these have an owner of its name and another uid.
        let mut former = owned_by(&add_account(world, "good", "good", rules()).await?);
        (former[0]["uid"], former[0]["controller"]) = ("former".into(), true.into());
        let metadata = json!({"ownerReferences": former});
        world.create::<Role>(&good, json!({"metadata": metadata})).await?;
        world.create::<RoleBinding>(&good, json!({"metadata": metadata, "roleRef": other})).await?;
        add_account(
            world,
            "greedy",
            "greedy",
            json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]),
        )
        .await?;
        add_account(world, "later", "good", json!([])).await?;
        add_account(world, "paused", "paused", rules()).await?;
        let pause = json!({"metadata": {"annotations": {keys::PAUSED: ""}}});
        world.patch::<ProviderServiceAccount>(&world.key("paused"), pause).await?;
        let _manager = manager(world, &[]).await?;

        let data = issue_token(world, "good", "token").await?;
        guest.until::<Secret>(&world.key("good"), |it| it["data"] == data).await?;
        let (role, binding) =
            (world.read::<Role>(&good).await?, world.read::<RoleBinding>(&good).await?);
        assert_eq!([owners(&role), owners(&binding)], ["ProviderServiceAccount/good!"; 2]);
        assert_eq!(binding["roleRef"]["name"], "good");
        let status = world.reaches::<VSphereCluster>(&key, FAILED).await?["status"].to_string();
        for cause in ["db-secret exists", "ProviderServiceAccount greedy", "is that of good"] {
            assert!(status.contains(cause), "{status}");
        }
        assert_eq!(world.read::<Secret>(&world.key("db-secret")).await?, foreign);
        for cause in
            ["ServiceAccount $/admin exists", "Role $/role exists", "RoleBinding $/bound exists"]
        {
            assert!(status.contains(&cause.replace('$', &world.ns)), "{status}");
        }
        let left = [
            world.read::<ServiceAccount>(&world.key("admin")).await?,
            world.read::<Role>(&world.key("role")).await?,
            world.read::<RoleBinding>(&world.key("bound")).await?,
        ];
        assert_eq!(left, theirs);
        assert!(world.read::<Secret>(&world.key("admin-secret")).await?.is_null());
        assert!(guest.read::<Secret>(&world.key("db")).await?.is_null());
        assert!(world.read::<Role>(&world.key("greedy")).await?.is_null());
        assert!(world.read::<ServiceAccount>(&world.key("paused")).await?.is_null());

        for name in ["admin", "role", "bound", "db", "greedy", "later"] {
            world.delete::<ProviderServiceAccount>(&world.key(name)).await?;
        }
        world.reaches::<VSphereCluster>(&key, "ProviderServiceAccountsReady: True").await.map(drop)
    })
}

/// One worker that waited for each in turn would need far longer than a test may wait.
#[test]
fn guests_that_do_not_respond_hold_no_worker() -> Result<()> {
    const SILENT: usize = 12;
    scenario(Mode::Supervisor, async |world| {
        let guest = ControlPlane::shared().await?;
        let (user, proxy) = (guest_user(&guest).await?, FaultProxy::start(&guest)?);
        let fault = proxy.when().resource("services").delay(Duration::from_secs(600));
        let accounts = proxy.when().resource("secrets").delay(Duration::from_secs(600));
        let data = json!({"value": BASE64_STANDARD.encode(fs::read(proxy.kubeconfig(&user)?)?)});
        for name in (0..SILENT).map(|n| format!("silent-{n}")) {
            add_cluster(world, &name).await?;
            let secret = json!({"metadata": {"labels": {keys::CLUSTER_NAME: name}}, "data": data});
            world.create::<Secret>(&world.key(&format!("{name}-kubeconfig")), secret).await?;
            let spec = json!({"ref": {"name": name}, "rules": [], "targetNamespace": "default", "targetSecretName": name});
            world
                .create::<ProviderServiceAccount>(&world.key(&name), json!({"spec": spec}))
                .await?;
        }
        let flags = ["--servicediscovery-concurrency=1", "--providerserviceaccount-concurrency=1"];
        let _manager = manager(world, &flags).await?;
        for n in 0..SILENT {
            issue_token(world, &format!("silent-{n}"), "token").await?;
        }
        fault.wait_for_hits(SILENT).await?;
        accounts.wait_for_hits(SILENT).await?;

        add_cluster(world, "c").await?;
        world.publish_kubeconfig("c", &user).await?;
        world
            .reaches::<VSphereCluster>(&world.key("c"), "ProviderServiceAccountsReady: True")
            .await?;
        let is_reported = |it: &Value| !condition(it, "ServiceDiscoveryReady").ends_with("absent");
        world.until::<VSphereCluster>(&world.key("c"), is_reported).await.map(drop)
    })
}
