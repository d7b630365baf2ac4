//! The web interface as part of the process. Its own crate tests the rest.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use anyhow::{Result, ensure};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Secret};
use kube_manager_flux_api::FluxReport;
use kube_manager_testkit::{Objects, Process, Signal, eventually, free_port, http_get};
use serde_json::{Value, json};

use crate::world::{Manager, alone};

async fn report(port: u16) -> Result<Value> {
    eventually("the web interface's report", async || {
        let response = http_get(&format!("http://127.0.0.1:{port}/api/v1/report")).await?;
        Ok(serde_json::from_str(response.body())?)
    })
    .await
}

/// A configuration under which every visitor is `username`.
fn anonymous(username: &str) -> String {
    let spec =
        json!({"authentication": {"type": "Anonymous", "anonymous": {"username": username}}});
    json!({"apiVersion": "web.fluxcd.controlplane.io/v1", "kind": "Config", "spec": spec})
        .to_string()
}

async fn status(port: u16) -> Result<u16> {
    let url = format!("http://127.0.0.1:{port}/api/v1/report");
    eventually("the web server", async || Ok(http_get(&url).await?.status().as_u16())).await
}

#[test]
fn by_default_the_web_interface_listens_on_localhost_alone() -> Result<()> {
    alone(async |world| {
        let (port, mut command) = (free_port()?, world.command());
        command.env_remove("WEB_SERVER_BIND_HOST").env("WEB_SERVER_PORT", port.to_string());
        let manager = Manager::spawn(command.arg("--web-server-only")).await?;
        report(port).await?;
        // A listener on all interfaces would take this.
        assert!(TcpStream::connect(("127.0.0.2", port)).is_err());
        manager.stop().await
    })
}

#[test]
fn under_a_bad_file_the_controllers_run_and_the_api_refuses_until_it_is_corrected() -> Result<()> {
    alone(async |world| {
        let (file, port, mut command) =
            (tempfile::NamedTempFile::new()?, free_port()?, world.command());
        fs::write(&file, "spec: {authentication: {oauth2: {clientSecrit: hunter2}}}")?;
        command.env("WEB_SERVER_PORT", port.to_string()).arg("--web-config").arg(file.path());
        let manager = Manager::spawn(&mut command).await?;
        world.add_set("runs", json!({})).await?;
        world.ready("runs").await?;
        assert_eq!(status(port).await?, 503);
        let log = manager.process.log();
        assert!(log.contains("oauth2.clientSecrit") && !log.contains("hunter2"), "{log}");

        fs::write(&file, anonymous("visitor"))?;
        assert_eq!(report(port).await?["spec"]["userInfo"]["username"], "visitor");
        manager.stop().await
    })
}

#[test]
fn a_change_of_the_configuration_secret_takes_effect_in_the_running_process() -> Result<()> {
    alone(async |world| {
        let (port, mut command, key) = (free_port()?, world.command(), world.key("web"));
        command.env("RUNTIME_NAMESPACE", &world.ns).env("WEB_SERVER_PORT", port.to_string());
        let manager =
            Manager::spawn(command.args(["--web-server-only", "--web-config-secret-name=web"]))
                .await?;
        let holding = |text: &str| json!({"stringData": {"config.yaml": text}});
        let user = async || anyhow::Ok(report(port).await?["spec"]["userInfo"]["username"].take());
        assert_eq!(status(port).await?, 503);
        world.create::<Secret>(&key, holding(&anonymous("first"))).await?;
        assert_eq!(user().await?, "first");

        world.patch::<Secret>(&key, holding("spec: {authenticaton: hunter2}")).await?;
        manager.process.wait_for_log("spec.authenticaton").await?;
        assert_eq!(user().await?, "first");
        assert!(!manager.process.log().contains("hunter2"));

        world.patch::<Secret>(&key, holding(&anonymous("second"))).await?;
        eventually("the new user", async || {
            ensure!(user().await? == "second");
            Ok(())
        })
        .await?;
        manager.stop().await
    })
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

        let (mut stream, mut response) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
        stream.write_all(
            b"POST /api/v1/favorites HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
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

        stream.read_to_string(&mut response)?;
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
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
fn the_web_server_alone_exits_1_on_a_bad_configuration_or_a_taken_port() -> Result<()> {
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
