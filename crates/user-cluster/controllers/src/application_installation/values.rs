//! An installation's values: from either field, and expanded as a template over the Cluster.

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use kube_manager_template::{Data, Dialect, Engine, internal as go};
use kube_manager_user_cluster_api::seed::Cluster;
use serde_json::{Map, Value, json};

use super::html;

/// What would end or change a YAML string. In inserted text each gives way to one of
/// Unicode's noncharacters until the YAML has been read.
const SYNTAX: [(char, &str); 6] = [
    ('\'', "\u{fdd0}"),
    ('"', "\u{fdd1}"),
    ('\\', "\u{fdd2}"),
    ('\n', "\u{fdd3}"),
    ('#', "\u{fdd4}"),
    (':', "\u{fdd5}"),
];

/// The cluster autoscaler's release for each minor version of Kubernetes.
const AUTOSCALERS: [&str; 5] = ["v1.32.1", "v1.33.3", "v1.34.2", "v1.35.1", "v1.36.0"];

/// The values in a pair of fields such as `values` and `valuesBlock`, as they are written.
pub(super) fn written(values: &Option<Value>, block: &Option<String>) -> Result<Value> {
    let block = block.as_deref().filter(|text| !text.trim().is_empty());
    match (values.as_ref().filter(|it| **it != json!({})), block) {
        (Some(_), Some(_)) => bail!("values and valuesBlock are both set; remove one"),
        (Some(values), None) => Ok(values.clone()),
        (None, block) => {
            read(&mut engine(), block.unwrap_or("")).context("cannot read valuesBlock")
        }
    }
}

/// As YAML, with sorted keys.
pub(super) fn text(values: &Value) -> Result<String> {
    Ok(go::write_yaml(&engine(), values)?)
}

/// Runs the actions in the values' strings. What they insert, and all other text, stays as it is.
pub(super) fn expand(values: &Value, cluster: &Cluster) -> Result<Value> {
    if !values.to_string().contains("{{") {
        return Ok(values.clone());
    }
    let mask =
        |text: &str| SYNTAX.iter().fold(text.to_owned(), |it, (c, mask)| it.replace(*c, mask));
    let mut engine = go::escaping(engine(), mask);
    let output = render(&engine, values, cluster)?;
    read(&mut engine, &output).map(unmask)
}

/// As the Go program does it, for which the values are a page of HTML.
pub(super) fn expand_as_html(values: &Value, cluster: &Cluster) -> Result<Value> {
    let mut engine = go::escaping(engine(), html::escape);
    let output = html::sanitize(&render(&engine, values, cluster)?)?;
    read(&mut engine, &output)
}

fn engine() -> Engine {
    Engine::within(2_000_000, 64)
}

fn render(engine: &Engine, values: &Value, cluster: &Cluster) -> Result<String> {
    let (source, data) = (text(values)?, Data::new(&data(cluster))?);
    let data = go::with_string_maps(data, &["Labels", "Annotations"]);
    let output = Dialect::go().parse(&source).and_then(|template| engine.render(&template, &data));
    output.context(r#"cannot expand the values (write {{ "{{" }} for braces that are text)"#)
}

fn read(engine: &mut Engine, text: &str) -> Result<Value> {
    let mut documents = go::read_yaml(engine, text.trim_start_matches('\u{feff}'))?;
    let values = documents.pop().map_or_else(|| json!({}), |(_, values)| values);
    ensure!(documents.is_empty() && values.is_object(), "the values must be one YAML mapping");
    Ok(values)
}

fn unmask(value: Value) -> Value {
    let text =
        |text: String| SYNTAX.iter().fold(text, |it, (c, mask)| it.replace(mask, &c.to_string()));
    match value {
        Value::String(masked) => text(masked).into(),
        Value::Array(items) => items.into_iter().map(unmask).collect(),
        Value::Object(map) => map.into_iter().map(|(key, it)| (text(key), unmask(it))).collect(),
        other => other,
    }
}

fn data(cluster: &Cluster) -> Map<String, Value> {
    let (address, minor) = (&cluster.status.address, cluster.minor_version());
    let mut fields = json!({
        "Name": cluster.name_any(),
        "Labels": cluster.labels(),
        "Annotations": cluster.annotations(),
        "HumanReadableName": cluster.spec.human_readable_name,
        "OwnerEmail": cluster.status.user_email,
        "Version": cluster.version(),
        "MajorMinorVersion": minor,
        "Address": {
            "URL": address.url,
            "Port": address.port.unwrap_or(0),
            "ExternalName": address.external_name,
            "InternalName": address.internal_name,
            "IP": address.ip,
            "AdminToken": address.admin_token,
            "APIServerExternalAddress": address.api_server_external_address,
        },
    });
    // Without one, only the values that ask for it fail.
    if let Some(version) = AUTOSCALERS.iter().find(|it| it.starts_with(&format!("v{minor}."))) {
        fields["AutoscalerVersion"] = json!(version);
    }
    Map::from_iter([("Cluster".into(), fields)])
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn cluster(version: &str, name: &str) -> Cluster {
        let spec = json!({"version": version, "humanReadableName": name});
        serde_json::from_value(json!({"metadata": {"name": "demo"}, "spec": spec})).unwrap()
    }

    #[test]
    fn a_block_is_one_mapping_of_yaml_1_1_however_it_was_saved() {
        let of = |block: &str| written(&Some(json!({})), &Some(block.into()));
        assert_eq!(of("\u{feff}a: yes \r\nb: 010\r\n").unwrap(), json!({"a": true, "b": 8}));
        assert_eq!(of("# nothing\n").unwrap(), json!({}));
        for bad in ["- a", "a: 1\n---\nb: 2", "a: {{ .Cluster.Name }}", &"[".repeat(1000)] {
            assert!(of(bad).is_err(), "{bad}");
        }
        assert!(written(&Some(json!({"a": 1})), &Some("b: 2".into())).is_err());
    }

    #[test]
    fn an_unknown_minor_version_fails_only_values_that_ask_for_the_autoscaler() {
        let expand = |version, field: &str| {
            let values = json!({"a": format!("{{{{ .Cluster.{field} }}}}")});
            expand(&values, &cluster(version, "")).map_err(|error| format!("{error:#}"))
        };
        assert_eq!(expand("1.35.7", "AutoscalerVersion").unwrap()["a"], "v1.35.1");
        assert_eq!(expand("1.40.0", "MajorMinorVersion").unwrap()["a"], "1.40");
        assert!(expand("1.40.0", "AutoscalerVersion").unwrap_err().contains("AutoscalerVersion"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn inserted_text_and_text_beside_it_stay_text(name in "[a-z'\"\\\\\n#:<>&+ ]{0,12}[a-z]") {
            let action = "{{ .Cluster.HumanReadableName }}";
            let values = json!({"quoted": action, "plain": format!("x{action}"), "beside": name});
            let expected = json!({"quoted": name, "plain": format!("x{name}"), "beside": name});
            prop_assert_eq!(expand(&values, &cluster("1.35.7", &name)).unwrap(), expected);
        }
    }
}
