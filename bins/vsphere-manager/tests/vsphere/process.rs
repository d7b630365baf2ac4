//! Modes, settings, listeners, election and the help.

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube_manager_testkit::{ControlPlane, Objects, eventually, http_get};
use kube_manager_vsphere_api::crds;
use reqwest::{Client, tls::TlsInfo};
use serde_json::{Value, json};

use crate::world::{Manager, Mode, RUNTIME, World, at_version, deploy_dir, scenario};

const GOVMOMI_HOOK: &str = "/mutate-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachine";
const SUPERVISOR_HOOK: &str =
    "/validate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachine";

/// The diagnostics' certificate is made at the start, so nobody can know it.
fn client() -> Result<Client> {
    Ok(Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).tls_info(true).build()?)
}

pub(crate) async fn post(manager: &Manager, path: &str, body: &Value) -> Result<reqwest::Response> {
    Ok(client()?.post(format!("https://{}{path}", manager.webhooks)).json(body).send().await?)
}

/// The status of each mode's hook, and of `/convert`.
async fn paths(manager: &Manager) -> Result<[u16; 3]> {
    let status = async |path| anyhow::Ok(post(manager, path, &json!({})).await?.status().as_u16());
    Ok([status(GOVMOMI_HOOK).await?, status(SUPERVISOR_HOOK).await?, status("/convert").await?])
}

#[test]
fn only_the_paths_of_the_mode_that_is_on_are_served() -> Result<()> {
    for (mode, expected) in [(Mode::Govmomi, [200, 404, 400]), (Mode::Supervisor, [404, 200, 400])]
    {
        scenario(mode, async |world| {
            let audit = world.audit();
            let manager = world.manager(&[]).await?;
            assert_eq!(paths(&manager).await?, expected);
            let other = if mode == Mode::Govmomi { "vmware.infra" } else { "infra" };
            let requests = audit.requests(&world.account).await?;
            assert!(
                !requests.iter().any(|it| it.group.starts_with(other) && !it.resource.is_empty())
            );
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn without_v1beta2_or_with_both_modes_it_exits_and_late_crds_are_found() -> Result<()> {
    RUNTIME.block_on(async {
        let modes = [Mode::Govmomi, Mode::Supervisor];
        let world = World::on(&ControlPlane::start().await?, &modes).await?;
        let old = crds::govmomi().into_iter().map(|it| at_version(json!(it), "v1beta1"));
        world.install_crds(old.map(|it| serde_json::from_value(it).unwrap())).await?;
        let hopeless = Manager::spawn(&world, &[])?;
        assert_eq!(hopeless.process.wait_exit().await?.code(), Some(1));
        assert_eq!(hopeless.process.log().matches("waiting for a VSphereCluster").count(), 7);

        let patient = Manager::spawn(&world, &["--allow-both-modes"])?;
        patient.process.wait_for_log("waiting for a VSphereCluster").await?;
        world.install_crds_from(deploy_dir().join("crds")).await?;
        patient.until_ready().await?;

        let torn = Manager::spawn(&world, &[])?.process;
        assert_eq!(torn.wait_exit().await?.code(), Some(1));
        assert!(torn.log().contains("--allow-both-modes"), "{}", torn.log());
        let both = world.manager(&["--allow-both-modes"]).await?;
        assert_eq!(paths(&both).await?, [200, 200, 400]);
        both.stop().await
    })
}

#[test]
fn the_help_needs_no_cluster_and_explains_every_setting() -> Result<()> {
    let samples = [
        ("--sync-period", "[default: 10m]"),
        ("--feature-gates", "NodeAntiAffinity"),
        ("POD_NAMESPACE", "capv-system"),
    ];
    deploy_tests::check_help(
        env!("CARGO_BIN_EXE_vsphere-manager"),
        "Cluster API's infrastructure provider",
        &samples,
    )
}

#[test]
fn a_standby_responds_in_the_requests_version_with_a_replaced_certificate() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let _leader = world.manager(&["--leader-elect"]).await?;
        world
            .until::<Lease>(&world.key("capv-controller-manager-runtime"), Value::is_object)
            .await?;
        let standby = world.manager(&["--leader_elect=true"]).await?;

        for version in ["admission.k8s.io/v1beta1", "admission.k8s.io/v1"] {
            let request =
                json!({"uid": "u", "operation": "CREATE", "object": {"spec": {"template": "t"}}});
            let review =
                json!({"apiVersion": version, "kind": "AdmissionReview", "request": request});
            let response: Value = post(&standby, GOVMOMI_HOOK, &review).await?.json().await?;
            assert_eq!(
                json!([response["apiVersion"], response["response"]["patchType"]]),
                json!([version, "JSONPatch"])
            );
        }
        let old =
            json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha4", "kind": "VSphereVM"});
        let request = json!({"uid": "u", "desiredAPIVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "objects": [old]});
        let response: Value =
            post(&standby, "/convert", &json!({"request": request})).await?.json().await?;
        assert_eq!(response["response"]["result"]["status"], "Failure");
        assert!(response["response"]["result"]["message"].as_str().unwrap().contains("migrate"));

        let served = async || {
            let response = post(&standby, GOVMOMI_HOOK, &json!({})).await?;
            anyhow::Ok(
                response
                    .extensions()
                    .get::<TlsInfo>()
                    .and_then(|it| Some(it.peer_certificate()?.to_vec())),
            )
        };
        let first = served().await?.unwrap();
        world.renew_certificate()?;
        eventually("the new certificate", async || {
            ensure!(served().await?.is_some_and(|now| now != first), "the old one is served");
            Ok(())
        })
        .await
    })
}

#[test]
fn diagnostics_need_a_grant_unless_they_are_insecure() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let manager = world
            .manager(&["--insecure-diagnostics=false", "--tls-min-version=VersionTLS13"])
            .await?;
        let (url, client) = (|path| format!("https://{}{path}", manager.diagnostics), client()?);
        let (stranger, scraper) = (
            world.user("stranger").await?,
            world.service_account(&world.ns, "capv-controller-manager").await?,
        );
        assert_eq!(client.get(url("/metrics")).send().await?.status(), 401);
        assert_eq!(
            client.get(url("/metrics")).bearer_auth(stranger.token()).send().await?.status(),
            403
        );

        let grant = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS-scraper}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}, {nonResourceURLs: [/debug/flags/v], verbs: [put]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS-scraper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS-scraper}
subjects: [{kind: ServiceAccount, name: capv-controller-manager, namespace: $NS}]";
        world.apply_yaml(&grant.replace("$NS", &world.ns)).await?;
        let page = client.get(url("/metrics")).bearer_auth(scraper.token()).send().await?;
        assert!(page.error_for_status()?.text().await?.contains("rest_client_requests_total"));
        client
            .put(url("/debug/flags/v"))
            .bearer_auth(scraper.token())
            .body("6")
            .send()
            .await?
            .error_for_status()?;
        client.get(url("/metrics")).bearer_auth(world.user("other").await?.token()).send().await?;
        manager.process.wait_for_log("TRACE").await?;

        let open = world.manager(&[]).await?;
        assert_eq!(http_get(&format!("http://{}/metrics", open.diagnostics)).await?.status(), 200);
        assert_eq!(
            http_get(&format!("http://{}/debug/flags/v", open.diagnostics)).await?.status(),
            404
        );
        for probe in ["healthz", "readyz"] {
            assert_eq!(
                http_get(&format!("http://{}/{probe}/webhook", open.health)).await?.status(),
                200
            );
        }
        Ok(())
    })
}

