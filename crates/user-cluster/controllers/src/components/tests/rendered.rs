//! What the objects say, where that depends on settings or is text for another program.

use std::collections::BTreeSet;

use crate::components::{Component, Object, ScrapeJobs, components, inventory, object::Stage};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::modes::{AUTHORITY, Mode, render};

fn yaml(text: &Value) -> Value {
    serde_saphyr::from_str(text.as_str().unwrap()).unwrap()
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

fn names<'a>(objects: impl IntoIterator<Item = &'a Object>) -> BTreeSet<String> {
    objects.into_iter().map(Object::to_string).collect()
}

#[test]
fn the_inventory_names_every_object_and_none_is_named_twice() {
    for Mode { options, inputs } in Mode::all() {
        let inventory = names(inventory(&options).iter().flat_map(Component::objects));
        let mut seen = BTreeSet::new();
        for component in components(&options, &inputs) {
            for name in component.kept.iter().chain(&component.removed).map(Object::to_string) {
                assert!(inventory.contains(&name), "{name} would not be watched");
                assert!(seen.insert(name.clone()), "{name} is named twice");
            }
        }
    }
}

#[test]
fn webhooks_go_first_and_the_namespace_last() {
    let all = Mode::plain().components();
    let gatekeeper = all.iter().find(|it| it.name == "gatekeeper").unwrap();
    let stages: Vec<_> = gatekeeper.removed.iter().map(Object::stage).collect();
    assert!(stages.iter().rev().is_sorted() && stages[..2] == [Stage::Registrations; 2]);
    assert_eq!(gatekeeper.removed.last().unwrap().to_string(), "Namespace gatekeeper-system");
    assert!(!names(&gatekeeper.removed).contains("Namespace kube-system"));
}

#[test]
fn each_tunnel_removes_what_the_other_needs() {
    let removed = |mode: Mode| names(mode.components().iter().flat_map(|it| &it.removed));
    let (without_konnectivity, without_openvpn) = (removed(Mode::plain()), removed(Mode::full()));
    for name in [
        "ClusterRoleBinding system:konnectivity-server",
        "Deployment kube-system/konnectivity-agent",
        "Deployment kube-system/metrics-server",
        "Secret kube-system/metrics-server-serving-cert",
    ] {
        assert!(without_konnectivity.contains(name) && Mode::full().find(name).is_some(), "{name}");
    }
    for name in [
        "Secret kube-system/openvpn-client-certificates",
        "ConfigMap kube-system/openvpn-client-config",
    ] {
        assert!(without_openvpn.contains(name) && Mode::plain().find(name).is_some(), "{name}");
    }
    assert!(without_openvpn.contains("Deployment kube-system/openvpn-client"));
    assert!(!without_konnectivity.contains("Deployment kube-system/openvpn-client"));
}

#[test]
fn without_konnectivity_metrics_and_the_vpn_lead_to_the_seed() {
    let mode = Mode::plain();
    let service = mode.render("Service kube-system/metrics-server");
    assert_eq!(service["spec"]["externalName"], "metrics-server.cluster-demo.svc.cluster.local");
    let binding = mode.render("ClusterRoleBinding metrics-server-auth-delegator");
    assert_eq!(each(&binding["subjects"], "kind"), ["User"]);

    let config = |mode: Mode| {
        mode.render("ConfigMap kube-system/openvpn-client-config")["data"]["config"].to_string()
    };
    assert!(config(mode).contains("remote demo.example.test 31194"));
    let tunneling = Mode::full().with_openvpn(1194);
    assert!(config(tunneling).contains("remote 100.64.30.10 1194"));
}

#[test]
fn a_joining_node_finds_the_server_and_webhooks_the_seed() {
    let mode = Mode::plain();
    let kubeconfig = yaml(&mode.render("ConfigMap kube-public/cluster-info")["data"]["kubeconfig"]);
    let authority = STANDARD.encode(&AUTHORITY.pem);
    let cluster = json!({"server": "https://demo.example.test:31443", "certificate-authority-data": authority});
    assert_eq!(kubeconfig["clusters"], json!([{"name": "", "cluster": cluster}]));

    let webhooks = mode.render("ValidatingWebhookConfiguration kubermatic-machine-validation");
    let url = "https://usercluster-webhook.cluster-demo.svc.cluster.local.:6443/validate-cluster-k8s-io-v1alpha1-machine";
    assert_eq!(webhooks["webhooks"][0]["clientConfig"], json!({"url": url, "caBundle": authority}));
}

#[test]
fn konnectivitys_image_follows_the_version_that_runs() {
    for (version, tag) in [
        ("1.31.9", "v0.35.0"),
        ("1.32.0", "v0.32.1"),
        ("v1.33.13", "v0.33.1"),
        ("1.34.3", "v0.34.0"),
        ("1.35.7", "v0.34.0"),
        ("1.36.3", "v0.35.0"),
        ("1.37.0-rc.1", "v0.35.0"),
        ("", "v0.33.1"),
    ] {
        let mode = Mode::full().with(|_, inputs| {
            inputs.cluster.spec.version = "1.33.0".into();
            inputs.cluster.status.versions.get_or_insert_default().control_plane = version.into();
        });
        let deployment = mode.render("Deployment kube-system/konnectivity-agent");
        let images = each(&deployment["spec"]["template"]["spec"]["containers"], "image");
        assert!(images[0].ends_with(&format!(":{tag}")), "{version}: {images:?}");
    }
}

