//! Each kustomize base is installed and uninstalled as `docs/managers/operating.md` says.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::Api;
use kube_manager_schema::internal::open_crd_named;
use kube_manager_testkit::{ControlPlane, Objects, Programs};
use serde_json::{Value, from_value, json};

use crate::deploy_dir;

/// A base, the prefix of its files in the binary's `crds/`, the namespace that it expects
/// of others, and whether it runs the manager.
const BASES: [(&str, Option<&str>, Option<&str>, bool); 10] = [
    ("flux-manager", Some("home-"), None, true),
    ("mcs-manager", Some("member-"), None, true),
    ("mcs-manager/hub", Some("hub-"), None, false),
    ("postgreslet", None, Some("firewall"), true),
    ("postgreslet/control", Some("control-"), None, false),
    ("user-cluster-manager", None, Some("cluster-demo"), true),
    ("user-cluster-manager/infra", None, Some("cluster-demo"), false),
    ("user-cluster-manager/user", None, None, false),
    ("vsphere-manager", Some("govmomi-"), None, true),
    ("vsphere-manager/supervisor", Some("supervisor-"), None, true),
];

/// What `OwnerReferencesPermissionEnforcement` asks of a manager that is no administrator:
/// `update` on the finalizers of an owner whose deletion it blocks, and `delete` on a stored
/// object whose owners it changes. The scenarios meet only some of these.
const OWNERSHIP: [(&str, &[&str]); 3] = [
    (
        "mcs-manager",
        &[
            "multiclusterservices.networking.fleet.azure.com/finalizers",
            "serviceimports.networking.fleet.azure.com",
            "services",
        ],
    ),
    (
        "vsphere-manager",
        &[
            "ipaddressclaims.ipam.cluster.x-k8s.io",
            "secrets",
            "vspherefailuredomains.infrastructure.cluster.x-k8s.io",
            "vspheremachines.infrastructure.cluster.x-k8s.io",
            "vspherevms.infrastructure.cluster.x-k8s.io",
        ],
    ),
    (
        "vsphere-manager/supervisor",
        &[
            "providerserviceaccounts.vmware.infrastructure.cluster.x-k8s.io/finalizers",
            "rolebindings.rbac.authorization.k8s.io",
            "roles.rbac.authorization.k8s.io",
            "subnetsets.crd.nsx.vmware.com",
            "virtualmachinegroups.vmoperator.vmware.com",
            "virtualmachines.vmoperator.vmware.com",
            "virtualmachinesetresourcepolicies.vmoperator.vmware.com",
            "virtualnetworks.vmware.com",
            "vspheremachines.vmware.infrastructure.cluster.x-k8s.io",
            "vspheremachines.vmware.infrastructure.cluster.x-k8s.io/finalizers",
        ],
    ),
];

#[test]
fn the_table_has_every_base() -> Result<()> {
    let mut found = BTreeSet::new();
    let mut folders = vec![deploy_dir()];
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir()? {
            let path = entry?.path();
            if path.is_dir() {
                folders.push(path);
            } else if path.ends_with("kustomization.yaml") {
                found.insert(folder.strip_prefix(deploy_dir())?.display().to_string());
            }
        }
    }
    let known = BASES.iter().map(|base| base.0).chain(["vsphere-manager/common"]);
    let data = BASES.iter().filter(|it| has_data(it.0)).map(|it| format!("{}/data", it.0));
    assert_eq!(found, known.map(str::to_owned).chain(data).collect());
    Ok(())
}

#[tokio::test]
async fn each_base_installs_on_a_new_cluster_and_leaves_its_data_behind() -> Result<()> {
    for (base, crds, namespace, runs) in BASES {
        check(base, crds, namespace, runs).await.with_context(|| format!("deploy/{base}"))?;
    }
    Ok(())
}

