use anyhow::Result;
use k8s_openapi::{
    api::{
        admissionregistration::v1::ValidatingWebhookConfiguration,
        apps::v1::{DaemonSet, Deployment},
        core::v1::{ConfigMap, Endpoints, Node, Pod, Secret, ServiceAccount},
        policy::v1::PodDisruptionBudget,
        rbac::v1::{ClusterRole, ClusterRoleBinding},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use kube::ResourceExt;
use kube_manager_testkit::{Objects, free_port, http_get};
use kube_manager_user_cluster_api::seed::Cluster;
use kube_manager_user_cluster_controllers::components::crds;
use serde_json::{Value, json};

use super::{EVERYTHING, created, entry, flatcar::flatcar_node, having, on_seed};
use crate::tenant::{NAME, Tenant, cluster_authority, fresh_scenario, scenario};

const COREDNS: &str = "kube-system/coredns";

#[test]
fn an_empty_cluster_gets_its_components_as_far_as_the_seed_has_inputs() -> Result<()> {
    fresh_scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        seed.delete::<Secret>(&on_seed("ca")).await?;
        seed.delete::<Secret>(&on_seed("cloud-config")).await?;
        let (audit, manager) = (user.audit(), tenant.start(&["-cloud-provider-name=aws"])?);

        manager.wait_for_log("the seed has no Secret cluster-demo/ca").await?;
        user.until::<ClusterRole>("system:kubermatic:viewers", Value::is_object).await?;
        assert!(user.read::<Deployment>(COREDNS).await?.is_object());
        assert!(user.read::<Deployment>("kube-system/metrics-server").await?.is_null());
        assert!(user.all::<ValidatingWebhookConfiguration>("").await?.is_empty());
        assert_eq!(manager.probe("/readyz").await?, 500);

        seed.create::<Secret>(&on_seed("ca"), cluster_authority()).await?;
        manager.until_ready().await?;
        let created = created(tenant, &audit).await?;
        having(&created, &["webhookconfigurations"], 6);
        having(&created, &["cloud-config"], 0);
        assert!(user.read::<Deployment>("kube-system/metrics-server").await?.is_object());
        assert_eq!(user.all::<Crd>("").await?.len(), 6);
        assert_eq!(manager.exit_status(), None);
        tenant.assert_settles().await
    })
}

