//! The results as Markdown tables and as JSON.

use serde_json::{Value, json};

use super::Contender;
use super::measure::{Measure, Results, Summary};

const NONE: &str = "–";

/// One table for the measures with a target and one for the rest.
pub(super) fn markdown(results: &Results) -> String {
    let mut header = vec!["Measure".to_owned(), "Work".to_owned()];
    header.extend(Contender::ALL.map(|contender| contender.to_string()));
    header.push("Ratio".to_owned());
    let mut others = vec![header.clone()];
    header.extend(["Target", "Result"].map(str::to_owned));
    let mut targets = vec![header];

    for measure in results.measures() {
        let ratio = results.ratio(measure, Contender::Ours);
        let mut row = vec![format!("`{}`", measure.name), measure.work.to_owned()];
        row.extend(Contender::ALL.map(|contender| cell(results, measure, contender)));
        row.push(ratio.map_or(NONE.to_owned(), |ratio| format!("{ratio:.2}")));
        if let Some(target) = measure.target {
            let verdict = ratio.map_or(NONE, |ratio| if ratio <= target { "pass" } else { "miss" });
            row.extend([format!("{target:.2}"), verdict.to_owned()]);
            targets.push(row);
        } else {
            others.push(row);
        }
    }
    let filled = [targets, others].into_iter().filter(|rows| rows.len() > 1);
    filled.map(|rows| table(&rows)).collect::<Vec<_>>().join("\n")
}

/// The medians, in bytes and seconds.
pub(super) fn json(results: &Results) -> Value {
    let entry = |measure: Measure| {
        let medians = json!({
            "ours": results.median(measure, Contender::Ours),
            "controller_runtime": results.median(measure, Contender::ControllerRuntime),
            "kube_rs": results.median(measure, Contender::KubeRs),
        });
        (measure.name, medians)
    };
    results.measures().map(entry).collect()
}

fn cell(results: &Results, measure: Measure, contender: Contender) -> String {
    let Some(Summary { median, min, max }) = results.summary(measure, contender) else {
        return NONE.to_owned();
    };
    let (number, suffix) = measure.unit.like(median);
    let spread =
        if min < max { format!(" ({}–{})", number(min), number(max)) } else { "".into() };
    format!("{}{suffix}{spread}", number(median))
}

/// Padded, so that it reads well in a terminal too.
pub(super) fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();
    let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|\n"
    };
    [&rows[0], &rule].into_iter().chain(&rows[1..]).map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::super::measure::{BINARY_SIZE, HANDOVER_TIME, SYNC_CPU};
    use super::*;

    fn results() -> Results {
        let mut results = Results::default();
        for (measure, contender, samples) in [
            (SYNC_CPU, Contender::Ours, &[3.0, 1.0, 2.0][..]),
            (SYNC_CPU, Contender::ControllerRuntime, &[1.0, 3.0]),
            (SYNC_CPU, Contender::KubeRs, &[4.0]),
            (HANDOVER_TIME, Contender::Ours, &[0.125]),
            (HANDOVER_TIME, Contender::ControllerRuntime, &[2.5]),
            (BINARY_SIZE, Contender::Ours, &[2048.0]),
        ] {
            samples.iter().for_each(|&sample| results.add(measure, contender, sample));
        }
        results
    }

    #[test]
    fn json_has_the_medians() {
        let expected = json!({
            "sync_cpu": {"ours": 2.0, "controller_runtime": 2.0, "kube_rs": 4.0},
            "handover_time": {"ours": 0.125, "controller_runtime": 2.5, "kube_rs": null},
            "binary_size": {"ours": 2048.0, "controller_runtime": null, "kube_rs": null},
        });
        assert_eq!(json(&results()), expected);
    }

    #[test]
    fn a_row_shows_spread_ratio_and_verdict() {
        let text = markdown(&results());
        let row = |name| -> Vec<&str> {
            let line = text.lines().find(|line| line.contains(name)).unwrap();
            line.trim_matches('|').split('|').skip(2).map(str::trim).collect()
        };
        let two = "2.00 s (1.00–3.00)";
        assert_eq!(row("sync_cpu"), [two, two, "4.00 s", "1.00", "0.25", "miss"]);
        assert_eq!(row("handover_time"), ["125 ms", "2.50 s", "–", "0.05", "0.05", "pass"]);
        assert_eq!(row("binary_size"), ["2.00 KiB", "–", "–", "–"]);
    }
}
