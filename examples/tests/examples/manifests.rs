//! The command `manifests`, with kubectl as its reader.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use k8s_openapi::api::rbac::v1::{ClusterRole, Role};
use kube_manager_testkit::{ControlPlane, Objects, Programs};
use serde_json::{Value, json};

use crate::cronjob::PROGRAM;

/// What it printed, if it succeeds without a warning.
fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let errors = String::from_utf8(output.stderr)?;
    ensure!(output.status.success() && errors.is_empty(), "{errors}");
    Ok(String::from_utf8(output.stdout)?)
}

fn manifests(args: &[&str]) -> Result<String> {
    let always = ["manifests", "--image", "example.com/cron:1", "--namespace", "cron"];
    output(Command::new(PROGRAM).env("KUBECONFIG", "/nowhere").args(always).args(args))
}

fn apply(plane: &ControlPlane, flag: &str, path: &Path) -> Result<String> {
    let mut kubectl = Command::new(Programs::locate()?.kubectl());
    kubectl.env("KUBECONFIG", plane.kubeconfig()).env("KUBECACHEDIR", path.with_extension("cache"));
    output(kubectl.args(["apply", flag]).arg(path))
}

fn rules(role: &Value) -> Vec<String> {
    let text = |it: &Value| it.to_string().replace(['[', ']', '"'], "");
    let rules = role["rules"].as_array().into_iter().flatten();
    rules.map(|it| format!("{} {}", text(&it["resources"]), text(&it["verbs"]))).collect()
}

#[tokio::test]
async fn plain_kubectl_apply_takes_them_in_a_restricted_namespace() -> Result<()> {
    let (plane, folder) = (ControlPlane::start().await?, tempfile::tempdir()?);
    let labels = json!({"pod-security.kubernetes.io/warn": "restricted"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": "cron", "labels": labels,
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
    }});
    plane.apply_yaml(&namespace.to_string()).await?;
    let file = folder.path().join("all.yaml");
    fs::write(&file, manifests(&[])?)?;

    let applied = apply(&plane, "-f", &file)?;
    let mut kinds = Vec::from_iter(applied.lines().filter_map(|it| it.split(['.', '/']).next()));
    kinds.sort_unstable();
    kinds.dedup();
    let expected = "clusterrole clusterrolebinding customresourcedefinition deployment \
        mutatingwebhookconfiguration namespace networkpolicy poddisruptionbudget role rolebinding \
        secret service serviceaccount validatingwebhookconfiguration";
    assert_eq!(kinds.join(" "), expected);
    let wide = rules(&plane.read::<ClusterRole>("cronjobs.cron").await?);
    for rule in ["cronjobs/finalizers update", "cronjobs/status patch", "cronjobs get,list,watch"] {
        assert!(wide.contains(&rule.into()), "{rule} is not among {wide:#?}");
    }
    assert!(!wide.iter().any(|it| it.contains('*') || it.starts_with("secrets")), "{wide:#?}");
    Ok(())
}

#[tokio::test]
async fn as_kustomize_bases_for_one_namespace_they_grant_roles() -> Result<()> {
    let (plane, folder) = (ControlPlane::start().await?, tempfile::tempdir()?);
    let base = folder.path().join("base");
    let write = || manifests(&["--output", base.to_str().unwrap(), "--", "--namespaces=default"]);
    assert_eq!([write()?, write()?], ["", ""]);
    assert_eq!(apply(&plane, "-k", &base.join("data"))?.lines().count(), 2);
    assert!(!apply(&plane, "-k", &base)?.contains("customresourcedefinition"));

    let has_jobs = |role| rules(&role).iter().any(|it| it.contains("jobs"));
    assert!(has_jobs(plane.read::<Role>("default/cronjobs.cron").await?));
    assert!(!has_jobs(plane.read::<ClusterRole>("cronjobs.cron").await?));

    fs::write(base.join("kustomization.yaml"), "resources: [mine.yaml]")?;
    let refused = write().unwrap_err().to_string();
    assert!(refused.contains("kustomization.yaml was not written by this command"), "{refused}");
    assert_eq!(fs::read_to_string(base.join("kustomization.yaml"))?, "resources: [mine.yaml]");
    Ok(())
}

#[test]
fn with_cert_manager_the_operator_gets_no_right_to_a_certificate_or_its_callers() -> Result<()> {
    let (own, issued) = (manifests(&[])?, manifests(&["--cert-manager"])?);
    for right in ["- secrets", "- customresourcedefinitions", "- mutatingwebhookconfigurations"] {
        assert!(own.contains(right) && !issued.contains(right), "{right}");
    }
    assert_eq!(issued.matches("cert-manager.io/inject-ca-from: cron/cronjobs-webhook").count(), 3);
    assert!(
        issued.contains("kind: Certificate") && issued.contains("--webhook-cert-path=/etc/webhook")
    );
    Ok(())
}

#[test]
fn a_bad_flag_for_the_operator_is_refused_before_it_ships() {
    for (flag, cause) in [
        ("--namespaces=No", "--namespaces"),
        ("--leader-elct", "--leader-elct"),
        ("--certificate-period=0s", "a second to a year"),
    ] {
        let refused = manifests(&["--", flag]).unwrap_err().to_string();
        assert!(refused.contains(cause), "{refused}");
    }
}
