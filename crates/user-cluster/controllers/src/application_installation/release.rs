//! One Helm release: what it is, and making it what is wanted.

use std::{path::Path, process::Command, time::Duration};

use anyhow::{Context, Result};
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::Time};
use kube::{
    ResourceExt,
    core::{DynamicObject, PartialObjectMeta, Selector},
};
use kube_manager::{Cluster, Desired, ErrorKind, Key, internal::input::Yaml};
use kube_manager_user_cluster_api::applications::{HelmRelease, HelmReleaseInfo};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    digest::{self, Content},
    plan::Deploy,
    record::Record,
    scratch::{Scratch, TIME_LIMIT},
};

/// A label of each revision that we make: a digest of its number, chart and values.
const STAMP: &str = "apps.kubermatic.k8c.io/content";
/// Helm 3's way, under which a field that another manager took is no conflict.
const CLIENT_SIDE: &str = "--server-side=false";

pub(super) struct Release<'a> {
    scratch: &'a Scratch,
    pub(super) user: &'a Cluster,
    namespace: &'a str,
    name: &'a str,
}

pub(super) struct DesiredRelease<'a> {
    chart: &'a Path,
    content: Content,
    values: Value,
    deploy: Deploy,
}

impl<'a> DesiredRelease<'a> {
    pub(super) async fn new(chart: &'a Path, values: Value, deploy: Deploy) -> Result<Self> {
        let path = chart.to_owned();
        let content = tokio::task::spawn_blocking(move || digest::of_chart(&path)).await??;
        Ok(Self { chart, content, values, deploy })
    }

    /// The number is part of it, because an upgrade by hand inherits the labels.
    fn stamp(&self, revision: u64) -> String {
        let Self { content, values, deploy, .. } = self;
        let all = format!("{revision} {} {} {values}", content.digest, deploy.enable_dns);
        hex::encode(&Sha256::digest(all)[..20])
    }
}

/// What the labels of Helm's Secret say.
struct Revision {
    secret: Key,
    number: u64,
    status: String,
    stamp: Option<String>,
}

impl Revision {
    fn is_inherited(&self) -> bool {
        self.status == "deployed" && self.stamp.is_none()
    }
}

impl<'a> Release<'a> {
    pub(super) fn new(scratch: &'a Scratch, user: &'a Cluster, key: &'a Key) -> Self {
        Self { scratch, user, namespace: key.namespace().unwrap_or(""), name: key.name() }
    }

