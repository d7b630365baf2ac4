//! The application's files, which are part of the binary.

use std::sync::{Arc, LazyLock};

use aws_lc_rs::digest::{Context, SHA256};
use axum::{
    extract::{Path, State},
    http::{HeaderMap, header},
    response::{Html, IntoResponse},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::{
    app::App,
    failure::{Failure, Result},
};

macro_rules! files {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../pages/", $path)))),*] };
}

const ASSETS: &[(&str, &str)] = files![
    "icon.svg",
    "main.js",
    "theme.js",
    "lib/api.js",
    "lib/dom.js",
    "lib/feedback.js",
    "lib/format.js",
    "lib/icons.js",
    "lib/lists.js",
    "lib/routes.js",
    "lib/search.js",
    "lib/shell.js",
    "lib/storage.js",
    "lib/widgets.js",
    "lib/yaml.js",
    "styles/base.css",
    "styles/lists.css",
    "styles/overview.css",
    "styles/parts.css",
    "styles/resource.css",
    "styles/shell.css",
    "views/account.js",
    "views/events.js",
    "views/favorites.js",
    "views/overview.js",
    "views/resources.js",
    "views/resource/actions.js",
    "views/resource/graph.js",
    "views/resource/inventory.js",
    "views/resource/page.js",
    "views/resource/relations.js",
    "views/resource/summary.js",
    "views/resource/workloads.js",
];

/// Part of every asset's path, so that browsers may keep them for good.
static EDITION: LazyLock<String> = LazyLock::new(|| {
    let mut hash = Context::new(&SHA256);
    ASSETS.iter().for_each(|(_, content)| hash.update(content.as_bytes()));
    URL_SAFE_NO_PAD.encode(&hash.finish().as_ref()[..9])
});

static APPLICATION: LazyLock<String> = LazyLock::new(|| {
    // Without these the browser would find the modules one level of imports at a time.
    let modules = ASSETS.iter().filter(|(path, _)| path.contains('/') && path.ends_with(".js"));
    let preloads: Vec<_> = modules
        .map(|(path, _)| format!(r#"<link rel="modulepreload" href="/assets/EDITION/{path}">"#))
        .collect();
    let page = include_str!("../pages/index.html");
    page.replace("<!-- modules -->", &preloads.join("\n")).replace("EDITION", &EDITION)
});

/// Any `GET` that is no route.
pub(crate) async fn application(
    State(app): State<Arc<App>>,
    request: HeaderMap,
) -> impl IntoResponse {
    let cookies = app.site().map(|site| site.authenticator.introduce(&request));
    (cookies.unwrap_or_default(), Html(APPLICATION.as_str()))
}

/// `GET /assets/…`. During an upgrade another replica's edition may be asked for, and a
/// wrong answer would be kept for a year.
pub(crate) async fn asset(Path(path): Path<String>) -> Result<impl IntoResponse> {
    let wanted = path.split_once('/').filter(|(edition, _)| *edition == *EDITION);
    let found = wanted.and_then(|(_, wanted)| ASSETS.iter().find(|(path, _)| *path == wanted));
    let (path, content) = found.ok_or_else(|| Failure::not_found("no such asset"))?;
    let content_type = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let forever = "public, max-age=31536000, immutable";
    Ok(([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, forever)], *content))
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs, path::Path};

    #[test]
    fn every_file_of_the_pages_is_served() {
        let root = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("pages");
        let (mut pending, mut files) = (vec![root.clone()], BTreeSet::new());
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|it| it == "js" || it == "css" || it == "svg") {
                files.insert(path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned());
            }
        }
        assert_eq!(files, super::ASSETS.iter().map(|(path, _)| path.to_string()).collect());
    }
}
