//! What each binary's tests ask of its command `manifests`.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};
use kube_manager_testkit::Programs;
use serde_json::Value;

/// Runs `binary manifests` for another namespace than its `usual` one, with no cluster. What it
/// prints for its main base and for each of the `others` must be what kustomize makes of `--output`.
pub fn check_manifests(binary: &str, usual: &str, others: &[&str]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let manifests = |args: &[&str]| {
        let always = ["manifests", "--image=example.com/it:1", "--namespace=moved"];
        output(Command::new(binary).current_dir(&folder).args(always).args(args))
    };
    manifests(&["--output=bases"])?;
    for base in [""].iter().chain(others) {
        let printed = manifests(&[&format!("--base={base}")])?;
        ensure!(!printed.contains(&format!("namespace: {usual}")), "{base:?} names {usual}");
        let printed = objects(&printed)?;
        let rules = printed.iter().map(|it| it["rules"].to_string());
        ensure!(!rules.collect::<String>().contains('*'), "{base:?} has a wildcard");

        let directory = folder.path().join("bases").join(base);
        let written =
            objects(&[kustomize(&directory.join("data"))?, kustomize(&directory)?].join("---\n"))?;
        // For the hub, --namespace is the member's namespace there.
        let is_alike =
            if *base == "hub" { printed.len() == written.len() } else { printed == written };
        ensure!(is_alike && !printed.is_empty(), "{base:?} is not written as it is printed");
    }

    let kinds = |args: &[&str]| {
        let all = objects(&manifests(args)?)?.into_iter().map(|it| it["kind"].clone());
        anyhow::Ok(Vec::from_iter(
            all.filter(|it| it == "PodDisruptionBudget" || it == "NetworkPolicy"),
        ))
    };
    ensure!(kinds(&[])?.is_empty(), "it adds what was not asked for");
    ensure!(kinds(&["--disruption-budget"])? == ["PodDisruptionBudget"]);
    ensure!(kinds(&["--network-policy"])? == ["NetworkPolicy"]);
    for (args, cause) in [(&["--base=other"][..], "--base: \"other\""), (&["--", "--what"], "what")]
    {
        let refusal = manifests(args).err().map(|it| it.to_string()).unwrap_or_default();
        ensure!(refusal.contains(cause), "{args:?} is not refused by name: {refusal}");
    }
    Ok(())
}

fn kustomize(base: &Path) -> Result<String> {
    if !base.exists() {
        return Ok(String::new());
    }
    output(Command::new(Programs::locate()?.kubectl()).arg("kustomize").arg(base))
}

fn objects(yaml: &str) -> Result<Vec<Value>> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    // kustomize writes a schema's 1.0 as 1.
    objects
        .iter_mut()
        .filter_map(|it| it.pointer_mut("/spec/versions"))
        .for_each(|it| _ = it.take());
    objects.sort_by_key(|it| {
        format!("{} {} {}", it["kind"], it["metadata"]["namespace"], it["metadata"]["name"])
    });
    Ok(objects)
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.env_clear().output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
