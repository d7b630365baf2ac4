//! On what fi-ts/postgreslet really wrote.

use anyhow::Result;
use corpus::{recorded, stored::Stored};
use kube_manager_testkit::ControlPlane;
use serde_json::{Value, json};

use crate::{
    objects::{At, at},
    world::{Running, World},
};

/// Who wrote the inputs, and played the operator and the load balancer.
const RECORDER: &str = "Python-urllib";

/// Where ours departs from Go's: the write in a take-over, and the end of the line that differs.
struct Departure {
    write: &'static str,
    leaves: &'static str,
}

/// A load balancer without ranges is open to everybody.
const RANGES: Departure = Departure {
    write: "patch services pgnordwind24-fleetfueltrackie41f0-external",
    leaves: r#"-external /spec/loadBalancerSourceRanges from null to ["192.0.2.0/24","255.255.255.255/32"]"#,
};
/// An empty `cidr` is no range.
const NOBODY: Departure = Departure {
    write: "patch clusterwidenetworkpolicies pgacme-nolist",
    leaves: r#"firewall/pgacme-nolist /spec/ingress/0/from/0/cidr from "" to "255.255.255.255/32""#,
};

macro_rules! recordings {
    ($($module:ident: $name:literal, $departures:expr;)+) => {$(
        mod $module {
            use super::*;

            #[tokio::test]
            #[ignore = "needs KUBE_MANAGER_CORPUS"]
            async fn a_take_over_deletes_and_restarts_nothing() -> Result<()> {
                Replay::new($name, $departures).await?.take_over().await
            }

            #[tokio::test]
            #[ignore = "needs KUBE_MANAGER_CORPUS"]
            async fn the_same_inputs_give_the_same_objects() -> Result<()> {
                Replay::new($name, $departures).await?.build().await
            }
        }
    )+};
}

recordings! {
    chart_defaults: "chart-defaults", &[RANGES];
    dedicated_and_closed: "dedicated-and-closed", &[NOBODY];
    standby_and_clone: "standby-and-clone", &[];
}

/// One server is both clusters. It has upstream's CRDs, and the binary its built-in manifests.
struct Replay {
    world: World,
    settings: Value,
    objects: Vec<Value>,
    departures: &'static [Departure],
}

impl Replay {
    async fn new(name: &str, departures: &'static [Departure]) -> Result<Self> {
        let mut recording = recorded::read(&format!("postgreslet-0.17/postgreslet-{name}.json"))?;
        let plane = ControlPlane::start().await?;
        plane.install_crds_from(corpus::require().join("postgreslet/crds")).await?;
        Ok(Self {
            world: World::new(None, &plane, &plane).await?,
            objects: recorded::objects(&recording, &["control", "service"]),
            settings: recording["settings"].take(),
            departures,
        })
    }

    async fn take_over(self) -> Result<()> {
        self.load(self.objects.clone()).await?;

        let (mark, manager) = (self.world.mark(), self.start(&[]).await?);
        manager.rests().await?;

        let mut expected: Vec<String> = self.departures.iter().map(|it| it.write.into()).collect();
        // Each database's namespace is labelled with its order's uid.
        for namespace in self.of_kind("postgresql").map(|it| text(it, "/metadata/namespace")) {
            expected.push(format!("patch namespaces {namespace}"));
            // Other databases could reconfigure its Patroni.
            expected.push("create networkpolicies patroni".into());
        }
        let mut writes = mark.writes().await?;
        // Two recordings leave etcd out, so it is installed.
        let has_etcd = self.of_kind("StatefulSet").next().is_some();
        writes.retain(|it| has_etcd || !(it.starts_with("create ") && it.contains(" etcd-")));
        writes.sort();
        expected.sort();
        assert_eq!(writes, expected);
        assert_eq!(self.differences().await?, [""; 0]);
        self.assert_statuses().await?;
        assert!(!manager.log().contains("ERROR"), "{}", manager.log());
        manager.stop().await.map(drop)
    }

