//! What happens before the first request.

use anyhow::Result;
use kube_manager_testkit::{Process, Signal};

use crate::fleet::{bare_command, scenario};

#[test]
fn a_bad_setting_names_itself_and_nothing_is_sent() -> Result<()> {
    scenario(async |fleet| {
        let (on_hub, on_member) = (fleet.hub.audit(), fleet.member.audit());
        let long = "n".repeat(51);
        for (setting, value, code) in [
            ("HUB_SERVER_URL", None, 1),
            ("HUB_SERVER_URL", Some("https://me:SECRET@127.0.0.1 /"), 1),
            ("HUB_SERVER_URL", Some("ftp://me:SECRET@127.0.0.1"), 1),
            ("CONFIG_PATH", None, 1),
            ("CONFIG_PATH", Some("/"), 1),
            ("MEMBER_CLUSTER_NAME", None, 1),
            ("MEMBER_CLUSTER_NAME", Some("../west"), 1),
            ("MEMBER_CLUSTER_NAME", Some(&*long), 1),
            ("HUB_CERTIFICATE_AUTHORITY", Some("SECRET!"), 1),
            ("HUB_CERTIFICATE_AUTHORITY", Some("SECRETAA"), 1),
            ("HUB_KUBE_HEADER", Some("SECRET"), 1),
            ("HUB_KUBE_HEADER", Some("Bearer SECRET: x"), 1),
            ("HUB_KUBE_HEADER", Some("Authorization: SECRET"), 1),
            ("HUB_KUBE_HEADER", Some("X-Key: SECRET\u{1}"), 1),
            ("--kubeconfig", Some("/nowhere"), 1),
            ("--fleet-system-namespace", Some(""), 2),
            ("--leader-election-namespace", Some("Fleet"), 2),
            ("--metrics-bind-address", Some("127.0.0.1:x"), 2),
            ("--leader-elect", Some("maybe"), 2),
            ("--no-such-flag", Some("1"), 2),
        ] {
            let mut command = fleet.command();
            match value {
                Some(value) if setting.starts_with('-') => {
                    command.arg(format!("{setting}={value}"))
                }
                Some(value) => command.env(setting, value),
                None => command.env_remove(setting),
            };
            let manager = Process::spawn(&mut command)?;
            let (status, log) = (manager.wait_exit().await?, manager.log());
            assert_eq!(status.code(), Some(code), "{setting}={value:?}: {log}");
            assert!(log.contains(setting) && !log.to_uppercase().contains("SECRET"), "{log}");
        }
        assert!(on_hub.requests(&fleet.on_hub).await?.is_empty());
        assert!(on_member.requests(&fleet.on_member).await?.is_empty());
        Ok(())
    })
}

#[test]
fn a_signal_ends_the_wait_for_the_token_with_0() -> Result<()> {
    scenario(async |fleet| {
        let mut command = fleet.command();
        // With --tls-insecure the authority is not read.
        command.arg("--tls-insecure").env("HUB_CERTIFICATE_AUTHORITY", "not base64");
        let manager = Process::spawn(command.env("CONFIG_PATH", "/nowhere/token"))?;
        manager.wait_for_log("for the hub token").await?;

        manager.signal(Signal::Term)?;

        assert_eq!(manager.wait_exit().await?.code(), Some(0));
        Ok(())
    })
}

#[test]
fn help_lists_flags_and_variables_and_no_secret() -> Result<()> {
    let output = bare_command().arg("--help").env("HUB_KUBE_HEADER", "A: SECRET").output()?;
    let help = String::from_utf8(output.stdout)?;
    assert!(output.status.success() && !help.contains("SECRET"), "{help}");
    for setting in ["-enable-v1beta1-apis", "-kubeconfig", "HUB_SERVER_URL", "HUB_KUBE_HEADER"] {
        assert!(help.contains(setting), "{setting} is not in {help}");
    }
    Ok(())
}

#[test]
fn the_help_needs_no_cluster_and_explains_every_setting() -> Result<()> {
    let samples = [
        ("--leader-elect", "[default: true]"),
        ("--v", "[default: 0]"),
        ("HUB_SERVER_URL", "[required]"),
    ];
    deploy_tests::check_help(
        env!("CARGO_BIN_EXE_mcs-manager"),
        "Imports a fleet's services",
        &samples,
    )
}
