use serde_json::json;

use super::*;

const HEAD: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: app}\n";

fn patched(patches: &[&str]) -> Result<Value> {
    let container = json!({"name": "a", "env": [{"name": "A", "value": "1"}], "args": ["x", "y"]});
    let mut objects = vec![Object::new(json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "app"},
        "spec": {"template": {"spec": {"containers": [container]}}},
    }))?];
    let patch = |text| serde_json::from_value(json!({"patch": text, "target": {}})).unwrap();
    apply(&mut objects, &patches.iter().map(patch).collect::<Vec<_>>())?;
    Ok(objects.remove(0).value)
}

fn container(fields: &str) -> String {
    format!("{HEAD}spec: {{template: {{spec: {{containers: [{{name: a, {fields}}}]}}}}}}")
}

#[test]
fn a_merge_puts_new_items_first_and_keeps_quotes() {
    let patch = container("env: [{name: B, value: yes}, {name: A, value: 2}], args: null");
    let windows = format!("\u{feff}---\r\n{}  \r\n", patch.replace('\n', "\r\n"));
    for patch in [patch, windows] {
        let env = json!([{"name": "B", "value": "yes"}, {"name": "A", "value": "2"}]);
        let containers = &patched(&[&patch]).unwrap()["spec"]["template"]["spec"]["containers"];
        assert_eq!(*containers, json!([{"name": "a", "env": env}]));
    }
}

#[test]
fn operations_take_the_liberties_of_kustomize() {
    let object = patched(&["
        - {op: add, path: /metadata/annotations/a~1b, value: 1}
        - {op: replace, path: /spec/paused, value: yes}
        - {op: remove, path: /spec/template/spec/containers/-1/args/-1}"])
    .unwrap();
    assert_eq!(object["metadata"]["annotations"], json!({"a/b": "1"}));
    assert_eq!(object["spec"]["paused"], true);
    assert_eq!(object["spec"]["template"]["spec"]["containers"][0]["args"], json!(["x"]));
}

#[test]
fn a_bad_or_boundless_patch_is_refused_with_its_cause() {
    let doubling: String =
        (0..50).map(|n| format!("- {{op: copy, from: /spec, path: /spec/c{n}}}\n")).collect();
    let sinking = "- {op: add, path: /up, value: {}}\n- {op: move, from: /spec, path: /up/down}\n\
        - {op: move, from: /up, path: /spec}\n";
    let laughs: String =
        (1..9).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9))).collect();
    let echo = format!("{HEAD}a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(90));
    for (patch, cause) in [
        (" ".to_owned(), "it is empty"),
        ("text".into(), "expected a list of operations"),
        ("- {op: add, path: /a/b, value: 1}".into(), "Deployment/app: operation 0, at /a/b"),
        ("- {op: jump, path: /a}".into(), "unknown variant"),
        ("- {op: remove, path: /kind}".into(), "needs apiVersion, kind"),
        ("- {op: replace, path: '', value: null}".into(), "no object"),
        (container("env: [{value: lost}]"), "containers.env: each item needs its name"),
        (container("env: text"), "expected a list"),
        (format!("{HEAD}---\n{HEAD}"), "one document"),
        (format!("# {}", "x".repeat(MAX_PATCH)), "128 KiB"),
        (doubling, "24 MiB"),
        (sinking.repeat(70), "64 levels"),
        (format!("{HEAD}a: {}{}", "[".repeat(99), "]".repeat(99)), "invalid YAML"),
        (format!("{HEAD}l0: &l0 ha\n{laughs}"), "invalid YAML"),
        (echo, "invalid YAML"),
    ] {
        let error = format!("{:#}", patched(&["[]", &patch]).map(drop).expect_err(cause));
        assert!(error.starts_with("spec.kustomize.patches[1]") && error.contains(cause), "{error}");
    }
}
