//! On what fleet-networking's mcs-controller-manager really wrote.

use std::process::Command;

use anyhow::Result;
use corpus::{recorded, stored::Stored};
use k8s_openapi::api::core::v1::{Namespace, Service};
use kube_manager_mcs_api::{
    keys::{DERIVED_SERVICE_LABEL, INTERNAL_LOAD_BALANCER_ANNOTATION},
    member::ServiceImport,
};
use kube_manager_testkit::{ControlPlane, Objects, Process};
use serde_json::{Value, json};

use crate::{
    fleet::Fleet,
    hub::{Beta, entry},
    objects::Mcs,
};

const RECORD: &str = "fleet-member-east/east";

macro_rules! recordings {
    ($($name:ident)+) => {$(
        mod $name {
            use super::*;

            #[tokio::test]
            #[ignore = "needs KUBE_MANAGER_CORPUS"]
            async fn a_take_over_writes_only_the_heartbeat() -> Result<()> {
                Replay::new(stringify!($name)).await?.take_over().await
            }

            #[tokio::test]
            #[ignore = "needs KUBE_MANAGER_CORPUS"]
            async fn the_same_inputs_give_the_same_objects() -> Result<()> {
                Replay::new(stringify!($name)).await?.build().await
            }
        }
    )+};
}

recordings!(plain contest relabelled);

/// One server is the hub and the member, as in the recording.
struct Replay {
    fleet: Fleet,
    settings: Value,
    objects: Vec<Value>,
    /// In this recording a label was edited, and Go made a second load balancer.
    is_relabelled: bool,
}

impl Replay {
    async fn new(name: &str) -> Result<Self> {
        let mut recording = recorded::read(&format!("mcs/mcs-{name}.json"))?;
        let plane = ControlPlane::start().await?;
        plane.install_crds_from(corpus::require().join("mcs/crds")).await?;
        Ok(Self {
            fleet: Fleet::new("upstream", &plane, &plane).await?,
            objects: recorded::objects(&recording, &["cluster"]),
            settings: recording["settings"].take(),
            is_relabelled: name == "relabelled",
        })
    }

    async fn take_over(self) -> Result<()> {
        let (fleet, plane) = (&self.fleet, &self.fleet.member);
        Stored::default().cluster("both", plane).await?.replay([self.objects.clone()]).await?;
        let before = plane.read::<Beta>(RECORD).await?;

        let plan = fleet.plan(self.command()).await?;
        assert_eq!(plan.exit_code, 0, "{:#}", plan.json);
        let (audit, manager) = (plane.audit(), self.start()?);
        plane.until::<Beta>(RECORD, |now| entry(now) != entry(&before)).await?;
        fleet.assert_settles().await?;
        plan.assert_made(&[]).await?;
        // One worker takes them in order, so the recorded ones have had a pass once this one has.
        fleet.ask_for("work/late", "late").await?;
        fleet.until_valid("work/late", "Unknown").await?;
        manager.stop().await?;

        let mut writes = audit.writes(&fleet.on_member).await?;
        // The election has Events on its Leases.
        writes.retain(|it| it.namespace != "work" && !it.name.starts_with("2bf2b407.mcs."));
        if self.is_relabelled {
            // The second load balancer may have clients, so it is only reported.
            let event = plane.event("named", "SurplusService").await?;
            assert!(event["message"].to_string().contains("load balancer shop-named"), "{event}");
            writes.retain(|it| !(it.resource == "events" && it.name.starts_with("named.")));
        }
        assert!(writes.is_empty(), "{writes:#?}");
        let on_hub = audit.writes(&fleet.on_hub).await?;
        assert!(on_hub.iter().all(|it| it.subresource == "status"), "{on_hub:#?}");
        assert_eq!(self.differences().await?, [""; 0]);
        self.assert_statuses().await
    }

