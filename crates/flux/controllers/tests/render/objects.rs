use kube_manager_flux_controllers::template::render;
use serde_json::{Value, json};

use crate::{config_map, document, inputs};

fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().expect("a name")).collect()
}

fn stream_error(stream: &str) -> String {
    render(&[], Some(stream), &[]).expect_err(stream).to_string()
}

#[test]
fn items_come_one_by_one_and_then_the_stream() {
    let items = ["a<< inputs.n >>", "b<< inputs.n >>"].map(|name| config_map(name, json!({})));
    let stream = document("c<< inputs.n >>") + &document("d<< inputs.n >>");
    let objects = render(&items, Some(&stream), &inputs(json!([{"n": 1}, {"n": 2}]))).unwrap();
    assert_eq!(names(&objects), ["a1", "a2", "b1", "b2", "c1", "d1", "c2", "d2"]);
}

#[test]
fn an_item_is_templated_as_text() {
    let long = format!("<< \"{}\" | len >>", "word ".repeat(40));
    let data = json!({
        "number": "<< inputs.n >>", "string": "<< inputs.n | quote >>", "big": "<< inputs.big >>",
        "map": "<< inputs.map | toYaml | nindent 4 >>", "block": "n=<< inputs.n >>\n", "long": long,
        "<< inputs.key >>": "yes", "exact": 9007199254740993_i64,
    });
    let input = inputs(json!([{"n": 3, "big": 1000000, "key": "k", "map": {"a": ["on"]}}]));
    let expected = json!({
        "number": 3, "string": "3", "big": 1000000, "map": {"a": ["on"]}, "block": "n=3\n",
        "long": 200, "k": "yes", "exact": 9007199254740993_i64,
    });
    assert_eq!(render(&[config_map("a", data)], None, &input).unwrap()[0]["data"], expected);
}

#[test]
fn without_inputs_everything_renders_once() {
    let objects = render(&[config_map("a<< len inputs >>", json!({}))], Some(&document("b")), &[]);
    assert_eq!(names(&objects.unwrap()), ["a0", "b"]);
}

#[test]
fn what_one_item_sets_in_an_input_the_next_one_sees() {
    let first = r#"a<< $_ := set inputs "d" dict >><< $_ := set inputs.d "n" inputs.n >>"#;
    let items = [first, "b<< inputs.d.n >>"].map(|name| config_map(name, json!({})));
    let objects = render(&items, None, &inputs(json!([{"n": 1}, {"n": 2}]))).unwrap();
    assert_eq!(names(&objects), ["a", "b1", "b2"]);
}

#[test]
fn disabled_objects_are_left_out_except_items_without_inputs() {
    let annotated = |name: &str, value: &str| {
        let mut object = config_map(name, json!({}));
        object["metadata"]["annotations"] = json!({"fluxcd.controlplane.io/reconcile": value});
        object
    };
    let items = [annotated("off-item", "disabled"), annotated("inexact", "Disabled")];
    let stream = format!("{}\n{}", annotated("later", "disabled"), document("later"));
    let objects = render(&items, Some(&stream), &inputs(json!([{}]))).unwrap();
    assert_eq!(names(&objects), ["inexact", "later"]);
    assert_eq!(objects[1]["metadata"], json!({"name": "later"}));
    let stream = annotated("streamed", "disabled").to_string();
    assert_eq!(names(&render(&items, Some(&stream), &[]).unwrap()), ["off-item", "inexact"]);
}

#[test]
fn the_first_duplicate_wins() {
    let stream = document("a") + &document("a") + "  namespace: other\n";
    let item = config_map("a", json!({"n": "<< inputs.n >>"}));
    let objects = render(&[item], Some(&stream), &inputs(json!([{"n": 1}, {"n": 2}]))).unwrap();
    assert_eq!(names(&objects), ["a", "a"]);
    assert_eq!(objects[0]["data"]["n"], 1);
    assert_eq!(objects[1]["metadata"]["namespace"], "other");
}

#[test]
fn of_items_without_inputs_the_last_duplicate_wins() {
    let items = ["1", "2"].map(|n| config_map("a", json!({"n": n})));
    assert_eq!(render(&items, None, &[]).unwrap(), items[1..]);
}

#[test]
fn a_stream_expands_lists_and_drops_what_is_no_object() {
    let items = [config_map("a", json!({})), config_map("b", json!({}))];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let stream = format!(
        "# note\n---\n---\n{list}\n---\napiVersion: v1\nkind: Secret\n---\n\
         apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nmetadata: {{name: k}}\n{}---",
        document("c")
    );
    assert_eq!(names(&render(&[], Some(&stream), &[]).unwrap()), ["a", "b", "c"]);
}

#[test]
fn crlf_a_bom_and_stray_spaces_change_nothing() {
    let clean = document("a")
        + "data:\n  <<- if true >>\n  text: |\n    one\n    two\n  <<- end >>\n"
        + &document("b");
    let expected = render(&[], Some(&clean), &[]).unwrap();
    assert_eq!(expected[0]["data"]["text"], "one\ntwo\n");
    for variant in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("\u{feff}<</* note */>>\n{clean}").replace('\n', "\r\n"),
        format!("\n\n{clean}\n  \n").replace("---", "---  "),
        clean.trim_end().to_owned(),
    ] {
        assert_eq!(render(&[], Some(&variant), &[]).as_ref(), Ok(&expected), "{variant:?}");
    }
}

#[test]
fn unlisted_functions_are_parse_errors() {
    let unlisted = "env expandenv now date dateModify uuidv4 randAlpha getHostByName include tpl \
                    required merge fromYaml lookup semver mustConcat";
    for name in unlisted.split(' ') {
        assert_eq!(
            stream_error(&format!("\n<< if false >><< {name} >><< end >>")),
            format!("spec.resourcesTemplate, line 2: function \"{name}\" not defined")
        );
    }
}

#[test]
fn errors_name_the_item_the_input_the_line_and_the_cause() {
    let items = [config_map("a", json!({})), config_map("b", json!({"k": "<< inputs.k >>"}))];
    let error = |list| render(&items, None, &inputs(list)).unwrap_err().to_string();
    assert_eq!(
        error(json!([{"k": 1}, {}])),
        "spec.resources[1], input 1, line 3: map has no entry for key \"k\""
    );
    let not_yaml = error(json!([{"k": "a: b"}]));
    assert!(
        not_yaml.starts_with("spec.resources[1], input 0, line 3 of the rendered YAML: "),
        "{not_yaml}"
    );
    assert!(error(json!([{"k": "a\n---\nb: c"}])).ends_with("renders to several YAML documents"));
    assert_eq!(
        stream_error(&(document("a") + &document("123"))),
        "spec.resourcesTemplate, line 7 of the rendered YAML: metadata.name is not a string; pipe it through quote"
    );
    assert!(
        stream_error("apiVersion: v1\nmetadata: {name: a}").ends_with("the object has no kind")
    );
    assert!(stream_error("words").ends_with("the document is not a map"));
    assert!(stream_error("a: << \"\\x00\" >>").ends_with("a NUL character is not allowed"));
    assert!(stream_error("a: << trunc 1 \"é\" >>").ends_with("not valid UTF-8"));
    assert!(stream_error("<< repeat 99999 \"é\" | fail >>").len() < 1100);
    let nameless = render(&[config_map("", json!({}))], None, &[]).unwrap_err();
    assert!(nameless.to_string().ends_with("the object has no metadata.name"));
}
