//! A manager whose credential plugin is slow or hangs.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use kube_manager::{ClusterConfig, Manager};
use kube_manager_testkit::{Process, Signal, eventually};
use serde_json::json;

use crate::world::{Journal, Running, SECOND, World};

fn with_plugin(mut config: kube::Config, script: &str, directory: &Path) -> Result<ClusterConfig> {
    let args = json!(["-c", format!("cd \"$0\"; {script}"), directory]);
    config.auth_info = serde_json::from_value(json!({"exec": {"command": "sh", "args": args}}))?;
    Ok(config.into())
}

async fn appears(file: &Path) -> Result<()> {
    eventually(&file.display().to_string(), async || Ok(fs::metadata(file).map(drop)?)).await
}

#[tokio::test]
async fn a_leader_outlasts_a_refresh_that_is_longer_than_its_renew_deadline() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let directory = tempfile::tempdir()?;
    for (file, seconds) in [("old", 16), ("new", 3600)] {
        let expires = (Timestamp::now() + SignedDuration::from_secs(seconds)).to_string();
        let status = json!({"token": world.plane.admin().token(), "expirationTimestamp": expires});
        fs::write(directory.path().join(file), json!({"status": status}).to_string())?;
    }
    let script = "if mkdir ran 2>/dev/null; then cat old; else sleep 6; cat new; mkdir done; fi";
    let cluster =
        world.connect(with_plugin(world.plane.config(), script, directory.path())?).await?;
    let manager = Manager::new("a").elect(world.lease(&cluster, "lock")).add(journal.leader("a"));
    let running = Running::start(manager)?;

    appears(&directory.path().join("done")).await?;
    tokio::time::sleep(5 * SECOND).await;

    assert_eq!(journal.entries(), ["a leads"]);
    running.stop().await
}

#[test]
fn a_stop_signal_ends_a_process_whose_plugin_hangs() -> Result<()> {
    const NAME: &str = "plugins::a_stop_signal_ends_a_process_whose_plugin_hangs";
    let runtime = tokio::runtime::Runtime::new()?;
    // The operator is this test in a process of its own. Its plugin hangs from some run on.
    if let (Ok(directory), Ok(script)) = (env::var("PLUGIN_DIRECTORY"), env::var("PLUGIN_SCRIPT")) {
        let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
        let config = kube::Config::new(format!("https://{}", silent.local_addr()?).parse()?);
        let config = with_plugin(config, &script, directory.as_ref())?;
        let code = runtime.block_on(Manager::launch(async {
            let lease = kube_manager::Lease::new(&config.connect().await?, "lock");
            Ok(Manager::new("hung").elect(lease.in_namespace("default")))
        }));
        ensure!(code == std::process::ExitCode::SUCCESS);
        return Ok(());
    }

    let expired = json!({"status": {"token": "t", "expirationTimestamp": "2000-01-01T00:00:00Z"}});
    let hang = "mkdir hung; exec sleep 600";
    let later = format!("if mkdir ran 2>/dev/null; then echo '{expired}'; else {hang}; fi");
    for script in [hang, &later] {
        let directory = tempfile::tempdir()?;
        let mut command = Command::new(env::current_exe()?);
        command.args(["--exact", NAME]).env("PLUGIN_DIRECTORY", directory.path());
        // Less than the plugin's time limit, which would end the process too.
        let operator =
            Process::spawn(command.env("PLUGIN_SCRIPT", script))?.with_timeout(20 * SECOND);
        runtime.block_on(appears(&directory.path().join("hung")))?;

        operator.signal(Signal::Term)?;

        assert!(runtime.block_on(operator.wait_exit())?.success(), "{}", operator.log());
    }
    Ok(())
}