#[test]
fn ours_is_repaired_and_what_others_own_survives_with_everything_on() -> Result<()> {
    fresh_scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        let profiles = "operatingsystemprofiles.operatingsystemmanager.k8c.io";
        let mut theirs = json!(crds().into_iter().find(|crd| crd.name_any() == profiles));
        let schema = "/spec/versions/0/schema/openAPIV3Schema";
        *theirs.pointer_mut(schema).unwrap() = json!({"type": "object", "title": "theirs"});
        user.create::<Crd>(profiles, theirs).await?;
        let role =
            json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"});
        user.create::<ClusterRoleBinding>("system:coredns", json!({"roleRef": role})).await?;
        let stray = "kube-system/gatekeeper-controller-manager";
        user.create::<PodDisruptionBudget>(stray, json!({"spec": {"minAvailable": 1}})).await?;
        user.create::<Node>("a", flatcar_node()).await?;
        let keys = json!({"stringData": {"alice": "a", "bob": "b"}});
        seed.create::<Secret>(&on_seed("usersshkeys"), keys).await?;

        let flags = [EVERYTHING, &["-overwrite-registry=mirror.example.test:5000"]].concat();
        let manager = tenant.start_ready(&flags).await?;

        // Only a CRD from -crd-dir replaces one that exists.
        let title = user.read::<Crd>(profiles).await?.pointer(schema).unwrap()["title"].clone();
        assert_eq!(title == "theirs", tenant.corpus.is_none());
        let binding = user.read::<ClusterRoleBinding>("system:coredns").await?;
        assert_eq!(binding["roleRef"]["name"], "system:coredns");
        assert!(user.read::<PodDisruptionBudget>(stray).await?.is_object());

        user.until::<DaemonSet>("kube-system/flatcar-linux-update-agent", Value::is_object).await?;
        let workloads =
            [user.all::<Deployment>("").await?, user.all::<DaemonSet>("").await?].concat();
        assert_eq!(workloads.len(), 13);
        for workload in &workloads {
            let pod = &workload.data["spec"]["template"]["spec"];
            for container in
                ["containers", "initContainers"].iter().flat_map(|it| pod[it].as_array()).flatten()
            {
                let image = container["image"].as_str().unwrap();
                assert!(image.starts_with("mirror.example.test:5000/"), "{image}");
                assert!(!image.contains(".io/"), "{image}");
            }
        }

        // Each patch also breaks a field of ours, whose repair shows that a pass has seen it.
        let webhooks = "gatekeeper-validating-webhook-configuration";
        let mut hooks =
            user.read::<ValidatingWebhookConfiguration>(webhooks).await?["webhooks"].take();
        hooks[0]["clientConfig"]["caBundle"] = "dGhlaXJz".into();
        hooks[0]["timeoutSeconds"] = 9.into();
        user.patch::<ValidatingWebhookConfiguration>(webhooks, json!({"webhooks": hooks})).await?;
        let repaired = |it: &Value| it["webhooks"][0]["timeoutSeconds"] == 1;
        let hooks = user.until::<ValidatingWebhookConfiguration>(webhooks, repaired).await?;
        assert_eq!(hooks["webhooks"][0]["clientConfig"]["caBundle"], "dGhlaXJz");

        let secret = "gatekeeper-system/gatekeeper-webhook-server-cert";
        let patch = json!({"metadata": {"labels": null}, "stringData": {"tls.crt": "theirs"}});
        user.patch::<Secret>(secret, patch).await?;
        let secret =
            user.until::<Secret>(secret, |it| it["metadata"]["labels"].is_object()).await?;
        assert_eq!(entry(&secret, "tls.crt"), "theirs");

        let templates = async || {
            let all =
                [user.all::<Deployment>("").await?, user.all::<DaemonSet>("").await?].concat();
            anyhow::Ok(all.iter().map(|it| it.data["spec"]["template"].clone()).collect::<Vec<_>>())
        };
        let (before, serving) = (templates().await?, "kube-system/metrics-server-serving-cert");
        user.patch::<ConfigMap>(COREDNS, json!({"data": {"Corefile": ""}})).await?;
        user.patch::<Secret>(serving, json!({"stringData": {"serving.crt": "old"}})).await?;
        user.until::<ConfigMap>(COREDNS, |it| it["data"]["Corefile"] != "").await?;
        user.until::<Secret>(serving, |it| entry(it, "serving.crt") != "old").await?;
        tenant.assert_settles().await?;
        assert_eq!(templates().await?, before);
        gatekeepers_pod_can_be_evicted(tenant).await?;

        let (info, signed) = ("kube-public/cluster-info", "jws-kubeconfig-abcdef");
        user.patch::<ConfigMap>(info, json!({"data": {"kubeconfig": "", signed: "x"}})).await?;
        let info = user.until::<ConfigMap>(info, |it| it["data"]["kubeconfig"] != "").await?;
        assert_eq!(info["data"][signed], "x");

        let theirs = json!({"metadata": {"annotations": {"theirs": "x"}}});
        user.patch::<Deployment>(COREDNS, theirs.clone()).await?;
        user.patch::<Deployment>(COREDNS, json!({"spec": {"replicas": 7, "template": theirs}}))
            .await?;
        let coredns = user.until::<Deployment>(COREDNS, |it| it["spec"]["replicas"] == 2).await?;
        assert_eq!(coredns["metadata"]["annotations"]["theirs"], "x");
        assert_eq!(coredns["spec"]["template"]["metadata"]["annotations"]["theirs"], "x");

        for account in ["kube-system/default", "mla-system/default"] {
            user.create::<ServiceAccount>(account, json!({})).await?;
            user.until::<ServiceAccount>(account, |it| it["automountServiceAccountToken"] == false)
                .await?;
        }
        let keys = "kube-system/usersshkeys";
        seed.patch::<Secret>(&on_seed("usersshkeys"), json!({"data": {"bob": null}})).await?;
        user.until::<Secret>(keys, |it| it["data"] == json!({"alice": "YQ=="})).await?;
        seed.delete::<Secret>(&on_seed("usersshkeys")).await?;
        user.until::<Secret>(keys, |it| it["data"].is_null()).await?;

        tenant.assert_settles().await?;
        manager.stop().await?;
        let (on_user, on_seed) = (user.audit(), seed.audit());
        let _manager = tenant.start_ready(&flags).await?;
        // The election records an Event.
        let writes = on_user.writes(&tenant.on_user).await?;
        assert!(writes.iter().all(|write| write.resource == "events"), "{writes:?}");
        on_seed.assert_no_writes(&tenant.on_seed).await
    })
}

async fn gatekeepers_pod_can_be_evicted(tenant: &Tenant) -> Result<()> {
    let (user, key) = (&tenant.user, "gatekeeper-system/gatekeeper-controller-manager");
    user.create::<Pod>(key, user.read::<Deployment>(key).await?["spec"]["template"].take()).await?;
    // No budget protects a Pod that does not run.
    let ready = json!([{"type": "Ready", "status": "True"}]);
    user.set_status::<Pod>(key, json!({"phase": "Running", "conditions": ready})).await?;
    let pods = kube::Api::<Pod>::namespaced(user.client(), "gatekeeper-system");
    pods.evict("gatekeeper-controller-manager", &Default::default()).await?;
    Ok(())
}

