//! On what fi-ts/postgreslet really wrote, at v0.17.1 and at v0.27.1.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    objects::{at, merged},
    replay::{Replay, text},
    webhook::Reviewer,
};

/// What changes for a database from before v0.27, beside new keys for its operator. None restarts it.
pub(crate) const APPLIED_LIVE: [&str; 7] = [
    "postgresql /spec/postgresql/parameters/",
    "postgresql /spec/patroni/",
    "ServiceMonitor /spec/targetLabels",
    "ClusterRole /rules",
    "ConfigMap /data/inherited_labels",
    "ConfigMap /data/logical_backup_docker_image",
    "ConfigMap /data/teams_api_url",
];

/// What a new database has beyond that, where one from before v0.27 is held.
const RESTARTING: [&str; 8] = [
    "postgresql /metadata/labels/postgres.database.fits.cloud/version",
    "postgresql /metadata/labels/postgres.database.fits.cloud/description",
    "postgresql /spec/resources/requests/cpu",
    "postgresql /spec/dockerImage from null",
    "ConfigMap /data/docker_image",
    "Deployment /spec/template/spec/containers/0/image",
    "Job /spec/template/spec/containers/0/image",
    "Secret /data/luks-passphrase",
];

/// Where ours departs from Go's: the writes in a take-over, and the ends of the lines that differ.
struct Departure {
    writes: &'static [&'static str],
    leaves: &'static [&'static str],
}

/// A load balancer without ranges is open to everybody.
const fn ranges(writes: &'static [&'static str]) -> Departure {
    let leaves = &[
        r#"-external /spec/loadBalancerSourceRanges from null to ["192.0.2.0/24","255.255.255.255/32"]"#,
    ];
    Departure { writes, leaves }
}

/// An empty `cidr` is no range.
const NOBODY: Departure = Departure {
    writes: &["patch clusterwidenetworkpolicies pgacme-nolist"],
    leaves: &[
        r#"firewall/pgacme-nolist /spec/ingress/0/from/0/cidr from "" to "255.255.255.255/32""#,
    ],
};

macro_rules! recordings {
    ($($module:ident: $name:literal, $departures:expr;)+) => {$(
        mod $module {
            use super::*;

            #[tokio::test]
            #[ignore = "needs KUBE_MANAGER_CORPUS"]
            async fn a_take_over_deletes_and_restarts_nothing() -> Result<()> {
                take_over(&recording($name).await?, &$departures).await
            }

            #[tokio::test]
            #[ignore = "needs KUBE_MANAGER_CORPUS"]
            async fn the_same_inputs_give_the_same_objects() -> Result<()> {
                let replay = recording($name).await?;
                let manager = replay.build().await?;
                assert_built(&replay, &$departures).await?;
                manager.stop().await.map(drop)
            }
        }
    )+};
}

recordings! {
    earlier_chart_defaults: "0.17/postgreslet-chart-defaults", [ranges(&["patch services pgnordwind24-fleetfueltrackie41f0-external"])];
    earlier_dedicated_and_closed: "0.17/postgreslet-dedicated-and-closed", [NOBODY];
    earlier_standby_and_clone: "0.17/postgreslet-standby-and-clone", [];
    chart_defaults: "0.27/chart-defaults", [ranges(&["patch services pgnordwind24-fleetfueleue41f09b26-external"])];
    program_defaults: "0.27/program-defaults", [];
    all_options: "0.27/all-options", [];
}

/// Without an order that Go left unserved for its lack of backups. Other tests serve such a one.
async fn recording(name: &str) -> Result<Replay> {
    let mut replay = Replay::new(name).await?;
    let warned = replay.recording["warnings"].as_array().cloned().unwrap_or_default();
    replay
        .objects
        .retain(|it| !warned.iter().any(|warning| warning["order"] == it["metadata"]["name"]));
    Ok(replay)
}

fn is_earlier(database: &Value) -> bool {
    database["metadata"]["labels"]["postgres.database.fits.cloud/version"].is_null()
}