    async fn build(self) -> Result<()> {
        let (fleet, plane) = (&self.fleet, &self.fleet.member);
        plane.create::<Namespace>("shop", json!({})).await?;
        let manager = self.start()?;
        let record = self.of_kind("InternalMemberCluster").next().unwrap();
        plane.create::<Beta>(RECORD, json!({"spec": record["spec"]})).await?;

        let mut all: Vec<_> = self.of_kind("MultiClusterService").collect();
        all.sort_by_key(|it| it["metadata"]["creationTimestamp"].as_str());
        for mcs in &all {
            let mut metadata = json!({"annotations": mcs["metadata"]["annotations"]});
            if self.is_relabelled && key(mcs) == "shop/inner" {
                metadata["annotations"] = json!({INTERNAL_LOAD_BALANCER_ANNOTATION: "true"});
            }
            plane
                .create::<Mcs>(&key(mcs), json!({"metadata": metadata, "spec": mcs["spec"]}))
                .await?;
            fleet.until_valid(&key(mcs), "Unknown").await?;
        }
        for import in self.of_kind("ServiceImport").filter(|it| it["status"].is_object()) {
            plane.set_status::<ServiceImport>(&key(import), import["status"].clone()).await?;
            fleet.until_valid(&key(import), "True").await?;
        }
        let mut expected = Vec::new();
        if self.is_relabelled {
            plane.patch::<Mcs>("shop/inner", json!({"metadata": {"annotations": null}})).await?;
            let edit = json!({"metadata": {"labels": {DERIVED_SERVICE_LABEL: "second"}}});
            plane.patch::<Mcs>("shop/named", edit).await?;
            plane.event("named", "KeptService").await?;
            // Ours undoes the edit.
            expected.push("Service fleet-system/second is missing".to_owned());
            expected.push(format!(
                r#"MultiClusterService shop/named /metadata/labels/{DERIVED_SERVICE_LABEL} from "second" to "shop-named""#
            ));
        }
        // As the provider of load balancers.
        for mcs in all.iter().filter(|it| it["status"]["loadBalancer"] != json!({})) {
            let status = json!({"loadBalancer": mcs["status"]["loadBalancer"]});
            plane.set_status::<Service>(&key(&fleet.service_of(&key(mcs)).await?), status).await?;
        }
        fleet.assert_settles().await?;

        let mut differences = self.differences().await?;
        // The server draws these at random.
        differences.retain(|line| !line.contains("/nodePort from "));
        assert_eq!(differences, expected);
        self.assert_statuses().await?;
        manager.stop().await
    }

    fn start(&self) -> Result<Process> {
        Process::spawn(&mut self.command())
    }

    fn command(&self) -> Command {
        let arguments = self.settings["args"].as_array().unwrap().iter().filter_map(Value::as_str);
        let name = self.settings["MEMBER_CLUSTER_NAME"].as_str().unwrap();
        let mut command = self.fleet.command_without_arguments();
        command.args(arguments).env("MEMBER_CLUSTER_NAME", name);
        command
    }

    /// The server lists the hub's record in its newest version.
    async fn differences(&self) -> Result<Vec<String>> {
        let mut lines = recorded::differences(&self.fleet.member, &self.objects).await?;
        lines.retain(|line| !line.contains(&format!("{RECORD} /apiVersion from ")));
        Ok(lines)
    }

    /// Times and messages do not count.
    async fn assert_statuses(&self) -> Result<()> {
        let gist = |status: &Value| {
            let condition = &status["conditions"][0];
            let fields = ["type", "status", "reason", "observedGeneration"];
            json!([status["loadBalancer"], fields.map(|it| &condition[it])])
        };
        let plane = &self.fleet.member;
        for mcs in self.of_kind("MultiClusterService") {
            plane.until::<Mcs>(&key(mcs), |it| gist(&it["status"]) == gist(&mcs["status"])).await?;
        }
        let record = self.of_kind("InternalMemberCluster").next().unwrap();
        plane.until::<Beta>(RECORD, |it| gist(entry(it)) == gist(entry(record))).await.map(drop)
    }

    fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |it| it["kind"] == kind)
    }
}

fn key(object: &Value) -> String {
    ["namespace", "name"].map(|it| object["metadata"][it].as_str().unwrap()).join("/")
}