#[test]
fn envoys_checksum_follows_its_address() {
    let [one, other] = ["100.64.30.10", "100.64.30.11"].map(|ip| {
        let mode = Mode::full().with(|options, _| options.tunneling_agent_ip = ip.parse().ok());
        mode.render("DaemonSet kube-system/envoy-agent")["spec"]["template"]["metadata"].take()
    });
    assert_ne!(one["annotations"]["checksum/config"], other["annotations"]["checksum/config"]);
}

#[test]
fn a_csi_webhook_comes_only_with_its_certificate() {
    for (provider, nutanix_csi, expected) in [
        ("vsphere", false, 2),
        ("nutanix", true, 1),
        ("nutanix", false, 0),
        ("vmwareclouddirector", false, 0),
        ("digitalocean", false, 1),
        ("aws", true, 0),
    ] {
        let mode = Mode::full().with(|options, _| {
            (options.cloud_provider_name, options.nutanix_csi_enabled) =
                (provider.into(), nutanix_csi);
        });
        let csi = mode.components().into_iter().find(|it| it.name == "csi").unwrap();
        let webhooks = csi.kept.iter().filter(|it| it.stage() == Stage::Registrations).count();
        let certificates = csi.kept.iter().filter(|it| it.certificate.is_some()).count();
        assert_eq!((webhooks, certificates), (expected, expected), "{provider}");
    }
}

#[test]
fn policies_open_both_addresses_of_the_api_server() {
    let policy = Mode::full().render("NetworkPolicy kube-system/user-ssh-key-agent");
    let to = |cidr: &str, port: u16| json!({"to": [{"ipBlock": {"cidr": cidr}}], "ports": [{"protocol": "TCP", "port": port}]});
    assert_eq!(
        policy["spec"]["egress"],
        json!([to("100.64.30.10/32", 6443), to("10.96.0.1/32", 443)])
    );
}

#[test]
fn envoy_tunnels_to_each_server_and_restarts_when_that_changes() {
    for (mode, listeners) in [
        (Mode::full(), &["service_stats", "listener_0"][..]),
        (Mode::full().with_openvpn(1194), &["service_stats", "listener_0", "listener_1"]),
    ] {
        let text = &mode.render("ConfigMap kube-system/envoy-agent")["data"]["envoy.yaml"];
        let config = yaml(text);
        assert_eq!(each(&config["static_resources"]["listeners"], "name"), listeners);
        let proxy = &config["static_resources"]["listeners"][1]["filter_chains"][0]["filters"][0];
        let hostname = &proxy["typed_config"]["tunneling_config"]["hostname"];
        assert_eq!(hostname, "apiserver-external.cluster-demo.svc.cluster.local:443");

        let sum = hex::encode(Sha1::digest(text.as_str().unwrap()));
        let daemon_set = mode.render("DaemonSet kube-system/envoy-agent");
        assert_eq!(
            daemon_set["spec"]["template"]["metadata"]["annotations"]["checksum/config"],
            sum
        );
    }
}

