//! What Kubermatic 2.31 wrote: a take-over of each recording, and ours from its inputs alone.

mod departures;

use std::{collections::BTreeSet, fs, process::Command, time::UNIX_EPOCH};

use anyhow::Result;
use corpus::{fits, recorded, stored::Stored};
use k8s_openapi::api::{
    core::v1::{ConfigMap, Namespace, Secret},
    rbac::v1::ClusterRoleBinding,
};
use kube_manager_testkit::{AuditEntry, Objects, Process, User, free_port, http_get, metric};
use kube_manager_user_cluster_api::{applications::ApplicationInstallation, seed::Addon};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

use self::departures::*;
use crate::{
    applications::sources::Sources,
    tenant::{Manager, NAMESPACE, Tenant, bare_command, manifest, with_new_seed},
};

macro_rules! recordings {
    ($($name:ident),*) => {$(
        mod $name {
            #[tokio::test]
            #[ignore = "needs KUBE_MANAGER_CORPUS, docker-registry and helm"]
            async fn is_taken_over() -> anyhow::Result<()> {
                super::take_over(stringify!($name)).await
            }

            #[tokio::test]
            #[ignore = "needs KUBE_MANAGER_CORPUS, docker-registry and helm"]
            async fn is_made_from_its_inputs() -> anyhow::Result<()> {
                super::from_inputs(stringify!($name)).await
            }
        }
    )*};
}
recordings!(full, overrides, kubevirt, applications);

async fn take_over(name: &str) -> Result<()> {
    let replay = Replay::new(name).await?;
    let Replay { tenant, .. } = &replay;
    let on_seed = replay.final_state("seedInputs", "seedObjects", "seedDeleted");
    let on_user = replay.final_state("inputs", "objects", "deleted");
    replay.load(on_seed, on_user).await?;
    let plan = tenant.plan(replay.command()?).await?;
    let (seed_audit, user_audit) = (tenant.seed.audit(), tenant.user.audit());

    let manager = replay.settle().await?;

    // The one release that ours upgrades, since it keeps markup as text.
    assert!(plan.skipped().iter().all(|it| it.ends_with("helm upgrade shop/default-open-tag")));
    plan.assert_made(&[("* shop/*default-open-tag*: written, and not", "Helm writes it")]).await?;
    let mut writes = user_audit.writes(&tenant.on_user).await?;
    writes.extend(seed_audit.writes(&tenant.on_seed).await?);
    assert!(writes.iter().all(|it| it.verb != "delete"), "{writes:#?}");
    writes.retain(|it| !replay.leaves_out(it));
    let writes = writes
        .iter()
        .map(|it| format!("{} {}/{} {}", it.resource, it.namespace, it.name, it.subresource));
    let renewed = if UNIX_EPOCH.elapsed()?.as_secs() < RENEWAL { &[] } else { RENEWED };
    let mut faults = unexplained(writes, &[WRITES, renewed]);
    faults
        .extend(unexplained(replay.differences().await?, &[FAULTS, SPELLINGS, ADOPTION, renewed]));
    faults.extend(replay.configuration_differences().await?);
    assert!(faults.is_empty(), "{faults:#?}");
    manager.stop().await
}

