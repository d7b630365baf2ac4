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
use sha2::{Digest, Sha256, Sha512};
use tempfile::TempDir;

use crate::support::{is_child, rerun};

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
const ETCD: &str = "/github.com/etcd-io/etcd/releases/download/v3.4.16";
const ENVTEST: &str = "/github.com/kubernetes-sigs/controller-tools/releases/download";
const ENVTEST_INDEX: &str =
    "/raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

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
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Programs that say their names, and have their `origin` in a comment.
fn archive(folder: &str, names: &[&str], origin: &str) -> Result<Vec<u8>> {
    let source = tempfile::tempdir()?;
    for name in names {
        write_script(&source.path().join(folder).join(name), &format!("echo {name}\n# {origin}"))?;
    }
    Ok(Command::new("tar").current_dir(&source).args(["-czf", "-", folder]).output()?.stdout)
}

fn write_script(path: &Path, body: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap())?;
    fs::write(path, format!("#!/bin/sh\n{body}\n"))?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}

impl Mirror {
    fn start() -> Result<Self> {
        let mut files = HashMap::new();
        files.insert("/dl.k8s.io/release/stable-1.30.txt".into(), b"v1.30.14\n".into());
        let (mut sums, mut index) =
            (format!("{}  other.zip\r\n", sha256(b"")), "releases:".to_owned());
        for arch in ["amd64", "arm64"] {
            for version in ["1.34.3", "1.30.14", "1.30.2"] {
                for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
                    let path = format!("/dl.k8s.io/release/v{version}/bin/linux/{arch}/{name}");
                    let program = format!("#!/bin/sh\necho {name}\n# {path}").into_bytes();
                    files.insert(format!("{path}.sha256"), sha256(&program).into_bytes());
                    files.insert(path, program);
                }
            }
            let folder = format!("etcd-v3.4.16-linux-{arch}");
            let tar = archive(&folder, &["etcd"], &folder)?;
            sums += &format!("{}  {folder}.tar.gz\r\n", sha256(&tar));
            files.insert(format!("{ETCD}/{folder}.tar.gz"), tar);
        }
        for version in ["1.34.1", "1.30.10", "1.30.2"] {
            index += &format!("\n  v{version}:");
            for arch in ["amd64", "arm64"] {
                let file = format!("envtest-v{version}-darwin-{arch}.tar.gz");
                let names = ["etcd", "kube-apiserver", "kubectl"];
                let tar = archive("controller-tools/envtest", &names, &file)?;
                let hash = hex(&Sha512::digest(&tar));
                index += &format!("\n    {file}: {{hash: '{hash}', selfLink: unused}}");
                files.insert(format!("{ENVTEST}/envtest-v{version}/{file}"), tar);
            }
        }
        files.insert(format!("{ETCD}/SHA256SUMS"), sums.into_bytes());
        files.insert(ENVTEST_INDEX.into(), index.into_bytes());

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
        command.env_remove("KUBEBUILDER_ASSETS").env_remove("KUBE_MANAGER_KUBERNETES");
        command.env("no_proxy", "*");
        command.env("KUBE_MANAGER_CACHE", self.cache.path()).env("KUBE_MANAGER_MIRROR", &self.url);
        command
    }

    /// On a machine of this kind, with no mirror set. Its conda has nothing, and its curl takes
    /// every URL to our server.
    fn command_on(&self, machine: &str, version: &str) -> Result<Command> {
        let (bin, path) = (self.cache.path().join("bin"), std::env::var("PATH")?);
        write_script(&bin.join("uname"), &format!("echo {machine}"))?;
        write_script(&bin.join("micromamba"), "echo \"conda has no $*\"; exit 1")?;
        let curl = format!(
            r#"for arg; do
                shift
                case $arg in https://*) arg={}${{arg#https://}};; =https) arg==http;; esac
                set -- "$@" "$arg"
            done
            PATH='{path}' exec curl "$@""#,
            self.url
        );
        write_script(&bin.join("curl"), &curl)?;
        let mut command = self.command();
        command.env_remove("KUBE_MANAGER_MIRROR").env("KUBE_MANAGER_KUBERNETES", version);
        command.env("PATH", format!("{}:{path}", bin.display()));
        Ok(command)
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
    println!("found{said}\n{}", fs::read_to_string(found.apiserver())?);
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

    write_script(&assets.path().join("kube-apiserver"), "echo Kubernetes v1.30.5-own")?;
    expect(command.env("KUBE_MANAGER_KUBERNETES", "1.30"), true, "found own-etcd").await?;
    assert_eq!(mirror.content.lock().requests, 0);
    expect(command.env("KUBE_MANAGER_KUBERNETES", "1.30.2"), true, "/v1.30.2/bin/").await?;
    Ok(())
}

#[tokio::test]
async fn what_conda_forge_lacks_comes_from_the_projects_own_releases() -> Result<()> {
    let mirror = Mirror::start()?;
    for (machine, version, origin) in [
        ("Linux x86_64", "", "v1.34.3/bin/linux/amd64/kube-apiserver"),
        ("Linux x86_64", " v1.30.2\r", "v1.30.2/bin/linux/amd64/kube-apiserver"),
        ("Linux aarch64", "1.34", "v1.34.3/bin/linux/arm64/kube-apiserver"),
        ("Linux aarch64", "1.30", "v1.30.14/bin/linux/arm64/kube-apiserver"),
        ("Darwin arm64", "", "envtest-v1.34.1-darwin-arm64.tar.gz"),
        ("Darwin arm64", "1.30", "envtest-v1.30.10-darwin-arm64.tar.gz"),
        ("Darwin x86_64", "1.30.2", "envtest-v1.30.2-darwin-amd64.tar.gz"),
    ] {
        let mut command = mirror.command_on(machine, version)?;
        let log = expect(&mut command, true, &format!("{origin}\n")).await?;
        assert!(log.contains("found etcd kube-apiserver"), "{log}");
        assert_eq!(log.contains("from conda-forge"), machine == "Linux x86_64", "{log}");

        let requests = mirror.content.lock().requests;
        expect(&mut command, true, origin).await?;
        assert_eq!(mirror.content.lock().requests, requests, "{machine} {version}");
    }

    let bundle = format!("{ENVTEST}/envtest-v1.30.2/envtest-v1.30.2-darwin-arm64.tar.gz");
    mirror.content.lock().files.get_mut(&bundle).unwrap().push(0);
    for (machine, version, complaint) in [
        ("Linux x86_64", "1.99", "kubernetes-server=1.99.*"),
        ("Linux x86_64", "1.99", "stable-1.99.txt"),
        ("Linux x86_64", "latest", "KUBE_MANAGER_KUBERNETES"),
        ("Darwin arm64", "1.30.3", "lists no Kubernetes 1.30.3 for macOS on arm64"),
        ("Darwin arm64", "1.30.2", "tar.gz is corrupt"),
        ("FreeBSD amd64", "", "for FreeBSD amd64; set KUBEBUILDER_ASSETS"),
    ] {
        expect(&mut mirror.command_on(machine, version)?, false, complaint).await?;
    }
    assert_eq!(mirror.cached()?.len(), 7);
    Ok(())
}
