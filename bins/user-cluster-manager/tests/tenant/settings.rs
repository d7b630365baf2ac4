//! What happens before the first request.

use anyhow::{Context, Result};
use kube_manager_testkit::Process;
use serde_json::Value;

use crate::tenant::{bare_command, deploy_dir, scenario};

#[test]
fn a_bad_flag_names_itself_and_nothing_is_sent() -> Result<()> {
    scenario(async |tenant| {
        let (on_seed, on_user) = (tenant.seed.audit(), tenant.user.audit());
        let no_pem = format!("-ca-bundle={}", deploy_dir().join("user/rbac.yaml").display());
        let broken = tempfile::tempdir()?;
        std::fs::write(broken.path().join("crd.yaml"), "kind: [")?;
        let no_crds = format!("-crd-dir={}", broken.path().display());
        // The last flag is the one at fault.
        for (flags, code) in [
            (&["-kubeconfig=/nowhere"][..], 1),
            (&["-kubeconfig="], 1),
            (&["-seed-kubeconfig=/nowhere"], 1),
            (&["-seed-kubeconfig="], 1),
            (&["-namespace="], 1),
            (&["-namespace=../other"], 1),
            (&["-cluster-name="], 1),
            (&["-cluster-url="], 1),
            (&["-cluster-url=://127.0.0.1"], 1),
            (&["-version="], 1),
            (&["-version=latest"], 1),
            (&["-dns-cluster-ip="], 1),
            (&["-dns-cluster-ip=dns"], 1),
            (&["-ca-bundle="], 1),
            (&["-ca-bundle=/nowhere"], 1),
            (&[&no_pem], 1),
            (&["-application-cache="], 1),
            (&["-konnectivity-server-host="], 1),
            (&["-konnectivity-enabled=false", "-openvpn-server-port=0"], 1),
            (&["-kas-secure-port=8002"], 1),
            (&["-user-cluster-logging", "-mla-gateway-url="], 1),
            (&["-user-cluster-monitoring", "-mla-gateway-url="], 1),
            (&["-node-labels=a=b"], 1),
            (&["-node-labels={\"a\": 1}"], 1),
            (&["-kv-vmi-eviction-controller", "-kv-infra-kubeconfig="], 1),
            (&["-kv-vmi-eviction-controller", "-kv-infra-kubeconfig=/nowhere"], 1),
            (&["-kv-infra-namespace=../other"], 1),
            (&["-kyverno-enabled=true"], 1),
            (&["-kubevirt-accelerator-quota=true"], 1),
            (&["-cluster-backup-storage-location=a"], 1),
            (&["-cluster-backup-credential-secret=a"], 1),
            (&["-crd-dir=/nowhere"], 1),
            (&[&no_crds], 1),
            (&["-tunneling-agent-ip=agent"], 2),
            (&["-ipam-controller-network=10.9.0.0/28,10.9.0.1"], 2),
            (&["-ipam-controller-network=10.9.0.0/33,10.9.0.1,10.9.0.1"], 2),
            (&["-ipam-controller-network=10.9.0.0/28,10.9.0.1,dns"], 2),
            (&["-log-format=xml"], 2),
            (&["-opa-integration=maybe"], 2),
            (&["-kas-secure-port=70000"], 2),
            (&["-metrics-listen-address=127.0.0.1:x"], 2),
            (&["-no-such-flag=1"], 2),
        ] {
            let manager = Process::spawn(tenant.command().args(flags))?;
            let status = manager.wait_exit().await.with_context(|| format!("{flags:?}"))?;
            let log = manager.log();
            let (flag, _) = flags[flags.len() - 1].split_once('=').unwrap();
            assert_eq!(status.code(), Some(code), "{flags:?}: {log}");
            assert!(log.contains(flag), "{flags:?}: {log}");
        }
        assert!(on_seed.requests(&tenant.on_seed).await?.is_empty());
        assert!(on_user.requests(&tenant.on_user).await?.is_empty());
        Ok(())
    })
}

#[test]
fn the_platforms_command_line_starts_and_logs_json() -> Result<()> {
    scenario(async |tenant| {
        let flags = [
            ["-overwrite-registry", ""],
            ["-opa-integration=false", "-logtostderr"],
            ["-v", "2"],
            ["-kyverno-enabled=false", "-legacy_stderr_threshold_behavior"],
            ["-alsologtostderrthreshold", "INFO"],
            ["-kv-infra-namespace", "x"],
            ["--version", "v1.27.2"],
            ["-kv-infra-kubeconfig", "/nowhere"],
            ["-pprof-listen-address", "127.0.0.1:0"],
            ["-log-format=jSoN", "-log-debug"],
        ];
        let manager = tenant.start_ready(flags.as_flattened()).await?;

        let line = manager.wait_for_log(r#""level":"debug""#).await?;
        assert!(serde_json::from_str::<Value>(&line)?["msg"].is_string(), "{line}");
        manager.stop().await
    })
}

#[test]
fn the_manual_names_every_flag_of_the_help() -> Result<()> {
    let output = bare_command().arg("--help").output()?;
    let help = String::from_utf8(output.stdout)?;
    let manual =
        std::fs::read_to_string(deploy_dir().join("../../docs/managers/user-cluster-manager.md"))?;
    let firsts =
        help.lines().filter_map(|line| line.split([' ', ',', '[']).find(|it| !it.is_empty()));
    let flags: Vec<_> = firsts.filter(|word| word.starts_with('-') && *word != "-h").collect();

    assert!(output.status.success() && flags.len() > 40, "{help}");
    for flag in flags {
        let flag = format!("`-{}`", flag.trim_start_matches('-'));
        assert!(manual.contains(&flag), "{flag} is not in the manual");
    }
    Ok(())
}

#[test]
fn the_help_needs_no_cluster_and_explains_every_setting() -> Result<()> {
    let samples = [("--namespace", "(required)"), ("--log-format", "[default: JSON]")];
    deploy_tests::check_help(
        env!("CARGO_BIN_EXE_user-cluster-manager"),
        "Sets up and maintains",
        &samples,
    )
}