    async fn build(self) -> Result<()> {
        let is_input = |it: &&Value| {
            it["metadata"]["managedFields"][0]["manager"] == RECORDER
                && matches!(text(it, "/kind"), "ConfigMap" | "Secret")
        };
        let (users, inputs): (Vec<_>, Vec<_>) = (self.objects.iter().filter(is_input).cloned())
            .partition(|it| text(it, "/metadata/name").ends_with(".credentials"));
        self.load(inputs).await?;
        // The lower ports went to databases that the recording leaves out.
        let shared =
            self.of_kind("Service").filter(|it| text(it, "/metadata/name").ends_with("-external"));
        let first = shared.filter_map(|it| it["spec"]["ports"][0]["port"].as_u64()).min().unwrap();
        let manager = self.start(&[("PORT_RANGE_START", &first.to_string())]).await?;

        let mut orders: Vec<_> = self.of_kind("Postgres").collect();
        orders.sort_by_key(|it| text(it, "/metadata/creationTimestamp"));
        for order in orders {
            self.place("Postgres", order).create(json!({"spec": order["spec"]})).await?;
            let name = text(order, "/status/childName");
            for kind in ["postgresql", "Service"] {
                let made =
                    self.of_kind(kind).filter(|it| text(it, "/metadata/name").starts_with(name));
                for object in made.filter(|_| !name.is_empty()) {
                    let place = self.place(kind, object);
                    place.shows("/spec/type", object["spec"]["type"].clone()).await?;
                    place.set_status(object["status"].clone()).await?;
                }
            }
        }
        for user in self.with_todays_uids(&users).await? {
            let body =
                json!({"metadata": {"labels": user["metadata"]["labels"]}, "data": user["data"]});
            self.place("Secret", &user).create(body).await?;
        }
        manager.rests().await?;

        let mut differences = self.differences().await?;
        let by_design = [
            // The server and the manager draw these at random.
            "/nodePort from ",
            "/healthCheckNodePort from ",
            "/data/host-encryption-passphrase from ",
            // The Job passes its password through no shell.
            "postgres-initdb /spec/template/spec/containers/0/command from ",
            "postgres-initdb /spec/template/spec/containers/0/env from ",
            // A new clone restores from its source's bucket.
            r#"/CLONE_WALG_S3_PREFIX from "s3://own-bucket/$(CLONE_SCOPE)" to "s3://peer-bucket/"#,
            r#"clone-bucket":"peer-bucket"}"#,
            r#"clone-bucket from null to "peer-bucket""#,
            // An empty reference, which selects no Secret.
            r#"/bearerTokenSecret from {"key":""} to null"#,
            // It also names databases that the recording leaves out.
            "ClusterRoleBinding /postgres-operator /subjects from ",
        ];
        differences.retain(|line| !by_design.iter().any(|it| line.contains(it)));
        assert_eq!(differences, [""; 0]);
        let mut subjects = self.of_kind("ClusterRoleBinding").next().unwrap()["subjects"].clone();
        subjects.as_array_mut().unwrap().retain(|subject| {
            self.of_kind("Namespace").any(|it| it["metadata"]["name"] == subject["namespace"])
        });
        assert_eq!(self.world.binding().read().await?["subjects"], subjects);
        self.assert_statuses().await?;
        manager.stop().await.map(drop)
    }

    async fn load(&self, objects: Vec<Value>) -> Result<()> {
        Stored::default().cluster("both", &self.world.service).await?.replay([objects]).await
    }

    /// With the recorded settings, but for the listeners.
    async fn start(&self, changes: &[(&str, &str)]) -> Result<Running> {
        let recorded = self.settings.as_object().unwrap().iter();
        let mut settings: Vec<_> = recorded.map(|(name, it)| (&**name, text(it, ""))).collect();
        settings.push(("ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK", "false"));
        let manager = self.world.start(&[&settings, changes].concat())?;
        manager.wait_for_log("etcd is installed").await?;
        Ok(manager)
    }

    /// Those beyond the departures, each of which must show, the namespaces' label and a Job's own uid.
    async fn differences(&self) -> Result<Vec<String>> {
        let objects = self.with_todays_uids(&self.objects).await?;
        let mut lines = recorded::differences(&self.world.service, &objects).await?;
        for Departure { leaves, .. } in self.departures {
            assert_eq!(lines.extract_if(.., |it| it.ends_with(leaves)).count(), 1, "{leaves}");
        }
        lines.retain(|it| !(it.starts_with("Namespace ") && it.contains("/uid from null to ")));
        lines.retain(|it| !it.contains("controller-uid from "));
        Ok(lines)
    }

    async fn assert_statuses(&self) -> Result<()> {
        for order in self.of_kind("Postgres") {
            assert_eq!(self.place("Postgres", order).read().await?["status"], order["status"]);
        }
        Ok(())
    }

    async fn with_todays_uids(&self, objects: &[Value]) -> Result<Vec<Value>> {
        let mut all = json!(objects).to_string();
        for order in self.of_kind("Postgres") {
            let today = self.place("Postgres", order).read().await?;
            all = all.replace(text(order, "/metadata/uid"), text(&today, "/metadata/uid"));
        }
        Ok(serde_json::from_str(&all)?)
    }

    fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |it| it["kind"] == kind)
    }

    fn place(&self, kind: &'static str, it: &Value) -> At {
        at(&self.world.service, kind, text(it, "/metadata/namespace"), text(it, "/metadata/name"))
    }
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