async fn take_over(replay: &Replay, departures: &[Departure]) -> Result<()> {
    replay.load_all().await?;
    let plan = replay.world.plan(&replay.variables()).await?;
    let (audit, manager) = (replay.world.service.audit(), replay.start(&[]).await?);
    manager.rests().await?;
    plan.assert_made(&[]).await?;

    let mut expected =
        Vec::from_iter(departures.iter().flat_map(|it| it.writes).map(|it| it.to_string()));
    for database in replay.of_kind("postgresql") {
        let namespace = text(database, "/metadata/namespace");
        let find = |kind, name| replay.of_kind(kind).find(|it| key_of(it) == (namespace, name));
        // It tells whose the namespace is.
        expected.push(format!("patch namespaces {namespace}"));
        if is_earlier(database) {
            expected.push(format!("patch postgresqls {}", text(database, "/metadata/name")));
        }
        let Some(environment) = find("ConfigMap", "postgres-pod-config") else { continue };
        // Other databases could reconfigure its Patroni.
        let mut writes = vec!["create networkpolicies patroni"];
        if is_earlier(database) {
            writes.extend([
                "patch configmaps postgres-operator",
                "patch servicemonitors postgres-exporter",
                "create podmonitors patroni",
            ]);
            if environment["data"].is_object() {
                writes.extend([
                    "create deployments wal-g-exporter",
                    "create podmonitors wal-g-exporter",
                ]);
            }
        }
        expected.extend(writes.into_iter().map(Into::into));
    }
    if replay.of_kind("postgresql").all(is_earlier) {
        expected.extend(
            ["postgres-operator", "postgres-pod"].map(|it| format!("patch clusterroles {it}")),
        );
    }
    expected.sort();
    assert_eq!(replay.writes(&audit).await?, expected);
    assert_eq!(differences(replay, departures, &[]).await?, [""; 0]);
    replay.assert_statuses().await?;
    assert!(!manager.log().contains("ERROR"), "{}", manager.log());
    manager.stop().await?;

    let (mark, manager) = (replay.world.mark(), replay.start(&[]).await?);
    manager.rests().await?;
    mark.assert_no_writes().await?;
    manager.stop().await.map(drop)
}

fn key_of(object: &Value) -> (&str, &str) {
    (text(object, "/metadata/namespace"), text(object, "/metadata/name"))
}

/// Those beyond the departures, each of which must show, and beyond what differs for a database
/// from before v0.27: what is applied live, and `also`.
async fn differences(
    replay: &Replay,
    departures: &[Departure],
    also: &[&str],
) -> Result<Vec<String>> {
    let mut lines = replay.differences().await?;
    for leaves in departures.iter().flat_map(|it| it.leaves) {
        assert_eq!(lines.extract_if(.., |it| it.ends_with(leaves)).count(), 1, "{leaves}");
    }
    let mut earlier = Vec::from_iter(
        replay.of_kind("postgresql").filter(|it| is_earlier(it)).map(|it| key_of(it).0),
    );
    earlier.extend(replay.of_kind("postgresql").all(is_earlier).then_some(""));
    lines.retain(|line| {
        let [kind, key, change] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return true };
        let is_new_key = kind == "ConfigMap"
            && key.ends_with("/postgres-operator")
            && change.contains(" from null to ");
        let is_listed =
            APPLIED_LIVE.iter().chain(also).any(|it| format!("{kind} {change}").starts_with(it));
        !((is_new_key || is_listed) && earlier.contains(&key.split('/').next().unwrap()))
    });
    Ok(lines)
}

