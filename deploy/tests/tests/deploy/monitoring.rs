//! The alerts and the dashboard, as Prometheus reads them.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::deploy_dir;

const RULES: &str = "monitoring/alerts.yaml";
const CASES: &str = "tests/alerts.yaml";

/// PromQL, with the text in which Grafana or Prometheus fills in its result's labels.
pub(crate) struct Query {
    pub(crate) expr: String,
    pub(crate) caption: String,
}

pub(crate) fn alert_queries() -> Result<Vec<Query>> {
    let query = |rule: &Value| Query {
        expr: text(&rule["expr"]),
        caption: rule["annotations"].to_string(),
    };
    Ok(rules()?.iter().map(query).collect())
}

/// Those of the panels and of the variables.
pub(crate) fn dashboard_queries() -> Result<Vec<Query>> {
    let file = fs::read_to_string(deploy_dir().join("monitoring/dashboard.json"))?;
    let dashboard: Value = serde_json::from_str(&file)?;
    let mut queries = Vec::new();
    for panel in items(&dashboard["panels"]) {
        // A collapsed row would hide its panels from this loop.
        ensure!(items(&panel["panels"]).next().is_none(), "{} is collapsed", panel["title"]);
        for target in items(&panel["targets"]) {
            let expr = text(&target["expr"]).replace("$__rate_interval", "5m");
            queries.push(Query { expr, caption: text(&target["legendFormat"]) });
        }
    }
    ensure!(!queries.is_empty(), "the dashboard has no query");
    for variable in items(&dashboard["templating"]["list"]).filter(|it| it["type"] == "query") {
        let query = text(&variable["query"]);
        let arguments = query.strip_prefix("label_values(").and_then(|it| it.strip_suffix(')'));
        let (series, label) =
            arguments.and_then(|it| it.rsplit_once(',')).context(query.clone())?;
        let expr = format!("count by ({label}) ({series})");
        queries.push(Query { expr, caption: String::new() });
    }
    Ok(queries)
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_rules_and_every_query_of_the_dashboard() -> Result<()> {
    promtool("check", &deploy_dir().join(RULES))?;

    let queries = dashboard_queries()?.into_iter().enumerate();
    let rules: Vec<Value> =
        queries.map(|(n, it)| json!({"record": format!("query_{n}"), "expr": it.expr})).collect();
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string())?;
    let report = promtool("check", file.path())?;
    assert!(report.contains(&format!("{} rules found", rules.len())), "{report}");
    Ok(())
}

#[test]
#[ignore = "needs promtool"]
fn the_alerts_fire_and_stay_quiet_as_their_cases_say() -> Result<()> {
    promtool("test", &deploy_dir().join(CASES)).map(drop)
}

#[test]
fn each_alert_has_a_firing_and_a_quiet_case() -> Result<()> {
    let cases = yaml(CASES)?;
    let cases = items(&cases["tests"]).flat_map(|test| items(&test["alert_rule_test"]));
    let covered: BTreeSet<(String, bool)> =
        cases.map(|it| (text(&it["alertname"]), items(&it["exp_alerts"]).count() > 0)).collect();

    let both = |rule: &Value| [true, false].map(|fires| (text(&rule["alert"]), fires));
    assert_eq!(covered, rules()?.iter().flat_map(both).collect());
    Ok(())
}

fn promtool(verb: &str, file: &Path) -> Result<String> {
    let output = Command::new("promtool").args([verb, "rules"]).arg(file).output();
    let output = output.context("cannot run promtool")?;
    let report = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(output.status.success(), "promtool {verb} rules failed:\n{report}");
    Ok(report)
}

fn rules() -> Result<Vec<Value>> {
    let file = yaml(RULES)?;
    let rules = Vec::from_iter(items(&file["groups"]).flat_map(|it| items(&it["rules"])).cloned());
    ensure!(!rules.is_empty(), "{RULES} has no rule");
    Ok(rules)
}

fn yaml(path: &str) -> Result<Value> {
    Ok(serde_saphyr::from_str(&fs::read_to_string(deploy_dir().join(path))?)?)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