async fn from_inputs(name: &str) -> Result<()> {
    let replay = Replay::new(name).await?;
    let Replay { tenant, recording, .. } = &replay;
    let mut inputs = replay.objects("inputs");
    // Without this, ours keeps markup as text, which a test of the values shows.
    for input in inputs.iter_mut().filter(|it| it["kind"] == "ApplicationInstallation") {
        if MARKUP.contains(&input["metadata"]["name"].as_str().unwrap()) {
            input["metadata"]["annotations"][ESCAPING] = "html".into();
        }
    }
    replay.load(replay.objects("seedInputs"), inputs).await?;
    let audit = tenant.user.audit();

    let manager = replay.settle().await?;

    let lists = [FAULTS, SPELLINGS, ADOPTION, GENERATED];
    let differences = replay.differences().await?;
    let mut faults =
        unexplained(differences.into_iter().filter(|it| !is_int_for_float(it)), &lists);
    faults.extend(replay.configuration_differences().await?);

    let (writes, theirs) = (audit.writes(&tenant.on_user).await?, replay.objects("objects"));
    let done =
        |verb: &'static str| writes.iter().filter(move |it| it.verb == verb && it.code < Some(300));
    let is_theirs = |write: &AuditEntry| theirs.iter().any(|it| is_of(write, &id(it)));
    let more = done("create").filter(|it| !is_theirs(it) && !replay.leaves_out(it));
    let more = more.map(|it| format!("{} {}/{} ", it.resource, it.namespace, it.name));
    faults.extend(unexplained(more, &[ADDITIONS]));
    assert!(faults.is_empty(), "{faults:#?}");
    let deleted = recording["deleted"].as_array().unwrap();
    assert_eq!(done("delete").count(), deleted.len());
    assert!(deleted.iter().all(|id| done("delete").any(|it| is_of(it, id.as_str().unwrap()))));
    let addons = tenant.seed.all::<Addon>("").await?;
    assert!(addons.iter().all(|it| it.metadata.name.as_deref() == Some("enforced-addon")));
    let bindings = tenant.user.all::<ClusterRoleBinding>("component=userClusterBinding").await?;
    let of = |it: &Value| json!([it["roleRef"]["name"], it["subjects"]]).to_string();
    let recorded =
        theirs.iter().filter(|it| it["metadata"]["labels"]["component"] == "userClusterBinding");
    assert_eq!(
        bindings.iter().map(|it| of(&it.data)).collect::<BTreeSet<_>>(),
        recorded.map(of).collect()
    );

    let page = http_get(&format!("http://127.0.0.1:{}/metrics", replay.metrics)).await?.into_body();
    let series = recording["metrics"].as_array().into_iter().flatten().filter_map(Value::as_str);
    for (series, value) in series.filter_map(|line| line.rsplit_once(' ')) {
        let (family, labels) = series.trim_end_matches('}').split_once('{').unwrap();
        let labels = labels.split(',').filter_map(|it| it.split_once('='));
        let labels: Vec<_> = labels.map(|(name, value)| (name, value.trim_matches('"'))).collect();
        assert_eq!(metric(&page, family, &labels)?, value.parse::<f64>()?, "{series}");
    }
    manager.stop().await
}

/// The lines that no list has a reason for. A `*` in a pattern is any text.
fn unexplained(
    lines: impl IntoIterator<Item = String>,
    lists: &[&[Departure]],
) -> BTreeSet<String> {
    let patterns: Vec<_> = lists.concat().into_iter().map(|(pattern, _reason)| pattern).collect();
    let left = lines.into_iter().filter(|line| !patterns.iter().any(|it| fits(line, it)));
    left.collect()
}

