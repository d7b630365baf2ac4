//! Keeps, for each Constraint in the tenant's namespace on the seed, a Gatekeeper
//! constraint of the same name in the user cluster.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use kube::{ResourceExt, core::DynamicObject};
use kube_manager::{
    Action, Cluster, Context, Controller, Desired, ErrorKind, Manager, Pause, Strict, terminal,
};
use kube_manager_user_cluster_api::constraints::{Constraint, ConstraintSpec, FINALIZER};
use serde_json::{Map, Value, json};

const GATEKEEPER: &str = "constraints.gatekeeper.sh/v1beta1";
/// The kind of the copy, so that it can be found after `constraintType` has changed.
const SYNCED_TYPE: &str = "kubermatic.k8c.io/synced-constraint-type";

/// Settings of the controller.
#[derive(Clone, Debug)]
pub struct Options {
    /// The seed's namespace whose Constraints are copied.
    pub seed_namespace: String,
    /// How often a copy is read, to undo an edit or a deletion. The binary has two minutes.
    pub recheck: Duration,
    /// Writes nothing while this holds.
    pub pause: Option<Pause>,
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    // The selector tells the seed which clusters get the Constraint. The kind has no status.
    let strict = Strict::<Constraint>::new().ignoring(["spec.selector"]).status(|_, _| {});
    let controller = Controller::<Constraint>::new(&seed.in_namespace(&options.seed_namespace))
        .named("kkp-constraint-synchronizer")
        .strict(strict)
        // Nothing else wakes it when Gatekeeper has made a kind.
        .backoff(Duration::from_millis(100), Duration::from_secs(15))
        .resync(options.recheck)
        .paused_by(&options.pause)
        .warns("ConstraintReconcileFailed")
        .with_state(user.clone())
        .finalizer(FINALIZER, clean_up);
    manager.uses(user).add(controller.run(reconcile))
}

async fn reconcile(constraint: Constraint, cx: Context<Cluster>) -> Result<Action> {
    let (user, kind) = (cx.state(), &constraint.spec.constraint_type);
    remove_earlier_type(&constraint, &cx).await?;
    // Before there is a copy of this kind, so that a crash cannot orphan it.
    let note =
        |it: &mut Constraint| _ = it.annotations_mut().insert(SYNCED_TYPE.into(), kind.clone());
    cx.cluster().edit(&constraint, note).await?;
    if constraint.spec.disabled {
        return remove(kind, &cx).await.map(|()| Action::await_change());
    }

    let fields = fields(&constraint.spec).map_err(terminal)?;
    let copy = Desired::new(user.discover(GATEKEEPER, kind).await?, cx.key().name(), json!({}));
    // `Cluster::keep` would drop the nulls among the parameters, which a policy can tell from absence.
    let change = |copy: &mut DynamicObject| {
        let mut spec = copy.data["spec"].as_object().cloned().unwrap_or_default();
        for (name, value) in &fields {
            match value {
                Some(value) => spec.insert((*name).into(), value.clone()),
                None => spec.remove(*name),
            };
        }
        copy.data["spec"] = spec.into();
    };
    user.of_kind(copy.kind.clone()).ensure(&copy.blank(), change).await?;
    Ok(Action::await_change())
}

async fn clean_up(constraint: Constraint, cx: Context<Cluster>) -> Result<()> {
    remove_earlier_type(&constraint, &cx).await?;
    remove(&constraint.spec.constraint_type, &cx).await
}

async fn remove_earlier_type(constraint: &Constraint, cx: &Context<Cluster>) -> Result<()> {
    match constraint.annotations().get(SYNCED_TYPE) {
        Some(earlier) if *earlier != constraint.spec.constraint_type => remove(earlier, cx).await,
        _ => Ok(()),
    }
}

async fn remove(kind: &str, cx: &Context<Cluster>) -> Result<()> {
    let deleted = async {
        let copies = cx.state().of_kind(cx.state().discover(GATEKEEPER, kind).await?);
        copies.delete_key::<DynamicObject>(cx.key().name()).await
    };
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
