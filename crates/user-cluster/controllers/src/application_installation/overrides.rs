//! What a definition writes into the spec of its installations.

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube_manager::{Overlay, flags::GoDuration};
use kube_manager_user_cluster_api::applications::{
    ApplicationDefinition, ApplicationInstallationSpec,
};
use serde_json::json;

use super::values;

const INTERVAL: &str = "apps.kubermatic.k8c.io/reconciliation-interval";
const MANAGED_BY: &str = "apps.kubermatic.k8c.io/managed-by";

/// `registry` is `-overwrite-registry`.
pub(super) fn apply(
    spec: &mut ApplicationInstallationSpec,
    definition: &ApplicationDefinition,
    registry: &str,
) -> Result<()> {
    let duration = |text: &String| text.trim().parse::<GoDuration>().ok();
    if let Some(interval) = definition.annotations().get(INTERVAL).and_then(duration)
        && spec.reconciliation_interval.as_ref().and_then(duration) != Some(interval)
    {
        spec.reconciliation_interval = Some(interval.to_string());
    }

    let is_the_platforms =
        definition.labels().get(MANAGED_BY).is_some_and(|it| it.eq_ignore_ascii_case("kkp"));
    if registry.is_empty() || definition.name_any() != "cluster-autoscaler" || !is_the_platforms {
        return Ok(());
    }
    let mut values = values::written(&spec.values, &spec.values_block)?;
    let takes_defaults = values == json!({});
    if takes_defaults {
        let defaults = &definition.spec;
        values = values::written(&defaults.default_values, &defaults.default_values_block)
            .context("the definition's default values")?;
    }
    let repository = format!("{}/autoscaling/cluster-autoscaler", registry.trim_end_matches('/'));
    // Values that name it already stay as they are written, comments and all.
    if Overlay::new().lay(&mut values, &json!({"image": {"repository": repository}}))
        || takes_defaults
    {
        (spec.values, spec.values_block) = (Some(json!({})), Some(values::text(&values)?));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn applied(metadata: Value, mut spec: Value, registry: &str) -> Value {
        let offer =
            json!({"description": "", "method": "helm", "versions": [], "defaultValues": {"d": 1}});
        let definition = from_value(json!({"metadata": metadata, "spec": offer})).unwrap();
        spec["applicationRef"] = json!({"name": "a", "version": "1"});
        let mut spec = from_value(spec).unwrap();
        apply(&mut spec, &definition, registry).unwrap();
        json!(spec)
    }

    #[test]
    fn a_definitions_interval_wins_if_it_is_a_duration() {
        for (annotation, before, after) in
            [("90m", "2h", "1h30m0s"), ("90m", "1.5h", "1.5h"), ("soon", "2h", "2h")]
        {
            let metadata = json!({"annotations": {INTERVAL: annotation}});
            let spec = applied(metadata, json!({"reconciliationInterval": before}), "");
            assert_eq!(spec["reconciliationInterval"], after);
        }
    }

    #[test]
    fn only_the_platforms_autoscaler_is_pointed_at_the_mirror() {
        let image = "image:\n  repository: m/autoscaling/cluster-autoscaler\n";
        let commented = format!("# mine\n{image}");
        for (name, label, spec, expected) in [
            ("cluster-autoscaler", "KKP", json!({}), json!(format!("d: 1\n{image}"))),
            (
                "cluster-autoscaler",
                "kkp",
                json!({"values": {"a": 1}}),
                json!(format!("a: 1\n{image}")),
            ),
            ("cluster-autoscaler", "kkp", json!({"valuesBlock": commented}), json!(commented)),
            ("cluster-autoscaler", "me", json!({}), Value::Null),
            ("other", "kkp", json!({}), Value::Null),
        ] {
            let metadata = json!({"name": name, "labels": {MANAGED_BY: label}});
            assert_eq!(applied(metadata, spec, "m")["valuesBlock"], expected);
        }
    }
}
