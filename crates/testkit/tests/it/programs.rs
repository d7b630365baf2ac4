//! The installer, against a loopback mirror of stand-in programs. Its settings
//! are environment variables, so each attempt is a process of its own.
#![cfg(target_os = "linux")]

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use kube_manager_testkit::{Process, Programs};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{is_child, rerun};

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
const ETCD: &str = "/github.com/etcd-io/etcd/releases/download/v3.4.16";

#[derive(Clone, Default)]
struct Content {
    files: HashMap<String, Vec<u8>>,
    /// A path whose download breaks off halfway.
    truncated: String,
    requests: usize,
}

struct Mirror {
    url: String,
    content: Arc<Mutex<Content>>,
    cache: TempDir,
}

fn kubernetes(file: &str) -> String {
    format!("/dl.k8s.io/release/v1.34.3/bin/linux/{ARCH}/{file}")
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn write_script(path: &Path, body: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap())?;
    fs::write(path, format!("#!/bin/sh\n{body}\n"))?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}

impl Mirror {
    fn start() -> Result<Self> {
        let mut files = HashMap::new();
        for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
            let program = format!("#!/bin/sh\necho {name}\n").into_bytes();
            files.insert(kubernetes(&format!("{name}.sha256")), sha256(&program).into_bytes());
            files.insert(kubernetes(name), program);
        }
        let (source, folder) = (tempfile::tempdir()?, format!("etcd-v3.4.16-linux-{ARCH}"));
        write_script(&source.path().join(&folder).join("etcd"), "echo etcd")?;
        let tar = Command::new("tar").current_dir(&source).args(["-czf", "-", &folder]).output()?;
        let sums =
            format!("{}  other.zip\r\n{}  {folder}.tar.gz\r\n", sha256(b""), sha256(&tar.stdout));
        files.insert(format!("{ETCD}/SHA256SUMS"), sums.into_bytes());
        files.insert(format!("{ETCD}/{folder}.tar.gz"), tar.stdout);

        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}/", listener.local_addr()?);
        let content = Arc::new(Mutex::new(Content { files, ..Default::default() }));
        let served = content.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                let mut content = served.lock();
                content.requests += 1;
                let (status, body) = content.files.get(path).map_or((404, &[][..]), |it| (200, it));
                let sent = if content.truncated == path { body.len() / 2 } else { body.len() };
                let _ =
                    write!(socket, "HTTP/1.1 {status} -\r\ncontent-length: {}\r\n\r\n", body.len());
                let _ = socket.write_all(&body[..sent]);
            }
        });
        Ok(Self { url, content, cache: tempfile::tempdir()? })
    }

    fn command(&self) -> Command {
        let mut command = rerun("programs::rivals_download_once_and_then_use_the_cache");
        command.env_remove("KUBEBUILDER_ASSETS").env("no_proxy", "*");
        command.env("KUBE_MANAGER_CACHE", self.cache.path()).env("KUBE_MANAGER_MIRROR", &self.url);
        command
    }

    fn cached(&self) -> Result<Vec<String>> {
        let entries = self.cache.path().join("programs").read_dir()?;
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        Ok(names.filter(|name| name != "lock").collect())
    }
}

/// What a child does: locates the programs and prints what they say.
fn report() -> Result<()> {
    let found = Programs::locate()?;
    let mut said = String::new();
    for program in [
        found.etcd(),
        found.apiserver(),
        &found.kubectl().with_file_name("kube-controller-manager"),
        found.kubectl(),
    ] {
        let output = Command::new(program).output().map_or(b"none".to_vec(), |it| it.stdout);
        said = format!("{said} {}", String::from_utf8(output)?.trim());
    }
    println!("found{said}");
    Ok(())
}

const ALL: &str = "found etcd kube-apiserver kube-controller-manager kubectl";

async fn expect(command: &mut Command, success: bool, text: &str) -> Result<String> {
    let child = Process::spawn(command)?;
    assert_eq!(child.wait_exit().await?.success(), success, "{}", child.log());
    assert!(child.log().contains(text), "{text:?} is not in {}", child.log());
    Ok(child.log())
}

#[tokio::test]
async fn rivals_download_once_and_then_use_the_cache() -> Result<()> {
    if is_child() {
        return report();
    }
    let mirror = Mirror::start()?;
    // What an installation that was killed leaves behind.
    write_script(&mirror.cache.path().join("programs/staging/bin/etcd"), "echo torn")?;
    let rivals = (0..3).map(|_| async { expect(&mut mirror.command(), true, ALL).await });
    let logs = futures::future::try_join_all(rivals).await?;
    assert_eq!(logs.iter().filter(|log| log.contains("downloading")).count(), 1);
    expect(&mut mirror.command(), true, ALL).await?;
    assert_eq!(mirror.content.lock().requests, 8);
    assert_eq!(mirror.cached()?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_bad_download_installs_nothing() -> Result<()> {
    let mirror = Mirror::start()?;
    let good = mirror.content.lock().clone();
    let (kubectl, sum) = (kubernetes("kubectl"), kubernetes("kubectl.sha256"));
    let etcd = format!("{ETCD}/etcd-v3.4.16-linux-{ARCH}.tar.gz");
    type Damage<'a> = &'a dyn Fn(&mut Content);
    let cases: [(Damage, &str); 6] = [
        (&|it| it.files.get_mut(&kubectl).unwrap().push(b'#'), "kubectl is corrupt"),
        (&|it| it.files.get_mut(&etcd).unwrap().push(0), "tar.gz is corrupt"),
        (&|it| it.truncated = kubectl.clone(), "cannot download"),
        (&|it| drop(it.files.remove(&kubectl)), "404"),
        (&|it| drop(it.files.remove(&sum)), "kubectl.sha256"),
        (&|it| drop(it.files.insert(sum.clone(), b"<html>".into())), "no SHA-256 checksum"),
    ];
    for (damage, complaint) in cases {
        damage(&mut mirror.content.lock());
        expect(&mut mirror.command(), false, complaint).await?;
        assert_eq!(mirror.cached()?, [""; 0]);
        *mirror.content.lock() = good.clone();
    }

    let secret = mirror.url.replace("//", "//me:hunter2@");
    let log = expect(mirror.command().env("KUBE_MANAGER_MIRROR", secret), false, ".netrc").await?;
    assert!(!log.contains("hunter2"));
    expect(mirror.command().env("KUBE_MANAGER_MIRROR", "/a/path"), false, "must be an http")
        .await?;
    expect(&mut mirror.command(), true, ALL).await?;
    Ok(())
}

#[tokio::test]
async fn kubebuilder_assets_come_first() -> Result<()> {
    let (mirror, assets) = (Mirror::start()?, tempfile::tempdir()?);
    let mut command = mirror.command();
    command.env("KUBEBUILDER_ASSETS", format!(" {}\r", assets.path().display()));
    write_script(&assets.path().join("etcd"), "echo own-etcd")?;
    expect(&mut command, false, "KUBEBUILDER_ASSETS is set, but there is no").await?;
    write_script(&assets.path().join("kube-apiserver"), "echo own-apiserver")?;
    expect(&mut command, true, "found own-etcd own-apiserver none none").await?;
    assert_eq!(mirror.content.lock().requests, 0);
    Ok(())
}
