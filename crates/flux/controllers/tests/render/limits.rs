use kube_manager_flux_controllers::template::render;
use serde_json::{Map, json};

use crate::{config_map, document, inputs};

const STEPS: &str = "the template takes more than 2000000 steps";
const BYTES: &str = "the template handles more than 64 MiB";
const TEXT: &str = "longer than 8 MiB";
const DEEP: &str = "nests deeper than 100 levels";

fn on_a_small_stack(test: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(2 << 20)
            .spawn_scoped(scope, test)
            .expect("a thread");
    });
}

fn refused(inputs: usize, cases: &[(&str, &str)]) {
    on_a_small_stack(|| {
        for (stream, limit) in cases {
            let result = render(&[], Some(stream), &vec![Map::new(); inputs]);
            let error = result.map(|objects| objects.len()).expect_err(stream).to_string();
            assert!(error.contains(limit), "{stream:.100}: {error}");
        }
    });
}

#[test]
fn endless_work_is_refused() {
    let doubled = "<< $l := list >><< range 80 >><< $l = list $l $l >><< end >>";
    refused(
        0,
        &[
            ("<< range 9999999999 >><< end >>", STEPS),
            ("<< range until 9999 >><< range until 9999 >><< end >><< end >>", STEPS),
            ("<< until 99999 | uniq >>", STEPS),
            (&format!("{doubled}<< deepEqual $l $l >>"), STEPS),
            (&format!("{doubled}<< toJson $l >>"), STEPS),
            (
                r#"<< define "t" >><< if . >><< range 2 >><< template "t" (sub $ 1) >><< end >><< end >><< end >><< template "t" 50 >>"#,
                STEPS,
            ),
            (
                r#"<< $s := repeat 999999 "a" >><< range 9999 >><< $_ := eq $s $s >><< end >>"#,
                BYTES,
            ),
        ],
    );
}

