use std::fs;
use std::sync::Arc;
use std::time::Duration;

use kube_manager_flags::{Logging, WatchedFiles};
use tokio::time::{Instant, sleep, timeout};

use crate::Capture;

fn number([bytes]: [&[u8]; 1]) -> Result<u32, &'static str> {
    String::from_utf8_lossy(bytes).trim().parse().or(Err("not a number"))
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_pair_follows_a_symlink_swap() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name: &str| dir.path().join(name);
    let publish = |version: &str| {
        fs::create_dir(at(version)).unwrap();
        fs::write(at(version).join("crt"), format!("\u{feff}crt{version}")).unwrap();
        fs::write(at(version).join("key"), format!("key{version}")).unwrap();
        std::os::unix::fs::symlink(version, at("next")).unwrap();
        fs::rename(at("next"), at("data")).unwrap();
    };
    publish("1");
    let files = WatchedFiles::new([at("data/crt"), at("data/key")]);
    let mut pair = files.load(|[crt, key]| Ok([crt, key].concat())).await.unwrap();
    assert_eq!(*pair.get(), b"crt1key1");

    let start = Instant::now();
    publish("2");

    assert_eq!(*pair.changed().await, b"crt2key2");
    assert_eq!(start.elapsed().as_secs(), 10);
    assert!(timeout(Duration::from_secs(60), pair.changed()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_bad_read_keeps_the_value_and_is_logged_once() {
    let log = Capture::new(Logging::new());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "1\r\n").unwrap();
    let files = WatchedFiles::new([file.path()]).every(Duration::from_secs(2));
    let mut value = files.load(number).await.unwrap();

    fs::write(&file, "hunter2").unwrap();
    sleep(Duration::from_secs(7)).await;

    assert_eq!((*value.get(), value.reads(), value.errors()), (1, 4, 3));
    let logged = log.take();
    assert_eq!(logged.lines().count(), 1, "{logged}");
    assert!(logged.contains(&format!("{}: not a number", file.path().display())), "{logged}");
    assert!(!logged.contains("hunter2"));
    fs::write(&file, "2").unwrap();
    assert_eq!(*value.changed().await, 2);
}

#[tokio::test]
async fn a_bad_first_read_names_the_file() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("large"), "1".repeat((1 << 20) + 1)).unwrap();
    fs::write(dir.path().join("bad"), "four").unwrap();
    for (name, cause) in [
        ("missing", "os error 2"),
        ("large", "larger than 1 MiB"),
        ("bad", "not a number"),
        (".", "not a regular file"),
    ] {
        let path = dir.path().join(name);
        let error = WatchedFiles::new([&path]).load(number).await.unwrap_err();
        let error = format!("{error:#}");
        assert!(error.contains(path.to_str().unwrap()) && error.contains(cause), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn polling_ends_with_the_last_handle() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let held = Arc::new(());
    let by_the_parser = Arc::downgrade(&held);
    let parse = move |_: [&[u8]; 1]| Ok(Arc::strong_count(&held));
    let first = WatchedFiles::new([file.path()]).load(parse).await.unwrap();
    let second = first.clone();

    drop(first);
    sleep(Duration::from_secs(11)).await;
    assert_eq!(second.reads(), 2);
    drop(second);
    sleep(Duration::from_secs(1)).await;
    assert!(by_the_parser.upgrade().is_none());
}