async fn assert_built(replay: &Replay, departures: &[Departure]) -> Result<()> {
    let mut differences = differences(replay, departures, &RESTARTING).await?;
    let by_design = [
        // The server and the manager draw these at random, or read the clock.
        "/nodePort from ",
        "/healthCheckNodePort from ",
        "/data/host-encryption-passphrase from ",
        "/data/luks-passphrase from ",
        "shop-t1/pgacme-t1 /spec/clone/timestamp from ",
        // The Job passes its password through no shell.
        "postgres-initdb /spec/template/spec/containers/0/command from ",
        "postgres-initdb /spec/template/spec/containers/0/env from ",
        // A new clone restores from its source's bucket.
        r#"/CLONE_WALG_S3_PREFIX from "s3://own-bucket/$(CLONE_SCOPE)" to "s3://peer-bucket/"#,
        r#"clone-bucket":"peer-bucket"}"#,
        r#"clone-bucket from null to "peer-bucket""#,
        // An empty reference, which selects no Secret.
        r#"/bearerTokenSecret from {"key":""} to null"#,
        r#"/bearerTokenSecret from {"key":"","name":""} to null"#,
        // It also names databases that the recording leaves out.
        "ClusterRoleBinding /postgres-operator /subjects from ",
    ];
    differences.retain(|line| !by_design.iter().any(|it| line.contains(it)));
    assert_eq!(differences, [""; 0]);
    let mut subjects = replay.of_kind("ClusterRoleBinding").next().unwrap()["subjects"].clone();
    subjects.as_array_mut().unwrap().retain(|subject| {
        replay.of_kind("postgresql").any(|it| it["metadata"]["namespace"] == subject["namespace"])
    });
    assert_eq!(replay.world.binding().read().await?["subjects"], subjects);
    replay.assert_statuses().await
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn other_settings_and_edits_change_what_they_changed_under_go() -> Result<()> {
    let mut replay = recording("0.27/all-options").await?;
    replay.load_all().await?;
    let then = replay.recording["then"].take();
    for order in replay.of_kind("Postgres") {
        if let Some(spec) = then["specPatches"].get(text(order, "/metadata/name")) {
            replay.place("Postgres", order).patch(json!({"spec": spec})).await?;
        }
    }
    replay.settings = merged(replay.settings, then["environment"].clone());
    let manager = replay.start(&[]).await?;
    manager.rests().await?;
    replay.revise(&then["changed"], &then["deleted"]);
    assert_eq!(replay.differences().await?, [""; 0]);
    for it in then["deleted"].as_array().unwrap() {
        let kind = if it["kind"] == "Deployment" { "Deployment" } else { "PodMonitor" };
        at(&replay.world.service, kind, text(it, "/namespace"), text(it, "/name"))
            .assert_absent()
            .await?;
    }
    manager.stop().await.map(drop)
}

const UPGRADE: &str = "0.27/upgrade-from-0.17";
const OPEN: Departure = ranges(&["patch services pgacme-stockcopynear-external"]);

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn a_take_over_after_gos_upgrade_deletes_and_restarts_nothing() -> Result<()> {
    take_over(&recording(UPGRADE).await?, &[OPEN]).await
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn a_take_over_before_it_restarts_nothing_until_another_image_is_set() -> Result<()> {
    let mut replay = recording(UPGRADE).await?;
    let (before, after) =
        (replay.recording["before"].take(), (replay.settings.clone(), replay.objects.clone()));
    replay.revise(&before["objects"], &before["absent"]);
    replay.settings = before["environment"].clone();
    take_over(&replay, &[OPEN]).await?;

    (replay.settings, replay.objects) = after;
    let manager = replay.start(&[]).await?;
    manager.rests().await?;
    let mut differences = differences(&replay, &[OPEN], &[]).await?;
    differences.retain(|it| !it.contains("/bearerTokenSecret from "));
    assert_eq!(differences, [""; 0]);
    manager.stop().await.map(drop)
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn the_recorded_pods_get_the_recorded_two_fields_and_lose_none() -> Result<()> {
    let replay = Replay::new("0.27/all-options").await?;
    let (all, chart) =
        (&replay.recording, corpus::recorded::read("postgreslet-0.27/chart-defaults.json")?);
    let mut then = all["then"].clone();
    then["environment"] = merged(all["environment"].clone(), then["environment"].take());
    for recording in [all, &then, &chart] {
        let settings = recording["environment"].as_object().unwrap().iter();
        let settings = settings
            .filter(|(name, _)| name.contains("WEBHOOK") || name.starts_with("POD_TOPOLOGY"));
        let reviewer = Reviewer::start(
            &replay.world,
            &Vec::from_iter(settings.map(|(name, it)| (&**name, text(it, "")))),
        )?;
        assert_eq!(recording["admission"].as_array().unwrap().len(), 2);
        for review in recording["admission"].as_array().unwrap() {
            let patched = |patch: Value| {
                let mut pod = review["pod"].clone();
                json_patch::patch(&mut pod, &serde_json::from_value::<json_patch::Patch>(patch)?)?;
                anyhow::Ok(pod)
            };
            let mut theirs = review["patch"].clone();
            theirs.as_array_mut().unwrap().retain(|it| {
                ["/spec/securityContext/", "/spec/topologySpreadConstraints"]
                    .iter()
                    .any(|path| text(it, "/path").starts_with(path))
            });
            assert_eq!(patched(reviewer.patch(&review["pod"]).await?)?, patched(theirs)?);
        }
    }
    Ok(())
}