async fn check(base: &str, crds: Option<&str>, namespace: Option<&str>, runs: bool) -> Result<()> {
    let plane = ControlPlane::builder().audit(false).start().await?;
    let cache = tempfile::tempdir()?;
    let kubectl = |base: &str, args: &[&str]| kubectl(&plane, cache.path(), base, args);
    let objects_of = |base: &str| -> Result<Vec<Value>> {
        Ok(serde_saphyr::from_multiple(&kubectl(base, &["kustomize"])?)?)
    };
    let is_crd = |it: &&Value| it["kind"] == "CustomResourceDefinition";
    let is_data = |it: &Value| is_crd(&it) || it["kind"] == "Namespace";
    let apply = ["apply", "--server-side", "--warnings-as-errors", "--kustomize"];

    let (objects, data_base) = (objects_of(base)?, format!("{base}/data"));
    assert!(!objects.iter().any(is_data), "{base}");
    let data = if has_data(base) { objects_of(&data_base)? } else { Vec::new() };
    assert!(data.iter().all(is_data), "{data_base}");
    let names = data.iter().filter(is_crd).filter_map(|it| it["metadata"]["name"].as_str());
    assert_eq!(names.map(str::to_owned).collect::<BTreeSet<_>>(), generated(base, crds)?, "{base}");

    let of_kind = |kind: &'static str| objects.iter().filter(move |it| it["kind"] == kind);
    if let Some(namespace) = namespace {
        plane.create::<Namespace>(namespace, json!({})).await?;
    }
    if of_kind("Certificate").next().is_some() {
        let stand_in = |kind, plural| open_crd_named("cert-manager.io", "v1", kind, plural, true);
        let kinds = [stand_in("Issuer", "issuers"), stand_in("Certificate", "certificates")];
        plane.install_crds(kinds).await?;
    }
    if has_data(base) {
        kubectl(&data_base, &apply)?;
    }
    kubectl(base, &apply)?;

    assert_eq!(of_kind("Deployment").count(), usize::from(runs), "{base}");
    for deployment in of_kind("Deployment") {
        is_hardened(&plane, deployment).await?;
        may_set_owners(&plane, base, deployment).await?;
    }

    kubectl(base, &["delete", "--kustomize"])?;
    assert_eq!(kubectl(base, &["get", "--ignore-not-found", "--kustomize"])?, "", "{base}");
    if has_data(base) {
        let left = kubectl(&data_base, &["get", "--output=yaml", "--kustomize"])?;
        assert!(!left.contains("deletionTimestamp: \""), "{data_base}");
    }
    kubectl(base, &apply)?;
    kubectl(base, &["get", "--kustomize"]).map(drop)
}

/// user-cluster-manager's namespaces and CRDs are the platform's, or its own work.
fn has_data(base: &str) -> bool {
    !base.starts_with("user-cluster-manager")
}

async fn may_set_owners(plane: &ControlPlane, base: &str, deployment: &Value) -> Result<()> {
    let namespace = deployment["metadata"]["namespace"].as_str().unwrap();
    let name = deployment["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap();
    let reviews = Api::all(plane.service_account(namespace, name).await?.client());
    let resources = OWNERSHIP.iter().filter(|it| it.0 == base).flat_map(|it| it.1);
    for resource in resources {
        let (name, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (plural, group) = name.split_once('.').unwrap_or((name, ""));
        let verb = if subresource.is_empty() { "delete" } else { "update" };
        let review: SelfSubjectAccessReview = from_value(json!({"spec": {"resourceAttributes": {
            "namespace": namespace, "verb": verb,
            "group": group, "resource": plural, "subresource": subresource,
        }}}))?;
        let status = reviews.create(&Default::default(), &review).await?.status;
        ensure!(status.is_some_and(|it| it.allowed), "it may not {verb} {resource}");
    }
    Ok(())
}

/// The names of the CRDs that `cargo xtask gen-crds` wrote for this base.
fn generated(base: &str, prefix: Option<&str>) -> Result<BTreeSet<String>> {
    let Some(prefix) = prefix else { return Ok(BTreeSet::new()) };
    let binary = base.split('/').next().unwrap();
    let files = fs::read_dir(deploy_dir().join(binary).join("crds"))?;
    let files = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let name = |file: String| Some(file.strip_prefix(prefix)?.strip_suffix(".yaml")?.to_owned());
    let names: BTreeSet<String> = files.filter_map(name).collect();
    ensure!(!names.is_empty(), "no CRD's file starts with {prefix}");
    Ok(names)
}

async fn is_hardened(plane: &ControlPlane, deployment: &Value) -> Result<()> {
    let namespace = deployment["metadata"]["namespace"].as_str().unwrap();
    let mut pod = deployment["spec"]["template"].clone();
    let container = &pod["spec"]["containers"][0];
    let ports = container["ports"].as_array().unwrap();
    for probe in ["livenessProbe", "readinessProbe"] {
        let port = &container[probe]["httpGet"]["port"];
        ensure!(ports.iter().any(|it| it["name"] == *port), "its {probe} names no port");
    }
    ensure!(container["securityContext"]["readOnlyRootFilesystem"] == true, "it can write to /");
    ensure!(container["resources"]["limits"]["memory"].is_string(), "it has no memory limit");
    plane.service_account(namespace, pod["spec"]["serviceAccountName"].as_str().unwrap()).await?;

    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    plane.create::<Namespace>("restricted", json!({"metadata": {"labels": labels}})).await?;
    plane.create::<Pod>("restricted/shipped", pod.clone()).await?;

    pod["spec"]["securityContext"]["runAsNonRoot"] = false.into();
    let refusal = plane.create::<Pod>("restricted/root", pod).await.unwrap_err();
    ensure!(format!("{refusal:#}").contains("violates PodSecurity"), refusal);
    Ok(())
}

/// Runs kubectl with the base as its last argument, and gives its output.
fn kubectl(plane: &ControlPlane, cache: &Path, base: &str, args: &[&str]) -> Result<String> {
    let output = Command::new(Programs::locate()?.kubectl())
        .env_clear()
        .env("KUBECONFIG", plane.kubeconfig())
        .env("KUBECACHEDIR", cache)
        .args(args)
        .arg(deploy_dir().join(base))
        .output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "kubectl {args:?} failed: {errors}");
    Ok(String::from_utf8(output.stdout)?)
}
