use axum::Router;
use axum::http::{StatusCode, Uri};
use flate2::{Compression, write::GzEncoder};

use super::*;

const MANIFEST: &[u8] = b"{}";

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A mirror of the sample's releases, and a registry without the Helm controller.
/// The checksum of 2.9.0 is wrong, and 2.10.0 has none.
fn answer(path: &str) -> Option<Vec<u8>> {
    if path.starts_with("/v2/") {
        return (!path.contains("helm")).then(|| MANIFEST.into());
    }
    let (version, file) = path.strip_prefix("/releases/v")?.split_once('/')?;
    let sample = crate::workspace::root().unwrap().join("crates/flux/controllers/sample/flux");
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    builder
        .append_dir_all(".", sample.join(if version == "2.6.0" { "v2.6.0" } else { "v2.8.0" }))
        .unwrap();
    let archive = builder.into_inner().unwrap().finish().unwrap();
    let line = match version {
        "2.9.0" => format!("{}  {ARCHIVE}", sha256(b"other")),
        "2.10.0" => String::new(),
        "2.11.0" => return None,
        _ => format!("{}  {ARCHIVE}", sha256(&archive)),
    };
    let checksums = format!("{}  install.yaml\r\n{line}\r\n", sha256(b""));
    let is_checksums = file == format!("flux_{version}_checksums.txt");
    is_checksums.then(|| checksums.into()).or((file == ARCHIVE).then_some(archive))
}

#[tokio::test]
async fn releases_are_verified_pinned_and_laid_out() -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let (host, home) = (listener.local_addr()?, tempfile::tempdir()?);
    let router =
        Router::new().fallback(async |uri: Uri| answer(uri.path()).ok_or(StatusCode::NOT_FOUND));
    tokio::spawn(async { axum::serve(listener, router).await });
    let run = async |versions: &[&str]| {
        let args = Args {
            versions: versions.iter().map(|it| version(it)).collect::<Result<_>>()?,
            output: home.path().into(),
            releases: format!("http://{host}/releases/"),
            registry: format!("{host}/fluxcd"),
        };
        lay_out(&args).await
    };

    for (bad, cause) in [("2.9.0", "is corrupt"), ("2.10.0", "no checksum"), ("2.11.0", "404")] {
        let error = format!("{:#}", run(&["v2.8.0", bad]).await.unwrap_err());
        assert!(error.contains(bad) && error.contains(cause), "{error}");
        assert_eq!(fs::read_dir(&home)?.count(), 0);
    }

    run(&["v2.8.0"]).await?;
    run(&["2.6.0"]).await?;
    assert_eq!(fs::read_to_string(home.path().join("flux-images/VERSION"))?, "v2.8.0\n");
    let mut spec = FluxInstanceSpec::default();
    spec.distribution.registry = "ghcr.io/fluxcd".into();
    let images = Distribution::at(home.path())?.choose("2.6.x")?.build("a", &spec)?.components;
    let pinned = Some(format!("sha256:{}", sha256(MANIFEST)));
    assert_eq!((&*images[0].tag, &images[0].digest), ("v2.6.0-sample", &pinned));
    assert_eq!((&*images[2].name, &images[2].digest), ("helm-controller", &None));
    Ok(())
}