/// The chart prints each value's kind. The `helm` program gives a chart every number as a float.
fn is_int_for_float(line: &str) -> bool {
    let change =
        line.split_once(r#" from "int "#).and_then(|it| it.1.split_once(r#" to "float64 "#));
    change.is_some_and(|(theirs, ours)| theirs == ours)
}

/// As a recording names an object: `Kind/namespace/name`.
fn id(object: &Value) -> String {
    let metadata = &object["metadata"];
    let parts = [&object["kind"], &metadata["namespace"], &metadata["name"]];
    parts.map(|it| it.as_str().unwrap_or_default()).join("/")
}

fn is_of(write: &AuditEntry, id: &str) -> bool {
    let (kind, key) = id.split_once('/').unwrap();
    let namespace = if kind == "Namespace" { "" } else { &write.namespace };
    let stem = kind.to_lowercase().trim_end_matches(['y', 's']).to_owned();
    let is_kind = matches!(write.resource.strip_prefix(&stem), Some("s" | "ies"));
    is_kind && key == format!("{namespace}/{}", write.name)
}

/// Two new clusters with a recording's CRDs, and its charts on loopback.
struct Replay {
    tenant: Tenant,
    recording: Value,
    on_infra: User,
    metrics: u16,
    sources: Sources,
    _registry: Option<Process>,
    _turn: MutexGuard<'static, ()>,
}

impl Replay {
    async fn new(name: &str) -> Result<Self> {
        static TURN: Mutex<()> = Mutex::const_new(());
        let (_turn, corpus) = (TURN.lock().await, corpus::require().join("user-cluster"));
        let recording = recorded::read(&format!("user-cluster-2.31/{name}.json"))?;
        let tenant = with_new_seed(Some(corpus.clone()), "10.0.0.0/16").await?;
        for file in recording["crdsBeforeStart"]["user"].as_array().unwrap() {
            tenant.user.install_crds_from(corpus.join(file.as_str().unwrap())).await?;
        }
        tenant.seed.create::<Namespace>("shared-vms", json!({})).await?;
        tenant
            .seed
            .apply_yaml(&manifest("infra/rbac.yaml")?.replace(NAMESPACE, "shared-vms"))
            .await?;
        let on_infra =
            tenant.seed.service_account("shared-vms", "user-cluster-manager-infra").await?;

        let (mut sources, mut text, mut _registry) =
            (Sources::start().await?, recording.to_string(), None);
        if let Some(files) = recording["charts"]["echo"].as_object() {
            fs::create_dir_all(sources.path("echo/templates"))?;
            for (file, content) in files {
                fs::write(sources.path("echo").join(file), content.as_str().unwrap())?;
            }
            sources.package("echo").await?;
            let (registry, host) = sources.plain_registry("echo").await?;
            let untrusted = format!("{}/public", sources.serve_tls().await?);
            _registry = Some(registry);
            text = text
                .replace("http://<http repository>", &format!("{}/public", sources.url))
                .replace("<https repository with a self-signed certificate>", &untrusted)
                .replace("<plain-http OCI registry>", &host);
        }
        let (recording, metrics) = (serde_json::from_str(&text)?, free_port()?);
        Ok(Self { tenant, recording, on_infra, metrics, sources, _registry, _turn })
    }

    fn objects(&self, list: &str) -> Vec<Value> {
        let mut objects = recorded::objects(&self.recording, &[list]);
        for (at, object) in objects.iter_mut().enumerate() {
            if object["metadata"]["uid"].is_null() {
                object["metadata"]["uid"] = format!("<{list} {at}>").into();
            }
            // A flag chose this address, not the server.
            if id(object) == "Service/kube-system/kube-dns" {
                object["spec"]["clusterIP"] = self.recording[list][at]["spec"]["clusterIP"].clone();
            }
        }
        objects
    }

    /// The objects that the Go program left, with the inputs that it did not touch.
    fn final_state(&self, inputs: &str, objects: &str, deleted: &str) -> Vec<Value> {
        let (mut inputs, objects) = (self.objects(inputs), self.objects(objects));
        let deleted = self.recording[deleted].as_array().unwrap();
        inputs.retain(|it| {
            !deleted.contains(&id(it).into()) && objects.iter().all(|other| id(other) != id(it))
        });
        [inputs, objects].concat()
    }

    /// Whether the recording has no object for this write, though the Go program made one.
    fn leaves_out(&self, write: &AuditEntry) -> bool {
        let mut ids = self.recording["objectsLeftOut"].as_array().into_iter().flatten();
        let crds = self.recording["crdsWritten"].as_array().unwrap();
        ids.any(|id| is_of(write, id.as_str().unwrap()))
            || write.verb == "create" && crds.contains(&write.name.clone().into())
    }

    async fn load(&self, on_seed: Vec<Value>, on_user: Vec<Value>) -> Result<()> {
        let stored = Stored::default().cluster("seed", &self.tenant.seed).await?;
        stored.cluster("user", &self.tenant.user).await?.replay([on_seed, on_user]).await
    }

    /// The recording's arguments, with our own files and ports.
    fn command(&self) -> Result<Command> {
        let (tenant, mut command, bundle) =
            (&self.tenant, bare_command(), self.sources.path("bundle"));
        let ca =
            self.objects("seedInputs").into_iter().find(|it| id(it) == "Secret/cluster-demo/ca");
        fs::write(&bundle, ca.unwrap()["stringData"]["ca.crt"].as_str().unwrap())?;
        for argument in self.recording["arguments"].as_array().unwrap() {
            match argument.as_str().unwrap() {
                "<user kubeconfig>" => command.arg(tenant.on_user.kubeconfig()),
                "<seed kubeconfig>" => command.arg(tenant.on_seed.kubeconfig()),
                "<infra kubeconfig>" => command.arg(self.on_infra.kubeconfig()),
                "<cache directory>" => command.arg(tenant.cache_dir()),
                "<metrics address>" => command.arg(format!("127.0.0.1:{}", self.metrics)),
                "<health address>" => command.arg("0"),
                flag if flag.starts_with("-ca-bundle=") => command.arg("-ca-bundle").arg(&bundle),
                flag => command.arg(flag),
            };
        }
        Ok(command)
    }

    /// Starts the manager, and waits until it has dealt with each installation as Go had.
    async fn settle(&self) -> Result<Manager> {
        let (user, manager) = (&self.tenant.user, Manager::spawn(&mut self.command()?)?);
        manager.until_ready().await?;
        let outcome = |it: &Value| {
            let reason = |name: &str| it["status"]["conditions"][name]["reason"].clone();
            json!([
                reason("ManifestsRetrieved"),
                reason("Ready"),
                it["status"]["helmRelease"]["version"]
            ])
        };
        for theirs in
            self.objects("objects").iter().filter(|it| it["kind"] == "ApplicationInstallation")
        {
            let name = theirs["metadata"]["name"].as_str().unwrap();
            let (key, is_ready) =
                (format!("default/{name}"), theirs["status"]["helmRelease"].is_object());
            // A take-over finds the status as it should be, so wait for a sign of our own work.
            if is_ready {
                let revision = format!("shop/sh.helm.release.v1.default-{name}.v1");
                let is_stamped = |it: &Value| it["metadata"]["labels"][STAMP].is_string();
                user.until::<Secret>(&revision, is_stamped).await?;
            } else if name != "open-tag" {
                user.event(name, "ApplicationInstallationReconcileFailed").await?;
            }
            let ours = user.read::<ApplicationInstallation>(&key).await?;
            if name == "open-tag" && ours["metadata"]["annotations"][ESCAPING].is_null() {
                user.until::<ConfigMap>("shop/default-open-tag", |it| {
                    it["data"]["text"] == "string a <b"
                })
                .await?;
            } else {
                user.until::<ApplicationInstallation>(&key, |it| outcome(it) == outcome(theirs))
                    .await?;
            }
        }
        // Those that fail go on raising Events.
        if self.recording["events"].as_array().is_none_or(|it| it.len() < 2) {
            self.tenant.assert_settles().await?;
        }
        Ok(manager)
    }

    async fn differences(&self) -> Result<Vec<String>> {
        let on_seed =
            recorded::differences(&self.tenant.seed, &self.objects("seedObjects")).await?;
        Ok([on_seed, recorded::differences(&self.tenant.user, &self.objects("objects")).await?]
            .concat())
    }

    /// For the texts that ours lays out in its own way.
    async fn configuration_differences(&self) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for theirs in self.objects("objects").iter().filter(|it| it["kind"] == "ConfigMap") {
            let key = id(theirs).replace("ConfigMap/", "");
            let ours = self.tenant.user.read::<ConfigMap>(&key).await?;
            let words = |it: &Value| {
                let text = it["data"]["Corefile"].as_str().unwrap_or_default();
                text.split_whitespace().map(str::to_owned).collect::<Vec<_>>()
            };
            let meaning = |it: &Value| anyhow::Ok(json!([words(it), scrape_configuration(it)?]));
            let (ours, theirs) = (meaning(&ours)?, meaning(theirs)?);
            found.extend((ours != theirs).then(|| format!("{key} from {theirs} to {ours}")));
        }
        Ok(found)
    }
}

/// The monitoring agent's, by job, with Prometheus's defaults filled in.
fn scrape_configuration(map: &Value) -> Result<Value> {
    let Some(text) = map["data"]["agent.yaml"].as_str() else { return Ok(Value::Null) };
    // Ours also takes an IPv6 address for a host.
    let text = text.replace("${1}", "$1").replace(r"\\[.+\\]|", "").replace(r"\[.+\]|", "");
    let mut config: Value = kube_manager::internal::input::Yaml::KUBECTL.document(&text)?;
    for job in config["metrics"]["configs"][0]["scrape_configs"].as_array_mut().unwrap() {
        for rule in job["relabel_configs"].as_array_mut().into_iter().flatten() {
            let rule = rule.as_object_mut().unwrap();
            rule.entry("action").or_insert("replace".into());
            rule.entry("replacement").or_insert("$1".into());
            rule.get_mut("regex")
                .filter(|it| **it == true)
                .into_iter()
                .for_each(|it| *it = "true".into());
        }
    }
    Ok(config)
}
