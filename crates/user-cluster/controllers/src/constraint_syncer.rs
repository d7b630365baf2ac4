//! Keeps, for each Constraint in the tenant's namespace on the seed, a Gatekeeper
//! constraint of the same name in the user cluster.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use kube::{
    ResourceExt,
    core::{DynamicObject, ObjectMeta},
};
use kube_manager::{
    Action, Cluster, Context, Controller, ErrorKind, Manager, Pause, Strict, terminal,
};
use kube_manager_user_cluster_api::constraints::{Constraint, ConstraintSpec, FINALIZER};
use serde_json::{Map, Value};

use crate::warning::OrWarn;

const GATEKEEPER: &str = "constraints.gatekeeper.sh/v1beta1";
/// The kind of the copy, so that it can be found after `constraintType` has changed.
const SYNCED_TYPE: &str = "kubermatic.k8c.io/synced-constraint-type";

/// Settings of the controller.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    seed_namespace: String,
    /// How often a copy is read, to undo an edit or a deletion.
    pub(crate) recheck: Duration,
    pause: Option<Pause>,
}

impl Options {
    /// For the Constraints in this namespace of the seed.
    pub fn new(seed_namespace: impl Into<String>) -> Self {
        let recheck = Duration::from_secs(120);
        Self { seed_namespace: seed_namespace.into(), recheck, pause: None }
    }

    /// Writes nothing while the pause holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    // The selector tells the seed which clusters get the Constraint. The kind has no status.
    let strict = Strict::<Constraint>::new()
        .finalizer(FINALIZER)
        .ignoring(["spec.selector"])
        .status(|_, _| {});
    let controller = Controller::<Constraint>::new(&seed.in_namespace(&options.seed_namespace))
        .named("kkp-constraint-synchronizer")
        .strict(strict)
        // Nothing else wakes it when Gatekeeper has made a kind.
        .backoff(Duration::from_millis(100), Duration::from_secs(15))
        .resync(options.recheck)
        .paused_by(options.pause.as_ref())
        .with_state(user.clone());
    manager.uses(user).add(controller.run(reconcile))
}

async fn reconcile(constraint: Constraint, cx: Context<Cluster>) -> Result<Action> {
    let (seed, user) = (cx.cluster(), cx.state());
    let synced = sync(seed, user, &constraint).await;
    synced.or_warn(seed, &constraint, "ConstraintReconcileFailed").map(|()| Action::await_change())
}

async fn sync(seed: &Cluster, user: &Cluster, constraint: &Constraint) -> Result<()> {
    let kind = &constraint.spec.constraint_type;
    let metadata = ObjectMeta { name: constraint.metadata.name.clone(), ..Default::default() };
    let copy = DynamicObject { types: None, metadata, data: Map::new().into() };

    if let Some(old) = constraint.annotations().get(SYNCED_TYPE).filter(|old| *old != kind) {
        remove(user, old, &copy).await?;
    }
    if constraint.metadata.deletion_timestamp.is_some() {
        if constraint.finalizers().iter().any(|finalizer| finalizer == FINALIZER) {
            remove(user, kind, &copy).await?;
            seed.remove_finalizer(constraint, FINALIZER).await?;
        }
        return Ok(());
    }
    seed.add_finalizer(constraint, FINALIZER).await?;
    seed.edit(constraint, |it| _ = it.annotations_mut().insert(SYNCED_TYPE.into(), kind.clone()))
        .await?;
    if constraint.spec.disabled {
        return remove(user, kind, &copy).await;
    }

    let fields = fields(&constraint.spec).map_err(terminal)?;
    let copies = user.of_kind(user.discover(GATEKEEPER, kind).await?);
    let written = copies.ensure(&copy, |copy| {
        let mut spec = copy.data["spec"].as_object().cloned().unwrap_or_default();
        for (name, value) in &fields {
            match value {
                Some(value) => spec.insert((*name).into(), value.clone()),
                None => spec.remove(*name),
            };
        }
        copy.data["spec"] = spec.into();
    });
    written.await?;
    Ok(())
}

async fn remove(user: &Cluster, kind: &str, copy: &DynamicObject) -> Result<()> {
    let deleted = async { user.of_kind(user.discover(GATEKEEPER, kind).await?).delete(copy).await };
    match deleted.await {
        Err(error) if error.kind() != ErrorKind::MissingKind => Err(error.into()),
        _ => Ok(()),
    }
}

/// Our fields of the copy's spec.
fn fields(spec: &ConstraintSpec) -> Result<[(&'static str, Option<Value>); 3]> {
    let parameters = match &spec.parameters {
        None => Map::new(),
        Some(Value::Object(given)) => match given.get("rawJSON") {
            None => given.clone(),
            Some(raw) => serde_json::from_str(raw.as_str().unwrap_or_default())
                .context("spec.parameters.rawJSON must be a string that holds a JSON object")?,
        },
        Some(_) => bail!("spec.parameters must be an object"),
    };
    let action = &spec.enforcement_action;
    Ok([
        ("match", spec.match_.clone()),
        ("parameters", (!parameters.is_empty()).then(|| parameters.into())),
        ("enforcementAction", (!action.is_empty()).then(|| action.as_str().into())),
    ])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn copied(parameters: Value) -> Result<Option<Value>> {
        let [_, (_, copied), _] =
            fields(&serde_json::from_value(json!({"parameters": parameters}))?)?;
        Ok(copied)
    }

    #[test]
    fn raw_json_replaces_all_parameters_and_empty_ones_are_left_out() {
        for (given, expected) in [
            (json!({"labels": ["a"]}), Some(json!({"labels": ["a"]}))),
            (json!({"rawJSON": "{\"b\": 1}", "labels": []}), Some(json!({"b": 1}))),
            (json!({"rawJSON": " {}\r\n"}), None),
            (json!({}), None),
            (json!(null), None),
        ] {
            assert_eq!(copied(given).unwrap(), expected);
        }
    }

    #[test]
    fn parameters_that_are_no_object_are_refused_by_name() {
        let deep = format!("{{\"a\": {}", "[".repeat(10_000));
        let raw = [json!("[]"), json!("{"), json!(""), json!({}), json!(null), json!(deep)];
        for given in raw.map(|raw| json!({"rawJSON": raw})).into_iter().chain([json!([1])]) {
            assert!(copied(given).unwrap_err().to_string().starts_with("spec.parameters"));
        }
    }
}
