//! Paths with slashes. The `os` twins answer as on Linux, wherever the manager runs.

use super::{Function, function as f};
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    f(&["base", "osBase"], "s", |c| c.text(base(&c.str(0)))),
    f(&["dir", "osDir"], "s", |c| c.text(clean(c.str(0).trim_end_matches(|c| c != '/')))),
    f(&["clean", "osClean"], "s", |c| c.text(clean(&c.str(0)))),
    f(&["ext", "osExt"], "s", |c| c.text(ext(&c.str(0)))),
    f(&["isAbs", "osIsAbs"], "s", |c| Ok(Value::Bool(c.str(0).starts_with('/')))),
];

fn base(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(if path.is_empty() {
        "."
    } else {
        "/"
    })
}

fn ext(path: &str) -> &str {
    path.rfind(['.', '/']).map(|at| &path[at..]).filter(|ext| ext.starts_with('.')).unwrap_or("")
}

fn clean(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if rooted || parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    match parts.join("/") {
        joined if rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}
