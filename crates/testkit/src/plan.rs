//! Runs an operator's `--plan`, and holds it against what a real run then writes.

use std::{collections::BTreeSet, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    Audit, AuditEntry,
    rest::{code, explain, items, segment},
};

/// Fields whose values the server, the clock or chance chooses.
const CHOSEN: [&str; 7] = [
    "uid",
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "clusterIP",
    "clusterIPs",
    "nodePort",
    "healthCheckNodePort",
];

/// What `--plan=json` printed.
///
/// ```no_run
/// # use kube_manager_testkit::{ControlPlane, Plan, Process, User};
/// # async fn test(plane: ControlPlane, user: User, operator: fn() -> std::process::Command) -> anyhow::Result<()> {
/// let audit = plane.audit();
/// let plan = Plan::of(operator()).await?;
/// audit.assert_stored_nothing(&user).await?;
///
/// let _running = Process::spawn(&mut operator())?;
/// audit.assert_settles(&user).await?;
/// assert_eq!(plan.differences("default", &audit, &user).await?, [""; 0]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Plan {
    /// 0 for no change, 1 for changes, 2 if it is incomplete.
    pub exit_code: i32,
    /// The document.
    pub json: Value,
    /// Its standard error.
    pub log: String,
}

impl Plan {
    /// Runs an operator with `--plan=json`, to its end.
    pub async fn of(operator: Command) -> Result<Self> {
        let mut operator = tokio::process::Command::from(operator);
        let output = operator.arg("--plan=json").kill_on_drop(true).output().await;
        let output = output.context("cannot run the operator")?;
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        let json = serde_json::from_slice(&output.stdout)
            .with_context(|| format!("it printed no plan ({}):\n{log}", output.status))?;
        Ok(Self { exit_code: output.status.code().unwrap_or(-1), json, log })
    }

    /// The objects with this action, such as `create`, as `Kind namespace/name`.
    pub fn objects(&self, action: &str) -> Vec<String> {
        let objects = items(&self.json["objects"]).filter(|it| it["action"] == action);
        objects
            .map(|it| title(text(&it["kind"]), text(&it["namespace"]), text(&it["name"])))
            .collect()
    }

    /// Where the plan for a cluster, by the operator's name for it, is not what `user` has written
    /// there since the audit's mark. Each line starts with `resource namespace/name`.
    ///
    /// Objects are compared without their status and Secrets' values, uids, addresses and times.
    pub async fn differences(
        &self,
        cluster: &str,
        audit: &Audit,
        user: impl AsRef<str>,
    ) -> Result<Vec<String>> {
        let mut writes = audit.writes(user).await?;
        writes.retain(|it| it.code.is_some_and(|code| code < 300) && !stores_no_object(it));
        let name = |it: &AuditEntry| {
            let namespace = if it.resource == "namespaces" { "" } else { &it.namespace };
            title(&it.resource, namespace, &it.name)
        };
        let (mut written, mut found) = (BTreeSet::from_iter(writes.iter().map(name)), Vec::new());
        for object in items(&self.json["objects"]).filter(|it| it["cluster"] == cluster) {
            let [version, resource, namespace, name] =
                ["apiVersion", "resource", "namespace", "name"].map(|it| text(&object[it]));
            let title = title(resource, namespace, name);
            if !written.remove(&title) {
                found.push(format!("{title}: planned ({}), and not written", object["action"]));
                continue;
            }
            let root = if version.contains('/') { "apis" } else { "api" };
            let within = if namespace.is_empty() { "" } else { "/namespaces/" };
            let path = format!("/{root}/{version}{within}{namespace}/{resource}/{}", segment(name));
            let stored = audit.plane.rest().get(&path).await;
            let mut stored =
                if code(&stored) == Some(404) { Value::Null } else { stored.map_err(explain)? };
            if let Some(Value::Object(metadata)) = stored.get_mut("metadata") {
                let own = ["resourceVersion", "generation", "creationTimestamp", "managedFields"];
                metadata.retain(|name, _| !own.contains(&&**name));
            }
            let has_defaults = object["checked"] == true;
            compare(&format!("{title}: "), &object["after"], &stored, has_defaults, &mut found);
        }
        found.extend(written.iter().map(|title| format!("{title}: written, and not planned")));
        Ok(found)
    }
}

impl Audit {
    /// Fails unless `user` has sent requests since the mark, and each was a read or a dry run.
    /// Unlike in [`assert_no_writes`](Self::assert_no_writes), a Lease counts too.
    pub async fn assert_stored_nothing(&self, user: impl AsRef<str>) -> Result<()> {
        let mut requests = self.requests(&user).await?;
        ensure!(!requests.is_empty(), "{} has sent no request", user.as_ref());
        requests.retain(|it| {
            let is_lease =
                it.resource == "leases" && !["get", "list", "watch"].contains(&&*it.verb);
            it.is_write() && it.subresource != "token" || is_lease && !it.dry_run
        });
        ensure!(requests.is_empty(), "{} has written: {requests:#?}", user.as_ref());
        Ok(())
    }
}

fn stores_no_object(write: &AuditEntry) -> bool {
    write.resource == "events" || write.subresource == "token"
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn title(kind: &str, namespace: &str, name: &str) -> String {
    format!("{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
}

fn compare(
    path: &str,
    planned: &Value,
    stored: &Value,
    has_defaults: bool,
    found: &mut Vec<String>,
) {
    let is_time = |it: &str| it.parse::<jiff::Timestamp>().is_ok();
    match (planned, stored) {
        (Value::Object(planned_fields), Value::Object(stored_fields)) => {
            let added = stored_fields.keys().filter(|_| has_defaults);
            for name in BTreeSet::from_iter(planned_fields.keys().chain(added)) {
                if !CHOSEN.contains(&&**name) && (name != "status" || !path.ends_with(' ')) {
                    let path = format!("{path}.{name}");
                    compare(&path, &planned[name], &stored[name], has_defaults, found);
                }
            }
        }
        (Value::Array(planned), Value::Array(stored)) if planned.len() == stored.len() => {
            for (at, (planned, stored)) in planned.iter().zip(stored).enumerate() {
                compare(&format!("{path}[{at}]"), planned, stored, has_defaults, found);
            }
        }
        (Value::String(planned), Value::String(stored))
            if planned.contains("(secret ") || is_time(planned) && is_time(stored) => {}
        _ if planned == stored => {}
        _ => found.push(format!("{path} is planned as {planned}, and is {stored}")),
    }
}
