//! The web interface as part of the process. Its own crate tests the rest.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube_manager_flux_api::FluxReport;
use kube_manager_testkit::{Objects, Process, Signal, eventually, free_port, http_get};
use serde_json::{Value, json};

use crate::world::{Manager, alone};

async fn report(port: u16) -> Result<Value> {
    eventually("the web interface's report", async || {
        let answer = http_get(&format!("http://127.0.0.1:{port}/api/v1/report")).await?;
        Ok(serde_json::from_str(answer.body())?)
    })
    .await
}

#[test]
fn web_7_a_standby_serves_and_sigterm_lets_a_request_in_flight_finish() -> Result<()> {
    alone(async |world| {
        let held = json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}});
        world.create::<Lease>(&world.key("flux-operator"), held).await?;
        let (port, mut command) = (free_port()?, world.command());
        command.args(["--enable-leader-election=true", &format!("--web-server-port={port}")]);
        command.env("RUNTIME_NAMESPACE", &world.ns).env("HOSTNAME", "standby-0");
        let manager = Manager::spawn(&mut command).await?;
        assert_eq!(report(port).await?["spec"]["userInfo"]["username"], "standby-0");
        assert_eq!(world.read::<FluxReport>(&world.key("flux")).await?, Value::Null);

        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
        stream.write_all(
            b"POST /api/v1/favorites HTTP/1.1\r\nhost: flux\r\ncontent-type: application/json\r\n\
              content-length: 2\r\nexpect: 100-continue\r\n\r\n",
        )?;
        stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])?;
        manager.process.signal(Signal::Term)?;
        eventually("the port closes", async || {
            ensure!(TcpStream::connect(("127.0.0.1", port)).is_err());
            Ok(())
        })
        .await?;
        stream.write_all(b"{}")?;

        stream.read_to_string(&mut answer)?;
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
        assert_eq!(manager.process.wait_exit().await?.code(), Some(0));
        Ok(())
    })
}

#[test]
fn only_the_full_manager_writes_the_report() -> Result<()> {
    alone(async |world| {
        let (port, mut command) = (free_port()?, world.command());
        command.env("RUNTIME_NAMESPACE", &world.ns).env("WEB_SERVER_PORT", port.to_string());
        let audit = world.audit();
        let manager = Manager::spawn(command.arg("--web-server-only")).await?;
        assert_eq!(report(port).await?["metadata"]["namespace"], world.ns);
        assert!(!manager.metrics().await?.contains("\nflux_"));
        manager.stop().await?;
        audit.expect_stopped().assert_no_writes(&world.account).await?;

        let manager = Manager::spawn(world.command().env("RUNTIME_NAMESPACE", &world.ns)).await?;
        world.wait_for::<FluxReport>(&world.ns, "flux", |it| it.status.is_some()).await?;
        manager.stop().await
    })
}

#[test]
fn a_bad_web_configuration_or_a_taken_port_exits_1_and_logs_no_secret() -> Result<()> {
    alone(async |world| {
        let (file, taken) = (tempfile::NamedTempFile::new()?, TcpListener::bind("127.0.0.1:0")?);
        fs::write(&file, "spec: {authentication: {oauth2: {clientSecrit: hunter2}}}")?;
        for (port, config, cause) in [
            (free_port()?, file.path().display().to_string(), "oauth2.clientSecrit"),
            (taken.local_addr()?.port(), String::new(), "cannot serve the web interface"),
        ] {
            let flags = [format!("--web-server-port={port}"), format!("--web-config={config}")];
            let process = Process::spawn(world.command().arg("--web-server-only").args(flags))?;
            assert_eq!(process.wait_exit().await?.code(), Some(1));
            let log = process.log();
            assert!(log.contains(cause) && !log.contains("hunter2"), "{log}");
        }
        Ok(())
    })
}