#[test]
fn every_flag_is_accepted_and_a_bad_one_is_named() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let controllers = "vspherecluster vspheremachine vspheremachinetemplate providerserviceaccount \
            servicediscovery vspherevm vsphereclusteridentity vspheredeploymentzone virtualmachinegroup clustercache";
        let workers = controllers
            .split(' ')
            .map(|name| format!("--{name}-concurrency=3 "))
            .collect::<String>();
        let flags = format!(
            "{workers} --leader-elect --leader-election-id=lock --leader-elect-lease-duration=20s \
            --leader-elect-renew-deadline 15s --leader-elect-retry-period=1s --namespace={} --sync-period=1h \
            --kube-api-qps=20.5 --kube_api_burst=100 --clustercache-client-qps=0 --clustercache-client-burst=0 \
            --network-provider=NSX --feature-gates=AllAlpha=true,NodeAntiAffinity=false \
            --webhook-cert-name=tls.crt --webhook-key-name=tls.key --tls-min-version=VersionTLS10 \
            --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 \
            --profiler-address= --contention-profiling --pod-name=p -v=4 --logging-format=json \
            --vmodule= --log-flush-frequency=1s --kubeconfig={}",
            world.ns,
            world.account.kubeconfig().display(),
        );
        let manager = world.manager(&flags.split_whitespace().collect::<Vec<_>>()).await?;
        let lease = world.until::<Lease>(&world.key("lock"), Value::is_object).await?;
        assert_eq!(lease["spec"]["leaseDurationSeconds"], 20);
        manager.stop().await?;

        for (flag, named) in [
            ("--feature-gates=Unknown=true", "Unknown"),
            ("--skip-crd-migration-phases=Everything", "Everything"),
            ("--sync-period=often", "sync-period"),
            ("--tls-min-version=SSL", "SSL"),
            ("--vspheremachine-concurrency=0", "no workers"),
            ("--webhook-key-name=absent.key", "absent.key"),
        ] {
            let process = Manager::spawn(world, &[flag])?.process;
            let status = process.wait_exit().await?;
            assert!(
                !status.success() && (status.code() == Some(1) || !flag.contains("phases")),
                "{flag}"
            );
            assert!(process.log().contains(named), "{flag}: {}", process.log());
        }
        Ok(())
    })
}

#[test]
fn the_released_arguments_start_it_and_only_a_supervisor_minds_the_operators_version() -> Result<()>
{
    // But for `--diagnostics-address=:8443`, which is no address for a test.
    const RELEASED: [&str; 5] = [
        "--leader-elect",
        "--insecure-diagnostics=false",
        "--v=4",
        "--vm-operator-api-version=v1alpha5",
        "--feature-gates=MultiNetworks=false,NodeAntiAffinity=false,NamespaceScopedZones=false,NodeAutoPlacement=false,PriorityQueue=true,ReconcilerRateLimiting=true",
    ];
    const ODD: &str = "--vm-operator-api-version=v1alpha3";
    scenario(Mode::Govmomi, async |world| {
        world.manager(&RELEASED).await?.stop().await?;
        world.manager(&[ODD]).await?.stop().await
    })?;
    scenario(Mode::Supervisor, async |world| {
        world.manager(&RELEASED).await?.stop().await?;
        let process = Manager::spawn(world, &[ODD])?.process;
        assert_eq!(process.wait_exit().await?.code(), Some(1));
        assert!(process.log().contains("v1alpha3"), "{}", process.log());
        Ok(())
    })
}

#[test]
fn the_manifests_need_no_cluster_and_move_to_another_namespace() -> Result<()> {
    deploy_tests::check_manifests(
        env!("CARGO_BIN_EXE_vsphere-manager"),
        "capv-system",
        &["supervisor"],
    )
}
