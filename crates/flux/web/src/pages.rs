//! The application's files, which are part of the binary.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use axum::{
    extract::{Path, State},
    http::{HeaderMap, header},
    response::{Html, IntoResponse},
};
use include_dir::{Dir, include_dir};

use crate::{
    app::App,
    auth::hash,
    failure::{Failure, Result},
};

static PAGES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/pages");

/// The scripts, styles and images, by path.
static ASSETS: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
    let (mut pending, mut assets) = (vec![&PAGES], BTreeMap::new());
    while let Some(folder) = pending.pop() {
        pending.extend(folder.dirs());
        assets.extend(folder.files().filter_map(|it| it.path().to_str().zip(it.contents_utf8())));
    }
    assets.retain(|path, _| matches!(path.rsplit('.').next(), Some("js" | "css" | "svg")));
    assets
});

/// Part of every asset's path, so that browsers may keep them for good.
static EDITION: LazyLock<String> =
    LazyLock::new(|| hash(&ASSETS.values().copied().collect::<String>())[..12].to_owned());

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
/// wrong response would be kept for a year.
pub(crate) async fn asset(Path(path): Path<String>) -> Result<impl IntoResponse> {
    let wanted = path.split_once('/').filter(|(edition, _)| *edition == *EDITION);
    let found = wanted.and_then(|(_, wanted)| ASSETS.get_key_value(wanted));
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
        assert_eq!(files, super::ASSETS.keys().map(|path| path.to_string()).collect());
    }
}