#[test]
fn the_seeds_inputs_are_followed() -> Result<()> {
    scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        let manager = tenant.start_ready(&["-cloud-provider-name=azure"]).await?;
        let (source, copy) = (on_seed("cloud-config"), "kube-system/cloud-config-csi");

        seed.patch::<Secret>(&source, json!({"stringData": {"config": "new"}})).await?;
        user.until::<Secret>(copy, |it| entry(it, "config") == "new").await?;
        seed.patch::<Cluster>(NAME, json!({"spec": {"disableCsiDriver": true}})).await?;
        user.until::<Secret>(copy, Value::is_null).await?;

        seed.set_status::<Cluster>(NAME, json!({"address": {"ip": "192.0.2.11"}})).await?;
        let moved = |it: &Value| it["subsets"][0]["addresses"] == json!([{"ip": "192.0.2.11"}]);
        user.until::<Endpoints>("default/kubernetes", moved).await?;
        seed.patch::<Cluster>(NAME, json!({"spec": {"clusterNetwork": {"coreDNSReplicas": 3}}}))
            .await?;
        let before = user.until::<Deployment>(COREDNS, |it| it["spec"]["replicas"] == 3).await?;
        let other = json!({"spec": {"componentsOverride": {"coreDNS": {"replicas": 4}}}});
        seed.patch::<Cluster>(NAME, other).await?;
        manager
            .wait_for_log("coreDNS.replicas is 4, but its clusterNetwork.coreDNSReplicas is 3")
            .await?;
        assert_eq!(user.read::<Deployment>(COREDNS).await?, before);

        let (agent, zone) = ("kube-system/konnectivity-agent", "topology.kubernetes.io/zone");
        let has_term =
            |it: &Value| it["spec"]["template"]["spec"]["affinity"].to_string().contains(zone);
        assert!(!has_term(&user.read::<Deployment>(agent).await?));
        user.create::<Node>("zoned", json!({"metadata": {"labels": {zone: "a"}}})).await?;
        user.until::<Deployment>(agent, has_term).await?;
        user.delete::<Node>("zoned").await?;
        user.until::<Deployment>(agent, |it| !has_term(it)).await.map(drop)
    })
}

#[test]
fn the_tenants_own_objects_cost_no_memory_no_pass_and_no_request() -> Result<()> {
    scenario(async |tenant| {
        let (user, port, start) = (&tenant.user, free_port()?, tenant.user.audit());
        let _manager =
            tenant.start_ready(&[&format!("-metrics-listen-address=127.0.0.1:{port}")]).await?;
        tenant.assert_settles().await?;
        let mut watches = start.requests(&tenant.on_user).await?;
        watches.retain(|request| request.verb == "watch");
        let by_name = watches.iter().filter(|it| it.uri.contains("metadata.name")).count();
        assert!(
            watches.len() <= 110 && by_name <= 55,
            "{} watches, {by_name} by name",
            watches.len()
        );
        let figures = async || {
            let page = http_get(&format!("http://127.0.0.1:{port}/metrics")).await?.into_body();
            let sum = |name: &str, label: &str| {
                let series = page.lines().filter(|it| it.starts_with(name) && it.contains(label));
                series.map(|it| it.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum::<f64>()
            };
            let figures = [
                sum("kube_manager_watch_objects", "kind=\"Secret\""),
                sum("kube_manager_watch_objects", "kind=\"ConfigMap\""),
                sum("controller_runtime_reconcile_total", "kkp-user-cluster-controller"),
            ];
            assert!(figures.iter().all(|figure| *figure > 0.0), "{figures:?}");
            anyhow::Ok(figures)
        };
        let (before, audit) = (figures().await?, user.audit());

        for number in 0..20 {
            let key = format!("{}/own-{number}", ["kube-system", "default"][number % 2]);
            let body = json!({"metadata": {"labels": {"own": "yes"}}});
            user.create::<Secret>(&key, body.clone()).await?;
            user.create::<ConfigMap>(&key, body).await?;
        }
        tenant.assert_settles().await?;
        assert_eq!(figures().await?, before);

        // A pass that has one thing to do asks for nothing else.
        user.delete::<ConfigMap>(COREDNS).await?;
        user.until::<ConfigMap>(COREDNS, Value::is_object).await?;
        tenant.assert_settles().await?;
        let mut requests = audit.requests(&tenant.on_user).await?;
        requests.retain(|request| request.resource != "leases" && request.verb != "watch");
        let requests: Vec<_> = requests.iter().map(|it| [&*it.verb, &*it.resource]).collect();
        assert_eq!(requests, [["create", "configmaps"]]);
        user.purge::<Secret>("own").await?;
        user.purge::<ConfigMap>("own").await
    })
}
