//! `spec.dependsOn`.

use anyhow::{Context, Result, bail, ensure};
use kube_manager::{Cluster, Key};
use kube_manager_apply::State;
use kube_manager_cluster::internal::Untyped;
use kube_manager_flux_api::resource_set::Dependency;
use serde_json::Value;

use super::links::Followed;
use crate::applying::{self, LAST_APPLIED};
use crate::cel::Expression;

/// The most entries of one set. Each look at one costs a request, and perhaps an expression.
pub(super) const LIMIT: usize = 256;

/// A dependency whose expression has been parsed.
pub(super) struct Check<'a> {
    dependency: &'a Dependency,
    expression: Option<Expression>,
}

pub(super) fn parse(dependencies: &[Dependency]) -> Result<Vec<Check<'_>>> {
    let checks = dependencies.iter().enumerate().map(|(at, dependency)| {
        let source = dependency.ready_expr.as_deref();
        let source = source.filter(|it| !it.is_empty() && dependency.ready == Some(true));
        let expression = source.map(Expression::parse).transpose();
        let expression = expression.with_context(|| format!("spec.dependsOn[{at}].readyExpr"))?;
        Ok(Check { dependency, expression })
    });
    checks.collect()
}

impl Check<'_> {
    pub(super) fn object(&self) -> Followed {
        let Dependency { kind, namespace, name, .. } = self.dependency;
        (kind.clone(), Key::new(namespace.as_deref().unwrap_or_default(), name))
    }

    /// Fails with the reason why it is unmet, for a set in `namespace`.
    ///
    /// The object is read as the `tenant`, so that a set tells its author nothing new. Only whether
    /// a CRD is established is read as the `manager`, since discovery tells that to everybody.
    pub(super) async fn require(
        &self,
        manager: &Cluster,
        tenant: &Cluster,
        namespace: &str,
    ) -> Result<()> {
        let (Dependency { api_version, kind, ready, .. }, (_, key)) =
            (self.dependency, self.object());
        let kind = manager.discover(api_version, kind).await?;
        let is_crd =
            (kind.group(), kind.name()) == ("apiextensions.k8s.io", "CustomResourceDefinition");
        let is_secret = (kind.group(), kind.name()) == ("", "Secret");
        let is_foreign = key.namespace() != Some(namespace);
        let reader = if is_crd && self.expression.is_none() { manager } else { tenant };
        // Unlike the cache, this has the `managedFields`.
        let mut object =
            Untyped::new(reader, kind, key)?.get().await?.context("it does not exist")?;
        let Some(expression) = self.expression.clone() else {
            let state = state_of(&object);
            ensure!(*ready != Some(true) || state == State::Current, "it is {state}");
            return Ok(());
        };
        let annotations =
            object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        annotations.map(|all| all.remove(LAST_APPLIED));
        let Value::Object(mut variables) = object else { bail!("it is no object") };
        if is_secret && is_foreign {
            variables.remove("data");
        }
        match tokio::task::spawn_blocking(move || expression.evaluate(&variables)).await? {
            Ok(Value::Bool(true)) => Ok(()),
            Ok(Value::Bool(false)) => bail!("readyExpr is false"),
            Ok(_) => bail!("readyExpr is no boolean"),
            Err(error) => bail!("readyExpr failed: {error}"),
        }
    }
}

fn state_of(object: &Value) -> State {
    let state = applying::health(object).state();
    if object["apiVersion"] != "batch/v1" || object["kind"] != "Job" {
        return state;
    }
    // A Job need only have begun, and one that is merely suspended has not.
    let (status, suspended) = (&object["status"], object["spec"]["suspend"] == true);
    match state {
        State::InProgress if status["startTime"].is_string() => State::Current,
        State::Current if suspended && status["startTime"].is_null() => State::InProgress,
        state => state,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_counts_once_it_has_started_and_until_it_fails() {
        let failed = json!([{"type": "Failed", "status": "True"}]);
        for (spec, status, state) in [
            (json!({}), json!({}), State::InProgress),
            (json!({"suspend": true}), json!({}), State::InProgress),
            (json!({}), json!({"startTime": "then"}), State::Current),
            (json!({}), json!({"startTime": "then", "conditions": failed}), State::Failed),
        ] {
            let job =
                json!({"apiVersion": "batch/v1", "kind": "Job", "spec": spec, "status": status});
            assert_eq!(state_of(&job), state, "{job}");
        }
    }
}