#[test]
fn an_object_without_its_input_says_what_is_missing() {
    for (mode, name, cause) in [
        (Mode::full().with_openvpn(8002), "DaemonSet kube-system/envoy-agent", "port 8002"),
        (
            Mode::full().with(|it, _| it.tunneling_agent_ip = None),
            "Endpoints default/kubernetes",
            "no tunneling agent IP",
        ),
        (
            Mode::full().with(|it, _| it.dns_cluster_ip = "1.1.1.1 {".into()),
            "ConfigMap kube-system/node-local-dns",
            "not an IP",
        ),
        (
            Mode::full().with(|_, it| it.ssh_keys = Err("unreadable".into())),
            "Secret kube-system/usersshkeys",
            "unreadable",
        ),
        (
            Mode::full().with(|_, it| it.cluster = Default::default()),
            "NetworkPolicy kube-system/default-deny",
            "status.address",
        ),
    ] {
        let object = mode.find(name).unwrap();
        let error = object.enforce(&mut object.blank()).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_tenants_scrape_jobs_follow_ours_as_they_were_written() {
    let mut jobs = ScrapeJobs::default();
    let regex = format!("{}: #x\n", "long enough to be folded ".repeat(9));
    let first =
        json!({"job_name": "first", "params": {"a": ["true", "on", "1.10", "", "null", regex]}});
    jobs.append(&json!([first]).to_string()).unwrap();
    jobs.append("\u{feff}- job_name: second \r\n  scheme: on\r\n  zone: 0042\r\n").unwrap();
    jobs.append("# nothing yet\n").unwrap();
    for bad in ["job_name: x", "- job_name: x\n- 3", "- job_name: [", &"[".repeat(1000)] {
        assert!(jobs.append(bad).is_err(), "{bad}");
    }

    for secret in ["opensesame", "password: opensesame"] {
        assert!(!format!("{:#}", jobs.append(secret).unwrap_err()).contains("opensesame"));
    }

    let mode = Mode::full().with(|_, inputs| inputs.scrape_jobs = Ok(jobs));
    let config =
        yaml(&mode.render("ConfigMap mla-system/mla-monitoring-agent")["data"]["agent.yaml"]);
    let agent = &config["metrics"]["configs"][0];
    assert_eq!(agent["remote_write"][0]["url"], "https://gateway.example.test/api/v1/push");
    let jobs = agent["scrape_configs"].as_array().unwrap();
    assert_eq!(jobs[9..], [first, json!({"job_name": "second", "scheme": "on", "zone": "0042"})]);
    assert_eq!(jobs[3]["relabel_configs"][0]["regex"], "true");
}

#[test]
fn each_logging_job_reads_a_containers_own_files_and_none_of_the_earlier_jobs_pods() {
    let secret = Mode::full().render("Secret mla-system/mla-logging-agent");
    let text = STANDARD.decode(secret["data"]["config.alloy"].as_str().unwrap()).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains(r#"url = "https://gateway.example.test/loki/api/v1/push""#));
    let rules = |job: &str| -> Vec<Value> {
        let attribute = |line: &str| {
            let (name, value) = line.trim().split_once(" = ")?;
            Some((name.to_owned(), serde_json::from_str::<Value>(value).unwrap()))
        };
        let blocks = job.split("rule {").skip(1).map(|it| it.split("\n}").next().unwrap());
        blocks.map(|block| block.lines().filter_map(attribute).collect()).collect()
    };
    let mut taken = Vec::new();
    for rules in text.split("discovery.relabel \"").skip(1).map(rules) {
        let of = |action: &str| {
            let chosen = rules.iter().filter(|rule| rule["action"] == action);
            chosen.map(|rule| json!([rule["source_labels"], rule["regex"]])).collect::<Vec<_>>()
        };
        assert_eq!(of("drop"), taken);
        taken.extend(of("keep"));
        let path = rules.iter().find(|rule| rule["target_label"] == "__path__").unwrap();
        assert_eq!(path["source_labels"][3], "container");
        assert_eq!(path["replacement"], "/var/log/pods/${1}_${2}_${3}/${4}/*.log");
    }
    assert_eq!(taken.len(), 5);
}

#[test]
fn every_pod_has_a_seccomp_profile() {
    for workload in Mode::full().kept().iter().filter(|it| it.stage() == Stage::Workloads) {
        let pod = &render(workload).data["spec"]["template"]["spec"];
        assert_eq!(
            pod["securityContext"]["seccompProfile"]["type"], "RuntimeDefault",
            "{workload}"
        );
    }
}

#[test]
fn a_tenant_gets_cloud_credentials_only_for_its_csi_driver() {
    // `[Global]` and `[CSI]`, in base64.
    let (cloud, csi) = ("W0dsb2JhbF0K", "W0NTSV0K");
    for (provider, expected) in [
        ("aws", None),
        ("", None),
        ("azure", Some(cloud)),
        ("openstack", Some(cloud)),
        ("vsphere", Some(csi)),
    ] {
        let mode = Mode::plain().with(|options, _| options.cloud_provider_name = provider.into());
        let copies = mode.kept().into_iter().filter_map(|object| {
            let config = render(&object).data["data"]["config"].as_str()?.to_owned();
            [cloud, csi].contains(&&*config).then(|| format!("{object} {config}"))
        });
        let expected = expected.map(|it| format!("Secret kube-system/cloud-config-csi {it}"));
        assert_eq!(copies.collect::<Vec<_>>(), Vec::from_iter(expected), "{provider}");
    }
}

#[test]
fn no_budget_selects_a_workload_of_one_pod() {
    let one = |_: &mut _, it: &mut crate::components::Inputs| {
        it.cluster.spec.cluster_network.core_dns_replicas = Some(1)
    };
    let kept = Mode::full().with(one).kept();
    let specs = |kind: &str| -> Vec<_> {
        let objects = kept.iter().filter(|it| it.kind.name() == kind);
        objects.map(|it| (it.to_string(), render(it).data["spec"].take())).collect()
    };
    let (budgets, deployments) = (specs("PodDisruptionBudget"), specs("Deployment"));
    assert_eq!(budgets.len(), 4);
    for (name, budget) in budgets {
        let Some(labels) = budget["selector"]["matchLabels"].as_object() else { continue };
        for (_, spec) in &deployments {
            let pod = &spec["template"]["metadata"]["labels"];
            let is_selected = labels.iter().all(|(key, value)| pod[key] == *value);
            assert!(!is_selected || spec["replicas"] != 1, "{name}");
        }
    }
}
