//! What expressions mean, and what is refused.

use kube_manager_flux_controllers::cel::Expression;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn run(source: &str) -> Result<Value, String> {
    let variables = json!({
        "metadata": {"name": "web", "generation": 2, "labels": {"app.kubernetes.io/name": "web"}},
        "status": {
            "observedGeneration": 2, "ratio": 0.5, "since": "2024-05-01T23:30:00Z", "gone": null,
            "conditions": [{"type": "Odd"}, {"type": "Ready", "status": "True"}],
        },
        "data": {"password": "hunter2", "encoded": "aHVudGVyMg==", "pattern": "(hunter2", "pin": 424242},
        "type": "Opaque",
        "many": (0..2000).collect::<Vec<_>>(),
        "long": "a".repeat(100_000),
    });
    Expression::parse(source)
        .and_then(|expression| expression.evaluate(variables.as_object().expect("a map")))
        .map_err(|error| error.to_string())
}

#[test]
fn the_language_and_its_extensions_hold() {
    let truths = [
        "metadata.generation == status.observedGeneration && metadata.generation + 1 == 3",
        "type(metadata.generation) == int && type(status.ratio) == double",
        "type == 'Opaque' && status.gone == null",
        "status.ratio < 1 && 2u > 1 && metadata.generation == 2.0 && 1 in [1.0]",
        "has(status.ratio) && !has(status.nope) && !has(status.conditions[0].status)",
        "metadata.labels['app.kubernetes.io/name'] == 'web' && 'name' in metadata",
        "status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')",
        "status.conditions.exists(c, c.status == 'True')",
        "status.conditions.exists_one(c, c.type == 'Odd')",
        "!status.conditions.all(c, c.status == 'False')",
        "[1, 2, 3].map(x, x > 1, x * 2) == [4, 6]",
        "many.map(x, x + 1).filter(x, x % 2 == 0).size() == 1000",
        "many.all(i, many[i] == i)",
        "status.conditions.first().value().type == 'Odd' && many.last().value() == 1999",
        "![].first().hasValue() && [].last().orValue(7) == 7",
        r"'a.b'.matches('^\\Qa.b\\E$') && !'axb'.matches('^\\Qa.b\\E$') && '{x}'.matches('^{x}$')",
        "status.nope || true",
        r#"json.encode({'a': [1, null, metadata.name]}) == '{"a":[1,null,"web"]}'"#,
        "status.?nope.orValue('x') == 'x' && status.?nope.deeper.orValue(1) == 1",
        "metadata.labels[?'x'].or(optional.of('y')).value() == 'y' && !optional.none().hasValue()",
        "[?status.?nope, 1] == [1] && {?'a': status.?nope} == {}",
        "metadata.?name.optMap(n, n + '!').value() == 'web!'",
        "metadata.?name.optFlatMap(n, optional.ofNonZeroValue('')).orValue('x') == 'x'",
        "'a,b'.split(',').join('-') == 'a-b' && ['a', 'b'].join() == 'ab'",
        "'aXa'.replace('a', 'b', 1).lowerAscii() == 'bxa' && ' a '.trim().upperAscii() == 'A'",
        "'hello'.indexOf('l') == 2 && 'hello'.lastIndexOf('l') == 3 && 'hello'.charAt(1) == 'e'",
        "'hello'.substring(1, 3).reverse() == 'le' && '%s=%d'.format(['a', 1]) == 'a=1'",
        r#"strings.quote('a') == '"a"' && 'abc'.startsWith('a') && 'abc'.contains('b')"#,
        r"metadata.name.matches('^\\w{1,63}$') && matches('A', '(?i)a') && !'é'.matches('\\w')",
        "long.matches('^[a-z]+$')",
        "sets.contains([1, 2], [2.0]) && !sets.contains([1], [1, 2]) && sets.contains([], [])",
        "sets.equivalent([1, 1, 2], [2, 1]) && !sets.equivalent([1, 2], [1])",
        "sets.intersects(['a'], ['b', 'a']) && !sets.intersects([1], [])",
        "string(base64.decode(data.encoded)) == data.password && base64.encode(b'a') == 'YQ=='",
        "timestamp(status.since).getHours() == 23",
        "timestamp(status.since) + duration('1h') > timestamp('2024-05-02T00:00:00Z')",
        "\u{feff}true &&\r\n  true // so it is\r\n",
    ];
    let wrong: Vec<_> =
        truths.iter().map(|s| (s, run(s))).filter(|(_, got)| *got != Ok(json!(true))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn results_are_json() {
    let result = run("{'a': [1, 2u, 0.5, null, status.?nope, metadata.?name], 1: true}");
    assert_eq!(result, Ok(json!({"a": [1, 2, 0.5, null, null, "web"], "1": true})));
    assert_eq!(run("b'a'").unwrap_err(), "the result, of type bytes, has no JSON form");
}

#[test]
fn errors_name_what_the_source_names() {
    assert_eq!(run("status.nope").unwrap_err(), "no such key: nope");
    assert_eq!(run("spec.x").unwrap_err(), "no variable or function is named spec");
    assert!(Expression::parse("1 +\n* 2").unwrap_err().to_string().starts_with("line 2, column 1"));
    assert!(Expression::parse("").is_err());
}

#[test]
fn errors_never_quote_a_value() {
    for source in [
        "metadata[data.password]",
        "data.password + 1",
        "data.password < 1",
        "-data.password",
        "data.password.x",
        "data.password ? 1 : 2",
        "data.password.all(x, x)",
        "int(data.password)",
        "double(data.password)",
        "bool(data.password)",
        "timestamp(data.password)",
        "duration(data.password)",
        "timestamp(status.since).getHours(data.password)",
        "'a'.matches(data.pattern)",
        "base64.decode(data.pattern)",
        "(data.password + '%z').format([1])",
        "'%.101f'.format([data.pin])",
        "data.password.orValue('x')",
        "json.encode(bytes(data.password))",
        "[1][data.pin]",
        "[1][data.password]",
        "'a'.charAt(data.pin)",
        "data.pin / 0",
        "data.pin * 9223372036854775807",
        "{data.password: 1, data.password: 2}",
        "{data: 1}",
        "sets.contains(data.password, [])",
    ] {
        let error = run(source).expect_err(source);
        assert!(!error.contains("hunter2") && !error.contains("424242"), "{source}: {error}");
    }
}

#[test]
fn limits_hold_on_a_small_stack() {
    let cases = [
        (format!("'{}'", "a".repeat(9000)), "longer than 8192"),
        (format!("{}1{}", "(".repeat(4000), ")".repeat(4000)), "ecursion"),
        (format!("{}1{}", "[".repeat(4000), "]".repeat(4000)), "ecursion"),
        ("[".repeat(8000), "line "),
        (format!("{}1", "a?b:".repeat(2000)), "ecursion"),
        (format!("1{}", "+1".repeat(4000)), "ecursion"),
        (format!("a{}", ".a".repeat(4000)), "ecursion"),
        (format!("a{}", "[0]".repeat(2700)), "ecursion"),
        (format!("[1]{}", ".map(x, [[[[[[x]]]]]])".repeat(30)), "deeper than 128"),
        (
            format!("{}true{}", "[0,1,2,3,4,5,6,7].all(x, ".repeat(12), ")".repeat(12)),
            "250000 steps",
        ),
        (format!("many.all(x, {}true) || true", "a.b || ".repeat(300)), "250000 steps"),
        (format!("['aa']{}", ".map(x, x + x)".repeat(40)), "64 MiB"),
        (format!("[[1]]{}", ".map(x, [x, x])".repeat(40)), "64 MiB"),
        (format!("[1]{}", ".map(x, [[x]])".repeat(97)), "deeper than 1"),
        ("[optional.of({'l': many})].all(o, many.all(i, o.l[0].hasValue()))".into(), "64 MiB"),
        ("many.map(x, long)".into(), "64 MiB"),
        ("long.replace('a', long)".into(), "64 MiB"),
        ("long.split('').join(long)".into(), "64 MiB"),
        ("(long + long).indexOf(long + 'b')".into(), "64 MiB"),
        ("sets.equivalent(many, many)".into(), "64 MiB"),
        ("long.matches('(a{1000}){1000}')".into(), "too large"),
        ("long.matches(long)".into(), "too large"),
        ("(long + long + long).matches('([ab]{900}c?){5}d')".into(), "64 MiB"),
    ];
    let check = move || {
        for (source, limit) in cases {
            let error = run(&source).expect_err(&source);
            assert!(error.contains(limit), "{source:.60}: {error}");
        }
        assert_eq!(run(&format!("1{}", "+1".repeat(89))), Ok(json!(90)));
        assert_eq!(run(&format!("{}1{}", "(".repeat(90), ")".repeat(90))), Ok(json!(1)));
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_source_gives_a_value_or_an_error_that_keeps_secrets(
        source in r"(data|\.password|\.\?pin|\[|\]|\(|\)|\+|\?|:|,|'é'|1|\.map\(x,|\.split\(|x|\{|\}){1,8}",
    ) {
        if let Err(error) = run(&source) {
            prop_assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
