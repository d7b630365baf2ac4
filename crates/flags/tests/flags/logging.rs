use kube_manager_flags::{LogFormat, Logging};
use proptest::prelude::*;
use serde_json::{Value, json};
use tracing::{Level, debug, error, info, info_span, trace, warn};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::LevelFilter;

use crate::{Buffer, Capture};

fn reconcile() {
    let _outer = info_span!("controller", controller = "widget", name = "outer").entered();
    let span = info_span!("reconcile", name = "web", reconcileID = tracing::field::Empty).entered();
    span.record("reconcileID", 7);
    error!(target: "demo", level = "two words", ready = false, "it broke");
}

#[test]
fn records_carry_span_fields_even_at_level_error() {
    let text = Capture::new(Logging::new().level(Level::ERROR));
    reconcile();
    let line = text.take();
    let expected = "ERROR demo: it broke controller=widget name=web reconcileID=7 \
        level=\"two words\" ready=false\n";
    assert_eq!(line.split_once("Z ").unwrap().1, expected);

    let json = Capture::new(Logging::new().level(Level::ERROR).format(LogFormat::Json));
    reconcile();
    let mut record: Value = serde_json::from_str(&json.take()).unwrap();
    record["ts"].take().as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let expected = json!({
        "ts": null, "level": "error", "logger": "demo", "msg": "it broke", "controller": "widget",
        "name": "web", "reconcileID": 7, "field.level": "two words", "ready": false,
    });
    assert_eq!(record, expected);
}

#[test]
fn the_level_changes_at_run_time_and_dependencies_stay_quiet() {
    let capture = Capture::new(Logging::new());
    for (text, name, lines) in [
        ("2", "info", 2),
        ("4\r\n", "debug", 3),
        ("10", "trace", 4),
        (" WARN", "warn", 1),
        ("error", "error", 0),
        ("0", "info", 2),
    ] {
        capture.level.clone().set(text).unwrap();
        warn!(target: "h2::codec", "heard");
        info!(target: "hyper_util::client", "never heard");
        info!(target: "aws_smithy_runtime::client", "never heard");
        info!(target: "hyperdrive", "heard");
        debug!("heard");
        trace!("heard");
        assert_eq!((capture.level.get(), capture.take().lines().count()), (name, lines));
    }
    for text in ["", "loud", "-1", "4 5"] {
        assert!(capture.level.set(text).is_err(), "{text}");
        assert_eq!(capture.level.get(), "info");
    }
}

#[test]
fn an_added_layer_has_its_own_level() {
    let seen = Buffer::default();
    let writer = seen.clone();
    let layer = tracing_subscriber::fmt::layer().with_writer(move || writer.clone());
    let capture = Capture::new(Logging::new().layer(layer.with_filter(LevelFilter::DEBUG)));
    debug!("detail");
    assert_eq!(capture.take(), "");
    assert!(seen.0.lock().unwrap().ends_with(b"detail\n"));
}

#[test]
fn a_huge_value_is_cut_and_an_error_shows_its_causes() {
    let capture = Capture::new(Logging::new().format(LogFormat::Json));
    let error = anyhow::anyhow!("refused").context("cannot write");
    info!(huge = "é".repeat(20_000), error = &*error as &dyn std::error::Error, ratio = f64::NAN);
    let record: Value = serde_json::from_str(&capture.take()).unwrap();
    assert_eq!(record["huge"], "é".repeat(8190) + "...");
    assert_eq!(record["error"], "cannot write: refused");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_stays_on_one_line(text in "([\\x00-\\x20\"\\\\\u{85}\u{2028}]|.){0,12}") {
        for format in [LogFormat::Text, LogFormat::Json] {
            let capture = Capture::new(Logging::new().format(format));
            info_span!("span", name = %text).in_scope(|| info!(field = text, "{text}"));
            let written = capture.take();
            let line = written.strip_suffix('\n').unwrap();
            prop_assert!(!line.contains(|c: char| c.is_control() || c == '\u{2028}'), "{:?}", line);
            if format == LogFormat::Json {
                let record: Value = serde_json::from_str(line).unwrap();
                prop_assert!(["msg", "name", "field"].iter().all(|key| record[key] == text));
            }
        }
    }
}