#[test]
fn huge_values_are_refused() {
    refused(
        0,
        &[
            (r#"<< repeat 9223372036854775807 "ab" >>"#, TEXT),
            ("<< until 9223372036854775807 >>", BYTES),
            ("<< untilStep 0 -9223372036854775807 -1 >>", BYTES),
            ("<< seq 9223372036854775807 >>", TEXT),
            (r#"<< indent 9999999999 "a" >>"#, TEXT),
            (r#"<< repeat 9999 "\n" | nindent 9999 >>"#, TEXT),
            (r#"<< printf "%9999999999d" 1 >>"#, "larger than 1000000"),
            (r#"<< printf "%.99999f" 1.0 >>"#, "larger than 1000"),
            (r#"<< printf "%999999d" (until 999) >>"#, TEXT),
            (r#"<< $s := "a" >><< range 99 >><< $s = cat $s $s >><< end >>"#, "MiB"),
            ("<< $l := list 1 >><< range 99 >><< $l = concat $l $l >><< end >>", BYTES),
            (r#"<< $s := repeat 99999 "a" >><< replace "" $s $s >>"#, TEXT),
            (r#"<< until 99999 | join (repeat 99999 "a") >>"#, TEXT),
            (r#"<< repeat 8000000 "a" | splitList "" >>"#, BYTES),
            (r#"<< printf "[%s1]" (repeat 999999 "{},") | fromJson >>"#, BYTES),
            (&format!("<< range 99999 >>{}<< end >>", "#".repeat(999)), TEXT),
            (&"#".repeat(9 << 20), TEXT),
            (&"<< 1 >>".repeat(99_999), "more than 250000 words"),
            (&"<< $x := 1 >>".repeat(1001), "more than 1000 variables"),
        ],
    );
}

#[test]
fn costly_regular_expressions_are_refused() {
    refused(
        0,
        &[
            (r#"<< regexMatch "(a{1000}){1000}" "a" >>"#, "too large"),
            (r#"<< regexMatch (repeat 9999 "a") "a" >>"#, "too large"),
            (r#"<< regexMatch (repeat 99 "(a)") "a" >>"#, "too large"),
            (r#"<< regexFind (print (repeat 999 "(") (repeat 999 ")")) "a" >>"#, "invalid regular"),
            (r#"<< regexMatch (repeat 200 `(?i)\p{Any}`) "a" >>"#, STEPS),
            (r#"<< regexMatch "[ab]{999}c" (repeat 7999999 "a") >>"#, STEPS),
            (r#"<< regexFindAll ".*b|a" (repeat 99999 "a") -1 >>"#, STEPS),
            (r#"<< regexReplaceAll ".+" (repeat 99999 "a") (repeat 99999 "$0") >>"#, BYTES),
        ],
    );
}

#[test]
fn depth_and_cycles_are_refused() {
    let cycle = r#"<< $d := dict >><< $_ := set $d "d" $d >>"#;
    let uses = ["$d", "toJson $d", "toYaml $d", "quote $d", "deepEqual $d $d", r#"printf "%s" $d"#];
    for cyclic in uses.map(|action| format!("{cycle}<< {action} >>")) {
        refused(0, &[(&cyclic, "holds itself")]);
    }
    let aliases = |width: usize, levels: usize| -> String {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(width));
        "a0: &a0 x\n".to_owned() + &(1..levels).map(level).collect::<String>()
    };
    refused(
        0,
        &[
            (
                r#"<< define "t" >><< template "t" >><< end >><< template "t" >>"#,
                "recurses deeper than 200",
            ),
            (&"<< if 1 >>".repeat(9999), DEEP),
            (&"<< block \"b\" 1 >>".repeat(9999), DEEP),
            (&format!("<< {} >>", "(".repeat(9999)), DEEP),
            (
                r#"<< $l := list >><< range 50000 >><< $l = list (dict "k" $l) >><< end >><< $l >>"#,
                DEEP,
            ),
            (r#"<< repeat 99999 "[" | fromJson >>"#, DEEP),
            (&"- ".repeat(200), DEEP),
            (&"[".repeat(99999), "of the rendered YAML"),
            (&aliases(1, 999), DEEP),
            (&aliases(9, 30), "the document takes more than 32 MiB"),
        ],
    );
}

#[test]
fn the_deepest_template_that_is_allowed_fits_a_small_stack() {
    let work = r#"(list (toYaml $d) (toJson $d | fromJson) (regexMatch (print (repeat 24 "(a") (repeat 24 ")*")) "a"))"#;
    let stream = format!(
        r#"<< define "t" >><< if . >><< template "t" (sub . 1) >><< else >>
           <<- $d := 1 >><< range 98 >><< $d = dict "k" $d >><< end >>
           <<- $_ := {}{work}{} >><< end >><< end >><< template "t" 50 >>{}"#,
        "(list ".repeat(90),
        ")".repeat(90),
        document("a"),
    );
    on_a_small_stack(|| assert_eq!(render(&[], Some(&stream), &[]).unwrap().len(), 1));
}

#[test]
fn one_budget_covers_all_inputs() {
    let keep = r#"<< $_ := set inputs "k" (repeat 4000000 "a") >>"#;
    let wide = format!("a: &a {}\nb: [{}]", "a".repeat(99_999), "*a,".repeat(200));
    let objects = "<< range 999 >>\n---\n{apiVersion: v1, kind: A, metadata: {name: a<< randInt 0 999999999999 >>}}<< end >>";
    refused(
        100,
        &[
            (
                r#"<< $_ := regexMatch "[ab]{999}c" (repeat 200000 "x") >>"#,
                "the set takes more than 20000000 steps",
            ),
            (r#"<< $_ := repeat 4000000 "a" >>"#, "the set handles more than 256 MiB"),
            (keep, BYTES),
            (&wide, "the set's objects take more than 256 MiB"),
            (objects, "more than 50000 objects"),
        ],
    );
}

#[test]
fn ten_thousand_inputs_of_three_ordinary_objects_fit() {
    let item = |kind: &str| {
        let mut object = config_map("<< inputs.team | slugify >>", json!(null));
        object["kind"] = kind.into();
        object["metadata"]["labels"] = json!({"team": "<< inputs.team | quote >>", "tier": "web"});
        object["spec"] = json!({
            "interval": "10m", "prune": true, "path": "./teams/<< inputs.team | lower >>",
            "sourceRef": {"kind": "GitRepository", "name": "fleet", "namespace": "flux-system"},
            "values": {"replicas": "<< inputs.n | int >>", "hosts": ["a.example.com", "b.example.com"]},
        });
        object
    };
    let teams = (0..10_000).map(|n| json!({"team": format!("Team {n}"), "n": n})).collect();
    let objects = render(&["A", "B", "C"].map(item), None, &inputs(teams)).unwrap();
    assert_eq!(objects.len(), 30_000);
    assert_eq!(objects[29_999]["spec"]["values"]["replicas"], 9_999);
}