    /// Whether it is deployed as wanted, with all of its objects there.
    pub(super) async fn is(&self, desired: &DesiredRelease<'_>) -> Result<bool> {
        let is_desired =
            |it: &Revision| it.status == "deployed" && it.stamp == Some(desired.stamp(it.number));
        let Some(last) = self.history().await?.pop().filter(is_desired) else { return Ok(false) };
        // What we cannot read, Helm has to check.
        let Some(objects) = objects_in(&self.describe(&last).await?.manifest) else {
            return Ok(false);
        };
        for object in objects {
            let text = |pointer| object.pointer(pointer)?.as_str().filter(|it| !it.is_empty());
            let [Some(version), Some(kind), Some(name)] =
                ["/apiVersion", "/kind", "/metadata/name"].map(text)
            else {
                return Ok(false);
            };
            let kind = match self.user.discover(version, kind).await {
                Err(error) if error.kind() == ErrorKind::MissingKind => return Ok(false),
                kind => kind?,
            };
            let namespace = text("/metadata/namespace").unwrap_or(self.namespace);
            let key = Key::new(if kind.is_namespaced() { namespace } else { "" }, name);
            if self.user.of_kind(kind).live().get::<DynamicObject>(key).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The latest revision, if it is deployed and another program made it.
    pub(super) async fn inherited(&self) -> Result<Option<Record>> {
        match self.history().await?.pop().filter(Revision::is_inherited) {
            Some(last) => self.describe(&last).await.map(Some),
            None => Ok(None),
        }
    }

    /// Stamps such a revision if it has the chart and the values, so that it needs no upgrade.
    pub(super) async fn adopt(&self, desired: &DesiredRelease<'_>) -> Result<()> {
        let Some(last) = self.history().await?.pop().filter(Revision::is_inherited) else {
            return Ok(());
        };
        let record = self.describe(&last).await?;
        if record.has(&desired.values) && record.is_of(&desired.content) {
            let stamp = [(STAMP, desired.stamp(last.number))];
            let secret = Desired::of::<Secret>(&last.secret, json!({})).labels(stamp);
            self.user.live().keep_existing(&secret).await?;
        }
        Ok(())
    }

    /// Whether a process that died left it half done.
    pub(super) async fn is_interrupted(&self) -> Result<bool> {
        let last = self.history().await?.pop();
        Ok(last.is_some_and(|it| it.status.starts_with("pending-") || it.status == "uninstalling"))
    }

    /// Lets Helm go on with such a release, which it would not touch.
    ///
    /// What the attempt made may hold data by now, so it stays wherever an upgrade can start from it.
    pub(super) async fn recover(&self, desired: &DesiredRelease<'_>) -> Result<()> {
        let history = self.history().await?;
        let Some(last) = history.last() else { return Ok(()) };
        let recovered = if last.status == "uninstalling" {
            self.uninstall().await
        } else if !last.status.starts_with("pending-") {
            return Ok(());
        } else if last.stamp != Some(desired.stamp(last.number))
            && let Some(good) = self.last_good(&history).await?
        {
            // An upgrade starts from the good revision, and would orphan what only this one has.
            let mut helm = self.helm("rollback");
            helm.args([&good.to_string(), CLIENT_SIDE]);
            self.change(helm, 2 * TIME_LIMIT).await
        } else {
            self.mark_failed(last).await
        };
        recovered.with_context(|| format!("release {} is stuck in {}", self.name, last.status))
    }

    async fn mark_failed(&self, revision: &Revision) -> Result<()> {
        let user = self.user.live();
        let secret = user.get::<Secret>(&revision.secret).await?.context("its Secret is gone")?;
        let failed = user.edit(&secret, |secret| {
            secret.labels_mut().insert("status".into(), "failed".into());
            Record::mark_failed(secret).context("its Secret holds no Helm release of up to 32 MiB")
        });
        Ok(failed.await.map(drop)?)
    }

    /// The number of the last revision that worked.
    async fn last_good(&self, history: &[Revision]) -> Result<Option<u64>> {
        for (revision, next) in history.iter().zip(&history[1..]).rev() {
            let is_good = match &*revision.status {
                // A rollback that fails supersedes the revision that it was to undo.
                "superseded" if next.status == "failed" => {
                    self.describe(revision).await?.succeeded()
                }
                status => status == "deployed" || status == "superseded",
            };
            if is_good {
                return Ok(Some(revision.number));
            }
        }
        Ok(None)
    }

    pub(super) async fn upgrade(&self, desired: &DesiredRelease<'_>) -> Result<()> {
        let next = self.history().await?.last().map_or(1, |it| it.number.saturating_add(1));
        self.scratch.write("values.json", desired.values.to_string())?;
        let mut helm = self.helm("upgrade");
        helm.arg(desired.chart).args(["--install", "--history-max=1", CLIENT_SIDE]);
        helm.args(["--reset-values", "--values=values.json"]);
        helm.arg(format!("--labels={STAMP}={}", desired.stamp(next)));

        let Deploy { wait, timeout, enable_dns } = desired.deploy;
        helm.args(wait).args(enable_dns.then_some("--enable-dns"));
        let timeout = timeout.unwrap_or(TIME_LIMIT);
        helm.arg(format!("--timeout={}ms", timeout.as_millis()));
        // Helm allows that time for the hooks before, the wait, the hooks after and a rollback.
        let limit = timeout.saturating_mul(4).saturating_add(TIME_LIMIT);
        self.change(helm, limit).await
    }

    pub(super) async fn uninstall(&self) -> Result<()> {
        if !self.history().await?.is_empty() {
            self.change(self.helm("uninstall"), 3 * TIME_LIMIT).await?;
        }
        Ok(())
    }

    /// The latest revision, for the installation's status.
    pub(super) async fn summary(&self) -> Result<Option<HelmRelease>> {
        let Some(last) = self.history().await?.pop() else { return Ok(None) };
        let Record { version, info, .. } = self.describe(&last).await?;
        let text = |field| info.get(field)?.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        // Go's unset time is in the year 1.
        let time = |field| text(field)?.parse().ok().map(Time).filter(|it| it.0.as_second() > 0);
        let info = HelmReleaseInfo {
            first_deployed: time("first_deployed"),
            last_deployed: time("last_deployed"),
            deleted: time("deleted"),
            description: text("description"),
            status: text("status"),
            notes: text("notes"),
        };
        Ok(Some(HelmRelease {
            name: Some(self.name.into()),
            version: Some(version),
            info: Some(info),
        }))
    }

    /// Its revisions, oldest first.
    async fn history(&self) -> Result<Vec<Revision>> {
        let labels = [("owner", "helm"), ("name", self.name)];
        let labels =
            Selector::from_iter(labels.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let namespace = self.user.in_namespace(self.namespace).live();
        let secrets = namespace.list_matching::<PartialObjectMeta<Secret>>(labels).await?.all()?;
        let revision = |secret: &PartialObjectMeta<Secret>| {
            let label = |key| secret.labels().get(key).cloned();
            let number = label("version")?.parse().ok()?;
            Some(Revision {
                secret: Key::of(secret),
                number,
                status: label("status")?,
                stamp: label(STAMP),
            })
        };
        let mut history: Vec<Revision> = secrets.iter().filter_map(revision).collect();
        history.sort_by_key(|revision| revision.number);
        Ok(history)
    }

    /// Reads Helm's Secret. `helm status` would fetch every object too, and fail if a kind has gone.
    async fn describe(&self, revision: &Revision) -> Result<Record> {
        let secret = self.user.live().get::<Secret>(&revision.secret).await?;
        // The parser's own message may quote a value.
        let unreadable =
            || format!("Secret {} holds no Helm release of up to 32 MiB", revision.secret);
        secret.and_then(Record::in_secret).with_context(unreadable)
    }

    async fn change(&self, helm: Command, limit: Duration) -> Result<()> {
        self.scratch.change(&Key::new(self.namespace, self.name), helm, limit).await
    }

    /// Both names are Kubernetes names, so neither reads as an option.
    fn helm(&self, verb: &str) -> Command {
        let mut helm = self.scratch.helm();
        helm.args([verb, self.name, &format!("--namespace={}", self.namespace)]);
        helm
    }
}

/// The objects of a release's manifest, if it can be read.
fn objects_in(manifest: &str) -> Option<Vec<Value>> {
    let mut objects = Vec::new();
    // Helm puts this line before each document. One at a time, they stay within the parser's limits.
    for text in manifest.split("\n---\n") {
        let Some(object) = Yaml::KUBECTL.document::<Option<Value>>(text).ok()? else { continue };
        match object["items"].as_array() {
            Some(items) if object["kind"].as_str()?.ends_with("List") => {
                objects.extend_from_slice(items)
            }
            _ => objects.push(object),
        }
    }
    Some(objects)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_names_its_objects() {
        let manifest = "---\n# Source: a\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n\
                        data:\n  text: |\n    ---\n    b\n\
                        ---\n# Source: nothing but comments\n\
                        ---\napiVersion: v1\nkind: List\nitems:\n\
                        - {apiVersion: v1, kind: Secret, metadata: {name: b, namespace: c}}\n";
        let objects = objects_in(manifest).unwrap();
        let names: Vec<_> =
            objects.iter().map(|it| [&it["kind"], &it["metadata"]["name"]]).collect();
        assert_eq!(names, [["ConfigMap", "a"], ["Secret", "b"]]);
        assert_eq!(objects_in(""), Some(Vec::new()));
        assert_eq!(objects_in("kind: ["), None);
    }
}
