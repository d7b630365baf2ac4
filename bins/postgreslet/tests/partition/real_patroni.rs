//! A real Patroni, with PostgreSQL and etcd, all on loopback.

use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use kube_manager_testkit::{Process, Programs, Signal, eventually, free_port, http_get};
use rustix::process::{Pid, geteuid, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{objects::send, replication::passwords, stub::listen, world::scenario_once};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

#[test]
#[ignore = "needs patroni"]
fn a_real_patroni_takes_each_setting_and_is_then_left_alone() -> Result<()> {
    scenario_once(async |world| {
        let patroni = Patroni::start().await?;
        world.secret("peer-passwords", passwords()).await?;
        let peer = world.order("peer", json!({"partitionID": "far"})).await?;
        let (manager, db) = (world.start(&[])?, world.order("a", json!({})).await?);
        db.add_pod(0, "master", &patroni.ip).await?;
        // `Reconciled` is said once Patroni agrees.
        let reconciled = async || -> Result<i64> {
            let events = db.events().await?.into_iter().filter(|it| it["reason"] == "Reconciled");
            Ok(events.map(|event| event["count"].as_i64().unwrap()).sum())
        };
        let agrees_after = async |earlier: i64| {
            eventually("Reconciled", async || {
                ensure!(reconciled().await? > earlier, "{}", manager.log());
                Ok(())
            })
            .await
        };
        let patches = || manager.log().matches("sent Patroni").count();
        agrees_after(0).await?;
        assert_eq!(patches(), 0);

        let earlier = reconciled().await?;
        let primary =
            json!({"postgresID": "peer", "localSideIsPrimary": true, "synchronous": true});
        db.edit(json!({"connection": primary})).await?;
        patroni.shows("/synchronous_nodes_additional", json!(peer.name)).await?;
        agrees_after(earlier).await?;

        // The primary to follow is a port of ours that closes each connection.
        let upstream = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let port = upstream.local_addr()?.port();
        let closer = tokio::spawn(async move { while upstream.accept().await.is_ok() {} });
        let standby = json!({"localSideIsPrimary": false, "ip": "127.0.0.1", "port": port, "secretName": "peer-passwords"});
        db.edit(json!({"connection": standby})).await?;
        db.postgresql().shows("/spec/standby/standby_port", port.to_string()).await?;
        manager.rests().await?;
        patroni.shows("/standby_cluster", Value::Null).await?;

        // The operator makes the switch, with the port as the `postgresql` spells it.
        let earlier = reconciled().await?;
        let switch = json!({"standby_cluster": {"host": "127.0.0.1", "port": port.to_string()}});
        send(&patroni.client, "PATCH", "/config", &switch).await?;
        let following = json!({
            "host": "127.0.0.1", "port": port.to_string(), "application_name": db.name,
            "create_replica_methods": ["basebackup_fast_xlog"],
        });
        patroni.shows("/standby_cluster", following).await?;
        patroni.shows("/synchronous_nodes_additional", Value::Null).await?;
        agrees_after(earlier).await?;
        patroni.is("standby-leader").await?;

        let earlier = reconciled().await?;
        db.edit(json!({"connection": null})).await?;
        patroni.shows("/standby_cluster", Value::Null).await?;
        patroni.is("primary").await?;
        agrees_after(earlier).await?;
        let sent = patches();
        tokio::time::sleep(Duration::from_secs(3)).await;
        assert_eq!(patches(), sent);
        patroni.shows("/ttl", json!(30)).await?;

        closer.abort();
        patroni.process.signal(Signal::Term)?;
        patroni.process.wait_exit().await.map(drop)
    })
}

struct Patroni {
    ip: String,
    client: kube::Client,
    process: Process,
    _etcd: Process,
    directory: TempDir,
}

impl Patroni {
    async fn start() -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let (home, store) = (directory.path(), format!("127.0.0.1:{}", free_port()?));
        let (url, peers) =
            (format!("http://{store}"), format!("http://127.0.0.1:{}", free_port()?));
        let etcd = Process::spawn(
            (Command::new(Programs::locate()?.etcd()).env_clear().current_dir(home))
                .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
                .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
                .args(["--initial-cluster", &format!("default={peers}")]),
        )?;
        eventually("etcd", async || http_get(&format!("{url}/health")).await).await?;

        let api = listen().await?.local_addr()?;
        let postgres = format!("127.0.0.1:{}", free_port()?);
        let user = |name| json!({"username": name, "password": "test"});
        let config = json!({
            "scope": "test", "name": "test-0",
            "restapi": {"listen": api.to_string(), "connect_address": api.to_string()},
            "etcd3": {"host": store},
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "dcs": {"ttl": 30, "loop_wait": 1, "retry_timeout": 10, "synchronous_mode": true},
                "initdb": ["no-sync"],
            },
            "postgresql": {
                "listen": postgres, "connect_address": postgres,
                "data_dir": home.join("data"), "pgpass": home.join("pgpass"), "bin_dir": debian_programs(),
                "authentication": {"superuser": user("postgres"), "replication": user("standby")},
                "parameters": {"unix_socket_directories": home, "fsync": "off"},
            },
        });
        std::fs::write(home.join("patroni.yaml"), config.to_string())?;
        let mut command = Command::new("patroni");
        command.arg("patroni.yaml").current_dir(home).env_clear().env("HOME", home);
        command.env("PATH", std::env::var_os("PATH").context("no PATH")?);
        if geteuid().is_root() {
            for path in [home, &home.join("patroni.yaml")] {
                std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY))?;
            }
            command.uid(NOBODY).gid(NOBODY);
        }
        let patroni = Self {
            ip: api.ip().to_string(),
            client: kube::Config::new(format!("http://{api}").parse()?).try_into()?,
            process: Process::spawn(&mut command)?,
            _etcd: etcd,
            directory,
        };
        patroni.is("primary").await?;
        patroni.shows("/ttl", json!(30)).await?;
        Ok(patroni)
    }

    async fn is(&self, role: &str) -> Result<()> {
        let url = format!("http://{}:8008/{role}", self.ip);
        let reached = eventually(&url, async || {
            let response = http_get(&url).await?;
            ensure!(response.status() == 200, "{}", response.body());
            Ok(())
        });
        reached.await.with_context(|| self.process.log())
    }

    async fn shows(&self, pointer: &str, expected: Value) -> Result<()> {
        eventually(&format!("{pointer} to be {expected}"), async || {
            let config = send(&self.client, "GET", "/config", &Value::Null).await?;
            ensure!(*config.pointer(pointer).unwrap_or(&Value::Null) == expected, "{config}");
            Ok(())
        })
        .await
    }
}

/// Patroni starts PostgreSQL in a session of its own, which would outlive a failed test.
impl Drop for Patroni {
    fn drop(&mut self) {
        let _ = self.process.signal(Signal::Kill);
        let file = std::fs::read_to_string(self.directory.path().join("data/postmaster.pid"));
        let pid = file.ok().and_then(|text| Pid::from_raw(text.lines().next()?.parse().ok()?));
        let _ = pid.map(|pid| kill_process(pid, rustix::process::Signal::QUIT));
    }
}

/// Debian keeps PostgreSQL's programs off the `PATH`. The empty path makes Patroni look there.
fn debian_programs() -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    versions.map(|version| version.path().join("bin")).max().unwrap_or_default()
}
