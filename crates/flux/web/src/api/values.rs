//! The values that a HelmRelease gives its chart. No error quotes them.

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager::internal::input::Yaml;
use kube_manager_flux_controllers::report::{items, text};
use serde_json::{Map, Value, json};

use super::Call;
use crate::{
    failure::{Failure, Result},
    store::{Target, builtin},
};

const SOURCES: usize = 32;
/// The most parts of a `targetPath`, and its highest index.
const PATH_LIMIT: usize = 64;

/// Empty for other kinds, and without authentication, under which the manager would read the Secrets.
pub(super) async fn of(call: &Call, release: &Value) -> Result<Map<String, Value>> {
    if release["kind"] != "HelmRelease" || call.user.impersonation.is_none() {
        return Ok(Map::new());
    }
    let (sources, inline) =
        (items(release, "/spec/valuesFrom"), release["spec"]["values"].as_object());
    if sources.len() > SOURCES {
        return Err(Failure::bad_request(format!("valuesFrom has more than {SOURCES} entries")));
    }
    let (mut values, mut placed) = (Map::new(), Vec::new());
    for source in sources {
        let named = format!("{} {}", text(source, "/kind"), text(source, "/name"));
        let Some(content) = read(call, text(release, "/metadata/namespace"), source).await? else {
            if source["optional"] == true {
                continue;
            }
            return Err(Failure::not_found(format!("{named} does not exist, or lacks its key")));
        };
        let path = text(source, "/targetPath");
        if !path.is_empty() {
            placed.push((named, path, content));
            continue;
        }
        let read = Yaml { last_key_wins: true, ..Yaml::KUBECTL }.document::<Option<_>>(&content);
        let read = read.map_err(|_| Failure::bad_request(format!("{named} holds no YAML map")))?;
        merge(&mut values, read.unwrap_or_default());
    }
    merge(&mut values, inline.cloned().unwrap_or_default());
    // As in helm-controller, these beat the inline values.
    let mut values = Value::Object(values);
    for (named, path, content) in placed {
        let invalid = || Failure::bad_request(format!("the targetPath of {named} is invalid"));
        *place(&mut values, path).ok_or_else(invalid)? = typed(&content);
    }
    Ok(serde_json::from_value(values).unwrap_or_default())
}

async fn read(call: &Call, namespace: &str, source: &Value) -> Result<Option<String>> {
    let is_secret = source["kind"] == "Secret";
    let kind = if is_secret { builtin::<Secret>() } else { builtin::<ConfigMap>() };
    let Some(target) = Target::new(kind, namespace, text(source, "/name")) else { return Ok(None) };
    let object = call.user.store().get(&target).await?.unwrap_or_default();
    let content = object["data"][source["valuesKey"].as_str().unwrap_or("values.yaml")].as_str();
    Ok(content.and_then(|it| match is_secret {
        true => Some(String::from_utf8_lossy(&STANDARD.decode(it).ok()?).into()),
        false => Some(it.into()),
    }))
}

/// Maps are merged, and anything else replaces.
fn merge(base: &mut Map<String, Value>, over: Map<String, Value>) {
    for (key, value) in over {
        match (base.entry(key).or_insert(Value::Null), value) {
            (Value::Object(base), Value::Object(over)) => merge(base, over),
            (old, new) => *old = new,
        }
    }
}

/// Makes room at a path as `helm --set` writes it, such as `a.b\.c[0]`.
fn place<'a>(mut at: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    (path.matches(['.', '[']).count() < PATH_LIMIT).then_some(())?;
    for part in path.replace("\\.", "\0").split('.') {
        let mut pieces = part.split('[');
        let key = pieces.next().filter(|it| !it.is_empty())?.replace('\0', ".");
        if !at.is_object() {
            *at = json!({});
        }
        at = &mut at[key];
        for index in pieces {
            let index: usize =
                index.strip_suffix(']')?.parse().ok().filter(|it| *it <= PATH_LIMIT)?;
            if !at.is_array() {
                *at = json!([]);
            }
            let list = at.as_array_mut()?;
            list.resize(list.len().max(index + 1), Value::Null);
            at = &mut list[index];
        }
    }
    Some(at)
}

/// A value as `helm --set` reads it. Quotes make it a string.
fn typed(content: &str) -> Value {
    let within = |[first, last]: [char; 2]| content.strip_prefix(first)?.strip_suffix(last);
    let scalar = |text: &str| match serde_json::from_str::<Value>(text) {
        Ok(value)
            if text == text.trim() && (value.is_boolean() || value.is_null() || value.is_i64()) =>
        {
            value
        }
        _ => text.into(),
    };
    match (within(['"'; 2]).or(within(['\''; 2])), within(['{', '}'])) {
        (Some(quoted), _) => quoted.into(),
        (_, Some(list)) => list.split(',').map(scalar).collect(),
        _ => scalar(content),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_path_has_escapes_and_indices() {
        let mut values = json!({"a": 1, "z": 1});
        *place(&mut values, "a.b\\.c[1].d").unwrap() = typed("{1,true,01,x}");
        assert_eq!(values, json!({"a": {"b.c": [null, {"d": [1, true, "01", "x"]}]}, "z": 1}));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]
        #[test]
        fn what_is_put_at_a_path_is_found_there(path in r"([ab.\\\]]|\[[0-9]{0,3}\]?){0,8}") {
            let mut values = json!({"a": [1]});
            if let Some(slot) = place(&mut values, &path) {
                *slot = 7.into();
                prop_assert_eq!(place(&mut values, &path).cloned(), Some(json!(7)));
            }
        }
    }
}
